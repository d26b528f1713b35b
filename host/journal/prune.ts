import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { DAY_MS, KiB } from "../../guest-types/limits.js";
import { type BatchOptions, inBatches, pragma, VACUUM_PAGES, vacuum } from "../../platform/sqlite/maintenance.js";
import type { Config } from "../config/schema.js";
import { History } from "./history.js";
import type { Journal } from "./journal.js";
import { type StoredRun, UNDOING, UNDONE } from "./records.js";
import { pruneSnapshots } from "./snapshot-files.js";

const INTERVAL_MS = 3_600_000;
const FILES_AT_ONCE = 64;
/** How long `finish` waits before it hands over. With nothing to remove, pruning takes a few milliseconds. */
const HANDOVER_MS = 100;
/** The journal keeps one tombstone for this many bytes of `maxBytes`. A tombstone takes about a twentieth of that. */
const BYTES_PER_TOMBSTONE = 4 * KiB;

/** All that another process needs to do a Fabric's pruning. */
export interface PruneJob {
  home: string;
  cwd: string;
  limits: Config["journal"];
}

function usedBytes(journal: Journal): number {
  return (pragma(journal, "page_count") - pragma(journal, "freelist_count")) * pragma(journal, "page_size");
}

/** Deletes a few rows of a pruned run. Returns false if none were left. */
function sweep(journal: Journal): boolean {
  const [pruned] = journal.all<{ run: string }>("SELECT run FROM pruned LIMIT 1");
  if (!pruned) return false;
  return ["contents", "pieces", "entries", "unmade", "pruned"].some((table) => {
    const sql = `DELETE FROM ${table} WHERE rowid IN (SELECT rowid FROM ${table} WHERE run = ? LIMIT 4)`;
    return journal.run(sql, pruned.run) > 0;
  });
}

/** A partly undone run holds the only copy of what must still be restored. */
function isInUse({ status, undone }: StoredRun): boolean {
  return status === "running" || undone === UNDOING;
}

/** Whether `undo` without an id would pick this chain, now or from a program that is running in its workspace. */
function isLatestUndo(history: History, chain: StoredRun[], changes: (number | null)[]): boolean {
  const last = Math.max(0, ...changes.map((seq) => seq ?? 0));
  return last > 0 && !history.hasChangeAfter((chain[0] as StoredRun).workspace, last);
}

/** Deletes a few tombstones beyond the latest `count`, but none that keeps `undo` from stepping over a pruned run. */
function trimTombstones(journal: Journal, count: number): boolean {
  const sql = `DELETE FROM tombstones WHERE rowid IN (SELECT rowid FROM tombstones AS old
    WHERE rowid <= (SELECT max(rowid) FROM tombstones) - ? AND (changed IS NULL
      OR EXISTS (SELECT 1 FROM tombstones WHERE workspace = old.workspace AND changed > old.changed)
      OR NOT EXISTS (SELECT 1 FROM runs WHERE workspace = old.workspace)) LIMIT 64)`;
  return journal.run(sql, count) > 0;
}

/**
 * Removes the oldest runs first. Runs that resume one another go together, since each needs those before it.
 * Size never removes the newest run, or the latest undo of any workspace.
 */
async function pruneRuns(journal: Journal, oldest: number, maxBytes: number, options: BatchOptions): Promise<void> {
  const history = new History(journal);
  const next = (after: string): { id: string; started: number } | undefined =>
    journal.all<StoredRun>("SELECT id, started FROM runs WHERE id > ? ORDER BY id LIMIT 1", after)[0];
  const first = next("");
  const isDue = (first && first.started < oldest) || usedBytes(journal) > maxBytes;
  const wasInterrupted =
    journal.all("SELECT 1 FROM pruned LIMIT 1").length > 0 || pragma(journal, "freelist_count") > VACUUM_PAGES;
  // Most often there is nothing to do, and then no lock is taken.
  if (!isDue && !wasInterrupted) return;
  let after = "";
  // A chain's rows in `runs` are deleted at once. Its other rows are swept over later transactions.
  await inBatches(journal, options, () => {
    if (sweep(journal)) return true;
    const run = next(after);
    const isOver = usedBytes(journal) > maxBytes;
    if (!run || !(run.started < oldest || isOver))
      return trimTombstones(journal, Math.floor(maxBytes / BYTES_PER_TOMBSTONE));
    after = run.id;
    const chain = history.chain(run.id);
    const isOld = chain.every(({ started, ended }) => (ended ?? started) < oldest);
    if (!(isOld || isOver) || chain.some(isInUse)) return true;
    const changes = chain.map(({ id, undone }) => (undone === UNDONE ? null : history.lastChange(id)));
    if (!isOld && (chain.some(({ id }) => !next(id)) || isLatestUndo(history, chain, changes))) return true;
    for (const [at, { id, workspace }] of chain.entries()) {
      journal.run("DELETE FROM runs WHERE id = ?", id);
      journal.run("INSERT INTO pruned VALUES (?)", id);
      const tombstone = [id, workspace, isOld ? "age" : "size", changes[at] ?? null];
      journal.run("INSERT OR REPLACE INTO tombstones VALUES (?, ?, ?, ?)", ...tombstone);
    }
    return true;
  });
  await vacuum(journal, options);
}

