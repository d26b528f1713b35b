import { existsSync } from "node:fs";
import { FabricError } from "../../guest-types/errors.js";
import type { TreeNode, TreeSide } from "../../guest-types/files/tree-change.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { fileResource } from "../../guest-types/resources.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { catchUp } from "./backlog.js";
import { recoverOverwrites } from "./backups.js";
import type { Journal } from "./journal.js";
import { withLargeFields } from "./large-fields.js";
import {
  type Chunked,
  type Entries,
  observedContentName,
  type StoredCall,
  type StoredChange,
  type StoredRun,
  type StoredWrite,
  treeContentName,
  UNDONE,
  type UndoMarks,
} from "./records.js";
import { REMOTE_OWNER } from "./remote/records.js";
import { prunedError, type Tombstone, tombstoneOf } from "./tombstones.js";

/** A row may hold most of a megabyte. */
const PAGE_ROWS = 4;
const PAGE_RUNS = 200;
/** Selects the entries of changes that were, or may have been, made. */
export const IS_MADE =
  "kind = 'change' AND NOT EXISTS (SELECT 1 FROM unmade WHERE unmade.run = entries.run AND call = body ->> 'call')";
/** An undo without an id steps back, so it passes over the changes that undos have made. */
const IS_NO_UNDO = "body -> 'marks' IS NULL";
const IS_STEP = `${IS_MADE} AND ${IS_NO_UNDO}`;

/** Reads the journal. Call `refresh` first, which flushes what this process has not written yet. */
export class History {
  constructor(readonly journal: Journal) {}

  async refresh(): Promise<void> {
    recoverOverwrites(this.journal.home, this.journal.onTrouble);
    await catchUp(this.journal.file);
    await this.journal.ready();
  }

  find(id: string): StoredRun | undefined {
    requireChars("The run's id", id, LIMITS.nameChars);
    return existsSync(this.journal.file) ? this.runsWhere("id = ?", id)[0] : undefined;
  }

  require(id: string): StoredRun {
    const run = this.find(id);
    if (run) return run;
    if (this.isPruned(id)) throw prunedError(this.journal, id);
    throw new FabricError("unknown_run", `No run has the id ${JSON.stringify(id)}.`, {
      hint: "runs.list() and `fabric-exec runs` list the runs that are kept.",
    });
  }

  isPruned(id: string): boolean {
    return existsSync(this.journal.file) && tombstoneOf(this.journal, id) !== undefined;
  }

  /** Returns the kept runs that this one resumes, oldest first, and then the run itself. */
  lineage(id: string): StoredRun[] {
    const runs: StoredRun[] = [];
    for (let run: StoredRun | undefined = this.require(id); run; run = run.resumes ? this.find(run.resumes) : undefined)
      runs.unshift(run);
    return runs;
  }

  /** Returns a run's lineage, and then the runs that resumed it. */
  chain(id: string): StoredRun[] {
    const runs = this.lineage(id);
    for (let [next] = this.runsWhere("resumes = ?", id); next; [next] = this.runsWhere("resumes = ?", next.id))
      runs.push(next);
    return runs;
  }

  /** Returns the runs that an undo of this one reverts: its whole chain, since their effects build on one another. */
  notUndone(id: string): StoredRun[] {
    return this.chain(id).filter(({ undone }) => undone !== UNDONE);
  }

  /** Returns this workspace's runs, newest first. */
  *latest(limit: number): Steps<StoredRun[]> {
    const older = "workspace = ? AND (started, rowid) < (?, ?) ORDER BY started DESC, rowid DESC LIMIT ?";
    const runs: (StoredRun & { rowid?: number })[] = [];
    for (;;) {
      const { started = Number.MAX_SAFE_INTEGER, rowid = 0 } = runs.at(-1) ?? {};
      const count = Math.min(PAGE_RUNS, limit - runs.length);
      const page = count > 0 ? this.runsWhere(older, this.journal.home.workspace, started, rowid, count) : [];
      runs.push(...page);
      if (page.length < PAGE_RUNS) return runs;
      yield;
    }
  }

  /** The id of this workspace's run with the latest change to a file, among those not undone and not in `except`. */
  lastChanger(except: readonly string[]): string | undefined {
    if (!existsSync(this.journal.file)) return undefined;
    const sql = `SELECT id, owner, ended FROM runs JOIN entries ON run = id WHERE workspace = ? AND undone != ${UNDONE}
      AND id NOT IN (SELECT value FROM json_each(?)) AND kind = 'change' GROUP BY run ORDER BY max(seq) DESC`;
    const runs = this.journal.all<StoredRun>(sql, this.journal.home.workspace, JSON.stringify(except));
    const hasChanged = ({ id }: StoredRun): boolean => this.lastChange(id) !== null;
    const local = runs.find((run) => run.owner !== REMOTE_OWNER && hasChanged(run)) ?? [];
    // A run on Temporal is copied whenever someone looks at it, so its place is given by its end.
    const endOf = ({ ended }: StoredRun): number => ended ?? Number.MAX_SAFE_INTEGER;
    const candidates = runs.filter(({ owner }) => owner === REMOTE_OWNER).concat(local);
    return candidates.sort((a, b) => endOf(b) - endOf(a)).find(hasChanged)?.id;
  }

