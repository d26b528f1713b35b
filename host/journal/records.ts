// The stored format, version 3. A change to what old journals hold needs a new version and a migration.

import { dirname, join } from "node:path";
import type { Footprint, ImagePart } from "../../guest-types/action.js";
import type { ErrorData } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import type { PathState, TreeChange, TreeSide } from "../../guest-types/files/tree-change.js";
import type { Kernel } from "../../guest-types/kernels.js";
import type { Scope } from "../../guest-types/scope.js";
import type { TurnEvent } from "../../kernel/turn-log.js";
import type { FileVersion } from "../../platform/fs/file-version.js";
import type { Format } from "../../platform/sqlite/database.js";
import type { CallRecord, Outcome, RunStatus } from "../model/outcome.js";
import type { RemoteEntries } from "./remote/records.js";

// `tombstones` lists the pruned runs. Its `changed` is the `seq` of a run's last change, if that could be undone.
// `unmade` lists the calls that announced a change and then did not make it.
const TABLES_SINCE_3 = `
CREATE TABLE db.tombstones (run TEXT PRIMARY KEY, workspace TEXT NOT NULL, reason TEXT NOT NULL, changed INTEGER);
CREATE INDEX db.tombstones_by_change ON tombstones (workspace, changed) WHERE changed IS NOT NULL;
CREATE TABLE db.unmade (run TEXT NOT NULL, call INTEGER NOT NULL, PRIMARY KEY (run, call));`;

// Users' text is stored as JSON, because the driver cuts a string at its first NUL. It is read as JSON too
// (`->`, never `->>`), because the driver aborts the process on a lone surrogate:
// https://github.com/tursodatabase/libsql/issues/1223
const TABLES = `
CREATE TABLE db.runs (
  id TEXT PRIMARY KEY,
  workspace TEXT NOT NULL,
  started INTEGER NOT NULL,
  status TEXT NOT NULL,
  owner TEXT NOT NULL,
  resumes TEXT UNIQUE,
  brief TEXT NOT NULL,
  ended INTEGER,
  undone INTEGER NOT NULL DEFAULT 0,
  stopping INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX db.runs_by_workspace ON runs (workspace, started);
CREATE TABLE db.entries (seq INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX db.entries_by_run ON entries (run, kind);
CREATE TABLE db.contents (run TEXT NOT NULL, name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (run, name, part));
CREATE TABLE db.pieces (run TEXT NOT NULL, name INTEGER NOT NULL, part INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (run, name, part));
CREATE TABLE db.pruned (run TEXT PRIMARY KEY);${TABLES_SINCE_3}`;

const FROM_VERSION_2 = `${TABLES_SINCE_3}
INSERT OR IGNORE INTO db.unmade
  SELECT run, value ->> 'index' FROM db.entries, json_each(body)
  WHERE kind = 'calls' AND run IN (SELECT run FROM db.entries WHERE kind = 'change') AND instr(body, '"failed"')
    AND value ->> 'undoable' AND value ->> 'outcome' = 'failed' AND value ->> '$.error.code' IS NOT 'indeterminate';`;

export const JOURNAL_FORMAT: Format = {
  name: "journal",
  consequence: "Without it no call with effects runs.",
  version: 3,
  create: TABLES,
  migrations: { 2: FROM_VERSION_2 },
};

/** An entry whose large fields are in `pieces`. */
export interface Chunked {
  apart?: { name: number; parts: number };
}

/** The values of `undone` besides 0. */
export const UNDOING = 1;
export const UNDONE = 2;

/** A row of `runs`. */
export interface StoredRun {
  id: string;
  workspace: string;
  started: number;
  ended: number | null;
  /** `interrupted` is never stored: it is a running run whose owner is gone. */
  status: RunStatus | "interrupted";
  owner: string;
  resumes: string | null;
  /** The start of its code, as JSON. */
  brief: string;
  undone: number;
}

export interface StoredStart extends Chunked {
  /** Absent for a direct call. */
  code?: string;
  /** Absent for TypeScript. Not before version 3. */
  kernel?: Kernel;
  /** Absent if they were large and the run changed nothing. */
  payloads?: Record<string, string>;
  background?: boolean;
  seed: number[];
  scope?: Scope;
  /** The child whose program it is. Not before version 3. */
  agent?: { id: string; name: string };
}

/** What a live view shows of a run before its other entries have it. Replay never reads it. Not before version 3. */
export interface StoredProgress {
  calls: CallRecord[];
  /** The lines since the last such entry. */
  logs: string[];
  logsFrom: number;
}

