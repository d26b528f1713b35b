import { createHash } from "node:crypto";
import { existsSync, lstatSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import type { Footprint, Workspace } from "../../guest-types/action.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { fileResource, treeResource } from "../../guest-types/resources.js";
import { existingSpelling } from "./spellings.js";

const MAX_LINKS = 40;
function fromUrl(url: string): string {
  try {
    return fileURLToPath(url);
  } catch (error) {
    throw new FabricError("invalid_arguments", `${url} is not the URL of a file here: ${errorMessage(error)}.`, {
      hint: "Give a plain path, or a URL that starts with file:///.",
    });
  }
}

/** On Windows, turns `/c/x`, `/mnt/c/x` and `/cygdrive/c/x`, as shells print them there, into `C:/x`. Pi does the same. */
export function withDriveLetter(path: string): string {
  if (process.platform !== "win32" || path.includes("\\")) return path;
  return path.replace(/^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i, (_, drive: string) => `${drive.toUpperCase()}:/`);
}

/** Expands a leading `~` and a shell's drive path, as Pi's own tools do. */
export function expandPath(path: string, home: () => string = homedir): string {
  return withDriveLetter(path).replace(process.platform === "win32" ? /^~(?=$|[\\/])/ : /^~(?=$|\/)/, () => home());
}

/** Makes a path absolute without looking at the disk. */
export function literalPath(given: string, { cwd }: Workspace): string {
  requireChars("The path", given, LIMITS.pathChars);
  const path = /^file:\//i.test(given) ? fromUrl(given) : given;
  if (path.includes("\0")) throw new FabricError("invalid_arguments", "A path cannot hold a NUL character.");
  // To NTFS, `.npmrc::$DATA` is `.npmrc`, but no rule about names would see that.
  if (process.platform === "win32" && path.includes(":$"))
    throw new FabricError("invalid_arguments", `${path} names an NTFS stream.`, {
      hint: "Give the file's plain name.",
    });
  return resolve(cwd, withDriveLetter(path).replace(/^~(?=$|[\\/])/, homedir));
}

export function absolutePath(path: string, workspace: Workspace): string {
  return existingSpelling(literalPath(path, workspace));
}

/** Formats a path for a result: relative inside the workspace, absolute outside it, and empty for the workspace itself. */
export function pathForResult(path: string, workspace: Workspace): string {
  const absolute = absolutePath(path, workspace);
  const inside = isAtOrBelow(absolute, workspace.cwd)
    ? absolute
    : [realLocation(absolute)].find((real) => isAtOrBelow(real, workspace.cwd));
  return (inside === undefined ? absolute : relative(workspace.cwd, inside)).replaceAll(sep, "/");
}

/** Resolves symlinks like `realpath`, but also when the path or a link's target does not exist yet. */
export function realLocation(absolute: string, links = 0): string {
  try {
    // A new file in an existing folder is detected first, because throwing ENOENT would cost more than all the rest.
    const isNew = !existsSync(absolute) && existsSync(dirname(absolute) + sep) && absolute !== dirname(absolute);
    if (!isNew || links > MAX_LINKS) return realpathSync.native(absolute);
  } catch (error) {
    if (errorCode(error) !== "ENOENT" || dirname(absolute) === absolute || links > MAX_LINKS) throw error;
  }
  const folder = realLocation(dirname(absolute), links);
  const location = join(folder, basename(absolute));
  const isLink = lstatSync(location, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? realLocation(resolve(folder, readlinkSync(location)), links + 1) : location;
}

export function realPathOf(path: string, workspace: Workspace): string {
  return realLocation(absolutePath(path, workspace));
}

/** Like `realLocation`, but a path below a file is a missing path and no error. */
export function lenientLocation(absolute: string): string {
  try {
    return realLocation(absolute);
  } catch (error) {
    if (errorCode(error) !== "ENOTDIR") throw error;
    return join(lenientLocation(dirname(absolute)), basename(absolute));
  }
}

export function readsTree({ path = "." }: { path?: string }, workspace: Workspace): Footprint {
  const real = lenientLocation(absolutePath(path, workspace));
  return { reads: [existsSync(real) && statSync(real).isFile() ? fileResource(real) : treeResource(real)] };
}

/** Opening a pipe or a device could block for ever, or never reach an end. */
export function requireRegularFile(stats: Stats, path: string): void {
  if (stats.isFile()) return;
  if (!stats.isDirectory())
    throw new FabricError("EINVAL", `${path} is not a regular file.`, { hint: "Use pi.bash for pipes and devices." });
  throw new FabricError("EISDIR", `EISDIR: ${path} is a folder, not a file.`, { hint: "Use pi.ls to list it." });
}

export function isAtOrBelow(path: string, root: string): boolean {
  return path.startsWith(root) && (path.length === root.length || path[root.length] === sep || root.endsWith(sep));
}

/** A short name for a folder's path, under which the home keeps its data. Stored paths hold it, so it must not change. */
export function folderKey(path: string): string {
  return createHash("sha256").update(path).digest("hex").slice(0, 16);
}

export function foldersUpFrom(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

/** Lists every symlink that resolving a path follows. */
export function symlinksInPath(path: string, found: string[] = []): string[] {
  if (path === dirname(path) || found.length > MAX_LINKS) return found;
  symlinksInPath(dirname(path), found);
  const entry = join(realLocation(dirname(path)), basename(path));
  if (found.includes(entry) || !lstatSync(entry, { throwIfNoEntry: false })?.isSymbolicLink()) return found;
  found.push(entry);
  return symlinksInPath(resolve(dirname(entry), readlinkSync(entry)), found);
}
