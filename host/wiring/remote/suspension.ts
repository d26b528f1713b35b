// Decides when an attempt gives up its slot: while its run only waits, or because the worker is draining.
import type { Wait } from "../../../platform/temporal/contract.js";
import type { TakeoverControl } from "../../model/takeover.js";

/** A shorter wait is not worth a replay. */
const MIN_IDLE_MS = 250;
const MIN_WAIT_MS = 1000;
/** A draining worker gives its runs this long to end, and then hands them over between two effects. */
const HANDOVER_MS = 5000;

export interface AttemptStatus {
  /** Child agents and tasks would end with the attempt. */
  hasProcesses(): boolean;
  isUnanswered(): boolean;
  isRunningElsewhere(id: string): boolean;
  draining: AbortSignal;
}

export class Suspension {
  #idleSince: number | undefined;
  #drainingSince: number | undefined;

  /** The time to restore the run is spent again after each suspension, so the attempt first waits as long. */
  constructor(
    private readonly control: TakeoverControl,
    private readonly status: AttemptStatus,
    private readonly restoreMs: number,
  ) {}

  /** Gives undefined while the attempt goes on. Without `wait`, another worker goes on at once. */
  check(): { wait?: Wait } | undefined {
    const now = Date.now();
    if (this.status.draining.aborted) this.#drainingSince ??= now;
    if (this.status.hasProcesses()) return undefined;
    if (now - (this.#drainingSince ?? now) > HANDOVER_MS) {
      this.control.holdCalls();
      return this.control.idle() && {};
    }
    const wait = this.#wait(now);
    this.#idleSince = wait && (this.#idleSince ?? now);
    return now - (this.#idleSince ?? now) >= Math.max(MIN_IDLE_MS, this.restoreMs) ? { wait } : undefined;
  }

  #wait(now: number): Wait | undefined {
    const idle = this.control.idle();
    if (!idle || (idle.isAsking ? !this.status.isUnanswered() : idle.reads.length === 0)) return undefined;
    const runs = new Set<string>();
    let until = idle.timerDueAt ?? Number.POSITIVE_INFINITY;
    for (const { ref, args, startedAt } of idle.reads) {
      if (ref !== "runs.wait") return undefined;
      const { id, timeoutMs = Number.POSITIVE_INFINITY } = args as { id: string; timeoutMs?: number };
      if (!this.status.isRunningElsewhere(id) && !idle.isAsking) return undefined;
      if (this.status.isRunningElsewhere(id)) runs.add(id);
      until = Math.min(until, startedAt + timeoutMs);
    }
    return until - now < MIN_WAIT_MS ? undefined : { runs: [...runs], ...(Number.isFinite(until) && { until }) };
  }
}