  /** The `seq` of a run's last announced change, which is its place in the order of `lastChanger`. Null if it made none. */
  lastChange(id: string): number | null {
    if (this.journal.all(`SELECT 1 FROM entries WHERE run = ? AND ${IS_STEP} LIMIT 1`, id).length === 0) return null;
    const sql = "SELECT max(seq) AS seq FROM entries WHERE run = ? AND kind = 'change'";
    return this.journal.all<{ seq: number }>(sql, id)[0]?.seq ?? null;
  }

  /** Whether a run of that workspace has ended, is not undone, and made a change after the entry `seq`. */
  hasChangeAfter(workspace: string, seq: number): boolean {
    const sql = `SELECT 1 FROM runs CROSS JOIN entries ON run = id
      WHERE workspace = ? AND undone != ${UNDONE} AND status != 'running' AND seq > ? AND ${IS_STEP} LIMIT 1`;
    return this.journal.all(sql, workspace, seq).length > 0;
  }

  /** This workspace's pruned run with the latest change, if that came after all changes of the kept run `id`. */
  prunedChangerAfter(id: string | undefined): Tombstone | undefined {
    if (!existsSync(this.journal.file)) return undefined;
    const sql = "SELECT run, reason FROM tombstones WHERE workspace = ? AND changed > ? ORDER BY changed DESC LIMIT 1";
    return this.journal.all<Tombstone>(sql, this.journal.home.workspace, (id && this.lastChange(id)) || 0)[0];
  }

  /** Returns a run's start or end entry, without its large fields. */
  entry<Kind extends "start" | "end">(id: string, kind: Kind): Entries[Kind] | undefined {
    const [row] = this.journal.all<{ body: string }>("SELECT body FROM entries WHERE run = ? AND kind = ?", id, kind);
    if (!row) this.#requireKept(id);
    return row && JSON.parse(row.body);
  }

  *entries<Kind extends keyof Entries>(id: string, kind: Kind): Steps<Entries[Kind][]> {
    const sql = `SELECT seq, body FROM entries WHERE run = ? AND kind = ? AND seq > ? ORDER BY seq LIMIT ${PAGE_ROWS}`;
    const bodies: Entries[Kind][] = [];
    for (let after = 0; ; ) {
      const rows = this.journal.all<{ seq: number; body: string }>(sql, id, kind, after);
      for (const { seq, body } of rows) {
        bodies.push(JSON.parse(body));
        after = seq;
      }
      if (rows.length < PAGE_ROWS) break;
      yield;
    }
    this.#requireKept(id);
    return bodies;
  }

  /** Returns an entry with its large fields. */
  whole<Body extends Chunked>(id: string, body: Body): Steps<Body> {
    return withLargeFields(this.journal, id, body);
  }

  /** Returns the latest record of each of a run's calls, in order and without large fields. */
  *readCalls(id: string): Steps<StoredCall[]> {
    const byIndex: StoredCall[] = [];
    for (const calls of yield* this.entries(id, "calls")) {
      for (const call of calls) byIndex[call.index] = call;
      yield;
    }
    // A call that has not been written leaves a hole.
    return byIndex.filter(Boolean);
  }

  /** The calls that announced a change and certainly did not make it. */
  unmade(id: string): Set<number> {
    const rows = this.journal.all<{ call: number }>("SELECT call FROM unmade WHERE run = ?", id);
    return new Set(rows.map(({ call }) => call));
  }

  /** Returns the changes that a run announced, made or not, in order. */
  *announced(id: string): Steps<StoredChange[]> {
    const changes: StoredChange[] = [];
    for (const entry of yield* this.entries(id, "change"))
      changes.push("kind" in entry ? yield* this.whole(id, entry) : entry);
    return changes;
  }

  /** The changes that were, or may have been, made. */
  *readChanges(id: string): Steps<StoredChange[]> {
    const unmade = this.unmade(id);
    return (yield* this.announced(id)).filter(({ call }) => !unmade.has(call));
  }

  /** Up to `limit` of the files that a run changed, from the first of its changes. */
  firstChangedFiles(id: string, limit: number): string[] {
    const sql = `SELECT DISTINCT coalesce(body -> 'firstFiles', body -> 'path') AS json FROM entries WHERE run = ?1 AND ${IS_MADE} LIMIT ?2`;
    const paths = this.journal.all<{ json: string }>(sql, id, limit).flatMap(({ json }) => JSON.parse(json));
    return [...new Set<string>(paths)].slice(0, limit);
  }

  /** The resources that a run's changes wrote. */
  writtenResources(id: string): string[] {
    return this.#written("run = ?", id);
  }

