// The folders that the sandbox keeps in Fabric's home.
import { cpSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { errorCode } from "../../guest-types/errors.js";
import { namesOrEmpty } from "../fs/folder-entries.js";
import { isAtOrBelow, lenientLocation } from "../fs/paths.js";
import { tryLstat } from "../fs/stats.js";
import { deleteTree, makeWritable } from "../fs/tree/operations.js";
import type { Owners } from "../locks/owners.js";
import { inSlices } from "../scheduler/time-slices.js";
import { tryOr } from "../try-or.js";

/** What cannot be removed now is removed by a later Fabric. */
export function removeFolder(folder: string): Promise<void> {
  return inSlices(deleteTree(folder)).catch(() => {});
}

/** Each Fabric has a folder in `parent` that is named after its owner. This removes those that a crash has left. */
export async function removeAbandoned(parent: string, owners: Owners): Promise<void> {
  for (const name of namesOrEmpty(parent)) if (!owners.isAlive(name)) await removeFolder(join(parent, name));
}

/** Makes a folder with a `tmp`, and a `home` that holds `files`. */
export function makePrivateFolder(parent: string, files: Record<string, string>): string {
  const folder = mkdtempSync(join(parent, "private-"));
  for (const name of ["home", "tmp"]) mkdirSync(join(folder, name));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, "home", name)), { recursive: true });
    writeFileSync(join(folder, "home", name), text);
  }
  return folder;
}

/** Tools look for their files below `~`, so the private home gets a symlink to each visible part of the user's. */
export function linkIntoHome(privateFolder: string, userHome: string, paths: string[]): void {
  for (const path of paths.filter((one) => one !== userHome && isAtOrBelow(one, userHome)).sort()) {
    const link = join(privateFolder, "home", relative(userHome, path));
    // A command may have put a symlink on the way, which the host must not follow.
    tryOr(() => {
      if (tryLstat(link) || lenientLocation(link) !== link) return;
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(path, link);
    }, undefined);
  }
}

/** Clears the way for a mount point, where a command may have left a file or a symlink. */
export function removeUnlessFolder(path: string): void {
  if (tryLstat(path)?.isDirectory() === false) rmSync(path);
}

/** Moves a path into a new folder in `parent`, and tells where it now is. */
export async function moveInto(parent: string, path: string): Promise<string> {
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  const kept = join(mkdtempSync(join(parent, `${new Date().toISOString().slice(0, 10)}-`)), basename(path));
  // A command may have made these read-only, which would stop the move.
  for (const folder of [dirname(path), path]) {
    const stats = tryLstat(folder);
    if (stats?.isDirectory()) makeWritable(folder, stats.mode);
  }
  try {
    renameSync(path, kept);
  } catch (error) {
    if (errorCode(error) !== "EXDEV") throw error;
    cpSync(path, kept, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
    await inSlices(deleteTree(path));
  }
  return kept;
}
