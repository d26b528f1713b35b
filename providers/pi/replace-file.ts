import { hash } from "node:crypto";
import {
  closeSync,
  fchmodSync,
  fchownSync,
  fdatasync,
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
import { FabricError } from "../../guest-types/errors.js";
import { SMALL_FILE_BYTES } from "./caps.js";
import type { CommitPoint } from "./commit-point.js";
import { THREAD_ID } from "./thread-id.js";

const syncData = promisify(fdatasync);

export interface ReplaceOptions {
  /** The file as it was read. Its mode and owner are kept. */
  replacing: Stats | undefined;
  signal?: AbortSignal;
  /** The file is not touched unless this fulfils. */
  notBefore?: Promise<void>;
  /** Takes the step that puts the new content in place. */
  commit?: CommitPoint["commit"];
  /** Gets the finished draft's path, to give it another owner and mode. */
  prepare?(draft: string): void;
}

/** Named after the file and the writer, so that what a killed writer left behind can be found. */
export function draftPath(file: string, thread = THREAD_ID): string {
  return join(dirname(file), `.fabric-${thread}-${hash("sha1", basename(file)).slice(0, 12)}.tmp`);
}

/** Gives a file new content by a rename, so that it is wholly old or wholly new at every moment. Its folder must exist. */
export async function replaceFile(
  file: string,
  bytes: Uint8Array,
  { replacing, signal, notBefore, commit = async (step) => step(), prepare }: ReplaceOptions,
): Promise<void> {
  signal?.throwIfAborted();
  const draft = draftPath(file);
  const isSmall = bytes.length <= SMALL_FILE_BYTES && (replacing?.size ?? 0) <= SMALL_FILE_BYTES;
  const fd = openSync(draft, "wx", replacing || prepare ? 0o600 : 0o666);
  try {
    try {
      if (isSmall) writeFileSync(fd, bytes);
      else await promisify(writeFile)(fd, bytes);
      if (replacing) await inherit(fd, replacing);
    } finally {
      closeSync(fd);
    }
    prepare?.(draft);
    await notBefore;
    signal?.throwIfAborted();
    const now = statSync(file, { throwIfNoEntry: false });
    if (now?.mtimeMs !== replacing?.mtimeMs || now?.size !== replacing?.size || now?.ino !== replacing?.ino) {
      throw new FabricError("file_changed", `Something else changed ${file} while it was being written.`, {
        hint: "Read it again and retry.",
      });
    }
    // The rename frees the old file's blocks, which takes a while for a large one.
    await commit(() => (isSmall ? renameSync : rename)(draft, file));
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

async function inherit(fd: number, { uid, gid, mode }: Stats): Promise<void> {
  try {
    fchownSync(fd, uid, gid);
  } catch {
    // Only root may give a file away. The content and mode still carry over.
  }
  fchmodSync(fd, mode & 0o7777);
  // Without this, a power cut after the rename could leave an empty file where a whole one was.
  await syncData(fd);
}
