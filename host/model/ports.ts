// What a run needs from the layers above it. The executor supplies the implementations.
import type { Footprint } from "../../guest-types/action.js";
import type { AnnouncedTree, FileChange } from "../../guest-types/built-in.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import type { SeenFiles } from "../../guest-types/files/seen-files.js";
import type { FileVersion } from "../../platform/fs/file-version.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { Call, CallResult } from "./call.js";
import type { CallRecord, Outcome } from "./outcome.js";
import type { EarlierRows } from "./takeover.js";

/** A promise only if the caller must wait, so that the common case stays synchronous. */
export type Wait = Promise<void> | undefined;

/** Writes one run to the journal. */
export interface RunLog {
  /** Why the journal lacks the end of this run, while it does. */
  readonly failure: unknown;
  /** Makes the run visible to other processes. */
  begin(): void;
  flush(): Wait;
  starting(call: Call): Wait;
  beforeChange(call: Call, change: FileChange | AnnouncedTree, result: unknown): Promise<void>;
  ended(call: Call): Wait;
  /** Writes the ends of effects that are still buffered. */
  settle(): void;
  finish(outcome: Outcome, valueChars: number): Wait;
  /** Goes on after the rows of earlier attempts. Until then, a run that is taken over writes nothing. */
  takeOver(earlier: EarlierRows): void;
  /** The run's clock readings so far are in the journal already. */
  skipClock(): void;
  /** Has a call written even while it is open. */
  opened(call: Call): void;
  /** Lets no further effect start, writes what is pending, and then writes nothing more. */
  abandon(): Promise<void>;
}

/** Finds out what a run's commands change in the workspace. It rejects only if those changes are lost. */
export interface SnapshotLog {
  /** Every call passes here before its handler. Calls behind one that must wait also wait, to keep their order. */
  starting(call: Call): Wait;
  /** Writes the changes to the journal. */
  finish(): Wait;
}

export interface RecordedRun {
  id: string;
  workspace: string;
}

export interface RecordedCall extends Pick<CallRecord, "ref" | "risk" | "outcome" | "approval" | "error" | "replayed"> {
  footprint: Footprint;
  started: boolean;
  result?: CallResult;
  discloses?: Disclosure[];
  /** Where its large fields are stored. */
  apart?: { name: number; parts: number };
}

/** Answers the calls of a resumed run from the journal. */
export interface Replayer {
  /** The id of the run that is resumed. */
  readonly continues: string;
  /** Gives undefined for a call that must run live. `approve` is called before a recorded result is returned. */
  answer(
    call: Call,
    approve: (run: RecordedRun, calls: RecordedCall[]) => Wait,
  ): CallResult | undefined | Promise<CallResult | undefined>;
  noteEnd(call: Call): void;
  /** The note that tells the reader what was replayed. */
  describe(calls: readonly Call[]): Steps<string>;
}

/** Tracks the version of each file that a run has seen, so that a write cannot replace someone else's change. */
export interface ReadLog {
  /** Tells changes that the run's own commands make from those of others. */
  readonly effects: Record<"starting" | "restarting" | "ended", (call: Call) => Promise<void> | void>;
  seenBy(call: Call): SeenFiles;
  /** Takes over a version that the resumed run had seen. */
  replay(version: FileVersion): void;
  /** Records the content that an approver's diff was made against. */
  noteShown(paths: readonly string[]): Promise<void>;
}
