// Removes the temporary files of a process that was killed during a change or an undo.
import { dirname } from "node:path";
import { namesOrEmpty } from "../../platform/fs/folder-entries.js";
import { tempFilePath } from "../../platform/fs/replace-file.js";
import { recoverTreeChange } from "../../platform/fs/tree/apply.js";
import { deleteTree } from "../../platform/fs/tree/operations.js";
import { type Owners, threadOf } from "../../platform/locks/owners.js";
import { isPid } from "../../platform/locks/pid-owner.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { changedPaths, isAnnounced, type StoredChange, type StoredRun, UNDOING } from "../journal/records.js";

/** Returns the dead threads that left temporary files beside these paths. */
function* deadWriters(owners: Owners, paths: readonly string[]): Steps<string[]> {
  const threads = new Set<string>();
  for (const folder of new Set(paths.map((path) => dirname(path)))) {
    for (const name of namesOrEmpty(folder)) threads.add(/^\.fabric-(\w+)-/.exec(name)?.[1] ?? "");
    yield;
  }
  return [...threads].filter((thread) => thread !== "" && !owners.isThreadAlive(thread));
}

function* ignoringErrors(clearing: Steps): Steps {
  try {
    yield* clearing;
  } catch {
    // A read-only folder keeps its leftovers. The later comparison with the journal reports any that matter.
  }
  yield;
}

/** `changes` are all that the run announced. Afterwards each of them is wholly made or wholly unmade. */
export function* clearLeftovers(
  owners: Owners,
  { status, owner, undone }: StoredRun,
  changes: readonly StoredChange[],
): Steps {
  const thread = threadOf(owner);
  // A Fabric may be closed while another on its thread is writing under the same names. A pid may have been reused.
  if (!owners.isThreadAlive(thread) || (status === "interrupted" && isPid(thread))) {
    // Changes of one path share their temporary names, so what is found there belongs to the latest change.
    for (const change of changes.filter(isAnnounced).reverse())
      yield* ignoringErrors(
        "kind" in change ? recoverTreeChange(change, thread) : deleteTree(tempFilePath(change.path, thread)),
      );
  }
  if (undone !== UNDOING) return;
  const paths = changes.flatMap((change) => [...changedPaths(change)]);
  // Which process began an undo is not recorded.
  for (const writer of yield* deadWriters(owners, paths))
    for (const path of paths) yield* ignoringErrors(deleteTree(tempFilePath(path, writer)));
}
