// Tells binary files from text that has a NUL far in, as the log of a crashed program may.

import { createReadStream, readSync } from "node:fs";
import { KiB, MiB } from "../../../guest-types/limits.js";
import { withFile } from "../../../platform/fs/small-file.js";
import { tryLstat } from "../../../platform/fs/stats.js";
import { tryOr } from "../../../platform/try-or.js";
import { SNIFF_LENGTH } from "../text/binary.js";

const CHUNK_BYTES = 64 * KiB;
const UTF16_BOMS = [0xfffe, 0xfeff];
const LARGE_FILE_BYTES = MiB;
/** Source files are assumed to be text, which saves a stat. A wrong guess costs only time. */
const SOURCE_FILE = /\.(?:[cm]?[jt]sx?|map|md|html|s?css|ya?ml|toml|svg|py|rb|go|rs|java|php|[ch](?:pp)?|cc|cs|sh)$/;

/** ripgrep reads a binary file to its end, so large ones are worth finding beforehand. */
export function mayBeLargeBinary(path: string): boolean {
  return !SOURCE_FILE.test(path.slice(-6)) && (tryLstat(path)?.size ?? 0) > LARGE_FILE_BYTES;
}

/** Returns false for a file that cannot be read. */
export function isBinaryFile(path: string): boolean {
  const buffer = Buffer.allocUnsafe(SNIFF_LENGTH);
  const readHead = (fd: number): number => readSync(fd, buffer, 0, SNIFF_LENGTH, 0);
  const length = tryOr(() => withFile(path, "r", readHead), 0);
  const head = buffer.subarray(0, length);
  const isUtf16 = head.length >= 2 && UTF16_BOMS.includes(head.readUInt16BE());
  return isUtf16 ? head.toString("utf16le").includes("\0") : head.includes(0);
}

/** Reads a file with each long run of NULs shortened. ripgrep holds a whole line in memory, and a hole may be gigabytes long. */
export async function* withoutHoles(path: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  const zeros = Buffer.alloc(CHUNK_BYTES);
  let isInHole = false;
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES, signal })) {
    const isZeros = zeros.equals(chunk);
    if (!(isZeros && isInHole)) yield chunk;
    isInHole = isZeros;
  }
}
