import { relative } from "node:path";
import { diffInSteps, TOO_LARGE, unifiedDiff } from "../../platform/diff/text-diff.js";
import { secrecyOf } from "../../platform/fs/protected-names.js";
import { isText, treeDiff } from "../../platform/fs/tree/tree-diff.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { StoredChange } from "../journal/records.js";
import { type PathChange, pathChangesOf, type Snapshot } from "./path-changes.js";

/** Past this length, a diff only names the files that commands changed. */
const MAX_DIFF_CHARS = 4_000_000;

function describe(snapshot: Snapshot | undefined): string {
  if (!snapshot?.state) return snapshot?.type ?? "nothing";
  const { type, mode, target } = snapshot.state;
  return type === "symlink" ? `symlink to ${target}` : `${type} with mode ${mode.toString(8)}`;
}

function* contentOf(snapshot: Snapshot | undefined): Steps<Buffer> {
  return snapshot?.content ? yield* snapshot.content() : Buffer.alloc(0);
}

function* contentDiff(name: string, before: Buffer, after: Buffer): Steps<string> {
  return (yield* diffInSteps(name, before, after)) ?? `${unifiedDiff(name, [])}${TOO_LARGE}\n`;
}

/** Nobody has approved reading a file that only a snapshot or an undo has read, so a secret one is not shown. */
function* observedDiff(name: string, { path, before, after }: PathChange, hasRoom: boolean): Steps<string> {
  const [was, is] = [describe(before), describe(after)];
  const isOrdinary =
    was === is ||
    (!before && after?.content) ||
    (before?.content && before.type === after?.type && !(before.state && after.state));
  const note = isOrdinary ? "" : `[${name}: ${was}, now ${is}.]\n`;
  const [old, now] = [yield* contentOf(before), yield* contentOf(after)];
  if (old.equals(now)) return note || (before || !after ? "" : `[${name}: a new, empty file.]\n`);
  const secrecy = secrecyOf(path);
  const isSecret = secrecy === true || (secrecy && [old, now].some((bytes) => secrecy.test(bytes.toString())));
  const why = isSecret ? "[It may hold secrets, so it is not shown.]" : hasRoom ? "[A binary file.]" : TOO_LARGE;
  if (isSecret || !hasRoom || !isText(old) || !isText(now)) return `${note}${unifiedDiff(name, [])}${why}\n`;
  return note + (yield* contentDiff(name, old, now));
}

/** Renders a run's changes in order. Changes to one file are merged, unless a move, copy or removal came between. */
export function* runDiff(history: History, id: string, changes: readonly StoredChange[]): Steps<string> {
  const { workspace } = history.journal.home;
  const files = new Map<string, PathChange & { isObserved: boolean; firstCall: number }>();
  let diff = "";
  function* addFiles(): Steps {
    for (const [path, file] of files) {
      const name = relative(workspace, path);
      if (file.isObserved) diff += yield* observedDiff(name, file, diff.length < MAX_DIFF_CHARS);
      else diff += yield* contentDiff(name, yield* contentOf(file.before), yield* contentOf(file.after));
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
      // A command's change is recorded after the writes that followed the command, and starts from before them.
      const first =
        earlier && !(one.isByCommand && one.call < earlier.firstCall) ? earlier : { ...one, firstCall: one.call };
      const isObserved = "paths" in change || earlier?.isObserved === true;
      if (!one.isImplicit) files.set(one.path, { ...first, after: one.after, isObserved });
    }
    yield;
  }
  yield* addFiles();
  return diff;
}
