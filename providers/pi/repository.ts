import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";

/** The top folder of the git repository that holds `folder`. */
export function repositoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryRoot(dirname(folder));
}

/** Orders paths a name at a time, as a walk does. */
export function comparePaths(a: string, b: string): number {
  const [left, right] = [a.replaceAll("/", "\0"), b.replaceAll("/", "\0")];
  return left < right ? -1 : left > right ? 1 : 0;
}

const SMALL_TREE = { folders: 24, entries: 200 };

/** Whether a search of it is over before ripgrep could have started its threads. */
export function isSmallTree(root: string): boolean {
  const folders = [root];
  let entries = 0;
  try {
    for (const folder of folders) {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isDirectory() && entry.name !== ".git") folders.push(join(folder, entry.name));
        if (++entries > SMALL_TREE.entries || folders.length > SMALL_TREE.folders) return false;
      }
    }
    return true;
  } catch {
    return false;
  }
}
