import { setImmediate } from "node:timers/promises";
import pLimit from "p-limit";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { killWithHost } from "../../platform/process/orphans.js";
import { CompilerProcess } from "./compiler-process.js";
import type { Session } from "./compiler-session.js";
import type { CompileRequest, CompileResult } from "./contract.js";
import { CompilerStopped, reportInternalError } from "./internal-errors.js";

const MAX_ATTEMPTS = 3;

interface Instance {
  process: CompilerProcess;
  /** The two modules are large, so they load on first use. */
  ready: Promise<[Session, typeof import("./compiler-session.js"), typeof import("./compile.js")]>;
}

/** One long-lived compiler for all programs. It is killed and replaced when a check overruns or it dies. */
export class Compiler {
  #instance: Instance | undefined;
  #closed = false;
  /** A check's deadline starts when it leaves this queue, so that many programs cannot time each other out. */
  readonly #firstTries = pLimit(8);
  /** Checks that lost their compiler try again one at a time, so that the one at fault cannot fail another. */
  readonly #retries = pLimit(1);
  readonly #exits = new Set<Promise<void>>();

  constructor(
    private readonly assets: string,
    private readonly timeoutMs: () => number,
  ) {}

  warm(): void {
    this.#open();
  }

  #open(): Instance {
    if (this.#closed) throw new FabricError("closed", "This Fabric is closed.");
    if (this.#instance?.process.alive) return this.#instance;
    const process = new CompilerProcess();
    const unregister = killWithHost(process.pid);
    const client = import("./compiler-session.js");
    // The first answer is followed by the request to parse the library, and the rules load meanwhile.
    const rules = process.answered.then(() => setImmediate()).then(() => import("./compile.js"));
    const ready = Promise.all([client.then(({ openSession }) => openSession(process, this.assets)), client, rules]);
    ready.catch(() => process.close());
    const exit: Promise<void> = process.exited.then(() => {
      unregister();
      this.#exits.delete(exit);
    });
    this.#exits.add(exit);
    this.#instance = { process, ready };
    return this.#instance;
  }

  async compile(request: CompileRequest): Promise<CompileResult> {
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      try {
        return await (attempt === 1 ? this.#firstTries : this.#retries)(() => this.#attempt(request, true));
      } catch (error) {
        if (error instanceof FabricError) throw error;
        if (error instanceof CompilerStopped && attempt < MAX_ATTEMPTS) continue;
        reportInternalError(error);
        break;
      }
    }
    // A sound program can crash the type checker, as in https://github.com/microsoft/typescript-go/issues/4743.
    return this.#retries(() => this.#attempt(request, false)).catch((cause) => {
      if (cause instanceof FabricError) throw cause;
      throw new FabricError("check_failed", `The program could not be compiled: ${errorMessage(cause)}`, {
        hint: "Simplify its most deeply nested expressions or types.",
        cause,
      });
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#instance?.process.close(), ...this.#exits]);
  }

  async #attempt(request: CompileRequest, withTypes: boolean): Promise<CompileResult> {
    const { process, ready } = this.#open();
    const timeoutMs = this.timeoutMs();
    let timedOut = false;
    const deadline = setTimeout(() => {
      timedOut = true;
      void process.close();
    }, timeoutMs);
    try {
      const [opened, { withAnalyses }, { compile }] = await ready;
      return await withAnalyses(
        opened,
        withTypes,
        (analyser) => compile(request, analyser),
        () => clearTimeout(deadline),
      );
    } catch (error) {
      if (timedOut) {
        throw new FabricError("check_timeout", `The type check did not finish in ${timeoutMs} ms.`, {
          hint: "Simplify recursive or very large types, or replace them with `any`.",
        });
      }
      if (process.alive) throw error;
      clearTimeout(deadline);
      throw new CompilerStopped();
    } finally {
      // A refusal can come before the compiler is done, so the deadline keeps running.
      deadline.unref();
    }
  }
}
