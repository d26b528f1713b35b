import { hash } from "node:crypto";
import {
  close,
  closeSync,
  fchmodSync,
  fchownSync,
  fdatasync,
  fstatSync,
  openSync,
  type Stats,
  statSync,
  writeFile,
  writeFileSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { errorCode, FabricError } from "../../guest-types/errors.js";
import type { BackUp } from "../../guest-types/files/overwrite.js";
import { THREAD_ID } from "../process/thread-id.js";
import { tryOr } from "../try-or.js";
import type { CommitPoint } from "./commit-point.js";
import { readAttributes, setAttributes } from "./file-attributes.js";
import { overwriteFile } from "./overwrite-file.js";
import { rename, renameSync } from "./rename.js";
import { SMALL_FILE_BYTES } from "./small-file.js";

const syncData = promisify(fdatasync);
/** With these errors a temp file cannot be made or renamed, yet the file may be writable: a read-only or sticky folder, or a bind mount. */
const RENAME_ERRORS = new Set(["EACCES", "EPERM", "EROFS", "EBUSY", "EXDEV"]);
const DEVICE_MAJOR_BITS = 0xfff00;

export interface ReplaceOptions {
  /** The stats of the file when it was read. Its metadata, except for the times, is kept. */
  replacing: Stats | undefined;
  signal?: AbortSignal;
  /** The file is not touched until this promise resolves. */
  notBefore?: Promise<void>;
  /** Runs the step that puts the new content in place. */
  commit?: CommitPoint["commit"];
  /** Gets the finished temp file's path, to give it another owner and mode. */
  prepare?(tempPath: string): void;
  /** Allows a write in place. Without it the file is always replaced by a rename, even if that loses links or metadata. */
  backUp?: BackUp;
}

/** A temp file is named after its target and its writer, so that recovery can find what a killed writer left behind. */
export function tempFilePath(file: string, thread = THREAD_ID): string {
  return join(dirname(file), `.fabric-${thread}-${hash("sha1", basename(file)).slice(0, 12)}.tmp`);
}

function requireUnchanged(file: string, replacing: Stats | undefined): void {
  const now = statSync(file, { throwIfNoEntry: false });
  if (now?.mtimeMs === replacing?.mtimeMs && now?.size === replacing?.size && now?.ino === replacing?.ino) return;
  throw new FabricError("file_changed", `Something else changed ${file} while it was being written.`, {
    hint: "Read it again and retry.",
  });
}

/**
 * Gives a file new content. Its folder must exist. A rename makes the file wholly old or wholly new at every moment, so
 * that is used wherever it keeps the file's links, owner, mode and attributes. Elsewhere the file is written in place.
 */
export async function replaceFile(file: string, bytes: Uint8Array, options: ReplaceOptions): Promise<void> {
  const { replacing, signal, notBefore, backUp, commit = async (step) => step() } = options;
  signal?.throwIfAborted();
  if (!replacing || !backUp) {
    await renameOver(file, bytes, { ...options, commit });
    return;
  }
  try {
    if (replacing.nlink <= 1 && (await renameOver(file, bytes, { ...options, commit }))) return;
  } catch (error) {
    if (!RENAME_ERRORS.has(errorCode(error))) throw error;
  }
  await notBefore;
  await overwriteFile(file, bytes, { backUp, commit, requireUnchanged: () => requireUnchanged(file, replacing) });
}

/** Returns false, with nothing changed, if the temp file cannot get the file's metadata and a write in place is allowed. */
async function renameOver(
  file: string,
  bytes: Uint8Array,
  { replacing, signal, notBefore, commit, prepare, backUp }: ReplaceOptions & Pick<CommitPoint, "commit">,
): Promise<boolean> {
  const tempPath = tempFilePath(file);
  const isSmall = bytes.length <= SMALL_FILE_BYTES && (replacing?.size ?? 0) <= SMALL_FILE_BYTES;
  const fd = openSync(tempPath, "wx", replacing || prepare ? 0o600 : 0o666);
  try {
    try {
      if (isSmall) writeFileSync(fd, bytes);
      else await promisify(writeFile)(fd, bytes);
      if (replacing && !copyMetadata(fd, tempPath, file, replacing) && backUp) {
        await rm(tempPath);
        return false;
      }
      // Without this, a power cut after the rename could leave an empty file where a whole one was.
      if (replacing) await syncData(fd);
    } finally {
      closeSync(fd);
    }
    prepare?.(tempPath);
    await notBefore;
    signal?.throwIfAborted();
    requireUnchanged(file, replacing);
    // The rename frees the old file's blocks, which takes a while for a large one.
    await commit(() => (isSmall ? renameSmallFile(tempPath, file, replacing) : rename(tempPath, file)));
    return true;
  } catch (error) {
    await rm(tempPath, { force: true });
    throw error;
  }
}

/**
 * Even a small file's blocks take long to free on a disk that discards them. While the old file is open, that is left to
 * its close, off this thread. A network file system, which has no device number, would show it under another name.
 */
function renameSmallFile(tempPath: string, file: string, replacing: Stats | undefined): void {
  const isOnDisk = process.platform === "linux" && replacing && (replacing.dev & DEVICE_MAJOR_BITS) !== 0;
  const old = isOnDisk ? tryOr(() => openSync(file, "r"), undefined) : undefined;
  try {
    renameSync(tempPath, file);
  } finally {
    if (old !== undefined) close(old, () => {});
  }
}

/** Copies the file's owner, attributes and mode to the temp file, and returns whether all were copied. */
function copyMetadata(fd: number, tempPath: string, file: string, { uid, gid, mode }: Stats): boolean {
  try {
    fchownSync(fd, uid, gid);
  } catch {
    // Only root may change a file's owner. The comparison below tells whether that matters.
  }
  const attributes = readAttributes(file);
  const hasAttributes = attributes !== undefined && setAttributes(tempPath, attributes);
  fchmodSync(fd, mode & 0o7777);
  const made = fstatSync(fd);
  return hasAttributes && made.uid === uid && made.gid === gid && made.mode === mode;
}
