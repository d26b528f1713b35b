import { type Dirent, opendirSync } from "node:fs";
import { join } from "node:path";
import type { Footprint, Workspace } from "../../../guest-types/action.js";
import { LIMITS } from "../../../guest-types/limits.js";
import { isProtectedName } from "../../../guest-types/protected-names.js";
import { fileResource, treeResource } from "../../../guest-types/resources.js";
import { smallFolderEntries } from "../folder-entries.js";
import { locate, statsAt, type TreeRequest } from "./locations.js";

/** Reads a large folder lazily, so that the caller can stop at a limit. */
export function* folderEntries(folder: string): Generator<Dirent> {
  const few = smallFolderEntries(folder);
  if (few) return yield* few;
  const handle = opendirSync(folder, { bufferSize: 1024 });
  try {
    for (let entry = handle.readSync(); entry; entry = handle.readSync()) yield entry;
  } finally {
    handle.closeSync();
  }
}

/** The protected paths in a folder, from its root. The search ends at the limit, past which the call is refused anyway. */
function protectedPaths(root: string): { name: string; isFolder: boolean }[] {
  const found: { name: string; isFolder: boolean }[] = [];
  const folders = [""];
  let count = 0;
  for (const folder of folders) {
    try {
      for (const entry of folderEntries(join(root, folder))) {
        if (++count > LIMITS.treeEntries) return found;
        if (isProtectedName(entry.name)) found.push({ name: join(folder, entry.name), isFolder: entry.isDirectory() });
        else if (entry.isDirectory()) folders.push(join(folder, entry.name));
      }
    } catch {
      // The handler refuses a folder that cannot be read, and says why.
    }
  }
  return found;
}

/**
 * A folder is listed twice, as the entry in its parent and as all that it holds, which tells the gate that the folder
 * itself goes or comes. Protected paths inside it are listed too, at the source and as they would be at the target.
 */
export function treeFootprint(request: TreeRequest, workspace: Workspace): Footprint {
  const { from, to } = locate(request, workspace);
  const isFolder = statsAt(from)?.isDirectory() === true;
  const inside = isFolder ? protectedPaths(from) : [];
  const written = (root: string): string[] => [
    fileResource(root),
    ...(isFolder ? [treeResource(root)] : []),
    ...inside.map(({ name, isFolder }) => (isFolder ? treeResource : fileResource)(join(root, name))),
  ];
  if (to === undefined) return { writes: written(from) };
  // A move reads its source too, since the content becomes readable at the target.
  const reads = [(isFolder ? treeResource : fileResource)(from)];
  return { reads, writes: request.kind === "move" ? [...written(from), ...written(to)] : written(to) };
}
