// Scans a file or folder for the state that undo needs, and refuses what could not be restored.

import { isUtf8 } from "node:buffer";
import { closeSync, lstatSync, openSync, readlinkSync, readSync, type Stats } from "node:fs";
import { join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import type { TreeNode } from "../../../guest-types/files/tree-change.js";
import { formatBytes, LIMITS } from "../../../guest-types/limits.js";
import { STEP_BYTES, type Steps } from "../../scheduler/steps.js";
import { readAttributes } from "../file-attributes.js";
import { folderEntries } from "../folder-entries.js";
import { fileTypeOf, linkIdOf, lstatIfExists } from "../stats.js";

const USE_BASH = "Use pi.bash, whose changes undo may not cover.";

export interface Scan {
  nodes: TreeNode[];
  /** `stats[i]` belongs to `nodes[i]`. */
  stats: Stats[];
}

export function specialFileError(path: string, stats: Stats): FabricError {
  const what = stats.isFIFO() ? "FIFO" : stats.isSocket() ? "socket" : "device";
  return new FabricError("EINVAL", `${path} is a ${what}, not a file, folder or symlink.`, { hint: USE_BASH });
}

function nodeOf(root: string, name: string, shownRoot: string): [TreeNode, Stats] {
  const path = join(root, name);
  const notUtf8 = (what: string): FabricError =>
    new FabricError("EILSEQ", `The ${what} of ${join(shownRoot, name)} is not UTF-8.`, { hint: USE_BASH });
  if (name.includes("\ufffd") && !lstatIfExists(path)) throw notUtf8("name");
  const stats = lstatSync(path);
  const type = fileTypeOf(stats);
  if (!type) throw specialFileError(join(shownRoot, name), stats);
  const { mode, uid, gid } = stats;
  const node: TreeNode = { name, type, mode: mode & 0o7777, uid, gid, size: type === "file" ? stats.size : 0 };
  const attributes = readAttributes(path) ?? {};
  if (Object.keys(attributes).length > 0) node.attributes = attributes;
  if (type === "file") node.linkId = linkIdOf(stats);
  if (type === "file" && stats.nlink > 1) node.hasOtherLinks = true;
  if (type !== "symlink") return [node, stats];
  const target = readlinkSync(path, "buffer");
  if (!isUtf8(target)) throw notUtf8("target");
  return [{ ...node, target: target.toString() }, stats];
}

function tooLarge(shownRoot: string, limit: string): FabricError {
  return new FabricError(
    "limit_exceeded",
    `${shownRoot} holds more than ${limit}, the limit for a change that can be undone.`,
    {
      hint: "Use pi.bash, whose changes undo may not cover, or take a folder in smaller parts.",
    },
  );
}

/** `shownRoot` is the root as errors name it. */
export function* scanTree(root: string, shownRoot: string): Steps<Scan> {
  // Names are counted first, which is several times faster than reading each one's state.
  const names = [""];
  const folders = lstatSync(root).isDirectory() ? [""] : [];
  for (const folder of folders) {
    for (const entry of folderEntries(join(root, folder))) {
      const name = join(folder, entry.name);
      if (names.push(name) > LIMITS.treeEntries)
        throw tooLarge(shownRoot, `${LIMITS.treeEntries.toLocaleString("en")} files and folders`);
      if (entry.isDirectory()) folders.push(name);
      yield;
    }
  }
  const scan: Scan = { nodes: [], stats: [] };
  let bytes = 0;
  for (const name of names.sort()) {
    const [node, stats] = nodeOf(root, name, shownRoot);
    bytes += node.size;
    if (bytes > LIMITS.treeBytes) throw tooLarge(shownRoot, formatBytes(LIMITS.treeBytes));
    scan.nodes.push(node);
    scan.stats.push(stats);
    yield;
  }
  return scan;
}

export function concurrentChangeError(path: string): FabricError {
  return new FabricError("file_changed", `Something else changed ${path} during the call, so nothing was done.`, {
    hint: "Try again once that has finished.",
  });
}

/** Refuses unless the tree is still as it was scanned, since the journal has only what the scan saw. */
export function* requireUnchanged(root: string, shownRoot: string, earlier: Scan): Steps {
  const { nodes, stats } = yield* scanTree(root, shownRoot);
  const differs = ({ ino, size, mtimeMs, mode }: Stats, at: number): boolean => {
    const was = earlier.stats[at];
    if (nodes[at]?.name !== earlier.nodes[at]?.name || ino !== was?.ino || mode !== was.mode) return true;
    return !was.isDirectory() && (size !== was.size || mtimeMs !== was.mtimeMs);
  };
  if (nodes.length !== earlier.nodes.length || stats.some(differs)) throw concurrentChangeError(shownRoot);
}

/** Reads the first `size` bytes of a file, each chunk into a buffer of its own. */
export function* fileChunks(path: string, size: number): Generator<Buffer> {
  const fd = openSync(path, "r");
  try {
    for (let at = 0; at < size; ) {
      const chunk = Buffer.allocUnsafe(Math.min(STEP_BYTES, size - at));
      const count = readSync(fd, chunk);
      if (count === 0) throw concurrentChangeError(path);
      at += count;
      yield chunk.subarray(0, count);
    }
  } finally {
    closeSync(fd);
  }
}
