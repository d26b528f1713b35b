// Identifies a file's content at one moment, and tells later whether the file still has it.

import { createHash, hash } from "node:crypto";
import { readlinkSync, type Stats } from "node:fs";
import { MiB } from "../../guest-types/limits.js";
import { STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { tryLstat } from "./stats.js";
import { fileChunks } from "./tree/scan.js";

export const ABSENT = "absent";
/** A larger file is hashed only if its bytes are already in memory. Otherwise its stamp alone identifies it. */
const MAX_HASHED_BYTES = 4 * MiB;
const ALGORITHM = "sha256";
/** Timestamp granularity: on a file system that keeps fractions of a second, and on one that does not. */
const [FINE_TICK_MS, COARSE_TICK_MS] = [50, 2000];

/** A file's content at one moment. */
export interface FileVersion {
  path: string;
  /** The content's hash, or a marker for a path that holds no file. Absent if the file was too large to hash. */
  hash?: string;
  size?: number;
  /** Size, times and inode number. While they are the same, so is the content. */
  stamp?: string;
}

export function stampOf({ size, mtimeMs, ino, ctimeMs }: Stats): string {
  return `${size}:${mtimeMs}:${ino}:${ctimeMs}`;
}

/** A stamp from journal version 2 lacks the last field. */
function hasStamp({ stamp }: FileVersion, stats: Stats | undefined): boolean {
  if (stamp === undefined || !stats) return false;
  const now = stampOf(stats);
  return now === stamp || now.startsWith(`${stamp}:`);
}

/** Gives the stamp, or undefined if the file is so recent that another change could keep it. Call it before reading the content. */
export function reliableStamp(stats: Stats): string | undefined {
  const tickMs = stats.ctimeMs % 1000 === 0 ? COARSE_TICK_MS : FINE_TICK_MS;
  return Date.now() - stats.ctimeMs > tickMs ? stampOf(stats) : undefined;
}

function* hashOfChunks(chunks: Iterable<Uint8Array>): Steps<string> {
  const hasher = createHash(ALGORITHM);
  for (const chunk of chunks) yield hasher.update(chunk);
  return hasher.digest("base64");
}

function* chunksOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += STEP_BYTES) yield bytes.subarray(at, at + STEP_BYTES);
}

/** Undefined `bytes` stand for a missing file. */
export function* versionOfBytes(path: string, bytes: Uint8Array | undefined, stamp?: string): Steps<FileVersion> {
  if (!bytes) return { path, hash: ABSENT };
  const digest = bytes.length > STEP_BYTES ? yield* hashOfChunks(chunksOf(bytes)) : hash(ALGORITHM, bytes, "base64");
  return { path, hash: digest, size: bytes.length, stamp };
}

/** Gives the file's version as of `stats`. If the file has changed since, the version matches nothing. */
export function* versionOnDisk(path: string, stats = tryLstat(path), maxBytes = MAX_HASHED_BYTES): Steps<FileVersion> {
  if (!stats) return { path, hash: ABSENT };
  const unhashed = { path, stamp: stampOf(stats) };
  try {
    if (!stats.isFile()) return { path, hash: stats.isSymbolicLink() ? `symlink:${readlinkSync(path)}` : "no file" };
    if (stats.size > maxBytes) return unhashed;
    const stamp = reliableStamp(stats);
    const digest = yield* hashOfChunks(fileChunks(path, stats.size));
    return hasStamp(unhashed, tryLstat(path)) ? { path, hash: digest, size: stats.size, stamp } : unhashed;
  } catch {
    return unhashed;
  }
}

/** Whether the file still has this content. A version that is confirmed by its hash gets the file's present stamp. */
export function* isCurrent(version: FileVersion, stats = tryLstat(version.path)): Steps<boolean> {
  if (hasStamp(version, stats)) return true;
  if (version.hash === undefined || (stats?.isFile() && stats.size !== version.size)) return false;
  const now = yield* versionOnDisk(version.path, stats, Number.POSITIVE_INFINITY);
  if (now.hash !== version.hash) return false;
  version.stamp = now.stamp;
  return true;
}

/** Compares a version with one that was just made of the same file. */
export function isSameContent(earlier: FileVersion, now: FileVersion): boolean {
  return earlier.hash !== undefined && now.hash !== undefined
    ? earlier.hash === now.hash
    : hasStamp(earlier, tryLstat(earlier.path));
}
