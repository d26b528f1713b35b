// A takeover goes on with a run of the journal under the same id. Each Fabric that does so makes one attempt.
import type { ErrorData } from "../../guest-types/errors.js";
import type { TurnLog } from "../../kernel/turn-log.js";
import type { Call, CallResult } from "./call.js";
import type { CallOutcome } from "./outcome.js";

export interface Takeover {
  runId: string;
  /** The deadline time that earlier attempts have used. */
  spentMs: number;
  /** Called just before each handler. It throws if another attempt may have the run. */
  requireHeld?(): void;
  onLaunch(control: TakeoverControl): void;
}

export interface TakeoverControl {
  /**
   * Defined only if nothing would be lost or cut off by abandoning now: the guest is not computing, no reply is
   * undelivered, the replay has caught up, and every open call is either waiting for approval (or queued behind one)
   * and not started, or a started read. Times are in milliseconds since the epoch.
   */
  idle():
    | { isAsking: boolean; reads: { ref: string; args: unknown; startedAt: number }[]; timerDueAt?: number }
    | undefined;
  /** Deadline time used so far, earlier attempts included. Time on hold does not count. */
  readonly spentMs: number;
  /** The listener may add notes to the run's result. */
  onEnd(listener: (notes: Set<string>) => void): void;
  /** Leaves the program's further calls to the next attempt, so that this one becomes idle. */
  holdCalls(): void;
  /** Writes what is pending, then ends the program and aborts its calls with no further row. */
  abandon(): Promise<void>;
}

/** How a call of an earlier attempt ended. */
export interface Recalled {
  outcome: CallOutcome;
  answer: CallResult & { error?: ErrorData };
  /** What the call set up ended with its process, so its handler runs again. The answer stays the recorded one. */
  isRenewed?: boolean;
}

/** What a run that was taken over knows of its earlier attempts. */
export interface Attempt {
  readonly takeover: Takeover;
  readonly turns: TurnLog;
  isAbandoned?: boolean;
  /** Set once `holdCalls` has taken effect. */
  heldCalls?: Set<Call>;
  /** The index for a call that the journal does not have. */
  nextIndex(): number;
  /** Gives undefined for a call that must run live, once the replay has caught up. */
  recall(call: Call): Promise<Recalled | undefined>;
  noteEnd(call: Call): void;
}

/** What the journal holds of a run already, so that an attempt's rows go on after it. */
export interface EarlierRows {
  changeCount: number;
  pieceCount: number;
  logCount: number;
}
