// Brings the index up to date with one source. All of it runs inside a transaction.
import { isAbsolute } from "node:path";
import { joinGuards, SECRET } from "../guards.js";
import type { Finding, Origin, Reader } from "../origin.js";
import { isMissing, realPath } from "../pi/listing.js";
import { extendChain } from "./digest.js";
import { markActiveBranch } from "./lineage.js";
import { type Digested, digested, mapEntries, type Prepared, prepared } from "./prepare.js";
import { type Progress, type Row, type Source, type Sources, UNREAD } from "./sources.js";

const MOST_SECRET_CALLS = 200;

function parentOf({ parentId }: Digested, { leaf }: Progress): string | null {
  return parentId === undefined ? leaf : parentId;
}

function advance(progress: Progress, { entry, resume }: Finding<Digested>): void {
  progress.offset = resume ?? progress.offset;
  progress.isUnfinished = entry === "unfinished";
  if (entry === "damaged") progress.damaged++;
  if (typeof entry === "string") return;
  progress.leaf = entry.id ?? `#${progress.count}`;
  progress.count++;
  if (entry.isTraceCut) progress.cutTraces++;
  if (entry.secretCalls?.length)
    progress.secretCalls = [...progress.secretCalls, ...entry.secretCalls].slice(-MOST_SECRET_CALLS);
  progress.chain = extendChain(progress.chain, entry.digest);
}

function append({ database }: Sources, source: Source, finding: Finding<Prepared>, task: Task): void {
  const { entry, offset, length } = finding;
  const parent = typeof entry === "string" ? source.leaf : parentOf(entry, source);
  if (parent !== source.leaf) source.isBranched = true;
  advance(source, finding);
  if (typeof entry === "string") return;
  const { role, tool, time, digest, parts, runId, trace, answers, guardedLike } = entry;
  const guards = [
    ...(entry.guards ?? []),
    ...(answers && source.secretCalls.includes(answers) ? [SECRET] : []),
    ...(guardedLike ? task.guardsOfRun(guardedLike) : []),
  ];
  const whole = guards.includes(SECRET) ? "" : entry.whole;
  const joined = joinGuards(guards);
  if (joined && !source.guards.includes(joined)) source.guards.push(joined);
  const place = [source.id, source.count - 1, source.leaf, parent, offset, length, digest, source.chain];
  const id = database.insert(
    `INSERT INTO entries (source, position, name, parent, offset, length, digest, chain, role, tool, time, searched, run, trace, guards)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    ...place,
    ...[role, tool, time, Number(whole !== ""), runId, trace, joined],
  );
  if (whole !== "") database.run("INSERT INTO words (rowid, whole, parts) VALUES (?, ?, ?)", id, whole, parts);
}

/** Keeps the entries before the first that a rewrite has changed, so that a mere `touch` disturbs nothing. */
function rewind(sources: Sources, source: Source, reader: Reader): void {
  const rows = sources.database.all<Row>("SELECT * FROM entries WHERE source = ? ORDER BY position", source.id);
  const progress = { ...UNREAD };
  let kept = { ...progress };
  for (const finding of mapEntries(reader.from(0), digested)) {
    const { entry, offset, length } = finding;
    const row = rows[progress.count];
    if (!row) break;
    if (typeof entry !== "string") {
      const isInPlace = row.offset === offset && row.length === length && row.parent === parentOf(entry, progress);
      if (!isInPlace || row.digest !== entry.digest) break;
    }
    advance(progress, finding);
    if (finding.resume !== undefined) kept = { ...progress };
  }
  sources.cut(source, kept.count);
  // A cut may bring an abandoned branch back.
  Object.assign(source, kept, { isBranched: true });
}

export interface Task {
  origin: Origin;
  key: string;
  stamp: number;
  guardsOfRun(id: string): string[];
  /** All its entries as of `stamp`, if another thread has read them. */
  readAhead?(): Finding<Prepared>[] | undefined;
}

/** The source as its header describes it now. What was indexed under another owner goes. */
function identify(sources: Sources, { origin, key, stamp }: Task, reader: Reader | undefined): Source {
  const { session = "", cwd = "", created = 0, file = key } = reader?.header ?? {};
  const fault = reader?.header ? undefined : reader ? "no_header" : "unreadable";
  const known = sources.byKey.get(key);
  if (known && known.session === session && known.cwd === cwd && known.fault === fault) return known;
  sources.remove(key);
  const workspace = isAbsolute(cwd) ? realPath(cwd) : "";
  const header = { key, kind: origin.kind, fault, session, file, cwd, workspace, created } as const;
  return sources.add({
    ...header,
    ...UNREAD,
    mtime: 0,
    stamp,
    isWhole: false,
    isBranched: false,
    branches: 0,
    guards: [],
  });
}

function readOn(sources: Sources, source: Source, reader: Reader, task: Task, budgetBytes: number): number {
  const isAppend = reader.size > source.size && reader.seal(source.offset) === source.seal;
  if (source.offset > 0 && !isAppend) rewind(sources, source, reader);
  let bytes = 0;
  Object.assign(source, { isWhole: true, isUnfinished: false });
  const ready = source.offset === 0 && task.origin.isIntact(task.key, task.stamp) ? task.readAhead?.() : undefined;
  for (const finding of ready ?? mapEntries(reader.from(source.offset), prepared)) {
    append(sources, source, finding, task);
    bytes += finding.bytes;
    if (ready || bytes < budgetBytes || finding.resume === undefined || source.isUnfinished) continue;
    source.isWhole = false;
    break;
  }
  Object.assign(source, { size: source.isWhole ? reader.size : source.offset, seal: reader.seal(source.offset) });
  if (source.isWhole && source.isBranched) {
    Object.assign(source, { branches: markActiveBranch(sources.database, source), isBranched: false });
  } else source.branches ||= Math.min(source.count, 1);
  return bytes;
}

/** Reads the header, and entries up to about `budgetBytes` if they are wanted or some are held. Gives the bytes read. */
export function ingest(
  sources: Sources,
  task: Task,
  isWanted: (source: Source) => boolean,
  budgetBytes: number,
): number {
  let reader: Reader | undefined;
  try {
    reader = task.origin.open(task.key);
  } catch (error) {
    if (isMissing(error)) {
      sources.remove(task.key);
      return 0;
    }
  }
  try {
    const source = identify(sources, task, reader);
    Object.assign(source, { stamp: task.stamp, mtime: reader?.mtime ?? 0, isWhole: source.fault !== undefined });
    const isRead = reader?.header && (source.count > 0 || isWanted(source));
    const bytes = reader && isRead ? readOn(sources, source, reader, task, budgetBytes) : 0;
    sources.save(source);
    return bytes;
  } finally {
    reader?.close();
  }
}