/** A later record with the same index replaces an earlier one. */
export interface StoredCall extends CallRecord, Chunked {
  /** JSON with sorted keys, cut short if there is a `digest`. Absent if the arguments were invalid or not kept. */
  args?: string;
  digest?: string;
  footprint: Footprint;
  started: boolean;
  undoable?: boolean;
  result?: { value?: unknown };
  /** The whole error that it rejected with. Only in a run that can be taken over. */
  thrown?: ErrorData;
  facts?: unknown[];
  images?: ImagePart[];
  /** The result holds only what its view needs. */
  partial?: boolean;
  /** What its result holds beyond its footprint. Absent if its handler did not say, as before version 3. */
  discloses?: Disclosure[];
  /** The stamp of the file that it read. Only up to version 2. */
  stamp?: string;
  /** The file that it read, and the files read earlier that it changed without announcing it. Not before version 3. */
  versions?: { read?: FileVersion[]; changed?: FileVersion[] };
  /** The call announced a change, and certainly did not make it. Not before version 3. */
  unmade?: true;
  /** The call started a command that outlives it. Not before version 3. */
  isBackground?: true;
}

/** Written before the change is made. Its bytes are in `contents`, named `<key>.before` and `<key>.after`. */
export interface StoredWrite {
  key: number;
  call: number;
  path: string;
  existed: boolean;
  /** Identifies a file that has other hard links. Not before version 3. */
  linkId?: string;
  createsFolder?: string;
  /** The bytes at each end of the new content that `<key>.after` leaves out, since `<key>.before` has them. */
  shared?: [head: number, tail: number];
  result: unknown;
}

/** Written before the change is made. Each file's bytes are in `contents`, by `treeContentName`. Not before version 3. */
export interface StoredTree extends TreeChange, Chunked {
  key: number;
  call: number;
  /** The resources that its call wrote, which an undo writes too. */
  writes: readonly string[];
  /** The first of the files that it changes, for lists that cannot afford to read all of them. */
  firstFiles: string[];
  result: unknown;
}

/** A file's bytes are in `contents`, by `observedContentName`. */
export type ObservedState = PathState & { hash?: string };

export interface ObservedPath {
  path: string;
  before?: ObservedState;
  after?: ObservedState;
  /** The path is a new folder, which an undo removes only if it is left empty. */
  isImplicit?: true;
}

/** Values of `undone`, by run. */
export type UndoMarks = Record<string, number>;

/** What commands have changed, or what an undo is about to. Many paths take several entries. Not before version 3. */
export interface StoredObservation extends Pick<StoredTree, "call" | "writes" | "firstFiles"> {
  paths: ObservedPath[];
  /** The number of the run's first change after the snapshot. For these paths, this entry replaces those from there on. */
  supersedes?: number;
  /** Only for an undo: the state of each run that it affects, as it was before. */
  marks?: UndoMarks;
}

/** The changes that a handler announces. */
export type AnnouncedChange = StoredWrite | StoredTree;
export type StoredChange = AnnouncedChange | StoredObservation;

export interface Uncovered {
  path?: string;
  why: string;
}

/** Written when a snapshot has been compared with the workspace, or has failed. Not before version 3. */
export interface StoredSnapshot {
  uncovered: Uncovered[];
  hasFailed?: true;
}

export function isAnnounced(change: StoredChange): change is AnnouncedChange {
  return !("paths" in change);
}

export function observedContentName(hash: string): string {
  return `blob/${hash}`;
}

export function treeContentName(key: number, side: TreeSide, nodeName: string): string {
  return `${key}.${side}/${nodeName}`;
}

/** Yields the paths that reports list for a change: its files, symlinks and empty folders. */
export function* changedPaths(change: TreeChange | StoredWrite | Pick<StoredObservation, "paths">): Generator<string> {
  if ("paths" in change) {
    const folders = new Set(change.paths.map(({ path }) => dirname(path)));
    for (const { path, isImplicit } of change.paths) if (!isImplicit && !folders.has(path)) yield path;
    return;
  }
  if (!("kind" in change)) return yield change.path;
  const { kind, path, to, source } = change;
  const parents = new Set(source.slice(1).map(({ name }) => dirname(name)));
  for (const { name } of source) {
    if (parents.has(name || ".")) continue;
    if (kind !== "copy") yield join(path, name);
    if (to !== undefined) yield join(to, name);
  }
}

export type StoredEnd = Pick<Outcome, "text" | "value" | "error" | "logs" | "conflicts"> & Chunked;

/** The bodies of `entries`, by kind. They are only ever appended. */
export interface Entries extends RemoteEntries {
  start: StoredStart;
  clock: number[];
  /** Only in a run that can be taken over. These events replace any from the position `from` on. */
  turns: { from: number; events: TurnEvent[] };
  calls: StoredCall[];
  change: StoredChange;
  snapshot: StoredSnapshot;
  progress: StoredProgress;
  /** A run that this one has started. Not before version 3. */
  started: { id: string };
  end: StoredEnd;
}
