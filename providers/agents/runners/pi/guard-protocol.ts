// The guard and its parent talk through Pi's own dialogs, which RPC mode carries over stdin and stdout.
import type { Extended, HostTool, Presentation } from "../../model/runner.js";
import type { Tuning } from "../../model/tuning.js";

/** Holds the path of the brief. While it is set, an installed copy of Fabric's extension stands aside. */
export const BRIEF_VARIABLE = "PI_FABRIC_GUARD";
export const CHANNEL = "fabric-exec/guard";
/** Put before a message so that Pi sees no command, skill or template in it. The guard takes it off again. */
const SHIELD = "\u2060";

export interface Brief {
  systemPrompt: string;
  basePrompt?: string;
  tuning?: Tuning;
  /** The only `provider/id` that may be called. */
  exactModel?: string;
  hostTools: Presentation[];
}

export type Notice =
  | { kind: "ready"; tools: string[] }
  | { kind: "tuned" }
  | { kind: "process"; pid: number }
  | { kind: "failure"; error: string };

export interface Question {
  kind: "judge" | "run";
  toolCallId: string;
  /** A ref to judge, or a host tool to run. */
  name: string;
  input: unknown;
  extended?: Extended;
}

export type Verdict = { error: string } | { result?: Awaited<ReturnType<HostTool["run"]>> };

export function unshielded(text: string): string {
  return text.startsWith(SHIELD) ? text.slice(SHIELD.length) : text;
}

export function shielded(text: string): string {
  return text.startsWith("/") || text.startsWith(SHIELD) ? SHIELD + text : text;
}
