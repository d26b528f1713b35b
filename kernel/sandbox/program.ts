import type { ErrorCode } from "../../guest-types/error-codes.js";
import { errorMessage } from "../../guest-types/errors.js";
import { Outbox } from "../outbox.js";
import {
  type CallTuple,
  callOutput,
  type GuestFailure,
  type GuestOutput,
  outOfMemory,
  PROGRAM_FILE,
  type ProgramStart,
  type RuntimeInput,
} from "../protocol.js";
import { type Engine, GuestException, type HostFunction, OutOfMemory, type Value } from "./engine.js";
import { createBuiltins, type HostBuiltins, runBuiltin } from "./host-builtins.js";
import { HOST_FUNCTIONS, type Image } from "./image.js";

/** One program in an engine of its own, from its start to its last turn. */
export class Program {
  /** Whether the engine was stopped in mid-call or ran out of memory, so that it cannot be reused. */
  broken = false;
  readonly #outbox = new Outbox();
  #js = "";
  #builtins: HostBuiltins | undefined;

  constructor(
    readonly engine: Engine,
    private readonly image: Image,
    onLog: (line: string) => void,
  ) {
    engine.restore(image);
    const functions: Record<(typeof HOST_FUNCTIONS)[number], HostFunction> = {
      send: (output) => this.#enqueue(output, (copy) => copy as GuestOutput),
      call: (call) => this.#enqueue(call, (copy) => callOutput(copy as CallTuple)),
      log: (line) => void onLog(String(engine.read(line, true)?.value)),
      builtin: (request) => {
        const copy = engine.read(request, false);
        this.#builtins ??= createBuiltins(this.#js, engine.limitBytes);
        return copy && engine.write(runBuiltin(this.#builtins, copy.value));
      },
    };
    engine.hostFunctions = HOST_FUNCTIONS.map((name) => functions[name]);
  }

  start({ js, ...start }: ProgramStart): GuestOutput[] {
    this.#js = js;
    return this.#turn("syntax_error", () => {
      const program = this.engine.evaluate(js, PROGRAM_FILE);
      this.#enter(this.image.guest.start, this.engine.write(start), program);
    });
  }

  receive(input: RuntimeInput): GuestOutput[] {
    const { engine } = this;
    const write = (): Value =>
      typeof input === "object" && "pieces" in input ? engine.writeEncoded(input.pieces) : engine.write(input);
    this.#outbox.noteInput(input);
    return this.#turn("program_error", () => this.#enter(this.image.guest.receive, write()));
  }

  #enqueue(value: Value, asOutput: (copy: unknown) => GuestOutput): Value | undefined {
    const copy = this.engine.read(value, true, this.#outbox.clonableNodes);
    if (!copy) return undefined;
    this.#outbox.add(asOutput(copy.value), copy);
    if (this.#outbox.heldBytes > this.engine.limitBytes) throw new OutOfMemory();
    return this.engine.newTrue();
  }

  #enter(entry: Value, ...args: Value[]): void {
    this.engine.free(this.engine.call(entry, ...args));
    for (const argument of args) this.engine.free(argument);
  }

  #turn(uncaughtCode: ErrorCode, begin: () => void): GuestOutput[] {
    try {
      begin();
      this.engine.runJobs();
      do this.#enter(this.image.guest.idle);
      while (this.engine.runJobs());
      return this.#outbox.take();
    } catch (error) {
      this.broken = true;
      return [{ kind: "fail", failure: this.#failureOf(error, uncaughtCode) }];
    }
  }

  #failureOf(error: unknown, uncaughtCode: ErrorCode): GuestFailure {
    if (error instanceof OutOfMemory || this.engine.exhausted) return outOfMemory(this.engine.limitBytes);
    if (!(error instanceof GuestException)) {
      return { code: "runtime_crashed", message: `The engine stopped: ${errorMessage(error)}` };
    }
    const code = error.thrown.name === "SyntaxError" ? uncaughtCode : "program_error";
    return { code, message: error.message, stack: error.thrown.stack };
  }
}
