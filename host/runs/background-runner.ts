import type { WorkspaceSource } from "../../platform/checkout/source.js";
import type { ApprovalAnswer, ApprovalRequest } from "../model/approval.js";
import type { Run } from "../model/run.js";

export type OpenQuestion = ApprovalRequest & { id: string };

/** Sends background runs to other machines, and keeps a copy of each in this journal, where it has `REMOTE_OWNER`. */
export interface BackgroundRunner {
  /** Whether a server is named. */
  readonly isSet: boolean;
  /** The runs that it has taken, and whose results have yet to come back. */
  readonly pending: string[];
  /** Takes a checked run, or gives false for one that stays here. It calls `deliver` once the journal has the run's end. */
  submit(
    run: Run,
    timeoutMs: number,
    workspace: WorkspaceSource | undefined,
    deliver: () => Promise<void>,
  ): Promise<boolean>;
  /** Whether the journal has the run as a copy. */
  has(id: string): boolean;
  /** Brings the journal's copy up to date. It does nothing for a run of this machine. */
  copy(id: string): Promise<void>;
  /** Copies the server's latest runs into the journal, and gives their ids. */
  copyLatest(limit: number): Promise<string[]>;
  /** Resolves once the journal has the run's end. Meanwhile the run's questions go to the approver. */
  follow(id: string, signal: AbortSignal): Promise<void>;
  /** Resolves once the run has ended, or `signal` has aborted. */
  stop(id: string, signal: AbortSignal): Promise<void>;
  /** The question that a run waits with, if any. */
  question(id: string): Promise<OpenQuestion | undefined>;
  /** Answers a question if the run still waits with it, and gives that question. */
  answer(id: string, questionId: string, answer: ApprovalAnswer): Promise<ApprovalRequest>;
}
