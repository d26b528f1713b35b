import type { Footprint, Risk } from "../../guest-types/action.js";

export interface ApprovalRequest {
  ref: string;
  /** A copy of the arguments, after repair and validation. */
  args: unknown;
  risk: Risk;
  /** All that the call reads or writes. `*` stands for anything. */
  resources: string[];
  footprint: Footprint;
  /** Those of the resources that count as outside. */
  outside: string[];
  /** The refs of earlier calls whose results this call would show, and that need approval. */
  results?: string[];
  /** The diff, if the call changes a file. */
  diff?: string;
  /** The command will run in the sandbox. */
  confined?: boolean;
  /** Why the command will run outside the sandbox, although the mode is `sandbox`. */
  unconfined?: string;
  /** The key of a `deny` rule, if the command's text does not show whether it matches. */
  mayBeDeniedBy?: string;
  /** The answers that are offered besides `once` and `deny`, the narrowest first. */
  choices: ApprovalChoice[];
  runId: string;
  /** The child agent that wants to make the call. */
  agent?: { id: string; name: string };
}

export interface ApprovalChoice {
  answer: ApprovalAnswer;
  /** A word for the choice in a prompt. The words differ in their first letters. */
  name: "always" | "rule" | "project" | "sandbox" | "every";
  /** What it allows, such as `pi.bash(git status*)`. */
  covers: string;
  /** It is saved for the project. Otherwise it lasts until the Fabric closes. */
  isSaved?: boolean;
}

/** The first three are always valid, and the others only if `choices` has them. */
export type ApprovalAnswer = "once" | "session" | "deny" | "session-rule" | "project-rule" | "project-sandbox";
/** `nobody` is for an approver that finds it has no one to ask. */
export type Approve = (
  request: ApprovalRequest,
  /** `signal` aborts when the call is cancelled, or a live view has answered. */
  options: { signal: AbortSignal },
) => ApprovalAnswer | "nobody" | Promise<ApprovalAnswer | "nobody">;

/** Like the answer `nobody`, with a reason for the denial. */
export class CannotAsk extends Error {}

/** The reason with which an approver's signal aborts when a live view was first. */
export class AnsweredInView extends Error {
  override message = "Answered in the live view.";
}
