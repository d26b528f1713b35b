// The guard and its parent talk through Pi's own dialogs, which RPC mode carries over stdin and stdout.
import type { ExtensionState, HostTool, HostToolSpec } from "../../model/runner.js";
import type { Tuning } from "../../model/tuning.js";

/** Holds the path of the brief. While it is set, an installed copy of Fabric's extension stands aside. */
export const GUARD_CONFIG_VARIABLE = "PI_FABRIC_GUARD";
export const CHANNEL = "fabric-exec/guard";
/** Put before a message so that Pi sees no command, skill or template in it. The guard takes it off again. */
const ESCAPE = "\u2060";

export interface GuardConfig {
  systemPrompt: string;
  basePrompt?: string;
  tuning?: Tuning;
  /** The only `provider/id` that may be called. */
  exactModel?: string;
  hostTools: HostToolSpec[];
}

export type GuardNotice =
  | { kind: "ready"; tools: string[] }
  | { kind: "tuned" }
  | { kind: "process"; pid: number }
  | { kind: "failure"; error: string };

export interface GuardRequest {
  kind: "judge" | "run";
  toolCallId: string;
  /** A ref to judge, or a host tool to run. */
  name: string;
  input: unknown;
  extended?: ExtensionState;
}

export type GuardReply = { error: string } | { result?: Awaited<ReturnType<HostTool["run"]>> };

export function unescapePrompt(text: string): string {
  return text.startsWith(ESCAPE) ? text.slice(ESCAPE.length) : text;
}

export function escapePrompt(text: string): string {
  return text.startsWith("/") || text.startsWith(ESCAPE) ? ESCAPE + text : text;
}
