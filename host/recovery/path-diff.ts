// Compares the two sides of one changed path, for a person.
import { diffInSteps, TOO_LARGE } from "../../platform/diff/text-diff.js";
import { secrecyOf } from "../../platform/fs/protected-names.js";
import { isText } from "../../platform/fs/tree/tree-diff.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import type { PathChange, Snapshot } from "./path-changes.js";

/** Past this length of all diffs together, further files are only named. */
export const MAX_DIFF_CHARS = 4_000_000;

export interface PathDiff {
  /** What has changed besides the content. */
  remark?: string;
  diff?: string;
  /** Why a change of the content is not shown. */
  omission?: string;
}

function describe(snapshot: Snapshot | undefined): string {
  if (!snapshot?.state) return snapshot?.type ?? "nothing";
  const { type, mode, target } = snapshot.state;
  return type === "symlink" ? `symlink to ${target}` : `${type} with mode ${mode.toString(8)}`;
}

export function* contentOf(snapshot: Snapshot | undefined): Steps<Buffer> {
  return snapshot?.content ? yield* snapshot.content() : Buffer.alloc(0);
}

/** Nobody has approved reading a file that only a snapshot or an undo has read, so a secret one is not shown. */
export function* pathDiff(
  name: string,
  { path, before, after }: Pick<PathChange, "path" | "before" | "after">,
  hasRoom: boolean,
): Steps<PathDiff> {
  const [was, is] = [describe(before), describe(after)];
  const isOrdinary =
    was === is ||
    (!before && after?.content) ||
    (before?.content && before.type === after?.type && !(before.state && after.state));
  const remark = isOrdinary ? undefined : `${was}, now ${is}`;
  const [old, now] = [yield* contentOf(before), yield* contentOf(after)];
  if (old.equals(now)) return { remark: remark ?? (before || !after ? undefined : "a new, empty file") };
  const secrecy = secrecyOf(path);
  if (secrecy === true || (secrecy && [old, now].some((bytes) => secrecy.test(bytes.toString()))))
    return { remark, omission: "[It may hold secrets, so it is not shown.]" };
  if (hasRoom && !(isText(old) && isText(now))) return { remark, omission: "[A binary file.]" };
  const diff = hasRoom ? yield* diffInSteps(name, old, now) : undefined;
  return diff === undefined ? { remark, omission: TOO_LARGE } : { remark, diff };
}

/** A path's changes so far, as one. */
export type MergedChange = PathChange & { firstCall: number };

export function mergeChange(earlier: MergedChange | undefined, change: PathChange): MergedChange {
  // A command's change is recorded after the writes that followed the command, and starts from before them.
  const startsEarlier = !earlier || (change.isByCommand && change.call < earlier.firstCall);
  return { ...(startsEarlier ? { ...change, firstCall: change.call } : earlier), after: change.after };
}
