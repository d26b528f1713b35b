import { closeSync, constants, fstatSync, openSync, readSync, statSync } from "node:fs";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { formatBytes, KiB, MiB } from "../../guest-types/limits.js";

/** A file up to this size is read or written synchronously, which is faster than a round trip to the thread pool. */
export const SMALL_FILE_BYTES = 256 * KiB;
const MAX_OPTIONAL_FILE_BYTES = 16 * MiB;
/** Without these flags, opening a FIFO waits for a writer, and opening a terminal may make it the controlling one. */
const FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;
const CHUNK_BYTES = 8 * KiB;

export function withFile<Result>(path: string, flags: string | number, work: (fd: number) => Result): Result {
  const fd = openSync(path, flags);
  try {
    return work(fd);
  } finally {
    closeSync(fd);
  }
}

function readAtMost(descriptor: number, maxBytes: number): Buffer {
  const stats = fstatSync(descriptor);
  if (!stats.isFile()) throw new Error("it is not a regular file.");
  const chunks: Buffer[] = [];
  // The reported size is only a first guess: a file may grow, and those in /proc report 0.
  for (let total = 0; Math.max(total, stats.size) <= maxBytes; ) {
    const chunk = Buffer.allocUnsafe(Math.max(stats.size - total, CHUNK_BYTES));
    const count = readSync(descriptor, chunk);
    if (count === 0) return Buffer.concat(chunks);
    chunks.push(chunk.subarray(0, count));
    total += count;
  }
  throw new Error(`it is over ${formatBytes(maxBytes)}.`);
}

/**
 * Reads a settings file or a definition, which a project may have linked to a device or a FIFO. Returns undefined if
 * there is no such file. Anything but a regular file of at most `maxBytes` throws an error that names the path.
 */
export function readSmallFile(path: string, maxBytes: number = MiB): Buffer | undefined {
  try {
    return withFile(path, FLAGS, (descriptor) => readAtMost(descriptor, maxBytes));
  } catch (error) {
    if (/^(?:ENOENT|ENOTDIR)$/.test(errorCode(error))) return undefined;
    throw new FabricError("unreadable_file", `${path} cannot be read: ${errorMessage(error)}`);
  }
}

/** Reads a file such as .gitignore, which counts as empty if it cannot be read. So does a file in /proc, whose size is 0. */
export function readBytesOrEmpty(path: string): Buffer {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isFile() && stats.size > 0) return readSmallFile(path, MAX_OPTIONAL_FILE_BYTES) ?? Buffer.alloc(0);
  } catch {
    // The file is unreadable or too large.
  }
  return Buffer.alloc(0);
}

export function readTextOrEmpty(path: string): string {
  return readBytesOrEmpty(path).toString();
}
