// A handoff is scheduled by a program, and carried out when Pi ends the turn: only then is the program's result final.
import type { AgentReport } from "../model/report.js";
import type { TurnConclusion } from "../model/runner.js";
import type { SessionEntry } from "../runners/pi/transcript.js";

export interface EndedTurn {
  /** The conversation, which ends with the turn's results. */
  branch(): SessionEntry[] | Promise<SessionEntry[]>;
  signal: AbortSignal;
  onProgress?(report: AgentReport): void;
  /** What the caller is to do once the child has completed. By default it only reports. */
  afterSuccess?: string;
}

export interface ScheduledHandoff {
  runId: string;
  /** Never rejects. */
  carryOut(turn: EndedTurn): Promise<TurnConclusion>;
}

/** One conversation's handoff. */
export class HandoffSlot {
  scheduled: ScheduledHandoff | undefined;
  /** Its agent was handed the work, and so is told to finish it if it cannot hand it on. */
  isExecutor = false;
  hasHadContinuation = false;
  /** No turn waits for these runs. */
  readonly backgroundRuns = new Set<string>();

  take(): ScheduledHandoff | undefined {
    const { scheduled } = this;
    this.scheduled = undefined;
    return scheduled;
  }
}

const slots = new WeakMap<object, HandoffSlot>();

/** The slot of a `ParentSession`, or of one launch of a child. */
export function slotOf(owner: object): HandoffSlot {
  const slot = slots.get(owner) ?? new HandoffSlot();
  slots.set(owner, slot);
  return slot;
}

/** Tells a run's conversation that the run is in the background: it cannot hand off, and Pi's print mode waits for it. */
export function backgroundReporter(session: { setWorking(id: string, isWorking: boolean): void } | undefined) {
  return ({ id, principal }: { id: string; principal: object | undefined }, isWorking: boolean): void => {
    const owner = principal ?? session;
    if (owner) slotOf(owner).backgroundRuns[isWorking ? "add" : "delete"](id);
    session?.setWorking(id, isWorking);
  };
}
