import { type Dirent, opendirSync, readdirSync, statSync } from "node:fs";
import { KiB } from "../../guest-types/limits.js";
import { STEP_ITEMS, type Steps } from "../scheduler/steps.js";
import { tryOr } from "../try-or.js";

/** A folder's own size grows with its entries. On most file systems this is some five thousand of them. */
export const LARGE_FOLDER_BYTES = 128 * KiB;

/** Gives undefined for a large folder. `readdir` takes under half the time of `opendir`, but cannot pause. */
export function smallFolderEntries(folder: string): Dirent[] | undefined {
  return statSync(folder).size <= LARGE_FOLDER_BYTES ? readdirSync(folder, { withFileTypes: true }) : undefined;
}

/** Reads a large folder lazily, so that the caller can stop at a limit. */
export function* folderEntries(folder: string): Generator<Dirent> {
  const few = smallFolderEntries(folder);
  if (few) return yield* few;
  const handle = opendirSync(folder, { bufferSize: STEP_ITEMS });
  try {
    for (let entry = handle.readSync(); entry; entry = handle.readSync()) yield entry;
  } finally {
    handle.closeSync();
  }
}

/** Reads all of a folder's entries, in no particular order. */
export function* entriesOf(folder: string): Steps<Dirent[]> {
  const few = smallFolderEntries(folder);
  if (few) return few;
  const entries: Dirent[] = [];
  for (const entry of folderEntries(folder)) if (entries.push(entry) % STEP_ITEMS === 0) yield;
  return entries;
}

/** A folder that is missing or unreadable counts as empty. */
export function namesOrEmpty(folder: string): string[] {
  return tryOr(() => readdirSync(folder), []);
}
