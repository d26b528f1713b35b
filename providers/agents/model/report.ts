import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../../guest-types/fields.js";
import { Usage } from "../../../guest-types/usage.js";
import { KernelName, Level, Text, TRANSPORTS } from "./request.js";

export const CHILD_ID = /^a[0-9a-z]{10,20}$/;

const OptionalText = Type.Optional(Type.String());
const STATUSES = ["queued", "running", "completed", "failed", "stopped", "timed_out"] as const;

const WorktreeResult = Fields({
  path: Type.String(),
  branch: Type.String(),
  baseRef: Type.String(),
  changedFiles: Type.Array(Type.String()),
  diffstat: Fields({ files: Type.Integer(), insertions: Type.Integer(), deletions: Type.Integer() }),
  kept: Type.Boolean(),
  diffError: OptionalText,
});

export const AgentReport = Fields({
  id: Type.String(),
  name: Type.String(),
  agent: Text("The definition that it was started from."),
  runner: Type.String(),
  kernel: KernelName,
  status: Choice(STATUSES),
  text: Type.String({ description: 'Its last message. Rely on it only if `status` is "completed".' }),
  value: Type.Optional(Type.Any()),
  error: OptionalText,
  outcome: Type.Optional(
    Choice(["indeterminate"], { description: "How far it got is unknown, as when its host died." }),
  ),
  sleeping: Type.Optional(Type.Boolean({ description: "Its hosted runner has parked it." })),
  denied: Type.Optional(Type.Array(Type.String(), { description: "Its calls that were refused." })),
  warnings: Type.Optional(Type.Array(Type.String(), { description: "The tools of its definition that it lacks." })),
  usage: Usage,
  turns: Type.Integer(),
  toolCalls: Type.Integer(),
  currentTool: OptionalText,
  model: OptionalText,
  thinking: Level,
  requestedThinking: Level,
  runnerSessionId: OptionalText,
  transport: Type.Optional(Choice(TRANSPORTS)),
  sessionId: Text("The name of its tmux or screen session."),
  attachCommand: Text("A shell command with which a person can watch it."),
  residency: Type.Optional(Choice(["durable"])),
  cwd: Type.String(),
  depth: Type.Integer(),
  parentId: OptionalText,
  worktree: OptionalText,
  worktreeResult: Type.Optional(WorktreeResult),
});

export const LogPage = Fields({
  text: Type.String(),
  cursor: Type.Integer({ description: "Pass it to get what follows." }),
  more: Type.Boolean({ description: "More is there already." }),
  matched: Text("The line that matched. `text` ends with it."),
  before: Type.Optional(Type.Integer({ description: "Pass it to get the lines ahead of these, if there are any." })),
  status: Choice([...STATUSES, "idle"]),
});

export const ModelInfo = Fields({
  key: Type.String(),
  provider: Type.String(),
  id: Type.String(),
  name: Type.String(),
  rank: Type.Optional(Type.Number({ description: "Among the models that fit a name, the lowest wins." })),
});

export const Identity = Fields({
  depth: Type.Integer(),
  maxDepth: Type.Integer(),
  lineage: Type.Array(Type.String(), { description: "The ids from the root's child down to this agent." }),
  cwd: Type.String(),
});

export type AgentReport = Static<typeof AgentReport>;
export type WorktreeResult = Static<typeof WorktreeResult>;
export type LogPage = Static<typeof LogPage>;
export type ModelInfo = Static<typeof ModelInfo>;
export type Identity = Static<typeof Identity>;

export function hasEnded({ status }: Pick<LogPage, "status">): boolean {
  return status !== "queued" && status !== "running";
}

export function failureOf(report: AgentReport): string | undefined {
  const { name, status, error } = report;
  return hasEnded(report) && status !== "completed" ? `${name} ended as ${status}: ${error}` : undefined;
}

export function progressLine({ name, status, currentTool, usage }: AgentReport): string {
  return [name, status, currentTool, `$${usage.cost.toFixed(4)}`].filter(Boolean).join(" · ");
}

/** Formats a detached child's result for a model that did not wait for it. */
export function lateResultText({
  id,
  name,
  status,
  text,
  error,
  denied,
  warnings = [],
  worktree,
}: AgentReport): string {
  return [
    `Agent ${JSON.stringify(name)} (${id}) ended as ${status}.`,
    error,
    ...warnings,
    worktree && `Its worktree is ${worktree}.`,
    denied && `Some of its calls were refused, first: ${denied[0]}`,
    text,
  ]
    .filter(Boolean)
    .join("\n");
}
