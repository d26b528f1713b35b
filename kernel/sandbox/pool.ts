import { availableParallelism } from "node:os";
import type { ProgramStart } from "../protocol.js";
import type { ProgramListener, RunningProgram, Runtime } from "../runtime.js";
import { PooledProgram } from "./pooled-program.js";
import { Thread } from "./thread.js";
import { ValueChannel } from "./value-channel.js";

const SHARED_THREADS = Math.min(4, Math.max(2, availableParallelism()));
/** A program whose turn spans two of these gets its worker to itself. */
const WATCH_INTERVAL_MS = 100;

/**
 * Places programs on workers. Each has a worker to itself while there is room, and shares one beyond that.
 * A program that holds up its worker keeps it, and its neighbours move; so ending a worker, the only sure way to
 * stop a program that loops inside a built-in, never ends another program.
 */
export class SandboxPool implements Runtime {
  readonly #threads = new Map<Thread, Set<PooledProgram>>();
  readonly #tenants = new Map<number, PooledProgram>();
  readonly #exits = new Set<Promise<void>>();
  #watch: NodeJS.Timeout | undefined;
  #lastRun = 0;
  #closed = false;

  constructor(
    private readonly assets: string,
    private readonly memoryLimitBytes: number,
  ) {}

  get hasIdleSandbox(): boolean {
    return this.#tenants.size === 0 && this.#threads.size > 0;
  }

  warm(): void {
    if (this.#threads.size === 0 && !this.#closed) this.#spawn();
  }

  start(start: ProgramStart, listener: ProgramListener): RunningProgram {
    const crossing = new ValueChannel();
    const tenant = new PooledProgram(++this.#lastRun, start, crossing.outward(listener));
    this.#tenants.set(tenant.run, tenant);
    this.#place(tenant);
    this.#watch ??= setInterval(() => this.#checkThreads(), WATCH_INTERVAL_MS).unref();
    return {
      send: crossing.inward((input, bytes, encoded) => {
        tenant.send(input, bytes, encoded);
        if (tenant.outgrown) this.#isolate(tenant);
      }),
      stop: () => this.#stop(tenant),
    };
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#watch);
    for (const thread of this.#threads.keys()) this.#retire(thread);
    await Promise.all(this.#exits);
  }

  #spawn(): Thread {
    const thread: Thread = new Thread(this.assets, this.memoryLimitBytes, {
      onMessage: (message) => {
        const tenant = this.#tenants.get(message.run);
        if (tenant?.thread === thread) tenant.receive(message);
      },
      onDeath: (reason) => this.#bury(thread, reason),
    });
    this.#threads.set(thread, new Set());
    return thread;
  }

  #sharable(): [Thread, Set<PooledProgram>][] {
    return [...this.#threads].filter(([thread]) => thread.reservedFor === 0);
  }

  #place(tenant: PooledProgram): void {
    const candidates = this.#sharable();
    const [emptiest, neighbours] = candidates.sort((a, b) => a[1].size - b[1].size)[0] ?? [];
    const thread =
      emptiest && (neighbours?.size === 0 || candidates.length >= SHARED_THREADS) ? emptiest : this.#spawn();
    this.#threads.get(thread)?.add(tenant);
    tenant.moveTo(thread);
  }

  #leave(tenant: PooledProgram): void {
    if (!tenant.thread) return;
    this.#threads.get(tenant.thread)?.delete(tenant);
    tenant.thread.post({ kind: "drop", run: tenant.run });
    tenant.thread = undefined;
  }

  #isolate(tenant: PooledProgram): void {
    const { thread } = tenant;
    if (!thread) return;
    thread.reservedFor = tenant.run;
    // While a neighbour is in mid-turn, this worker may yet have to be ended.
    if (thread.running === 0 || thread.running === tenant.run) tenant.pin();
    for (const neighbour of [...(this.#threads.get(thread) ?? [])]) {
      if (neighbour === tenant) continue;
      this.#leave(neighbour);
      this.#place(neighbour);
    }
  }

  #stop(tenant: PooledProgram): void {
    const { thread } = tenant;
    if (!this.#tenants.delete(tenant.run) || !thread) return;
    this.#leave(tenant);
    if (thread.reservedFor === tenant.run) thread.reservedFor = 0;
    const surplus = this.#threads.get(thread)?.size === 0 && this.#sharable().length > SHARED_THREADS;
    if (thread.running === tenant.run || surplus) this.#replace(thread);
  }

  #checkThreads(): void {
    for (const thread of [...this.#threads.keys()]) {
      const run = thread.lingering();
      const tenant = this.#tenants.get(run);
      if (tenant?.thread === thread) this.#isolate(tenant);
      else if (run !== 0) this.#replace(thread);
    }
    if (this.#tenants.size > 0 || [...this.#threads.keys()].some((thread) => thread.running !== 0)) return;
    clearInterval(this.#watch);
    this.#watch = undefined;
  }

  #retire(thread: Thread): Set<PooledProgram> {
    const tenants = this.#threads.get(thread) ?? new Set();
    this.#threads.delete(thread);
    const exit: Promise<void> = thread.terminate().then(() => void this.#exits.delete(exit));
    this.#exits.add(exit);
    return tenants;
  }

  #replace(thread: Thread): void {
    for (const tenant of this.#retire(thread)) this.#place(tenant);
    this.warm();
  }

  /** A worker died by itself. The program whose turn it was is the likely cause; the others move. */
  #bury(thread: Thread, reason: string): void {
    if (!this.#threads.has(thread)) return;
    const culprit = thread.running;
    for (const tenant of this.#retire(thread)) {
      tenant.thread = undefined;
      if (tenant.movable && tenant.run !== culprit && tenant.deaths++ === 0) this.#place(tenant);
      else {
        const failure = { code: "runtime_crashed", message: `The program's worker stopped: ${reason}.` };
        tenant.listener.onTurn([{ kind: "fail", failure }]);
      }
    }
  }
}
