import type { ImagePart, Risk } from "../../guest-types/action.js";
import type { Usage } from "../../guest-types/usage.js";
import type { LateResult } from "../../platform/inbox.js";
import type { WorkflowUpdate } from "../../platform/workflow/updates.js";
import type { ApprovalAnswer } from "./approval.js";

export type RunStatus = "completed" | "rejected" | "failed" | "timed_out" | "cancelled" | "running";

/** `indeterminate` is a call that a resumed run did not repeat, because it is not known how it ended. */
export type CallOutcome = "running" | "succeeded" | "failed" | "denied" | "cancelled" | "indeterminate";

export interface CallRecord {
  /** The call's position among the run's calls, from 0. */
  index: number;
  ref: string;
  risk: Risk;
  outcome: CallOutcome;
  /** The main argument, such as a path or a command, on one short line. */
  summary: string;
  /** Milliseconds since the run began. */
  startMs: number;
  durationMs: number;
  error?: { code: string; message: string };
  /** What the approver answered, if asked. */
  approval?: ApprovalAnswer;
  /** The command ran in the sandbox. */
  confined?: boolean;
  /** The call was answered from the journal. */
  replayed?: boolean;
  /** The call only shows progress, which comes as a `workflow` event. */
  displayOnly?: boolean;
  /** The index of the call that made this one. */
  parent?: number;
}

/** Two calls that were in flight together and whose order may have mattered. */
export interface Conflict {
  calls: { runId: string; index: number; ref: string }[];
  /** What both touched, or `*` if a footprint is unknown. */
  resource: string;
}

export interface RunError {
  code: string;
  message: string;
  /** From 1, in the code as it was sent. */
  line?: number;
  column?: number;
}

export interface Outcome {
  runId: string;
  status: RunStatus;
  value?: unknown;
  error?: RunError;
  /** Everything that the check found. `error` is the first. */
  problems?: RunError[];
  /** All that the model sees. */
  text: string;
  /** The remarks that `text` ends with. */
  notes: string[];
  images: ImagePart[];
  logs: string[];
  calls: CallRecord[];
  conflicts: Conflict[];
  /** What the run's child agents, and theirs, have consumed. */
  usage?: Usage;
}

/** How a run ended, before it is rendered as text. */
export type Ending = Pick<Outcome, "status" | "value" | "error" | "problems">;

export type RunEvent = { runId: string } & (
  | { type: "run_started" }
  | { type: "call_started" | "call_ended"; call: CallRecord }
  | { type: "call_progress"; call: CallRecord; message: string; output?: string }
  | { type: "log"; line: string }
  | { type: "workflow"; update: WorkflowUpdate }
  | { type: "run_ended"; status: RunStatus }
  | { type: "background_result"; outcome: Outcome }
  | { type: "agent_result" | "task_result"; result: LateResult }
);
