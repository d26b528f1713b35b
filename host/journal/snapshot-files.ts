// A workspace's snapshots are in a folder of the home. While a run has a snapshot that it has not yet compared with
// the workspace, that folder has a marker for it. If the marker's owner is dead, the run was killed.
import { existsSync } from "node:fs";
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { namesOrEmpty } from "../../platform/fs/folder-entries.js";
import type { Home } from "../config/home.js";

const FOLDER = "snapshots";
const FORMAT_VERSION = 1;
const MARKER = ".pending";

export function snapshotFolder(home: Home): string {
  return join(home.recordsFolder, FOLDER, `${home.workspaceKey}.v${FORMAT_VERSION}`);
}

export function markerPath(home: Home, runId: string): string {
  return join(snapshotFolder(home), `${runId}.${encodeURIComponent(home.owners.self())}${MARKER}`);
}

/** The paths of this workspace's markers: all of them, or only those of killed runs. */
export function markers(home: Home, which: "all" | "killed"): string[] {
  const folder = snapshotFolder(home);
  const isKilled = (name: string): boolean =>
    !home.owners.isAlive(decodeURIComponent(name.slice(name.indexOf(".") + 1, -MARKER.length)));
  return (existsSync(folder) ? namesOrEmpty(folder) : [])
    .filter((name) => name.endsWith(MARKER) && (which === "all" || isKilled(name)))
    .map((name) => join(folder, name));
}

/** Removes the snapshots of the workspaces that were used longest ago. Size spares the latest, and any with a marker. */
export async function pruneSnapshots(home: Home, oldest: number, maxBytes: number): Promise<void> {
  const folders: { path: string; usedAt: number; size: number; isInUse: boolean }[] = [];
  for (const name of await readdir(join(home.path, FOLDER)).catch(() => [])) {
    const path = join(home.path, FOLDER, name);
    const names = await readdir(path).catch(() => []);
    const found = await Promise.all([".", ...names].map((file) => stat(join(path, file)).catch(() => [])));
    const usedAt = Math.max(...found.flat().map(({ mtimeMs }) => mtimeMs));
    const size = found.flat().reduce((sum, file) => sum + file.size, 0);
    folders.push({ path, usedAt, size, isInUse: names.some((file) => file.endsWith(MARKER)) });
  }
  let keptBytes = 0;
  for (const { path, usedAt, size, isInUse } of folders.sort((a, b) => b.usedAt - a.usedAt)) {
    const isOver = keptBytes > 0 && keptBytes + size > maxBytes;
    if (usedAt < oldest || (isOver && !isInUse)) await rm(path, { recursive: true, force: true });
    else keptBytes += size;
  }
}
