import { availableParallelism } from "node:os";
import type { ProgramStart } from "../protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "../runtime.js";
import { PooledProgram } from "./pooled-program.js";
import { Thread } from "./thread.js";
import { ValueChannel } from "./value-channel.js";

const SHARED_THREADS = Math.min(4, Math.max(2, availableParallelism()));
/** A program whose turn spans two checks at this interval gets its worker to itself. */
const WATCH_INTERVAL_MS = 100;

/**
 * Places programs on workers. Each has a worker to itself while there is room, and shares one beyond that.
 * A program that blocks its worker keeps it, and its neighbours move; so ending a worker, the only sure way to
 * stop a program that loops inside a built-in, never ends another program.
 */
export class SandboxPool implements Runtime {
  readonly #threads = new Map<Thread, Set<PooledProgram>>();
  readonly #programs = new Map<number, PooledProgram>();
  readonly #exits = new Set<Promise<void>>();
  #watch: NodeJS.Timeout | undefined;
  #lastRun = 0;
  #closed = false;

  constructor(
    private readonly assets: string,
    private readonly memoryLimitBytes: number,
  ) {}

  get hasIdleSandbox(): boolean {
    return this.#programs.size === 0 && this.#threads.size > 0;
  }

  warm(): void {
    if (this.#threads.size === 0 && !this.#closed) this.#spawn();
  }

  start(start: ProgramStart, listener: ProgramListener): RunningProgram {
    const channel = new ValueChannel();
    const program = new PooledProgram(++this.#lastRun, start, channel.fromGuest(listener));
    this.#programs.set(program.run, program);
    this.#place(program);
    this.#watch ??= setInterval(() => this.#checkThreads(), WATCH_INTERVAL_MS).unref();
    return {
      send: channel.toGuest((input, bytes, encoded) => {
        program.send(input, bytes, encoded);
        if (program.hasLargeHistory) this.#isolate(program);
      }),
      stop: () => this.#stop(program),
    };
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#watch);
    for (const thread of this.#threads.keys()) this.#terminate(thread);
    await Promise.all(this.#exits);
  }

  #spawn(): Thread {
    const thread: Thread = new Thread(this.assets, this.memoryLimitBytes, {
      onMessage: (message) => {
        const program = this.#programs.get(message.run);
        if (program?.thread === thread) program.receive(message);
      },
      onDeath: (reason) => this.#onWorkerDeath(thread, reason),
    });
    this.#threads.set(thread, new Set());
    return thread;
  }

  #sharable(): [Thread, Set<PooledProgram>][] {
    return [...this.#threads].filter(([thread]) => thread.reservedFor === 0);
  }

  #place(program: PooledProgram): void {
    const candidates = this.#sharable();
    const [emptiest, neighbours] = candidates.sort((a, b) => a[1].size - b[1].size)[0] ?? [];
    const thread =
      emptiest && (neighbours?.size === 0 || candidates.length >= SHARED_THREADS) ? emptiest : this.#spawn();
    this.#threads.get(thread)?.add(program);
    program.moveTo(thread);
  }

  #leave(program: PooledProgram): void {
    if (!program.thread) return;
    this.#threads.get(program.thread)?.delete(program);
    program.thread.post({ kind: "drop", run: program.run });
    program.thread = undefined;
  }

  #isolate(program: PooledProgram): void {
    const { thread } = program;
    if (!thread) return;
    thread.reservedFor = program.run;
    // While a neighbour is in mid-turn, this worker may yet have to be ended.
    if (thread.running === 0 || thread.running === program.run) program.pin();
    for (const neighbour of [...(this.#threads.get(thread) ?? [])]) {
      if (neighbour === program) continue;
      this.#leave(neighbour);
      this.#place(neighbour);
    }
  }

  #stop(program: PooledProgram): void {
    const { thread } = program;
    if (!this.#programs.delete(program.run) || !thread) return;
    this.#leave(program);
    if (thread.reservedFor === program.run) thread.reservedFor = 0;
    const isUnwanted = thread.hasGrown || this.#sharable().length > SHARED_THREADS;
    if (thread.running === program.run || (isUnwanted && this.#threads.get(thread)?.size === 0)) this.#replace(thread);
  }

  #checkThreads(): void {
    for (const thread of [...this.#threads.keys()]) {
      const run = thread.blockingRun();
      const program = this.#programs.get(run);
      if (program?.thread === thread) this.#isolate(program);
      else if (run !== 0) this.#replace(thread);
    }
    if (this.#programs.size > 0 || [...this.#threads.keys()].some((thread) => thread.running !== 0)) return;
    clearInterval(this.#watch);
    this.#watch = undefined;
  }

  #terminate(thread: Thread): Set<PooledProgram> {
    const programs = this.#threads.get(thread) ?? new Set();
    this.#threads.delete(thread);
    const exit: Promise<void> = thread.terminate().then(() => void this.#exits.delete(exit));
    this.#exits.add(exit);
    return programs;
  }

  #replace(thread: Thread): void {
    for (const program of this.#terminate(thread)) this.#place(program);
    this.warm();
  }

  /** The program whose turn it was is the likely cause of the death, so it fails. Each other program may move once. */
  #onWorkerDeath(thread: Thread, reason: string): void {
    if (!this.#threads.has(thread)) return;
    const runningAtDeath = thread.running;
    for (const program of this.#terminate(thread)) {
      program.thread = undefined;
      if (program.movable && program.run !== runningAtDeath && program.deaths++ === 0) this.#place(program);
      else {
        const failure = { code: "runtime_crashed", message: `The program's worker stopped: ${reason}.` };
        program.listener.onTurn([{ kind: "fail", failure }]);
      }
    }
  }
}