async function pruneOutputs(folder: string, oldest: number, maxBytes: number, { signal }: BatchOptions): Promise<void> {
  const files: { path: string; mtimeMs: number; size: number }[] = [];
  for (const workspace of await readdir(folder).catch(() => [])) {
    const names = await readdir(join(folder, workspace)).catch(() => []);
    for (let at = 0; at < names.length; at += FILES_AT_ONCE) {
      signal?.throwIfAborted();
      const texts = names.slice(at, at + FILES_AT_ONCE).filter((name) => name.endsWith(".txt"));
      await Promise.allSettled(
        texts.map(async (name) => {
          const path = join(folder, workspace, name);
          const { mtimeMs, size } = await stat(path);
          files.push({ path, mtimeMs, size });
        }),
      );
    }
  }
  let keptBytes = 0;
  for (const { path, mtimeMs, size } of files.sort((a, b) => b.mtimeMs - a.mtimeMs)) {
    signal?.throwIfAborted();
    if (mtimeMs < oldest || keptBytes > maxBytes) await rm(path, { force: true });
    keptBytes += size;
  }
}

/** Keeps the runs, saved outputs, snapshots and stored values of a home within the limits. */
export class Pruner {
  readonly #stopping = new AbortController();
  #pruning = Promise.resolve();
  #lastStart = 0;
  #bytesAtLastStart = 0;

  constructor(
    private readonly journal: Journal,
    private readonly limits: Config["journal"],
    private readonly pruneStore: (options: BatchOptions) => Promise<void>,
    private readonly pauseMs?: number,
  ) {}

  /** Pruning is due at first, and then by the hour or when much has been written. It never rejects. */
  pruneIfDue(): Promise<void> {
    const { journal, pauseMs } = this;
    const { maxAgeDays, maxBytes } = this.limits;
    const isRecent = Date.now() - this.#lastStart < INTERVAL_MS;
    if (!journal.isOpen || (isRecent && journal.bytesWritten - this.#bytesAtLastStart < maxBytes / 8))
      return this.#pruning;
    this.#lastStart = Date.now();
    this.#bytesAtLastStart = journal.bytesWritten;
    const oldest = this.#lastStart - maxAgeDays * DAY_MS;
    const options = { signal: this.#stopping.signal, pauseMs };
    this.#pruning = this.#pruning
      // Outputs go first, since removing them needs no disk space.
      .then(() => pruneOutputs(join(journal.home.path, "outputs"), oldest, maxBytes, options))
      .then(() => pruneSnapshots(journal.home, oldest, maxBytes))
      .then(() => pruneRuns(journal, oldest, maxBytes, options))
      .then(() => this.pruneStore(options))
      .catch((error) => (options.signal.aborted ? undefined : journal.onTrouble(error)));
    return this.#pruning;
  }

  /** Prunes if that is due. With `handOver`, pruning that takes more than a moment is stopped and given to it. */
  async finish(handOver?: (job: PruneJob) => void): Promise<void> {
    const timer = handOver && setTimeout(() => this.#stopping.abort(), HANDOVER_MS);
    await this.pruneIfDue();
    clearTimeout(timer);
    const { path, workspace } = this.journal.home;
    if (this.#stopping.signal.aborted) handOver?.({ home: path, cwd: workspace, limits: this.limits });
  }
}
