// FTS5 keeps words in segments, one for each transaction, which it merges level by level.
import type { IndexDatabase } from "./database.js";

const PAGES_PER_STEP = 200;

/**
 * Keeps large segments from being rewritten as soon as a few appends join them on the lowest level.
 * Starting a full merge moves all segments to a new level, but only if they lie on several. The first two statements ensure that.
 */
export function promoteSegments(database: IndexDatabase): void {
  const startMerge = "INSERT INTO words (words, rank) VALUES ('merge', -1)";
  database.run(startMerge);
  database.run("REPLACE INTO words (rowid, whole, parts) VALUES (0, '·', '')");
  database.run(startMerge);
}

/** Deleted words stay in the file until their segment is merged. This merges a little, and returns false once done. */
export function scrubStep(database: IndexDatabase): boolean {
  if (!database.value("SELECT 1 FROM chores WHERE name = 'scrub'")) return false;
  const changes = (): number => database.value("SELECT total_changes()") ?? 0;
  const isDone = database.write(() => {
    const before = changes();
    database.run(`INSERT INTO words (words, rank) VALUES ('merge', -${PAGES_PER_STEP})`);
    // FTS5 reports fewer than two changes when it found nothing to merge.
    if (changes() - before >= 2) return false;
    database.run("DELETE FROM chores WHERE name = 'scrub'");
    return true;
  });
  if (isDone) database.checkpoint();
  return !isDone;
}
