// Overwrites a file in place, which keeps its links and metadata. That is not atomic, so a backup comes first.
import {
  closeSync,
  constants,
  fchmodSync,
  fdatasync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readFileSync,
  type Stats,
  writeSync,
} from "node:fs";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import pLimit from "p-limit";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import type { BackUp, Overwrite } from "../../guest-types/files/overwrite.js";
import type { Attributes } from "../../guest-types/files/tree-change.js";
import { KiB } from "../../guest-types/limits.js";
import { sharedBytes } from "../diff/shared-ends.js";
import { STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { startInSlices } from "../scheduler/time-slices.js";
import type { CommitPoint } from "./commit-point.js";
import { readAttributes, setAttributes } from "./file-attributes.js";
import { withFile } from "./small-file.js";

const BLOCK_BYTES = 4 * KiB;
const OPEN_FLAGS = constants.O_RDWR | constants.O_NOFOLLOW;
/** Two paths may be hard links to one file, so the per-path queues do not serialize these writes. */
const oneAtATime = pLimit(1);

export interface OverwriteOptions {
  backUp: BackUp;
  commit: CommitPoint["commit"];
  /** Throws if the file is no longer as its caller read it. */
  requireUnchanged(): void;
}

function* writeRange(fd: number, bytes: Uint8Array, start: number, end: number): Steps {
  for (let at = start; at < end; ) {
    at += writeSync(fd, bytes, at, Math.min(STEP_BYTES, end - at), at);
    if (at < end) yield;
  }
}

/** The file is extended first, so that a full disk fails the write before any old byte is lost. */
function* writeOver(fd: number, before: Buffer, after: Buffer): Steps {
  const head = yield* sharedBytes(before, after, false);
  yield* writeRange(fd, after, before.length, after.length);
  yield* writeRange(fd, after, head, Math.min(before.length, after.length));
  if (after.length < before.length) ftruncateSync(fd, after.length);
}

/** Writes only the blocks that differ, since the holes of a sparse file would need room. */
function rollBack(fd: number, now: Buffer, before: Uint8Array): void {
  ftruncateSync(fd, before.length);
  for (let start = 0; start < before.length; start += BLOCK_BYTES) {
    const block = before.subarray(start, start + BLOCK_BYTES);
    if (now.subarray(start, start + BLOCK_BYTES).equals(block)) continue;
    for (let at = 0; at < block.length; ) at += writeSync(fd, block, at, block.length - at, start + at);
  }
  fdatasyncSync(fd);
}

/** A write makes the kernel drop set-ID bits and capabilities. Only the owner, or root, may put them back. */
function restorePrivileges(fd: number, path: string, { mode }: Stats, attributes: Attributes | undefined): void {
  if (attributes) setAttributes(path, attributes);
  try {
    if (fstatSync(fd).mode !== mode) fchmodSync(fd, mode & 0o7777);
  } catch {
    // No other way of writing could keep them for this user.
  }
}

/** Whether an unfinished overwrite can have left this content. After a power cut, new blocks may read as zeros. */
function isTorn(now: Buffer, { before, after }: Overwrite): boolean {
  if (now.equals(before) || now.equals(after)) return false;
  if (now.length > Math.max(before.length, after.length)) return false;
  if (now.length < before.length && now.length !== after.length) return false;
  return now.every((byte, at) => byte === after[at] || byte === (before[at] ?? 0));
}

/** Restores a file's old content if this overwrite was interrupted. A file that has been saved since is left alone. */
export function repairOverwrite(overwrite: Overwrite): void {
  const { path, ino, before, after } = overwrite;
  withFile(path, OPEN_FLAGS, (fd) => {
    const stats = fstatSync(fd);
    if (stats.ino !== ino || stats.size > Math.max(before.length, after.length)) return;
    const now = readFileSync(fd);
    const attributes = readAttributes(path);
    if (!isTorn(now, overwrite)) return;
    rollBack(fd, now, before);
    restorePrivileges(fd, path, stats, attributes);
  });
}

async function overwriteOpenFile(fd: number, path: string, after: Buffer, options: OverwriteOptions): Promise<void> {
  const stats = fstatSync(fd);
  const attributes = readAttributes(path);
  const before = await readFile(path);
  const backup = await options.backUp({ path, ino: stats.ino, before, after });
  let isIntact = true;
  async function write(): Promise<void> {
    try {
      await startInSlices(writeOver(fd, before, after));
      await promisify(fdatasync)(fd);
    } catch (error) {
      try {
        rollBack(fd, readFileSync(path), before);
      } catch {
        isIntact = false;
        throw new FabricError("indeterminate", `${path} is partly written: ${errorMessage(error)}.`, {
          hint: "Its old content is backed up, and the first run after the disk can be written again puts it back.",
        });
      }
      throw error;
    } finally {
      restorePrivileges(fd, path, stats, attributes);
    }
  }
  try {
    options.requireUnchanged();
    await options.commit(write);
  } finally {
    if (isIntact) backup.discard();
    else backup.abandon();
  }
}

/** On failure the file is unchanged, unless the error's code is `indeterminate`. */
export function overwriteFile(path: string, bytes: Uint8Array, options: OverwriteOptions): Promise<void> {
  return oneAtATime(async () => {
    const fd = openSync(path, OPEN_FLAGS);
    const after = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    await overwriteOpenFile(fd, path, after, options).finally(() => closeSync(fd));
  });
}
