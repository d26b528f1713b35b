// The messages between the host and the index process. Each request gets one `value` or `error`.

import type { ErrorData } from "../../guest-types/errors.js";
import type { Kernel } from "../../guest-types/kernels.js";
import type { ExpandArgs, RecallArgs, SessionsArgs } from "./inputs.js";

export interface Conversation {
  /** The file of the current conversation. It need not exist yet. */
  file?: string;
  /** Where the host keeps its conversations. */
  folder?: string;
}

/** The run that makes a request, and its surroundings. */
export interface RequestContext {
  /** The workspace's real path. */
  workspace: string;
  runId: string;
  /** The language in which to word advice. */
  kernel: Kernel;
  conversation: Conversation;
  piEnvironment: { agentDir: string; sessionDir: string | undefined };
  /** For each guard that the host knows of, whether its entries may be shown without approval. */
  verdicts: Record<string, boolean>;
}

export type ActionRequest =
  | { action: "recall"; args: RecallArgs }
  | { action: "expand" | "walk"; args: ExpandArgs }
  | { action: "sessions"; args: SessionsArgs };

export type Request = ActionRequest & { context: RequestContext };

export type Response = { progress: string } | { value: unknown } | { error: ErrorData };

/** The error code for a request that names another project's session without the scope `global`. */
export const OTHER_PROJECT = "elsewhere";

/** The error code for a request that meets guards for which it has no verdict. */
export const UNKNOWN_GUARDS = "unjudged";

/** The `value` of a response. */
export interface ActionResult {
  result: unknown;
  /** The guards of the entries that the result depends on. */
  guards: string[];
}

export const SESSION_SCOPE = "session:";

/** The resource that the scope `global` reads. */
export const GLOBAL_RESOURCE = "memory:global";
