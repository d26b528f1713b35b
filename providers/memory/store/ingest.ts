// Brings the index up to date with one source. All of it runs inside a transaction.
import { isAbsolute } from "node:path";
import type { Backend, ReadResult, SourceReader } from "../backend.js";
import { joinGuards, SECRET } from "../guards.js";
import { isMissing, realPath } from "../pi/listing.js";
import { markActiveBranch } from "./branches.js";
import { extendChain } from "./digest.js";
import { type Digested, mapEntries, type Prepared, toDigested, toPrepared } from "./prepare.js";
import { type Progress, type Row, type Source, type Sources, UNREAD } from "./sources.js";

const MAX_SECRET_CALLS = 200;

function parentOf({ parentId }: Digested, { leaf }: Progress): string | null {
  return parentId === undefined ? leaf : parentId;
}

function advance(progress: Progress, { entry, resume }: ReadResult<Digested>): void {
  progress.offset = resume ?? progress.offset;
  progress.isUnfinished = entry === "unfinished";
  if (entry === "damaged") progress.damaged++;
  if (typeof entry === "string") return;
  progress.leaf = entry.id ?? `#${progress.count}`;
  progress.count++;
  if (entry.isTraceCut) progress.cutTraces++;
  if (entry.secretCalls?.length)
    progress.secretCalls = [...progress.secretCalls, ...entry.secretCalls].slice(-MAX_SECRET_CALLS);
  progress.chain = extendChain(progress.chain, entry.digest);
}

function append({ database }: Sources, source: Source, result: ReadResult<Prepared>, task: Task): void {
  const { entry, offset, length } = result;
  const parent = typeof entry === "string" ? source.leaf : parentOf(entry, source);
  if (parent !== source.leaf) source.isBranched = true;
  advance(source, result);
  if (typeof entry === "string") return;
  const { role, tool, time, digest, parts, runId, trace, toolCallId, guardsFromRun } = entry;
  const guards = [
    ...(entry.guards ?? []),
    ...(toolCallId && source.secretCalls.includes(toolCallId) ? [SECRET] : []),
    ...(guardsFromRun ? task.guardsOfRun(guardsFromRun) : []),
  ];
  const whole = guards.includes(SECRET) ? "" : entry.whole;
  const joined = joinGuards(guards);
  if (joined && !source.guards.includes(joined)) source.guards.push(joined);
  const identity = [source.id, source.count - 1, source.leaf, parent, offset, length, digest, source.chain];
  const id = database.insert(
    `INSERT INTO entries (source, position, name, parent, offset, length, digest, chain, role, tool, time, searched, run, trace, guards)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    ...identity,
    ...[role, tool, time, Number(whole !== ""), runId, trace, joined],
  );
  if (whole !== "") database.run("INSERT INTO words (rowid, whole, parts) VALUES (?, ?, ?)", id, whole, parts);
}

/** After a rewrite, removes the entries from the first changed one on. A mere `touch` therefore removes nothing. */
function rewindToFirstChange(sources: Sources, source: Source, reader: SourceReader): void {
  const rows = sources.database.all<Row>("SELECT * FROM entries WHERE source = ? ORDER BY position", source.id);
  const progress = { ...UNREAD };
  let kept = { ...progress };
  for (const result of mapEntries(reader.from(0), toDigested)) {
    const { entry, offset, length } = result;
    const row = rows[progress.count];
    if (!row) break;
    if (typeof entry !== "string") {
      const isInPlace = row.offset === offset && row.length === length && row.parent === parentOf(entry, progress);
      if (!isInPlace || row.digest !== entry.digest) break;
    }
    advance(progress, result);
    if (result.resume !== undefined) kept = { ...progress };
  }
  sources.truncate(source, kept.count);
  // Removing entries may make an abandoned branch active again.
  Object.assign(source, kept, { isBranched: true });
}

export interface Task {
  backend: Backend;
  key: string;
  stamp: number;
  guardsOfRun(id: string): string[];
  /** Returns all of the source's entries as of `stamp`, if the read-ahead thread has parsed them. */
  readAhead?(): ReadResult<Prepared>[] | undefined;
}

/** Returns the source that the header describes. Entries indexed under another session or folder are removed. */
function sourceFromHeader(sources: Sources, { backend, key, stamp }: Task, reader: SourceReader | undefined): Source {
  const { session = "", cwd = "", created = 0, file = key } = reader?.header ?? {};
  let fault: Source["fault"];
  if (!reader?.header) fault = reader ? "no_header" : "unreadable";
  const known = sources.byKey.get(key);
  if (known && known.session === session && known.cwd === cwd && known.fault === fault) return known;
  sources.remove(key);
  const workspace = isAbsolute(cwd) ? realPath(cwd) : "";
  const header = { key, kind: backend.kind, fault, session, file, cwd, workspace, created, mtime: 0, stamp };
  return sources.add({ ...header, ...UNREAD, isWhole: false, isBranched: false, branches: 0, guards: [] });
}

function readNewEntries(
  sources: Sources,
  source: Source,
  reader: SourceReader,
  task: Task,
  budgetBytes: number,
): number {
  const isAppend = reader.size > source.size && reader.fingerprint(source.offset) === source.seal;
  if (source.offset > 0 && !isAppend) rewindToFirstChange(sources, source, reader);
  let bytes = 0;
  Object.assign(source, { isWhole: true, isUnfinished: false });
  const preRead =
    source.offset === 0 && task.backend.isUnchanged(task.key, task.stamp) ? task.readAhead?.() : undefined;
  for (const result of preRead ?? mapEntries(reader.from(source.offset), toPrepared)) {
    append(sources, source, result, task);
    bytes += result.bytes;
    if (preRead || bytes < budgetBytes || result.resume === undefined || source.isUnfinished) continue;
    source.isWhole = false;
    break;
  }
  Object.assign(source, {
    size: source.isWhole ? reader.size : source.offset,
    seal: reader.fingerprint(source.offset),
  });
  if (source.isWhole && source.isBranched) {
    Object.assign(source, { branches: markActiveBranch(sources.database, source), isBranched: false });
  } else source.branches ||= Math.min(source.count, 1);
  return bytes;
}

/** Reads the header, and about `budgetBytes` of a wanted or partly indexed source. Returns the bytes read. */
export function ingest(
  sources: Sources,
  task: Task,
  isWanted: (source: Source) => boolean,
  budgetBytes: number,
): number {
  let reader: SourceReader | undefined;
  try {
    reader = task.backend.open(task.key);
  } catch (error) {
    if (isMissing(error)) {
      sources.remove(task.key);
      return 0;
    }
  }
  try {
    const source = sourceFromHeader(sources, task, reader);
    Object.assign(source, { stamp: task.stamp, mtime: reader?.mtime ?? 0, isWhole: source.fault !== undefined });
    const isRead = reader?.header && (source.count > 0 || isWanted(source));
    const bytes = reader && isRead ? readNewEntries(sources, source, reader, task, budgetBytes) : 0;
    sources.save(source);
    return bytes;
  } finally {
    reader?.close();
  }
}
