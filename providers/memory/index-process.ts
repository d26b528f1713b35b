import type { ChildProcess } from "node:child_process";
import { on, once } from "node:events";
import pLimit from "p-limit";
import type { CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { unref } from "../../platform/process/runtime/unref.js";
import { forkScript } from "../../platform/process/spawn.js";
import type { Request, Response } from "./protocol.js";

const IDLE_MS = 300_000;

type RequestControl = Pick<CallContext, "signal" | "progress">;

/**
 * The process that keeps the index, started on first use. It serves one request at a time.
 * Only killing a process can stop a running SQLite statement, and that loses only the open transaction.
 */
export class IndexProcess {
  #child: ChildProcess | undefined;
  #idle: NodeJS.Timeout | undefined;
  readonly #oneAtATime = pLimit(1);

  constructor(
    private readonly script: string,
    private readonly args: () => string[],
  ) {}

  request(request: Request, control: RequestControl): Promise<unknown> {
    return this.#oneAtATime(async () => {
      control.signal.throwIfAborted();
      clearTimeout(this.#idle);
      const child = this.#child ?? this.#start();
      const stop = (): void => void this.close();
      control.signal.addEventListener("abort", stop);
      child.ref();
      try {
        return await exchange(child, request, control);
      } finally {
        control.signal.removeEventListener("abort", stop);
        child.unref();
        this.#idle = setTimeout(stop, IDLE_MS).unref();
      }
    });
  }

  async close(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    child?.ref();
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  #start(): ChildProcess {
    const child = forkScript("Memory's index", this.script, this.args());
    const forget = (): void => {
      if (this.#child === child) this.#child = undefined;
    };
    unref(child.on("exit", forget).on("error", forget).channel);
    this.#child = child;
    return child;
  }
}

async function exchange(child: ChildProcess, request: Request, { progress }: RequestControl): Promise<unknown> {
  const messages = on(child, "message", { close: ["exit"] });
  child.send(request);
  for await (const [response] of messages as AsyncIterable<[Response]>) {
    if ("progress" in response) progress(response.progress);
    else if ("value" in response) return response.value;
    else throw new FabricError(response.error.code, response.error.message, { details: response.error.details });
  }
  throw new FabricError("index_unavailable", `The index's process ended (${child.signalCode ?? child.exitCode}).`);
}
