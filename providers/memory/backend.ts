// What the index needs from a kind of history: Pi's files, or Fabric's journal.
import { isRecord } from "../../guest-types/json-schema.js";
import type { Gaps } from "./gaps.js";
import type { Guard } from "./guards.js";
import type { Role } from "./inputs.js";
import type { RequestContext } from "./protocol.js";

/** A call of a tool or an action. */
export interface Operation {
  tool: string;
  ref?: string;
  provider?: string;
  action?: string;
  outcome?: string;
  summary?: string;
}

export interface Entry {
  /** Absent where entries simply follow each other. */
  id?: string;
  parentId?: string | null;
  type: string;
  role: Role;
  tool?: string;
  time: number;
  text: string;
  /** What queries see, if that is less than `text`. */
  searchText?: string;
  operations: Operation[];
  /** It made more calls than it lists. */
  isTraceCut?: boolean;
  /** The run whose result it reports. */
  runId?: string;
  /** The approvals that its text needs. */
  guards?: Guard[];
  /** The ids of its tool calls whose results may hold a secret file's content. */
  secretCalls?: string[];
  /** The id of the tool call whose result it is. */
  toolCallId?: string;
  /** A run that it reports on, whose guards are therefore its own. */
  guardsFromRun?: string;
}

/** Where an entry lies in its source. The numbers mean something only to the origin. */
export interface EntryLocation {
  offset: number;
  length: number;
}

export interface ReadResult<Found = Entry> extends EntryLocation {
  /** A line that is `unfinished` is read again next time. */
  entry: Found | "damaged" | "unfinished";
  /** Where reading goes on after it. Absent if it cannot stop here. */
  resume?: number;
  bytes: number;
}

export interface SourceReader {
  /** Undefined if the source does not say whose it is. */
  header: { session: string; cwd: string; created: number; file: string } | undefined;
  mtime: number;
  /** Rises with every append. */
  size: number;
  /** A sample of what lies before `offset`, by which an append is told from a rewrite at little cost. */
  fingerprint(offset: number): string;
  from(offset: number): Iterable<ReadResult>;
  at(location: EntryLocation): Entry | undefined;
  close(): void;
}

export interface Backend {
  kind: "conversation" | "run";
  /** The key of each source, with a stamp that changes whenever the source does. */
  list(context: RequestContext, gaps: Gaps, isGlobal: boolean): ReadonlyMap<string, number>;
  /** Whether a source that was not listed, since another host found it, is still as it was. */
  isUnchanged(key: string, stamp: number): boolean;
  open(key: string): SourceReader;
  /** The guards of a run's result. There are none if this origin does not have the run. */
  guardsOfRun?(id: string): Guard[];
}

/** A search of memory would otherwise find itself, and keep alive the text that it once returned. */
export function usesMemory(codeOrRef: unknown): boolean {
  return typeof codeOrRef === "string" && /\bmemory\s*\.\s*(?:recall|expand|walk|sessions)\b/.test(codeOrRef);
}

/** A call of an action, from its record. The names of outside tools may hold dots. */
export function operationOf(call: { ref: string } & Record<string, unknown>): Operation {
  const [, owner = "", name = call.ref] = /^(mcp\.[^.]*|extensions|.*)\.(.*)$/s.exec(call.ref) ?? [];
  const recorded = (key: string): string | undefined => (typeof call[key] === "string" ? call[key] : undefined);
  const action = recorded("action") ?? name;
  const provider = recorded("provider") ?? owner;
  return { tool: action, ref: call.ref, provider, action, outcome: recorded("outcome"), summary: recorded("summary") };
}

/** Data as lines of text. As JSON, a string's quotes and line ends would no longer match a query for them. */
export function plainText(value: unknown, label = ""): string {
  if (typeof value !== "object" || value === null) return label === "" ? String(value ?? "") : `${label}: ${value}`;
  const keyed = isRecord(value) || label !== "";
  return Object.entries(value)
    .map(([key, item]) => plainText(item, keyed ? (label === "" ? key : `${label}.${key}`) : ""))
    .join("\n");
}
