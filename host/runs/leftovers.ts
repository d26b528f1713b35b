// Clears up after a process that was killed in the middle of a change, or of an undo.
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import type { Steps } from "../../guest-types/steps.js";
import { recover } from "../../providers/pi/files/apply.js";
import { deleteTree } from "../../providers/pi/files/disk.js";
import { draftPath } from "../../providers/pi/replace-file.js";
import { changedPaths } from "../journal/changed-paths.js";
import { exists, pidOf } from "../journal/owner.js";
import { type StoredChange, type StoredRun, UNDOING } from "../journal/records.js";

/** The processes, now gone, that left drafts beside these files. */
function* formerWriters(paths: readonly string[]): Steps<number[]> {
  const pids = new Set<number>();
  for (const folder of new Set(paths.map((path) => dirname(path)))) {
    try {
      for (const name of readdirSync(folder)) pids.add(Number(/^\.fabric-(\d+)-/.exec(name)?.[1]));
    } catch {
      // A folder that is gone holds no drafts.
    }
    yield;
  }
  return [...pids].filter((pid) => pid > 0 && !exists(pid));
}

function* ifPossible(clearing: Steps): Steps {
  try {
    yield* clearing;
  } catch {
    // A folder that cannot be changed keeps its leftovers. Comparing it with the journal then reports what matters.
  }
  yield;
}

/** `changes` are all that the run announced. Afterwards each of them is wholly made or wholly unmade. */
export function* clearLeftovers({ status, owner, undone }: StoredRun, changes: readonly StoredChange[]): Steps {
  const pid = pidOf(owner);
  if (status === "interrupted" || !exists(pid)) {
    // Changes of one path share their hidden names, and what is found under those belongs to the latest.
    for (const change of changes.toReversed())
      yield* ifPossible("kind" in change ? recover(change, pid) : deleteTree(draftPath(change.path, pid)));
  }
  if (undone !== UNDOING) return;
  const paths = changes.flatMap((change) => [...changedPaths(change)]);
  // Which process began an undo is not recorded.
  for (const writer of yield* formerWriters(paths))
    for (const path of paths) yield* ifPossible(deleteTree(draftPath(path, writer)));
}
