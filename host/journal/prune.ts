import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import type { Config } from "../config/schema.js";
import { History } from "./history.js";
import type { Journal } from "./journal.js";
import type { StoredRun } from "./records.js";

const DAY_MS = 86_400_000;
const INTERVAL_MS = 3_600_000;

function usedBytes(journal: Journal): number {
  const sql =
    "SELECT (page_count - freelist_count) * page_size AS used FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
  return journal.all<{ used: number }>(sql)[0]?.used ?? 0;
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
  for (let run = next(""); run && (run.started < oldest || usedBytes(journal) > maxBytes); run = next(run.id)) {
    const { id } = run;
    await journal.write(() => {
      const chain = history.find(id) ? history.chain(id) : [];
      const isOld = chain.every(({ started, ended }) => (ended ?? started) < oldest);
      const makesRoom =
        usedBytes(journal) > maxBytes && !newest().some((kept) => chain.some((link) => link.id === kept.id));
      if (!(isOld || makesRoom) || chain.some(({ status }) => status === "running")) return;
      for (const link of chain) {
        for (const table of ["entries", "contents"]) journal.run(`DELETE FROM ${table} WHERE run = ?`, link.id);
        journal.run("DELETE FROM runs WHERE id = ?", link.id);
      }
      journal.all("PRAGMA incremental_vacuum(2000)");
    });
    await nextTick();
  }
}

async function pruneOutputs(folder: string, oldest: number, maxBytes: number): Promise<void> {
  const paths = (await readdir(folder, { recursive: true }).catch(() => []))
    .filter((name) => name.endsWith(".txt"))
    .map((name) => join(folder, name));
  const files = (await Promise.allSettled(paths.map(async (path) => ({ path, stats: await stat(path) })))).flatMap(
    (file) => (file.status === "fulfilled" ? [file.value] : []),
  );
  let keptBytes = 0;
  for (const { path, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    if (stats.mtimeMs < oldest || keptBytes > maxBytes) await rm(path, { force: true });
    keptBytes += stats.size;
  }
}

/** Returns a function that prunes if it is time to: at first, then by the hour or when much has been written. */
export function pruner(journal: Journal, { maxAgeDays, maxBytes }: Config["journal"]): () => Promise<void> {
  let last = 0;
  let pruning = Promise.resolve();
  return () => {
    if (!journal.isOpen || (Date.now() - last < INTERVAL_MS && journal.bytesWritten < maxBytes / 8)) return pruning;
    [last, journal.bytesWritten] = [Date.now(), 0];
    const oldest = last - maxAgeDays * DAY_MS;
    pruning = pruning
      .then(() => pruneRuns(journal, oldest, maxBytes))
      .then(() => pruneOutputs(join(journal.home.path, "outputs"), oldest, maxBytes))
      .catch(journal.onTrouble);
    return pruning;
  };
}
