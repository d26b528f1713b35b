import { join, sep } from "node:path";
import type { Footprint, Workspace } from "../../../guest-types/action.js";
import { LIMITS } from "../../../guest-types/limits.js";
import { fileResource, treeResource } from "../../../guest-types/resources.js";
import { folderEntries } from "../../../platform/fs/folder-entries.js";
import { isProtectedName } from "../../../platform/fs/protected-names.js";
import { isSecretFile } from "../../../platform/fs/secret-files.js";
import { lstatIfExists } from "../../../platform/fs/stats.js";
import { locate, type TreeRequest } from "./locations.js";

interface Contents {
  /** The outermost protected paths, relative to the folder. */
  protectedPaths: { name: string; isFolder: boolean }[];
  secrets: string[];
}

/** Finds the protected and secret paths in a folder. It stops at the limit on entries, past which the call is refused anyway. */
function contentsOf(root: string): Contents {
  const found: Contents = { protectedPaths: [], secrets: [] };
  const folders = [{ folder: "", isProtected: false }];
  let count = 0;
  for (const { folder, isProtected } of folders) {
    try {
      for (const entry of folderEntries(join(root, folder))) {
        if (++count > LIMITS.treeEntries) return found;
        const name = folder + entry.name;
        const isFolder = entry.isDirectory();
        const isOutermost = !isProtected && isProtectedName(entry.name);
        if (isOutermost) found.protectedPaths.push({ name, isFolder });
        if (isFolder) folders.push({ folder: name + sep, isProtected: isProtected || isOutermost });
        else if (isSecretFile(root + sep + name)) found.secrets.push(fileResource(join(root, name)));
      }
    } catch {
      // The handler refuses a folder that cannot be read, and says why.
    }
  }
  return found;
}

/**
 * A folder is listed twice, as the entry in its parent and as all that it holds, which tells the gate that the folder
 * itself goes or comes. Protected paths inside it are listed too, at the source and as they would be at the target,
 * and so are the secret files that it reads.
 */
export function treeFootprint(request: TreeRequest, workspace: Workspace): Footprint {
  const { from, to } = locate(request, workspace);
  const isFolder = lstatIfExists(from)?.isDirectory() === true;
  const { protectedPaths: inside = [], secrets = [] } = isFolder ? contentsOf(from) : {};
  const written = (root: string): string[] => [
    fileResource(root),
    ...(isFolder ? [treeResource(root)] : []),
    ...inside.map(({ name, isFolder }) => (isFolder ? treeResource : fileResource)(join(root, name))),
  ];
  if (to === undefined) return { writes: written(from) };
  // A move reads its source too, since the content becomes readable at the target.
  const reads = [(isFolder ? treeResource : fileResource)(from), ...secrets];
  return { reads, writes: request.kind === "move" ? [...written(from), ...written(to)] : written(to) };
}
