import { hash } from "node:crypto";
import {
  closeSync,
  fchmodSync,
  fchownSync,
  fdatasync,
  fstatSync,
  openSync,
  renameSync,
  type Stats,
  statSync,
  writeFile,
  writeFileSync,
} from "node:fs";
import { rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { errorCode, FabricError } from "../../guest-types/errors.js";
import type { BackUp } from "../../guest-types/files/overwrite.js";
import { THREAD_ID } from "../process/thread-id.js";
import type { CommitPoint } from "./commit-point.js";
import { readAttributes, setAttributes } from "./file-attributes.js";
import { overwriteFile } from "./overwrite-file.js";
import { SMALL_FILE_BYTES } from "./small-file.js";

const syncData = promisify(fdatasync);
/** With these a draft cannot be made or renamed, yet the file may be writable: a read-only or sticky folder, or a bind mount. */
const RENAME_OBSTACLES = new Set(["EACCES", "EPERM", "EROFS", "EBUSY", "EXDEV"]);

export interface ReplaceOptions {
  /** The file as it was read. All but its content and times is kept. */
  replacing: Stats | undefined;
  signal?: AbortSignal;
  /** The file is not touched unless this fulfils. */
  notBefore?: Promise<void>;
  /** Takes the step that puts the new content in place. */
  commit?: CommitPoint["commit"];
  /** Gets the finished draft's path, to give it another owner and mode. */
  prepare?(draft: string): void;
  /** Allows a write in place. Without it the file is always replaced by a rename, with as much as that can keep. */
  backUp?: BackUp;
}

/** Named after the file and the writer, so that what a killed writer left behind can be found. */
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
  if (!replacing || !backUp) return void (await renameOver(file, bytes, { ...options, commit }));
  try {
    if (replacing.nlink <= 1 && (await renameOver(file, bytes, { ...options, commit }))) return;
  } catch (error) {
    if (!RENAME_OBSTACLES.has(errorCode(error))) throw error;
  }
  await notBefore;
  await overwriteFile(file, bytes, { backUp, commit, requireUnchanged: () => requireUnchanged(file, replacing) });
}

/** False, with nothing changed, if the draft cannot be made like the file and a write in place is allowed. */
async function renameOver(
  file: string,
  bytes: Uint8Array,
  { replacing, signal, notBefore, commit, prepare, backUp }: ReplaceOptions & Pick<CommitPoint, "commit">,
): Promise<boolean> {
  const draft = tempFilePath(file);
  const isSmall = bytes.length <= SMALL_FILE_BYTES && (replacing?.size ?? 0) <= SMALL_FILE_BYTES;
  const fd = openSync(draft, "wx", replacing || prepare ? 0o600 : 0o666);
  try {
    try {
      if (isSmall) writeFileSync(fd, bytes);
      else await promisify(writeFile)(fd, bytes);
      if (replacing && !inherit(fd, draft, file, replacing) && backUp) {
        await rm(draft);
        return false;
      }
      // Without this, a power cut after the rename could leave an empty file where a whole one was.
      if (replacing) await syncData(fd);
    } finally {
      closeSync(fd);
    }
    prepare?.(draft);
    await notBefore;
    signal?.throwIfAborted();
    requireUnchanged(file, replacing);
    // The rename frees the old file's blocks, which takes a while for a large one.
    await commit(() => (isSmall ? renameSync : rename)(draft, file));
    return true;
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

/** Gives the draft the file's owner, attributes and mode, and says whether it has them all. */
function inherit(fd: number, draft: string, file: string, { uid, gid, mode }: Stats): boolean {
  try {
    fchownSync(fd, uid, gid);
  } catch {
    // Only root may give a file away. The comparison below tells whether that matters.
  }
  const attributes = readAttributes(file);
  const hasAttributes = attributes !== undefined && setAttributes(draft, attributes);
  fchmodSync(fd, mode & 0o7777);
  const made = fstatSync(fd);
  return hasAttributes && made.uid === uid && made.gid === gid && made.mode === mode;
}
