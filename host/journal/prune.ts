import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { breather } from "../../guest-types/pace.js";
import type { Config } from "../config/schema.js";
import { History } from "./history.js";
import type { Journal } from "./journal.js";
import { type StoredRun, UNDOING } from "./records.js";

export const DAY_MS = 86_400_000;
const INTERVAL_MS = 3_600_000;

/** How much one transaction may do. */
const STEP_MS = 3;
const VACUUM_PAGES = 128;
const FILES_AT_ONCE = 64;

function pragma(journal: Journal, name: "page_count" | "freelist_count" | "page_size"): number {
  return journal.all<Record<string, number>>(`PRAGMA journal.${name}`)[0]?.[name] ?? 0;
}

function usedBytes(journal: Journal): number {
  return (pragma(journal, "page_count") - pragma(journal, "freelist_count")) * pragma(journal, "page_size");
}

/** Repeats `step` until it gives false, in short transactions. */
export async function inSteps(journal: Journal, step: () => boolean): Promise<void> {
  for (let more = true; more; await breather()) {
    await journal.write(() => {
      const until = performance.now() + STEP_MS;
      do more = step();
      while (more && performance.now() < until);
      return undefined;
    });
  }
}

/** Gives free pages back to the file system. */
export async function vacuum(journal: Journal): Promise<void> {
  if (pragma(journal, "freelist_count") === 0) return;
  // It gives a row for each page that it frees.
  await inSteps(journal, () => journal.all(`PRAGMA journal.incremental_vacuum(${VACUUM_PAGES})`).length > 0);
}

/** Deletes a little of what a pruned run has left. False if nothing was left. */
function sweep(journal: Journal): boolean {
  const [pruned] = journal.all<{ run: string }>("SELECT run FROM pruned LIMIT 1");
  if (!pruned) return false;
  const shrinks = (table: string): boolean =>
    journal.run(`DELETE FROM ${table} WHERE rowid IN (SELECT rowid FROM ${table} WHERE run = ? LIMIT 4)`, pruned.run) >
    0;
  return ["contents", "pieces", "entries", "unmade", "pruned"].some(shrinks);
}

/** One that is partly undone holds the only copy of what is still to be put back. */
function isInUse({ status, undone }: StoredRun): boolean {
  return status === "running" || undone === UNDOING;
}

/**
 * Removes the oldest first. Runs that resume one another go together, since each needs those before it.
 * Size alone never removes the newest run, or the newest that changed a file: what was just done can be undone.
 */
async function pruneRuns(journal: Journal, oldest: number, maxBytes: number): Promise<void> {
  const history = new History(journal);
  // Asked anew for each chain, since runs go on ending meanwhile.
  const newest = (): { id: string }[] =>
    journal.all(
      "SELECT max(id) AS id FROM runs UNION SELECT * FROM (SELECT run FROM contents ORDER BY rowid DESC LIMIT 1)",
    );
  const next = (after: string): { id: string; started: number } | undefined =>
    journal.all<StoredRun>("SELECT id, started FROM runs WHERE id > ? ORDER BY id LIMIT 1", after)[0];
  const first = next("");
  const isDue = (first && first.started < oldest) || usedBytes(journal) > maxBytes;
  // Most often there is nothing to do, and then no lock is taken.
  if (!isDue && journal.all("SELECT 1 FROM pruned LIMIT 1").length === 0) return;
  let after = "";
  // A chain goes from `runs` all at once, and the rest of it over as many transactions as that takes.
  await inSteps(journal, () => {
    if (sweep(journal)) return true;
    const run = next(after);
    const isOver = usedBytes(journal) > maxBytes;
    if (!run || !(run.started < oldest || isOver)) return false;
    after = run.id;
    const chain = history.chain(run.id);
    const isOld = chain.every(({ started, ended }) => (ended ?? started) < oldest);
    const makesRoom = isOver && !newest().some((kept) => chain.some((link) => link.id === kept.id));
    if (!(isOld || makesRoom) || chain.some(isInUse)) return true;
    for (const { id } of chain) {
      journal.run("DELETE FROM runs WHERE id = ?", id);
      journal.run("INSERT INTO pruned VALUES (?)", id);
    }
    return true;
  });
  await vacuum(journal);
}

async function pruneOutputs(folder: string, oldest: number, maxBytes: number): Promise<void> {
  const files: { path: string; mtimeMs: number; size: number }[] = [];
  for (const workspace of await readdir(folder).catch(() => [])) {
    const names = await readdir(join(folder, workspace)).catch(() => []);
    for (let at = 0; at < names.length; at += FILES_AT_ONCE) {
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
    if (mtimeMs < oldest || keptBytes > maxBytes) await rm(path, { force: true });
    keptBytes += size;
  }
}

/** Returns a function that prunes if it is time to: at first, then by the hour or when much has been written. */
export function pruner(
  journal: Journal,
  limits: Config["journal"],
  pruneStore: () => Promise<void>,
): () => Promise<void> {
  let [last, writtenThen] = [0, 0];
  let pruning = Promise.resolve();
  return () => {
    const { maxAgeDays, maxBytes } = limits;
    if (!journal.isOpen || (Date.now() - last < INTERVAL_MS && journal.bytesWritten - writtenThen < maxBytes / 8))
      return pruning;
    [last, writtenThen] = [Date.now(), journal.bytesWritten];
    const oldest = last - maxAgeDays * DAY_MS;
    pruning = pruning
      // Outputs first: removing them needs no room on the disk.
      .then(() => pruneOutputs(join(journal.home.path, "outputs"), oldest, maxBytes))
      .then(() => pruneRuns(journal, oldest, maxBytes))
      .then(pruneStore)
      .catch(journal.onTrouble);
    return pruning;
  };
}
