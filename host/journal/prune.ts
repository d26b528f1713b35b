import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import type { Config } from "../config/schema.js";
import type { Journal } from "./journal.js";
import { isAlive } from "./owner.js";
import type { StoredRun } from "./records.js";

const DAY_MS = 86_400_000;
const INTERVAL_MS = 3_600_000;
const RUNS_PER_STEP = 20;

function usedBytes(journal: Journal): number {
  const sql =
    "SELECT (page_count - freelist_count) * page_size AS used FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
  return journal.all<{ used: number }>(sql)[0]?.used ?? 0;
}

/** The newest run and the newest that changed a file always stay, so that what was just done can be undone. */
async function pruneRuns(journal: Journal, oldest: number, maxBytes: number): Promise<void> {
  const spared = "SELECT max(id) FROM runs UNION SELECT * FROM (SELECT run FROM contents ORDER BY rowid DESC LIMIT 1)";
  for (let after = "", more = true; more; await nextTick()) {
    const isDue = ({ started, ended }: StoredRun): boolean =>
      (ended ?? started) < oldest || usedBytes(journal) > maxBytes;
    const runs = journal.all<StoredRun>(
      `SELECT * FROM runs WHERE id > ? AND id NOT IN (${spared}) ORDER BY id LIMIT ${RUNS_PER_STEP}`,
      after,
    );
    more = runs.length === RUNS_PER_STEP && isDue(runs.at(-1) as StoredRun);
    after = runs.at(-1)?.id ?? "";
    for (const run of runs) {
      if (!isDue(run) || (run.status === "running" && isAlive(run.owner))) continue;
      await journal.write(() => {
        for (const table of ["entries", "contents"]) journal.run(`DELETE FROM ${table} WHERE run = ?`, run.id);
        journal.run("DELETE FROM runs WHERE id = ?", run.id);
        journal.all("PRAGMA incremental_vacuum(2000)");
      });
    }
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
