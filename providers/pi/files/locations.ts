// Where the paths of `pi.stat`, `pi.move`, `pi.copy` and `pi.remove` lead. Their last component is never followed.
import { lstatSync, readdirSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Workspace } from "../../../guest-types/action.js";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import { absolutePath, lenientLocation, writtenPath } from "../../../platform/fs/paths.js";

/** The arguments of a move, copy or removal, with paths as the program spelled them. */
export interface TreeRequest {
  kind: "move" | "copy" | "remove";
  from: string;
  to?: string;
  overwrite?: boolean;
  recursive?: boolean;
}

export interface Locations {
  from: string;
  to?: string;
}

export function endsInSlash(path: string): boolean {
  return path.endsWith("/") || (process.platform === "win32" && path.endsWith("\\"));
}

function unfollowed(absolute: string): string {
  return join(lenientLocation(dirname(absolute)), basename(absolute));
}

/** The path with a real parent folder, in the spelling that the file system will give it. */
export function entryPath(path: string, workspace: Workspace): string {
  return unfollowed(absolutePath(path, workspace)).toWellFormed();
}

/** Like `entryPath`, except that a final slash follows a symlink, as in POSIX. */
export function statPath(path: string, workspace: Workspace): string {
  return endsInSlash(path) ? lenientLocation(absolutePath(path, workspace)) : entryPath(path, workspace);
}

/** A target that ends in a slash is the folder to put the source in. */
export function spelledTarget({ from, to }: TreeRequest): string | undefined {
  return to !== undefined && endsInSlash(to) ? to + basename(from) : to;
}

export function locate(request: TreeRequest, workspace: Workspace): Locations {
  const { from, to } = request;
  if (from === "" || to === "") throw new FabricError("invalid_arguments", "A path cannot be empty.");
  if (to !== undefined && endsInSlash(to) && /^(?:\.\.?|~|)$/.test(basename(from))) {
    throw new FabricError("invalid_arguments", `"${from}" does not end in a name to give it inside ${to}.`, {
      hint: "Give the whole new path, with no slash at its end.",
    });
  }
  const target = spelledTarget(request);
  const source = entryPath(from, workspace);
  if (target === undefined) return { from: source };
  const found = entryPath(target, workspace);
  // A name may be changed to another spelling of itself.
  return {
    from: source,
    to: found === source ? join(dirname(found), basename(writtenPath(target, workspace))) : found,
  };
}

/** Undefined if nothing is at the path. */
export function statsAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

/** Whether a file system that ignores case or Unicode normalization would take two paths for one. */
export function differOnlyInCase(a: string, b: string): boolean {
  return a.normalize().toLowerCase() === b.normalize().toLowerCase();
}

/** Whether its folder lists an existing path in this very spelling. */
export function isSpelledExactly(path: string): boolean {
  return readdirSync(dirname(path)).includes(basename(path));
}

/** Whether two existing paths are spellings of one. Inode numbers cannot tell: some file systems give each spelling its own. */
export function areSpellingsOfOne(a: string, b: string): boolean {
  if (a === b) return true;
  if (!differOnlyInCase(a, b) || !areSpellingsOfOne(dirname(a), dirname(b))) return false;
  return basename(a) === basename(b) || !(isSpelledExactly(a) && isSpelledExactly(b));
}

export function rootsOf({ from, to }: Locations): string[] {
  return to === undefined ? [from] : [from, to];
}
