// The guard and its parent talk through Pi's own dialogs, which RPC mode carries over stdin and stdout.
import type { EventData } from "../../../../guest-types/mesh/directory.js";
import type { ExtensionState, HostShell, HostTool, HostToolSpec } from "../../model/runner.js";
import type { Tuning } from "../../model/tuning.js";

/** This variable holds the path of the guard's config. While it is set, Fabric's own Pi extension is inactive. */
export const GUARD_CONFIG_VARIABLE = "PI_FABRIC_GUARD";
export const CHANNEL = "fabric-exec/guard";
/** This prefix keeps Pi from reading a message as a command, skill or template. The guard removes it. */
const ESCAPE = "\u2060";

export interface GuardConfig {
  systemPrompt: string;
  basePrompt?: string;
  tuning?: Tuning;
  /** The only `provider/id` that may be called. */
  exactModel?: string;
  hostTools: HostToolSpec[];
  shell?: Omit<HostShell, "run">;
}

export type GuardNotice =
  | { kind: "ready"; tools: string[] }
  | { kind: "tuned" }
  | { kind: "event"; event: string; data: EventData }
  | { kind: "process"; pid: number }
  | { kind: "failure"; error: string };

export interface GuardRequest {
  kind: "judge" | "run" | "command" | "conclude";
  toolCallId: string;
  /** The ref to authorize, or the host tool to run. */
  name: string;
  input: unknown;
  extended?: ExtensionState;
}

export type ToolReply = Awaited<ReturnType<HostTool["run"]>>;

/** `structuredContent` is what Pi's own `bash` gives to a codemode script. */
export interface CommandReply {
  text: string;
  structuredContent: { output: string; truncated: boolean; exit_code: number; wall_time_seconds: number };
}

export type GuardReply<Result = unknown> = { error: string } | { result: Result };

export function unescapePrompt(text: string): string {
  return text.startsWith(ESCAPE) ? text.slice(ESCAPE.length) : text;
}

export function escapePrompt(text: string): string {
  return text.startsWith("/") || text.startsWith(ESCAPE) ? ESCAPE + text : text;
}
