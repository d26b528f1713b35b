import { lstatSync, readFileSync, rmSync } from "node:fs";
import { realLocation } from "../../providers/pi/paths.js";
import { draftPath } from "../../providers/pi/replace-file.js";
import { pidOf } from "../journal/owner.js";
import type { StoredChange, StoredRun } from "../journal/records.js";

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

/** Removes the half-written copies that a killed run left beside its files. */
export function removeDrafts({ status, owner }: StoredRun, changes: readonly StoredChange[]): void {
  if (status === "interrupted") for (const { path } of changes) rmSync(draftPath(path, pidOf(owner)), { force: true });
}
