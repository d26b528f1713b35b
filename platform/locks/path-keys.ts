// Lock keys identify paths in a way that all processes agree on, whatever their mounts and whichever hard link they use.
import { basename, dirname } from "node:path";
import { tryLstat } from "../fs/stats.js";

/** A file's inode is replaced by each write, so it names the file only where hard links share it. */
export function isHardLinked(path: string): boolean {
  const stats = tryLstat(path);
  return stats !== undefined && !stats.isDirectory() && stats.nlink > 1;
}

/** For each `device:inode`, paths from there that end in a slash. The empty path is the inode itself. */
export type LockKeys = Map<string, string[]>;

/**
 * A real path has a key from each folder above it that exists. Two processes thus share a key even if one sees the
 * folder at another mount point, or looked before a folder in between was made.
 * Case is folded, since some file systems ignore it. Elsewhere that costs only a needless wait.
 */
export function lockKeysOf(realPaths: readonly string[]): LockKeys {
  const keys: LockKeys = new Map();
  for (let path of realPaths) {
    for (let rest = ""; ; path = dirname(path)) {
      const stats = tryLstat(path);
      if (stats && (stats.isDirectory() || stats.nlink > 1)) {
        const inode = `${stats.dev}:${stats.ino}`;
        const paths = keys.get(inode) ?? [];
        paths.push(rest);
        keys.set(inode, paths);
      }
      if (path === dirname(path)) break;
      rest = `${basename(path).normalize().toLowerCase()}/${rest}`;
    }
  }
  return keys;
}

/** Whether a path in either set is at or below a path in the other. */
export function keysOverlap(some: LockKeys, others: LockKeys): boolean {
  for (const [inode, paths] of some) {
    for (const other of others.get(inode) ?? [])
      for (const one of paths) if (one.startsWith(other) || other.startsWith(one)) return true;
  }
  return false;
}

export function includesKeys(held: LockKeys, needed: LockKeys): boolean {
  return [...needed].every(([inode, paths]) => {
    const heldPaths = new Set(held.get(inode));
    return paths.every((path) => heldPaths.has(path));
  });
}
