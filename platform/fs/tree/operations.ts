// File system steps that a change and its undo share.
import { chmodSync, lchownSync, rmdirSync, unlinkSync } from "node:fs";
import { open, stat, unlink } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import type { PathState } from "../../../guest-types/files/tree-change.js";
import type { Steps } from "../../scheduler/steps.js";
import { setAttributes } from "../file-attributes.js";
import { entriesOf } from "../folder-entries.js";
import { SMALL_FILE_BYTES } from "../small-file.js";
import { lstatIfExists } from "../stats.js";

const OWNER_ACCESS = 0o700;
const OWNER_WRITE = 0o200;
const SET_ID_BITS = 0o6000;
const SYNCS_AT_ONCE = 16;

/** Lets the owner change a folder's contents, if its mode does not. */
export function makeWritable(folder: string, mode: number): void {
  if ((mode & OWNER_ACCESS) !== OWNER_ACCESS) chmodSync(folder, mode | OWNER_ACCESS);
}

/** Clears a file's set-ID bits, which would grant the rights of its new owner. */
export function modeForNewOwner({ type, mode }: Pick<PathState, "type" | "mode">): number {
  return type === "file" ? mode & ~SET_ID_BITS : mode;
}

/** Sets the owner, the extended attributes and the mode, as far as this user may. */
export function setMetadata(path: string, state: Omit<PathState, "size">): void {
  let { mode } = state;
  try {
    lchownSync(path, state.uid, state.gid);
  } catch {
    // Only root may change a file's owner.
    mode = modeForNewOwner(state);
  }
  // Setting an attribute needs write access.
  if (state.attributes && state.type !== "symlink") chmodSync(path, OWNER_ACCESS);
  setAttributes(path, state.attributes ?? {});
  if (state.type !== "symlink") chmodSync(path, mode);
}

/** Deletes whatever is at a path, if anything, and follows no symlink. */
export function* deleteTree(path: string): Steps {
  const stats = lstatIfExists(path);
  if (!stats) return;
  if (!stats.isDirectory()) return yield stats.size > SMALL_FILE_BYTES ? unlink(path) : unlinkSync(path);
  makeWritable(path, stats.mode);
  for (const { name } of yield* entriesOf(path)) yield* deleteTree(join(path, name));
  rmdirSync(path);
}

/** Syncs files in parallel, so that the file system can serve many with one commit. */
export async function syncFiles(paths: readonly string[]): Promise<void> {
  await pLimit(SYNCS_AT_ONCE).map(paths, async (path) => {
    // Windows syncs only a file that is open for writing, which a read-only one cannot be.
    const isWindows = process.platform === "win32";
    if (isWindows && !((await stat(path)).mode & OWNER_WRITE)) return;
    const handle = await open(path, isWindows ? "r+" : "r");
    await handle.datasync().finally(() => handle.close());
  });
}
