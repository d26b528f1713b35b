// What a `ProjectView` gives. It is all plain data, and times are milliseconds since 1970.
import type { Participant } from "../../../guest-types/mesh/participant.js";
import type { RunSummary, UndoReport } from "../../../guest-types/run-control.js";
import type { Usage } from "../../../guest-types/usage.js";
import type { ApprovalAnswer } from "../../model/approval.js";
import type { CallRecord, Conflict, RunError } from "../../model/outcome.js";

export interface AgentRef {
  id: string;
  name: string;
}

/** All that is going on in the project. */
export interface Now {
  project: string;
  participants: (Participant & { claims: { path: string; reason?: string }[] })[];
  running: RunningRow[];
  tasks: TaskRow[];
  questions: Question[];
  /** Why a part of this could not be read, and what to do about it. */
  problems: string[];
}

export interface TaskRow {
  id: string;
  runId: string;
  command: string;
  description?: string;
  startedAt: number;
  /** Its last lines. */
  output: string;
}

export interface Question {
  id: string;
  runId: string;
  agent?: AgentRef;
  askedAt: number;
  title: string;
  lines: string[];
  diff?: string;
  /** Every valid answer, with `once` first and `deny` last. */
  answers: { answer: ApprovalAnswer; label: string }[];
}

export interface RunRow extends Omit<RunSummary, "startedAt"> {
  startedAt: number;
  /** Its workspace, from the project's folder, and empty for that folder itself. On Temporal it may be any path, or a URL. */
  workspace: string;
  /** The child whose program it is. */
  agent?: AgentRef;
}

export interface RunningRow extends RunRow {
  callCount: number;
  /** The first few of its `activeCount` calls in flight. */
  activeCalls: Pick<ViewCall, "index" | "ref" | "summary" | "output">[];
  activeCount: number;
}

export interface RunQuery {
  /** Words that must all be in the run's id, its code, its result or the paths that it changed, in any letter case. */
  search?: string;
  status?: RunRow["status"];
  /** Only the runs that changed a file. */
  changed?: boolean;
  /** Only the programs of this child. */
  agent?: string;
  /** The `next` of the page before. */
  cursor?: string;
  limit?: number;
}

/** Newest first. */
export interface RunPage {
  runs: RunRow[];
  next?: string;
}

export interface ViewCall extends CallRecord {
  /** JSON, cut at 2,000 characters. */
  args?: string;
  /** The last lines of a command that is running. */
  output?: string;
}

/** One run. With `after`, `calls` and `logs` have only what is new or changed, and `code` is left out. */
export interface RunView extends RunRow, Pick<UndoReport, "irreversible" | "uncovered"> {
  /** Pass it as `after` to get what has happened since. */
  position: number;
  /** Absent for a direct call. */
  code?: string;
  kernel: "typescript" | "python";
  error?: RunError;
  /** Exactly what the model was shown. */
  text?: string;
  /** A call replaces an earlier one with the same `index`. */
  calls: ViewCall[];
  /** These lines replace the log from line `logsFrom` on, which is past its end if there are none. */
  logs: string[];
  logsFrom: number;
  conflicts: Conflict[];
  /** It grows when the run's diff has changed. */
  changeCount: number;
  resumedBy?: string;
  /** The children that it started. */
  children: AgentRef[];
  /** The runs that it started. */
  started: string[];
  can: Record<"stop" | "undo" | "resume", boolean>;
}

export interface FileDiff {
  /** From the run's workspace. */
  path: string;
  /** A unified diff with its two header lines. It is empty if `note` says all. */
  diff: string;
  note?: string;
}

/** What an undo would do now. Its diffs go from each file as it is to what it would be. */
export interface UndoPreview extends Pick<UndoReport, "runs" | "irreversible" | "uncovered"> {
  files: (FileDiff & { action: "restore" | "remove" })[];
  /** An undo that is given this digest is refused if the preview has changed since. */
  digest: string;
}

/** A child or an actor, at work or ended. */
export interface AgentRow extends AgentRef {
  kind: "agent" | "actor";
  status: string;
  model?: string;
  startedAt: number;
  usage: Usage;
  /** The run that started it. */
  runId?: string;
  parentId?: string;
  error?: string;
}

export interface Turn {
  at?: number;
  role: "user" | "assistant" | "tool_call" | "tool_result" | "note";
  text: string;
  tool?: string;
  isError?: boolean;
}

/** With `after`, `turns` has only the later ones. */
export interface Conversation {
  /** Absent for a root, whose turns are its mail. */
  agent?: AgentRow;
  name: string;
  turns: Turn[];
  position: number;
  /** More turns are there already. */
  more: boolean;
}

/** What the project's children and actors consumed, in equal steps of time, oldest first. Empty steps are included. */
export interface UsageSeries {
  stepMs: number;
  points: { at: number; tokens: number; cost: number }[];
}
