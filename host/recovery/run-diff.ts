import { relative } from "node:path";
import { diffInSteps, TOO_LARGE, unifiedDiff } from "../../platform/diff/text-diff.js";
import { treeDiff } from "../../platform/fs/tree/tree-diff.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { StoredChange } from "../journal/records.js";
import { type PathChange, pathChangesOf } from "./path-changes.js";
import { contentOf, MAX_DIFF_CHARS, type MergedChange, mergeChange, type PathDiff, pathDiff } from "./path-diff.js";

function* writtenDiff(name: string, { before, after }: PathChange): Steps<PathDiff> {
  const diff = yield* diffInSteps(name, yield* contentOf(before), yield* contentOf(after));
  return diff === undefined ? { omission: TOO_LARGE } : { diff };
}

function textOf(name: string, { remark, diff = "", omission }: PathDiff): string {
  return (remark ? `[${name}: ${remark}.]\n` : "") + (omission ? `${unifiedDiff(name, [])}${omission}\n` : diff);
}

/** Renders a run's changes in order. Changes to one file are merged, unless a move, copy or removal came between. */
export function* runDiff(history: History, id: string, changes: readonly StoredChange[]): Steps<string> {
  const { workspace } = history.require(id);
  const files = new Map<string, MergedChange & { isObserved: boolean }>();
  let diff = "";
  function* addFiles(): Steps {
    for (const [path, file] of files) {
      const name = relative(workspace, path);
      const hasRoom = diff.length < MAX_DIFF_CHARS;
      diff += textOf(name, yield* file.isObserved ? pathDiff(name, file, hasRoom) : writtenDiff(name, file));
      yield;
    }
    files.clear();
  }
  for (const change of changes) {
    if ("kind" in change) {
      yield* addFiles();
      diff += yield* treeDiff(change, workspace, (side, node) => history.treeContent(id, change.key, side, node));
      continue;
    }
    for (const one of pathChangesOf(history, id, change)) {
      const earlier = files.get(one.path);
      const isObserved = "paths" in change || earlier?.isObserved === true;
      if (!one.isImplicit) files.set(one.path, { ...mergeChange(earlier, one), isObserved });
    }
    yield;
  }
  yield* addFiles();
  return diff;
}
