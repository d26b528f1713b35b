import type { Journal } from "../../host/journal/journal.js";
import { inSteps, type Pacing, vacuum } from "../../host/journal/prune.js";

/** Deletes the pieces of values that were replaced, removed or never finished. */
export async function collectGarbage(database: Journal, pacing: Pacing = {}): Promise<void> {
  const next = (): string | undefined =>
    database.all<{ version: string }>("SELECT version FROM drafts WHERE owner IS NULL LIMIT 1")[0]?.version;
  if (next() === undefined) return;
  await inSteps(database, pacing, () => {
    const version = next();
    if (version === undefined) return false;
    if (
      database.run(
        "DELETE FROM pieces WHERE rowid IN (SELECT rowid FROM pieces WHERE version = ? LIMIT 4)",
        version,
      ) === 0
    )
      database.run("DELETE FROM drafts WHERE version = ?", version);
    return true;
  });
}

/**
 * Removes the values that have gone unused for too long, and what killed writers left. Another workspace may allow a
 * greater age than this one does, so its values also stay until the time that it gave them.
 */
export async function pruneStore(database: Journal, maxAgeMs: number, pacing: Pacing = {}): Promise<void> {
  await database.ready();
  const expired = "SELECT rowid FROM entries WHERE used < ? AND (workspace = ? OR expires < ?) LIMIT 16";
  const parameters = [Date.now() - maxAgeMs, database.home.workspace, Date.now()];
  if (database.all(expired, ...parameters).length > 0)
    await inSteps(
      database,
      pacing,
      () => database.run(`DELETE FROM entries WHERE rowid IN (${expired})`, ...parameters) > 0,
    );
  for (const { owner } of database.all<{ owner: string }>(
    "SELECT DISTINCT owner FROM drafts WHERE owner IS NOT NULL",
  )) {
    if (!database.home.owners.isAlive(owner))
      await database.write(() => void database.run("UPDATE drafts SET owner = NULL WHERE owner = ?", owner));
  }
  await collectGarbage(database, pacing);
  await vacuum(database, pacing);
}
