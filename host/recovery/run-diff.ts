import { relative } from "node:path";
import { diffInSteps, TOO_LARGE, unifiedDiff } from "../../platform/diff/text-diff.js";
import { treeDiff } from "../../platform/fs/tree/tree-diff.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { StoredChange, StoredWrite } from "../journal/records.js";
import { writtenContent } from "./path-changes.js";

/** Renders a run's changes in order. Writes to one file are merged, unless a move, copy or removal came between. */
export function* runDiff(history: History, id: string, changes: readonly StoredChange[]): Steps<string> {
  const { workspace } = history.journal.home;
  const writes = new Map<string, [first: StoredWrite, last: StoredWrite]>();
  let diff = "";
  function* addWrites(): Steps {
    for (const [path, [first, last]] of writes) {
      const name = relative(workspace, path);
      const before = first.existed ? yield* writtenContent(history, id, first, "before") : undefined;
      const after = yield* writtenContent(history, id, last, "after");
      diff += (yield* diffInSteps(name, before, after)) ?? `${unifiedDiff(name, [])}${TOO_LARGE}\n`;
      yield;
    }
    writes.clear();
  }
  for (const change of changes) {
    if ("kind" in change) {
      yield* addWrites();
      diff += yield* treeDiff(change, workspace, (side, node) => history.treeContent(id, change.key, side, node));
    } else writes.set(change.path, [writes.get(change.path)?.[0] ?? change, change]);
    yield;
  }
  yield* addWrites();
  return diff;
}
