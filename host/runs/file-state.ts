import { lstatSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { realLocation } from "../../providers/pi/paths.js";
import { draftPath } from "../../providers/pi/replace-file.js";
import { exists, pidOf } from "../journal/owner.js";
import type { StoredRun } from "../journal/records.js";

export function sameContent(a: Buffer | undefined, b: Buffer | undefined): boolean {
  return a && b ? a.equals(b) : a === b;
}

/** Whether this real path is still a plain file with exactly this content, or, for undefined, is absent. */
export function holds(path: string, content: Buffer | undefined): boolean {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (realLocation(path) !== path) return false;
    return stats && content
      ? stats.isFile() && stats.size === content.length && readFileSync(path).equals(content)
      : stats === content;
  } catch {
    return false;
  }
}

function hiddenFilesIn(folder: string): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (name.startsWith(".") ? join(folder, name) : []));
  } catch {
    return [];
  }
}

/** Removes the half-written copies of these files that were left when the run, or an undo of it, was killed. */
export function removeDrafts({ status, owner }: StoredRun, paths: readonly string[]): void {
  const found = [...new Set(paths.map((path) => dirname(path)))].flatMap(hiddenFilesIn);
  for (const candidate of found) {
    const pid = Number(/-(\d+)-\w+\.tmp$/.exec(candidate)?.[1]);
    const isOrphan = pid > 0 && ((status === "interrupted" && pid === pidOf(owner)) || !exists(pid));
    if (isOrphan && paths.some((path) => draftPath(path, pid) === candidate)) rmSync(candidate, { force: true });
  }
}
