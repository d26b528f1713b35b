// Works out what a move, copy or removal would change, or why it is refused. Nothing is changed here.

import { accessSync, constants, lstatSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { inBoth, inEach } from "../../../platform/declarations/wording.js";
import { outermostMissingFolder } from "../../../platform/fs/change-file.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import { isSameEntry, isSpelledExactly } from "../../../platform/fs/spellings.js";
import { lstatIfExists } from "../../../platform/fs/stats.js";
import type { TreePlan } from "../../../platform/fs/tree/apply.js";
import { type Scan, scanTree } from "../../../platform/fs/tree/scan.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import { endsInSlash, type Locations, spelledTarget, type TreeRequest } from "./locations.js";

function sourceStats({ kind, from, recursive }: TreeRequest, path: string): Stats {
  const stats = lstatIfExists(path);
  if (!stats) {
    const hint = /[*?]/.test(from) ? "A path is not a glob: get the paths from pi.find." : undefined;
    throw new FabricError("ENOENT", `Path not found: ${from}.`, { hint });
  }
  if (endsInSlash(from) && !stats.isDirectory()) {
    throw new FabricError("ENOTDIR", `${from} is a ${stats.isSymbolicLink() ? "symlink" : "file"}, not a folder.`, {
      hint: `To ${kind} it, leave out the slash.`,
    });
  }
  if (kind === "remove" && stats.isDirectory() && !recursive) {
    throw new FabricError("EISDIR", `${from} is a folder.`, {
      hint: inBoth("Pass `recursive: true` to remove it with all that it holds."),
    });
  }
  return stats;
}

function requireSoundTarget(request: TreeRequest, from: string, to: string, source: Stats): void {
  const { kind, to: given = "" } = request;
  const shown = spelledTarget(request);
  if (from === to) throw new FabricError("EINVAL", `${request.from} and ${shown} are the same path.`);
  if (source.isDirectory() && isAtOrBelow(to, from))
    throw new FabricError("EINVAL", `Cannot ${kind} ${request.from} into itself, at ${shown}.`);
  const holder = dirname(outermostMissingFolder(to) ?? to);
  if (!lstatSync(holder).isDirectory())
    throw new FabricError("ENOTDIR", `Cannot ${kind} to ${shown}: ${holder} is a file, not a folder.`);
  // `mv a b/` renames the folder a if b is missing, and a program may as well mean b/a.
  if (source.isDirectory() && endsInSlash(given) && !lstatIfExists(dirname(to))) {
    throw new FabricError("invalid_arguments", `There is no folder ${given} to ${kind} ${request.from} into.`, {
      hint: `Give the whole new path: "${given.replace(/[\\/]+$/, "")}" or "${shown}".`,
    });
  }
}

/** Whether the change replaces an existing target. Throws if the target exists and may not be replaced. */
function replacesTarget(request: TreeRequest, from: string, to: string, source: Stats): boolean {
  const target = lstatIfExists(to);
  if (!target) return false;
  const shown = spelledTarget(request) as string;
  if (isSameEntry(from, to)) {
    if (request.kind === "move" && dirname(from) === dirname(to) && isSpelledExactly(from)) return false;
    throw new FabricError("EINVAL", `${request.from} and ${shown} are the same path on this file system.`);
  }
  const into = `To ${request.kind} ${request.from} into it, give "${join(shown, basename(from))}".`;
  if (target.isDirectory() && !source.isDirectory()) {
    throw new FabricError("EISDIR", `${shown} is a folder, which \`overwrite\` never replaces with a file.`, {
      hint: into,
    });
  }
  if (!request.overwrite) {
    const replace = inBoth("Pass `overwrite: true` to replace it.");
    throw new FabricError("EEXIST", `${shown} exists already.`, {
      hint: target.isDirectory() ? inEach((kernel) => `${into} ${replace[kernel]}`) : replace,
    });
  }
  if (isAtOrBelow(from, to)) throw new FabricError("EINVAL", `Cannot replace ${shown}, which holds ${request.from}.`);
  // A rename would bypass the file's own permissions.
  if (target.isFile()) accessSync(to, constants.W_OK);
  return true;
}

/** Some tools merge a folder into an existing one and others replace it. The call goes ahead only where both agree. */
function requireNothingDropped(request: TreeRequest, source: Scan, replaced: Scan): void {
  const names = new Set(source.nodes.map(({ name }) => name));
  const dropped = replaced.nodes.map(({ name }) => name).filter((name) => !names.has(name));
  if (dropped.length === 0) return;
  const shown = spelledTarget(request);
  throw new FabricError(
    "ENOTEMPTY",
    `Replacing ${shown} would remove ${listNames(dropped, 5)}, which ${request.from} lacks.`,
    {
      hint: `To replace the folder, pi.remove it first. To merge the two, ${request.kind} the files one by one.`,
    },
  );
}

/** Checks up front that the tree can be deleted, since the rename would succeed and the deletion or an undo then stop halfway. */
function* requireRemovable(root: string, { nodes, stats }: Scan, isDeleted: boolean): Steps {
  const device = lstatSync(dirname(root)).dev;
  for (const [at, { name, type, uid }] of nodes.entries()) {
    if (type !== "directory") continue;
    const folder = join(root, name);
    if (stats[at]?.dev !== device) throw new FabricError("EBUSY", `${folder} is the mount point of a file system.`);
    if (isDeleted || uid !== process.getuid?.()) yield accessSync(folder, constants.W_OK);
  }
}

export function* planChange(request: TreeRequest, { from, to }: Locations): Steps<TreePlan> {
  const { kind } = request;
  const stats = sourceStats(request, from);
  if (to !== undefined) requireSoundTarget(request, from, to, stats);
  const replaces = to !== undefined && replacesTarget(request, from, to, stats);
  const source = yield* scanTree(from, request.from);
  if (kind !== "copy") yield* requireRemovable(from, source, kind === "remove");
  const replaced = replaces ? yield* scanTree(to, spelledTarget(request) as string) : undefined;
  if (replaces && replaced) {
    requireNothingDropped(request, source, replaced);
    yield* requireRemovable(to, replaced, true);
  }
  const createsFolder = to && outermostMissingFolder(to);
  const change = { kind, path: from, to, source: source.nodes, replaced: replaced?.nodes ?? [], createsFolder };
  return { change, source, replaced };
}
