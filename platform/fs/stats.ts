import { lstatSync, type Stats, statSync } from "node:fs";
import { errorCode } from "../../guest-types/errors.js";
import type { PathState } from "../../guest-types/files/tree-change.js";
import { tryOr } from "../try-or.js";

/** Gives undefined if nothing is at the path, or a parent of it is a file. */
export function lstatIfExists(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Gives undefined on any error. */
export function tryLstat(path: string): Stats | undefined {
  return tryOr(() => lstatIfExists(path), undefined);
}

/** Like `tryLstat`, but follows a symlink. */
export function tryStat(path: string): Stats | undefined {
  return tryOr(() => statSync(path, { throwIfNoEntry: false }), undefined);
}

/** A missing file has the size 0. */
export function fileSize(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** Gives undefined for a FIFO, a socket or a device. */
export function fileTypeOf(stats: Stats): PathState["type"] | undefined {
  if (stats.isSymbolicLink()) return "symlink";
  if (stats.isDirectory()) return "directory";
  return stats.isFile() ? "file" : undefined;
}

/** All hard links to one file share this id. The birth time tells the file from a later one that reuses its inode number. */
export function linkIdOf({ dev, ino, birthtimeMs }: Stats): string {
  return `${dev}:${ino}:${birthtimeMs}`;
}
