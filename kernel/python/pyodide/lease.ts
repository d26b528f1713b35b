// One program's interpreter. While the program waits for the host, it may be suspended, and later go on in another process.
import { FabricError } from "../../../guest-types/errors.js";
import type { GuestFailure } from "../../protocol.js";
import type { Interpreter, InterpreterListener } from "../interpreter.js";
import type { SandboxProcess, Tenant } from "./sandbox-process.js";

export interface Queue {
  /** Asks for a process, which comes by `Lease.attach`. */
  join(lease: Lease): void;
  leave(lease: Lease): void;
}

export class Lease implements Interpreter, Tenant {
  /** Settles when it gets its first process, or fails before that. */
  readonly acquired: Promise<Interpreter>;
  #opening: { resolve(lease: Lease): void; reject(reason: unknown): void } | undefined;
  #process: SandboxProcess | undefined;
  #state: Buffer | undefined;
  #unsent: string[] = [];
  #isReleased = false;

  constructor(
    private readonly listener: InterpreterListener,
    private readonly queue: Queue,
  ) {
    this.acquired = new Promise((resolve, reject) => {
      this.#opening = { resolve, reject };
    });
  }

  attach(process: SandboxProcess): void {
    this.#process = process;
    process.serve(this, this.#state);
    this.#state = undefined;
    for (const json of this.#unsent.splice(0)) process.send(json);
    this.#opening?.resolve(this);
    this.#opening = undefined;
  }

  send(json: string): void {
    if (this.#isReleased) return;
    if (this.#process?.state === "serving") this.#process.send(json);
    else if (this.#unsent.push(json) === 1 && this.#state) this.queue.join(this);
  }

  release(): void {
    if (this.#isReleased) return;
    this.#process?.release();
    [this.#isReleased, this.#process, this.#state, this.#unsent] = [true, undefined, undefined, []];
    this.queue.leave(this);
  }

  /** Gives up, unless it has been given a process. */
  abandon(reason: unknown): void {
    if (!this.#opening) return;
    this.#opening.reject(reason);
    this.release();
  }

  onMessage(json: string): void {
    this.listener.onMessage(json);
  }

  onSuspended(state: Buffer): void {
    [this.#process, this.#state] = [undefined, state];
    if (this.#unsent.length > 0) this.queue.join(this);
  }

  onFailure(failure: GuestFailure): void {
    if (this.#opening) this.abandon(new FabricError("runtime_crashed", failure.message));
    if (this.#isReleased) return;
    this.release();
    this.listener.onFailure(failure);
  }
}
