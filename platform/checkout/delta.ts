// The stored form of a checkout's changes: a line of JSON that lists them, and then their bytes in the same order.
import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { FabricError } from "../../guest-types/errors.js";
import { formatBytes, MiB } from "../../guest-types/limits.js";
import { tryLstat } from "../fs/stats.js";
import type { Steps } from "../scheduler/steps.js";
import { tryOr } from "../try-or.js";

const VERSION = 1;
export const MAX_BYTES = 64 * MiB;

export interface Change {
  /** The path from the checkout, with one character for each byte, since a name need not be UTF-8. */
  name: string;
  kind: "file" | "symlink" | "folder" | "removed" | "omittedFile" | "omittedFolder";
  mode?: number;
  /** A file's content or a symlink's target. */
  bytes?: Buffer;
}

export const toText = (bytes: string): string => Buffer.from(bytes, "latin1").toString();

/** The root is ASCII. Node's functions take a Buffer wherever they take a path, and so do ours that pass it on. */
export const pathOf = (root: string, name: string): string =>
  Buffer.from(name ? `${root}/${name}` : root, "latin1") as unknown as string;

/** For `a/b/c`, gives `a` and `a/b`. */
export const parentsOf = (name: string): string[] =>
  Array.from(name.matchAll(/\//g), ({ index }) => name.slice(0, index));

export function tooLarge(what: string): FabricError {
  return new FabricError("limit_exceeded", `${what} is over the limit of ${formatBytes(MAX_BYTES)}.`, {
    hint: "Remove large or generated files from the checkout, or list them in .gitignore.",
  });
}

function unusable(reason: string): FabricError {
  return new FabricError("worktree_failed", `The checkout's saved changes cannot be applied: ${reason}.`, {
    hint: "Give all workers the same version of fabric-exec, and start the run again.",
  });
}

export function encodeDelta(changes: Change[]): Buffer {
  const listed = changes.map(({ bytes, ...change }) => ({ ...change, size: bytes?.length }));
  const header = Buffer.from(`${JSON.stringify({ version: VERSION, changes: listed })}\n`);
  const delta = Buffer.concat([header, ...changes.flatMap(({ bytes }) => bytes ?? [])]);
  if (delta.length > MAX_BYTES) throw tooLarge("What one step changed in the checkout");
  return delta;
}

export function* decodeDeltas(deltas: Iterable<Buffer>): Generator<Change> {
  for (const delta of deltas) {
    let at = delta.indexOf("\n") + 1;
    const header = tryOr(() => JSON.parse(delta.toString("utf8", 0, at)), undefined);
    if (header?.version !== VERSION) throw unusable(`they are not in format ${VERSION}`);
    for (const { size = 0, ...change } of header.changes) {
      if (at + size > delta.length) throw unusable("they are cut short");
      yield { ...change, bytes: delta.subarray(at, at + size) };
      at += size;
    }
  }
}

/** Gives the omitted paths. Nothing else may write below `root` meanwhile. */
export function* applyChanges(root: string, changes: Iterable<Change>): Steps<string[]> {
  const omitted = new Map<string, string>();
  const folderModes = new Map<string, number>();
  const isFolder = (name: string): boolean => tryLstat(pathOf(root, name))?.isDirectory() === true;
  const isInside = (name: string): boolean => parentsOf(name).every(isFolder);
  for (const { name, kind, mode = 0, bytes = Buffer.alloc(0) } of changes) {
    if (/(?:^|\/)\.{0,2}(?:\/|$)|[^\x20-\xff\p{Cc}]|\0/u.test(name) || !isInside(name))
      throw unusable(`${JSON.stringify(name)} is not in a folder of the checkout`);
    const path = pathOf(root, name);
    omitted.delete(name);
    if (kind !== "folder" || !isFolder(name)) {
      if (isFolder(name)) for (const other of omitted.keys()) if (other.startsWith(`${name}/`)) omitted.delete(other);
      rmSync(path, { recursive: true, force: true });
    }
    if (kind === "folder") {
      mkdirSync(path, { recursive: true });
      folderModes.set(name, mode);
    } else if (kind === "file") {
      writeFileSync(path, bytes, { flag: "wx" });
      chmodSync(path, mode & 0o777);
    } else if (kind === "symlink") symlinkSync(bytes, path);
    else if (kind !== "removed") omitted.set(name, toText(name) + (kind === "omittedFolder" ? "/" : ""));
    yield;
  }
  // A folder may be read-only, so its mode is set last.
  for (const [name, mode] of folderModes) if (isInside(name) && isFolder(name)) chmodSync(pathOf(root, name), mode);
  return [...omitted.values()].sort();
}
