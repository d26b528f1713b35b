import type { Call } from "../model/call.js";
import type { Run } from "../model/run.js";
import type { PendingCalls } from "./pending-calls.js";
import type { StoredProgress } from "./records.js";

const NEW_CALLS_PER_ENTRY = 2000;

/** Finds what the journal does not show of a run yet: its logs, its reads in flight, and those that are held back. */
export class Progress {
  #callCount = 0;
  #logCount: number;
  #inFlight: Call[] = [];

  constructor(
    private readonly run: Run,
    private readonly pending: PendingCalls,
    earlierLogs = 0,
  ) {
    this.#logCount = earlierLogs;
    // The journal has even the open calls of a run that was taken over.
    if (run.isTakeover) this.#callCount = Number.POSITIVE_INFINITY;
  }

  /** Gives what has changed since the last time, if anything has. */
  take(): StoredProgress | undefined {
    const isRunning = (call: Call): boolean => call.outcome === "running";
    const added = this.run.calls.slice(this.#callCount, this.#callCount + NEW_CALLS_PER_ENTRY);
    const calls = [...this.#inFlight.filter((call) => !isRunning(call)), ...added]
      .filter((call) => (isRunning(call) ? !(call.isEffect && call.started) : this.pending.has(call)))
      .map((call) => call.record);
    const entry = { calls, logs: this.run.logs.slice(this.#logCount), logsFrom: this.#logCount };
    this.#inFlight = [...this.#inFlight, ...added].filter(isRunning);
    this.#callCount += added.length;
    this.#logCount += entry.logs.length;
    return calls.length + entry.logs.length > 0 ? entry : undefined;
  }
}
