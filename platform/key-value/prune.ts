import type { Database } from "../sqlite/database.js";
import { type BatchOptions, inBatches, vacuum } from "../sqlite/maintenance.js";
import type { StoreHome } from "./format.js";

/** Deletes the pieces of values that were replaced, removed or never finished. */
export async function collectGarbage(database: Database, options: BatchOptions = {}): Promise<void> {
  const next = (): string | undefined =>
    database.all<{ version: string }>("SELECT version FROM drafts WHERE owner IS NULL LIMIT 1")[0]?.version;
  if (next() === undefined) return;
  await inBatches(database, options, () => {
    const version = next();
    if (version === undefined) return false;
    const sql = "DELETE FROM pieces WHERE rowid IN (SELECT rowid FROM pieces WHERE version = ? LIMIT 4)";
    if (database.run(sql, version) === 0) database.run("DELETE FROM drafts WHERE version = ?", version);
    return true;
  });
}

/**
 * Removes the values that have gone unused for too long, and the drafts of killed writers. Another workspace may have a
 * longer age limit than this one, so its values also stay until their own `expires`.
 */
export async function pruneStore(
  database: Database<StoreHome>,
  maxAgeMs: number,
  options: BatchOptions,
): Promise<void> {
  await database.ready();
  const expired = "SELECT rowid FROM entries WHERE used < ? AND (workspace = ? OR expires < ?) LIMIT 16";
  const parameters = [Date.now() - maxAgeMs, database.home.workspace, Date.now()];
  const deleteSome = (): boolean => database.run(`DELETE FROM entries WHERE rowid IN (${expired})`, ...parameters) > 0;
  if (database.all(expired, ...parameters).length > 0) await inBatches(database, options, deleteSome);
  const writers = database.all<{ owner: string }>("SELECT DISTINCT owner FROM drafts WHERE owner IS NOT NULL");
  for (const { owner } of writers) {
    if (!database.home.owners.isAlive(owner))
      await database.write(() => void database.run("UPDATE drafts SET owner = NULL WHERE owner = ?", owner));
  }
  await collectGarbage(database, options);
  await vacuum(database, options);
}
