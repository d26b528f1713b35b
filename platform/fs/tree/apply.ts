// Applies a planned change by renames, so that it is atomic. A copy is built at a temp path beside its target.
// What the change removes is first renamed to a hidden name, and deleted after the commit.

import { chmodSync, constants, copyFileSync, lutimesSync, mkdirSync, symlinkSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorCode } from "../../../guest-types/errors.js";
import type { TreeChange } from "../../../guest-types/files/tree-change.js";
import type { Steps } from "../../scheduler/steps.js";
import type { CommitPoint } from "../commit-point.js";
import { renameSync } from "../rename.js";
import { tempFilePath } from "../replace-file.js";
import { SMALL_FILE_BYTES } from "../small-file.js";
import { isSameEntry } from "../spellings.js";
import { lstatIfExists } from "../stats.js";
import { deleteTree, modeForNewOwner, setMetadata, syncFiles } from "./operations.js";
import { concurrentChangeError, requireUnchanged, type Scan } from "./scan.js";

const COPY_FLAGS = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE;

export interface TreePlan {
  change: TreeChange;
  source: Scan;
  /** Absent if nothing is at the target. */
  replaced?: Scan;
}

type Roots = Pick<TreeChange, "kind" | "path" | "to">;

function oldContentPath(path: string, thread?: string): string {
  return tempFilePath(path, thread).replace(/\.tmp$/, ".old");
}

/** Lists the paths whose old content a change may rename away, in the order in which it does so. */
function displaced({ kind, path, to }: Roots): string[] {
  return [...(to === undefined ? [] : [to]), ...(kind === "copy" ? [] : [path])];
}

/** A move or copy is committed when its target appears. Before that, old content is renamed back. */
function rollBack(roots: Roots, thread?: string): void {
  if (roots.to === undefined || lstatIfExists(roots.to)) return;
  for (const path of displaced(roots).reverse())
    if (lstatIfExists(oldContentPath(path, thread)) && !lstatIfExists(path))
      renameSync(oldContentPath(path, thread), path);
}

/** Deletes the temp copy and the old content. */
export function* deleteLeftovers(roots: Roots, thread?: string): Steps {
  if (roots.to !== undefined) yield* deleteTree(tempFilePath(roots.to, thread));
  for (const path of displaced(roots)) yield* deleteTree(oldContentPath(path, thread));
}

/** Completes or rolls back a change during which `thread` was killed. */
export function* recoverTreeChange(roots: Roots, thread?: string): Steps {
  rollBack(roots, thread);
  yield* deleteLeftovers(roots, thread);
}

/** A move to another file system keeps owners and times, as `mv` does. */
function* buildCopy({ change: { kind, path, source }, source: { stats } }: TreePlan, tempPath: string): Steps {
  for (const { name, type, size, target } of source) {
    const [from, to] = [join(path, name), join(tempPath, name)];
    if (type === "directory") yield mkdirSync(to, 0o700);
    else if (type === "symlink") yield symlinkSync(target as string, to);
    else yield (size > SMALL_FILE_BYTES ? copyFile : copyFileSync)(from, to, COPY_FLAGS);
  }
  // Contents come before their folder, whose mode may forbid changing them.
  for (const [at, node] of [...source.entries()].reverse()) {
    const to = join(tempPath, node.name);
    const { atimeMs = 0, mtimeMs = 0 } = stats[at] ?? {};
    if (kind === "move") {
      setMetadata(to, node);
      lutimesSync(to, atimeMs / 1000, mtimeMs / 1000);
    } else if (node.type !== "symlink") chmodSync(to, modeForNewOwner(node));
    yield;
  }
}

/** Renames `incoming`, which is the source or a copy of it, to the target. */
function swapIn({ change, source, replaced }: TreePlan, incoming: string, to: string): void {
  const [sourceStats, targetStats] = [source.stats[0], replaced?.stats[0]];
  const now = lstatIfExists(to);
  // In a rename that only changes case, the target's name resolves to the source.
  if (now?.ino !== targetStats?.ino && !(now && isSameEntry(change.path, to))) throw concurrentChangeError(to);
  const removesSource = change.kind === "move" && incoming !== change.path;
  // A rename replaces only a file with a file, and does nothing if the two are hard links to one.
  const mustClearTarget = removesSource || sourceStats?.isDirectory() || targetStats?.ino === sourceStats?.ino;
  try {
    if (targetStats && mustClearTarget) renameSync(to, oldContentPath(to));
    if (removesSource) renameSync(change.path, oldContentPath(change.path));
    renameSync(incoming, to);
  } catch (error) {
    rollBack(change);
    throw error;
  }
}

/** The caller deletes the leftovers afterwards, whether this succeeds or not. */
export function* applyChange(plan: TreePlan, { commit }: CommitPoint): Steps {
  const { change, source, replaced } = plan;
  const { kind, path, to } = change;
  function* verifyAndCommit(step: () => void): Steps {
    yield* requireUnchanged(path, path, source);
    if (replaced) yield* requireUnchanged(to as string, to as string, replaced);
    yield commit(step);
  }
  // An earlier change of these paths may have failed to delete its own.
  yield* deleteLeftovers(change);
  if (to === undefined) return yield* verifyAndCommit(() => renameSync(path, oldContentPath(path)));
  const swap = (incoming: string): void => {
    // A concurrent write that failed may have removed a folder that the two share.
    mkdirSync(dirname(to), { recursive: true });
    swapIn(plan, incoming, to);
  };
  try {
    if (kind === "move") return yield* verifyAndCommit(() => swap(path));
  } catch (error) {
    if (errorCode(error) !== "EXDEV") throw error;
  }
  const tempPath = tempFilePath(to);
  mkdirSync(dirname(to), { recursive: true });
  yield* buildCopy(plan, tempPath);
  // Without this, a power cut could leave empty files where whole ones were.
  if (kind === "move" || replaced)
    yield syncFiles(change.source.flatMap(({ name, size }) => (size > 0 ? join(tempPath, name) : [])));
  yield* verifyAndCommit(() => swap(tempPath));
}
