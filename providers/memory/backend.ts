// A backend gives the index one kind of history: Pi's session files, or the journal. Each session or run is a source.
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
  /** The id is absent in a format where entries simply follow each other. */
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
  /** Whether the run made more calls than `operations` lists. */
  isTraceCut?: boolean;
  /** The run whose result this entry reports. */
  runId?: string;
  /** The approvals that its text needs. */
  guards?: Guard[];
  /** The ids of its tool calls whose results may hold a secret file's content. */
  secretCalls?: string[];
  /** For a tool result, the id of its call. */
  toolCallId?: string;
  /** A run that this entry reports on, and whose guards it inherits. */
  guardsFromRun?: string;
}

/** The location of an entry in its source. Only the backend interprets the numbers. */
export interface EntryLocation {
  offset: number;
  length: number;
}

export interface ReadResult<Found = Entry> extends EntryLocation {
  /** A line that is `unfinished` is read again next time. */
  entry: Found | "damaged" | "unfinished";
  /** The offset from which to read on after this entry. It is absent if reading cannot stop here. */
  resume?: number;
  bytes: number;
}

export interface SourceReader {
  /** The header is undefined if the source names no session. */
  header: { session: string; cwd: string; created: number; file: string } | undefined;
  mtime: number;
  /** The size grows with every append. */
  size: number;
  /** Hashes a sample of the content before `offset`, which cheaply tells an append from a rewrite. */
  fingerprint(offset: number): string;
  from(offset: number): Iterable<ReadResult>;
  at(location: EntryLocation): Entry | undefined;
  close(): void;
}

export interface Backend {
  kind: "conversation" | "run";
  /** Returns the key of each source, with a stamp that changes whenever the source does. */
  list(context: RequestContext, gaps: Gaps, isGlobal: boolean): ReadonlyMap<string, number>;
  /** Whether a source still has this stamp. It decides about sources that another process listed and this one did not. */
  isUnchanged(key: string, stamp: number): boolean;
  open(key: string): SourceReader;
  /** Returns the guards of a run's result, or none if this backend does not have the run. */
  guardsOfRun?(id: string): Guard[];
}

/** Uses of memory are not indexed. Otherwise a search would find itself, and keep the text that it once returned. */
export function usesMemory(codeOrRef: unknown): boolean {
  return typeof codeOrRef === "string" && /\bmemory\s*\.\s*(?:recall|expand|walk|sessions)\b/.test(codeOrRef);
}

/** Builds an operation from a recorded call. The names of MCP and extension tools may hold dots. */
export function operationOf(call: { ref: string } & Record<string, unknown>): Operation {
  const [, owner = "", name = call.ref] = /^(mcp\.[^.]*|extensions|.*)\.(.*)$/s.exec(call.ref) ?? [];
  const recorded = (key: string): string | undefined => (typeof call[key] === "string" ? call[key] : undefined);
  const action = recorded("action") ?? name;
  const provider = recorded("provider") ?? owner;
  return { tool: action, ref: call.ref, provider, action, outcome: recorded("outcome"), summary: recorded("summary") };
}

/** Renders data as lines of text. JSON would escape quotes and line ends, so a query for them would not match. */
export function plainText(value: unknown, label = ""): string {
  if (typeof value !== "object" || value === null) return label === "" ? String(value ?? "") : `${label}: ${value}`;
  const keyed = isRecord(value) || label !== "";
  const prefix = label === "" ? "" : `${label}.`;
  return Object.entries(value)
    .map(([key, item]) => plainText(item, keyed ? prefix + key : ""))
    .join("\n");
}
