import type { ProgramStart } from "./protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "./runtime.js";

/** To stop a program in mid-turn costs its worker, so one that is not wanted gets this long to reach its first call. */
const GRACE_MS = 20;

/** A program that takes its first turn while it is still being checked. Nothing of it is heard unless it is adopted. */
export class SpeculativeStart {
  readonly #program: RunningProgram;
  readonly #held: ((listener: ProgramListener) => void)[] = [];
  #listener: ProgramListener | undefined;
  #hasTakenTurn = false;

  constructor(runtime: Runtime, start: ProgramStart) {
    this.#program = runtime.start(start, {
      onTurn: (outputs) => {
        this.#hasTakenTurn = true;
        this.#pass((listener) => listener.onTurn(outputs));
      },
      onLog: (line) => this.#pass((listener) => listener.onLog(line)),
    });
  }

  adopt(listener: ProgramListener): RunningProgram {
    queueMicrotask(() => {
      this.#listener = listener;
      for (const event of this.#held.splice(0)) event(listener);
    });
    return this.#program;
  }

  discard(): void {
    if (this.#hasTakenTurn) this.#program.stop();
    else setTimeout(this.#program.stop, GRACE_MS).unref();
  }

  #pass(event: (listener: ProgramListener) => void): void {
    if (this.#listener) event(this.#listener);
    else this.#held.push(event);
  }
}
