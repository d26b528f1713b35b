// Long deletions, done in short transactions so that neither the thread nor the write lock is held for long.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { yieldIfBusy } from "../scheduler/time-slices.js";
import type { Database } from "./database.js";

const TRANSACTION_MS = 3;
export const VACUUM_PAGES = 128;

export interface BatchOptions {
  /** Stops the work between two transactions. */
  signal?: AbortSignal;
  /** The time between two transactions. */
  pauseMs?: number;
}

export function pragma(
  database: Database,
  name: "page_count" | "freelist_count" | "page_size" | "data_version",
): number {
  return database.all<Record<string, number>>(`PRAGMA db.${name}`)[0]?.[name] ?? 0;
}

/** Repeats `step` until it returns false. */
export async function inBatches(database: Database, options: BatchOptions, step: () => boolean): Promise<void> {
  const { signal, pauseMs } = options;
  let more = true;
  // Writing to a database that the user has removed would create it anew.
  while (more && existsSync(database.file)) {
    signal?.throwIfAborted();
    await database.write(() => {
      const until = performance.now() + TRANSACTION_MS;
      do more = step();
      while (more && performance.now() < until);
    }, signal);
    await (pauseMs ? sleep(pauseMs) : yieldIfBusy());
  }
}

/** Returns free pages to the file system. */
export async function vacuum(database: Database, options: BatchOptions): Promise<void> {
  if (pragma(database, "freelist_count") === 0) return;
  // The pragma returns a row for each page that it frees.
  await inBatches(database, options, () => database.all(`PRAGMA db.incremental_vacuum(${VACUUM_PAGES})`).length > 0);
}
