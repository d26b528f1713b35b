import { createHash } from "node:crypto";
import {
  closeSync,
  fchmodSync,
  fchownSync,
  fdatasync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFile,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { FabricError } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";

export interface ReplaceOptions {
  /** The file as it was read. Its mode and owner are kept. */
  replacing: Stats | undefined;
  signal?: AbortSignal;
  /** Runs first. Nothing is touched unless it succeeds. */
  prepare?: () => Promise<void>;
}

/** Named after the file and the writer, so that what a killed writer left behind can be found. */
export function draftPath(file: string, pid: number): string {
  return join(
    dirname(file),
    `.fabric-${pid}-${createHash("sha1").update(basename(file)).digest("hex").slice(0, 12)}.tmp`,
  );
}

/** Gives a file new content by a rename, so that it is wholly old or wholly new at every moment. */
export async function replaceFile(
  file: string,
  bytes: Uint8Array,
  { replacing, signal, prepare }: ReplaceOptions,
): Promise<void> {
  await prepare?.();
  signal?.throwIfAborted();
  if (!replacing) mkdirSync(dirname(file), { recursive: true });
  const draft = draftPath(file, process.pid);
  const fd = openSync(draft, "wx", replacing ? 0o600 : 0o666);
  try {
    try {
      if (bytes.length <= 256 * KiB) writeFileSync(fd, bytes);
      else await promisify(writeFile)(fd, bytes);
      if (replacing) await inherit(fd, replacing);
    } finally {
      closeSync(fd);
    }
    signal?.throwIfAborted();
    const now = statSync(file, { throwIfNoEntry: false });
    if (now?.mtimeMs !== replacing?.mtimeMs || now?.size !== replacing?.size || now?.ino !== replacing?.ino) {
      throw new FabricError("file_changed", `Something else changed ${file} while it was being written.`, {
        hint: "Read it again and retry.",
      });
    }
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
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
  await promisify(fdatasync)(fd);
}
