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
  runId: string;
  /** The child agent that wants to make the call. */
  agent?: { id: string; name: string };
}

export type ApprovalAnswer = "once" | "session" | "deny";
/** `nobody` is for an approver that finds it has no one to ask. */
export type Approve = (
  request: ApprovalRequest,
  options: { signal: AbortSignal },
) => ApprovalAnswer | "nobody" | Promise<ApprovalAnswer | "nobody">;
