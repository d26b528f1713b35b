import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { MiB } from "../../guest-types/limits.js";
import type { FromRuntime, ToRuntime } from "../protocol.js";
import { Polling } from "./polling.js";
import { SharedIndex, type WorkerSetup } from "./worker-setup.js";

/** This is 64 times the guest's stack limit. With less, deep recursion overflows where no program can catch it. */
const NATIVE_STACK_MB = 128;

interface ThreadEvents {
  onMessage(message: FromRuntime): void;
  onDeath(reason: string): void;
}

/** The host's end of one worker. It never keeps Node alive: the runs on it do. */
export class Thread {
  readonly #worker: Worker;
  readonly #shared = new Int32Array(new SharedArrayBuffer(4 * Object.keys(SharedIndex).length));
  readonly #polling = new Polling();
  #turnsSeen = -1;
  #spinUntil: number | undefined;

  constructor(assets: string, memoryLimitBytes: number, events: ThreadEvents) {
    const workerData: WorkerSetup = { assets, shared: this.#shared, memoryLimitBytes };
    this.#worker = new Worker(join(assets, "worker.cjs"), {
      workerData,
      execArgv: [],
      resourceLimits: { stackSizeMb: NATIVE_STACK_MB, maxOldGenerationSizeMb: 1024 + (4 * memoryLimitBytes) / MiB },
    });
    let reason = "it was ended from outside";
    this.#worker.on("message", (message: FromRuntime) => {
      if (performance.now() < (this.#spinUntil ?? 0)) this.#polling.noteHit();
      else this.#polling.noteMiss();
      events.onMessage(message);
    });
    this.#worker.on("error", (error) => {
      reason = error.message;
    });
    this.#worker.on("exit", () => events.onDeath(reason));
    this.#worker.unref();
  }

  /** The run whose turn it is, or 0. */
  get running(): number {
    return Atomics.load(this.#shared, SharedIndex.running);
  }

  /** The run that has this worker to itself, or 0. */
  get reservedFor(): number {
    return Atomics.load(this.#shared, SharedIndex.reservedFor);
  }

  set reservedFor(run: number) {
    Atomics.store(this.#shared, SharedIndex.reservedFor, run);
  }

  /** Whether the worker may hold much memory that only ending it would free. */
  get hasGrown(): boolean {
    return Atomics.load(this.#shared, SharedIndex.hasGrown) === 1;
  }

  /** The run that has been in one turn ever since the last call of this method, or 0. */
  blockingRun(): number {
    const turns = Atomics.load(this.#shared, SharedIndex.turns);
    const sameTurn = turns === this.#turnsSeen;
    this.#turnsSeen = turns;
    return sameTurn ? this.running : 0;
  }

  post(message: ToRuntime, transfer?: ArrayBuffer[]): void {
    this.#worker.postMessage(message, transfer);
    Atomics.add(this.#shared, SharedIndex.posted, 1);
    if (message.kind !== "input") return;
    if (this.#spinUntil === undefined) setImmediate(this.#spin);
    this.#spinUntil = this.#polling.deadline();
  }

  readonly #spin = (): void => {
    if (performance.now() < (this.#spinUntil ?? 0)) setImmediate(this.#spin);
    else this.#spinUntil = undefined;
  };

  async terminate(): Promise<void> {
    Atomics.store(this.#shared, SharedIndex.isEnding, 1);
    await this.#worker.terminate();
  }
}
