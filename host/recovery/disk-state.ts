// Compares what is on the disk with what the journal recorded.
import { closeSync, openSync, readlinkSync, readSync, type Stats } from "node:fs";
import { dirname } from "node:path";
import { isSpelledExactly } from "../../platform/fs/spellings.js";
import { fileTypeOf, lstatIfExists } from "../../platform/fs/stats.js";
import { STEP_BYTES, type Steps } from "../../platform/scheduler/steps.js";
import type { PathChange, Snapshot } from "./path-changes.js";

function* startsWith(path: string, content: Buffer): Steps<boolean> {
  const buffer = Buffer.allocUnsafe(Math.min(content.length, STEP_BYTES));
  const fd = openSync(path, "r");
  try {
    for (let at = 0; at < content.length; ) {
      const count = readSync(fd, buffer);
      if (count === 0 || !buffer.subarray(0, count).equals(content.subarray(at, at + count))) return false;
      at += count;
      yield;
    }
    return true;
  } finally {
    closeSync(fd);
  }
}

/** A cached view of the disk. It follows no symlink, so nothing exists below a path that is not a folder. */
export class DiskState {
  readonly #stats = new Map<string, Stats | undefined>();
  readonly #caseRenames: Set<string>;

  constructor(changes: readonly PathChange[]) {
    this.#caseRenames = new Set(changes.filter(({ isCaseRename }) => isCaseRename).map(({ path }) => path));
  }

  at(path: string): Stats | undefined {
    if (this.#stats.has(path)) return this.#stats.get(path);
    const parent = dirname(path);
    const found = parent === path || this.at(parent)?.isDirectory() ? lstatIfExists(path) : undefined;
    const stats = found && this.#caseRenames.has(path) && !isSpelledExactly(path) ? undefined : found;
    this.#stats.set(path, stats);
    return stats;
  }

  /** The closest path above this one that exists. */
  nearestAbove(path: string): string {
    const parent = dirname(path);
    return parent === path || this.at(parent) ? parent : this.nearestAbove(parent);
  }

  /** Whether a path matches the snapshot, or is absent if there is none. An unreadable path does not match. */
  *matches(path: string, snapshot: Snapshot | undefined): Steps<boolean> {
    const recorded = snapshot?.content && (yield* snapshot.content());
    try {
      const stats = this.at(path);
      if (!stats || !snapshot) return !stats && !snapshot;
      if (fileTypeOf(stats) !== snapshot.type) return false;
      if (recorded) return stats.size === recorded.length && (yield* startsWith(path, recorded));
      return snapshot.type === "directory" || readlinkSync(path) === snapshot.state?.target;
    } catch {
      return false;
    }
  }
}

/** Whether every path of a change is as it was before it, or after it. */
export function* diskMatches(changes: readonly PathChange[], side: "before" | "after"): Steps<boolean> {
  const disk = new DiskState(changes);
  for (const { path, before, after } of changes) {
    if (!(yield* disk.matches(path, side === "before" ? before : after))) return false;
    // A copy over a file with the same content changes only its mode.
    const isOnlyMode = side === "before" && before?.state && after && before.type !== "symlink";
    if (isOnlyMode && before.state?.mode !== ((disk.at(path)?.mode ?? 0) & 0o7777)) return false;
    yield;
  }
  return true;
}
