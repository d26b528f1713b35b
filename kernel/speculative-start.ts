import type { ProgramStart } from "./protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "./runtime.js";

/** Stopping a program in mid-turn ends its worker, so a discarded program gets this long to reach its first call. */
const GRACE_MS = 20;

/** A program that takes its first turn while it is still being checked. Its output is buffered until `adopt`. */
export class SpeculativeStart {
  readonly #program: RunningProgram;
  readonly #buffered: ((listener: ProgramListener) => void)[] = [];
  #listener: ProgramListener | undefined;
  #hasTakenTurn = false;

  constructor(runtime: Runtime, start: ProgramStart) {
    this.#program = runtime.start(start, {
      onTurn: (outputs) => {
        this.#hasTakenTurn = true;
        this.#emit((listener) => listener.onTurn(outputs));
      },
      onLog: (line) => this.#emit((listener) => listener.onLog(line)),
    });
  }

  adopt(listener: ProgramListener): RunningProgram {
    queueMicrotask(() => {
      this.#listener = listener;
      for (const event of this.#buffered.splice(0)) event(listener);
    });
    return this.#program;
  }

  discard(): void {
    if (this.#hasTakenTurn) this.#program.stop();
    else setTimeout(this.#program.stop, GRACE_MS).unref();
  }

  #emit(event: (listener: ProgramListener) => void): void {
    if (this.#listener) event(this.#listener);
    else this.#buffered.push(event);
  }
}