  /** The same, without those that its undos wrote. */
  writtenApartFromUndos(id: string): string[] {
    return this.#written(`run = ? AND ${IS_NO_UNDO}`, id);
  }

  /** The state that runs had before this run's undos. */
  marks(id: string): UndoMarks {
    const sql = `SELECT body -> 'marks' AS json FROM entries WHERE run = ? AND kind = 'change' AND NOT ${IS_NO_UNDO} ORDER BY seq DESC`;
    return Object.assign({}, ...this.journal.all<{ json: string }>(sql, id).map(({ json }) => JSON.parse(json)));
  }

  /** The runs with a change after `position`, each with the number of its changes before that. */
  changersAfter(position: number): { id: string; earlier: number }[] {
    const sql = `SELECT run AS id, (SELECT count(*) FROM entries WHERE run = later.run AND kind = 'change' AND seq <= ?1) AS earlier
      FROM entries AS later NOT INDEXED WHERE seq > ?1 AND kind = 'change' GROUP BY run ORDER BY min(seq)`;
    return this.journal.all(sql, position);
  }

  /** A number that only grows as entries are added. */
  position(): number {
    return this.journal.all<{ seq: number | null }>("SELECT max(seq) AS seq FROM entries")[0]?.seq ?? 0;
  }

  /** The resources that the changes of all other runs have written since `position`. */
  writtenByOthers(id: string, position: number): string[] {
    return this.#written("seq > ? AND run != ?", position, id);
  }

  #written(condition: string, ...parameters: (string | number)[]): string[] {
    const sql = `SELECT DISTINCT coalesce(body -> 'writes', body -> 'path') AS json FROM entries WHERE ${condition} AND ${IS_MADE}`;
    const rows = this.journal.all<{ json: string }>(sql, ...parameters);
    const found = rows.map(({ json }): string | string[] => JSON.parse(json));
    return found.flatMap((one) => (typeof one === "string" ? fileResource(one) : one));
  }

  /** Yields the content of a moved, copied or removed file. Each part is read on demand. */
  *treeContent(id: string, key: number, side: TreeSide, { name, size }: TreeNode): Generator<Buffer> {
    yield* this.#stored(id, treeContentName(key, side, name), 0, size);
    this.#requireKept(id);
  }

  /** Yields the content of a file that a command or an undo changed. */
  *observedContent(id: string, hash: string, size: number): Generator<Buffer> {
    yield* this.#stored(id, observedContentName(hash), 0, size);
    this.#requireKept(id);
  }

  /** Yields a written file's old or new content. Each part is read on demand. */
  *contentParts(id: string, change: StoredWrite, side: "before" | "after"): Generator<Buffer> {
    const [head = 0, tail = 0] = side === "after" ? (change.shared ?? []) : [];
    const before = `${change.key}.before`;
    yield* this.#stored(id, before, 0, head);
    yield* this.#stored(id, `${change.key}.${side}`);
    if (tail > 0) {
      const sql =
        "SELECT part + length(bytes) AS size FROM contents WHERE run = ? AND name = ? ORDER BY part DESC LIMIT 1";
      yield* this.#stored(id, before, (this.journal.all<{ size: number }>(sql, id, before)[0]?.size ?? tail) - tail);
    }
    this.#requireKept(id);
  }

  /** Pruning removes a run's own row first. So if that is there after a read, nothing was missing from the read. */
  #requireKept(id: string): void {
    if (this.journal.all("SELECT 1 FROM runs WHERE id = ?", id).length === 0) throw prunedError(this.journal, id);
  }

  *#stored(id: string, name: string, from = 0, to = Number.MAX_SAFE_INTEGER): Generator<Buffer> {
    const sql = "SELECT part, bytes FROM contents WHERE run = ? AND name = ? AND part <= ? ORDER BY part DESC LIMIT 1";
    for (let at = from; at < to; ) {
      const [row] = this.journal.all<{ part: number; bytes: ArrayBuffer }>(sql, id, name, at);
      const bytes = row && Buffer.from(row.bytes).subarray(at - row.part, to - row.part);
      if (!bytes?.length) return;
      at += bytes.length;
      yield bytes;
    }
  }

  isOwned({ owner }: StoredRun): boolean {
    return owner === REMOTE_OWNER || this.journal.home.owners.isAlive(owner);
  }

  /** Only for this folder's own SQL. */
  runsWhere(condition: string, ...parameters: (string | number)[]): StoredRun[] {
    return this.journal.all<StoredRun>(`SELECT rowid, * FROM runs WHERE ${condition}`, ...parameters).map((run) => {
      if (run.status !== "running" || this.isOwned(run)) return run;
      // The owner may have written the run's end just before it exited.
      const [last = run] = this.journal.all<StoredRun>("SELECT * FROM runs WHERE id = ?", run.id);
      return last.status === "running" ? { ...run, ...last, status: "interrupted" } : { ...run, ...last };
    });
  }
}
