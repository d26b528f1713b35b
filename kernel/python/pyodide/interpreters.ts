// A bounded pool of sandbox processes. When it is full, a program that waits for the host gives up its process, so one that
// waits for a child agent never keeps that agent's programs from running.
import { availableParallelism } from "node:os";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { ProcessGroups } from "../../../platform/process/process-groups.js";
import type { GuestFailure } from "../../protocol.js";
import type { Interpreter, InterpreterListener, Interpreters, PythonOptions } from "../interpreter.js";
import { type Launch, prepareLaunch } from "./launch.js";
import { Lease, type Queue } from "./lease.js";
import { SandboxProcess } from "./sandbox-process.js";

const CLOSED = "The Fabric was closed.";

export const POOL_LIMITS = {
  processes: Math.min(8, Math.max(4, availableParallelism())),
  /** A suspension costs about this much, so a program is not suspended for a shorter wait. */
  suspendAfterMs: 25,
  /** How long an unused process is kept, and the last of them. */
  spareIdleMs: 10_000,
  lastIdleMs: 300_000,
};

function notStarted(error: unknown): GuestFailure {
  return { code: "runtime_crashed", message: `Python could not be started: ${errorMessage(error)}` };
}

export class PyodideInterpreters implements Interpreters {
  readonly #groups = new ProcessGroups();
  readonly #processes = new Set<SandboxProcess>();
  readonly #exits = new Set<Promise<unknown>>();
  readonly #leases = new Set<Lease>();
  readonly #waiting = new Set<Lease>();
  #launch: Launch | undefined;
  #preparing: Promise<void> | undefined;
  #timer: { handle: NodeJS.Timeout; dueAt: number } | undefined;
  #wantsSpare = false;
  #isClosed = false;

  readonly #queue: Queue = {
    join: (lease) => {
      this.#waiting.add(lease);
      this.#balance();
    },
    leave: (lease) => {
      this.#waiting.delete(lease);
      this.#leases.delete(lease);
      this.#balance();
    },
  };

  constructor(
    private readonly options: PythonOptions,
    private readonly limits = POOL_LIMITS,
  ) {}

  warm(): void {
    for (const process of this.#inState("ready").slice(0, 1)) process.idleSince = performance.now();
    this.#wantsSpare = true;
    this.#balance();
  }

  async acquire(listener: InterpreterListener, signal: AbortSignal): Promise<Interpreter> {
    signal.throwIfAborted();
    if (this.#isClosed) throw new FabricError("runtime_crashed", CLOSED);
    const lease = new Lease(listener, this.#queue);
    const abandon = (): void => lease.abandon(signal.reason);
    signal.addEventListener("abort", abandon);
    this.#leases.add(lease);
    this.#queue.join(lease);
    return lease.acquired.finally(() => signal.removeEventListener("abort", abandon));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer?.handle);
    for (const lease of this.#leases) lease.onFailure({ code: "runtime_crashed", message: CLOSED });
    for (const process of this.#processes) process.end();
    await Promise.all([this.#preparing, ...this.#exits]);
  }

  #inState(...states: SandboxProcess["state"][]): SandboxProcess[] {
    return [...this.#processes].filter(({ state }) => states.includes(state));
  }

  #balance(): void {
    if (this.#isClosed) return;
    if (!this.#launch) {
      this.#preparing ??= this.#prepare();
      return;
    }
    for (const process of this.#inState("ready")) {
      const [lease] = this.#waiting;
      if (lease && this.#waiting.delete(lease)) lease.attach(process);
    }
    let shortfall = this.#waiting.size - this.#inState("starting", "resetting").length;
    if (this.#wantsSpare && this.#processes.size === 0) shortfall = Math.max(shortfall, 1);
    this.#wantsSpare = false;
    try {
      for (; shortfall > 0 && this.#processes.size < this.limits.processes; shortfall--) this.#spawn(this.#launch);
    } catch (error) {
      this.#failWaiting(notStarted(error));
    }
    if (shortfall > 0) this.#suspendWaiting(shortfall);
    for (const process of this.#processes) process.hold(this.#leases.size > 0);
    this.#endUnused();
  }

  async #prepare(): Promise<void> {
    try {
      this.#launch = await prepareLaunch(this.options);
      this.#balance();
    } catch (error) {
      this.#failWaiting(notStarted(error));
      this.#preparing = undefined;
    }
  }

  #failWaiting(failure: GuestFailure): void {
    // Each failure balances the pool, which must not start processes for those that are about to fail.
    const leases = [...this.#waiting];
    this.#waiting.clear();
    for (const lease of leases) lease.onFailure(failure);
  }

  #spawn(launch: Launch): void {
    const process: SandboxProcess = new SandboxProcess(launch, this.#groups, this.options.memoryLimitBytes, {
      onChange: () => this.#balance(),
      onEnd: (failure, lastState) => {
        this.#processes.delete(process);
        process.hold(true);
        if (lastState === "starting") this.#failWaiting(failure);
        // One that a program has used up is replaced, so that the next program does not wait.
        else if (lastState !== "ready") this.#wantsSpare = true;
        this.#balance();
      },
    });
    this.#processes.add(process);
    this.#exits.add(process.exited);
    void process.exited.then(() => this.#exits.delete(process.exited));
  }

  #suspendWaiting(count: number): void {
    const waiting = [...this.#processes].filter(({ isWaiting }) => isWaiting).sort((a, b) => a.idleSince - b.idleSince);
    for (const process of waiting.slice(0, count))
      if (this.#isDue(process.idleSince + this.limits.suspendAfterMs)) process.suspend();
  }

  #endUnused(): void {
    const { lastIdleMs, spareIdleMs } = this.limits;
    const due = this.#inState("ready").findLast(({ idleSince }, index) =>
      this.#isDue(idleSince + (index === 0 ? lastIdleMs : spareIdleMs)),
    );
    due?.end();
  }

  /** If the time has not come, the pool is balanced again then. */
  #isDue(dueAt: number): boolean {
    const remainingMs = dueAt - performance.now();
    if (remainingMs > 0 && dueAt < (this.#timer?.dueAt ?? Number.POSITIVE_INFINITY)) {
      clearTimeout(this.#timer?.handle);
      const wake = (): void => {
        this.#timer = undefined;
        this.#balance();
      };
      this.#timer = { dueAt, handle: setTimeout(wake, remainingMs).unref() };
    }
    return remainingMs <= 0;
  }
}
