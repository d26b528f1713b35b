// Resolves the paths of `pi.stat`, `pi.move`, `pi.copy` and `pi.remove`. Their last component is never followed.
import { basename, dirname, join } from "node:path";
import type { Workspace } from "../../../guest-types/action.js";
import { FabricError } from "../../../guest-types/errors.js";
import { absolutePath, lenientLocation, literalPath } from "../../../platform/fs/paths.js";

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

/** Resolves symlinks in the parent folder only, and spells the path as the file system will store it. */
function entryPath(path: string, workspace: Workspace): string {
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
  // A rename may change only the spelling of a name, so the target then keeps the spelling that was given.
  return {
    from: source,
    to: found === source ? join(dirname(found), basename(literalPath(target, workspace))) : found,
  };
}

export function rootsOf({ from, to }: Locations): string[] {
  return to === undefined ? [from] : [from, to];
}
