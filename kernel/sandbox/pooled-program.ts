import { MiB } from "../../guest-types/limits.js";
import type { EncodedReplies, FromRuntime, GuestInput, ProgramStart } from "../protocol.js";
import type { ProgramListener } from "../runtime.js";
import type { Thread } from "./thread.js";

/** Past this much history a program is not worth moving, and its neighbours move instead. */
const MAX_HISTORY_BYTES = 16 * MiB;
const BYTES_PER_INPUT = 1000;

/**
 * A program in the pool. Execution is deterministic given the seed, the replies and the clock, so a program moves
 * to another worker by replay. The output that it repeats there is skipped.
 */
export class PooledProgram {
  thread: Thread | undefined;
  /** How many workers have died while they held this program. */
  deaths = 0;
  #history: GuestInput[] | undefined = [];
  #historyBytes = 0;
  readonly #clock: number[][];
  readonly #delivered = { turn: 0, log: 0 };
  #toSkip = { turn: 0, log: 0 };

  constructor(
    readonly run: number,
    private readonly start: ProgramStart,
    readonly listener: ProgramListener,
  ) {
    this.#clock = [start.clock];
  }

  get movable(): boolean {
    return this.#history !== undefined;
  }

  get hasLargeHistory(): boolean {
    return this.movable && this.#historyBytes > MAX_HISTORY_BYTES;
  }

  pin(): void {
    this.#history = undefined;
  }

  moveTo(thread: Thread): void {
    const { run } = this;
    this.thread = thread;
    this.#toSkip = { ...this.#delivered };
    thread.post({ kind: "start", run, start: { ...this.start, clock: this.#clock.flat() } });
    for (const input of this.#history ?? []) thread.post({ kind: "input", run, input });
  }

  send(input: GuestInput, bytes: number, encoded?: EncodedReplies): void {
    this.#history?.push(input);
    this.#historyBytes += bytes + BYTES_PER_INPUT;
    // A small piece shares its memory with other buffers, so it can only be copied.
    const ownPieces = encoded?.pieces.filter(({ length }) => length > Buffer.poolSize);
    this.thread?.post(
      { kind: "input", run: this.run, input: encoded ?? input },
      ownPieces?.map(({ buffer }) => buffer as ArrayBuffer),
    );
  }

  receive(message: FromRuntime): void {
    if (this.#toSkip[message.kind] > 0) {
      this.#toSkip[message.kind]--;
      // A turn that succeeded before can fail in replay, for lack of memory. That must still end the run.
      const failure = message.kind === "turn" && message.outputs.find(({ kind }) => kind === "fail");
      if (failure) this.listener.onTurn([failure]);
      return;
    }
    this.#delivered[message.kind]++;
    if (message.kind === "log") this.listener.onLog(message.line);
    else {
      for (const output of message.outputs) if (output.kind === "clock") this.#clock.push(output.readings);
      this.listener.onTurn(message.outputs);
    }
  }
}
