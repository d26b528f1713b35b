// Lets an undo put back a file with several names as that same file, and not as a copy of it.
import type { Stats } from "node:fs";
import { join } from "node:path";
import { namesOrEmpty } from "../../platform/fs/folder-entries.js";
import { linkIdOf, tryLstat } from "../../platform/fs/stats.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { PathChange, Snapshot } from "./path-changes.js";

const MAX_SEARCHED_ENTRIES = 200_000;

export interface LinkedChange extends PathChange {
  /** For a file that had other hard links, the content that the runs left it with. */
  linked?: Snapshot;
}

export function hasLinkId(stats: Stats | undefined, snapshot: Snapshot | undefined): boolean {
  return stats !== undefined && linkIdOf(stats) === snapshot?.linkId;
}

/**
 * Adjusts changes that reached one file by several names. Each name gets the file's first content to go back to, and
 * writes through names that still exist count as changes of the name that was written first.
 */
export function* mergeLinkedChanges(changes: readonly LinkedChange[]): Steps {
  const files = new Map<string, { first: Snapshot; last: Snapshot; writtenAs?: string }>();
  const changedPaths = new Set<string>();
  const firstOfPath: LinkedChange[] = [];
  for (const change of changes) {
    const { before, after, path } = change;
    const isWrite = !before?.state;
    if (before?.linkId && (isWrite || before.state?.hasOtherLinks || files.has(before.linkId))) {
      const file = files.get(before.linkId) ?? { first: before, last: before };
      files.set(before.linkId, file);
      file.last = (isWrite && after) || before;
      const isJoined = [file.writtenAs, path].every((name) => isWrite && name && hasLinkId(tryLstat(name), before));
      if (isJoined) change.path = file.writtenAs as string;
      else if (isWrite) file.writtenAs = path;
    }
    if (!changedPaths.has(change.path)) firstOfPath.push(change);
    changedPaths.add(change.path);
    yield;
  }
  for (const change of firstOfPath) {
    const file = files.get(change.before?.linkId ?? "");
    if (!file || !change.before) continue;
    change.before = { ...change.before, content: file.first.content };
    change.linked = file.last;
  }
}

/** Searches below `root` for one path of each of these files, since the system keeps no list of a file's names. */
export function* findLinks(root: string, linkIds: ReadonlySet<string>): Steps<Map<string, string>> {
  const found = new Map<string, string>();
  const folders = [root];
  let count = 0;
  for (const folder of folders) {
    if (found.size === linkIds.size || count > MAX_SEARCHED_ENTRIES) break;
    for (const name of namesOrEmpty(folder)) {
      const path = join(folder, name);
      const stats = tryLstat(path);
      if (stats?.isDirectory()) folders.push(path);
      else if (stats && linkIds.has(linkIdOf(stats))) found.set(linkIdOf(stats), path);
      count++;
      yield;
    }
  }
  return found;
}
