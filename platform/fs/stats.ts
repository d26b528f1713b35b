import { lstatSync, type Stats } from "node:fs";
import { errorCode } from "../../guest-types/errors.js";
import type { PathState } from "../../guest-types/files/tree-change.js";

/** Undefined if nothing is at the path. */
export function lstatIfExists(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Undefined also for a path that cannot be reached. */
export function tryLstat(path: string): Stats | undefined {
  try {
    return lstatIfExists(path);
  } catch {
    return undefined;
  }
}

/** Undefined for a FIFO, a socket or a device. */
export function fileTypeOf(stats: Stats): PathState["type"] | undefined {
  return stats.isFile() ? "file" : stats.isDirectory() ? "directory" : stats.isSymbolicLink() ? "symlink" : undefined;
}

/** The same for all hard links to one file. The time of birth tells it from a later file with the same inode number. */
export function linkIdOf({ dev, ino, birthtimeMs }: Stats): string {
  return `${dev}:${ino}:${birthtimeMs}`;
}
