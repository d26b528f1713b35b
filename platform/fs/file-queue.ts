import pLimit from "p-limit";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { yieldThen } from "../scheduler/time-slices.js";
import { isAtOrBelow, realLocation } from "./paths.js";

/** Maps each real path to the completion of the last work queued for it. These promises never reject. */
type Queue = Map<string, Promise<unknown>>;

/** This limit keeps a thousand concurrent calls from using up the process's file descriptors. */
const openFiles = pLimit(32);
const files: Queue = new Map();
/** This queue holds work on a folder and everything below it. */
const trees: Queue = new Map();

function pendingIn(queue: Queue, matches: (path: string) => boolean): Promise<unknown>[] {
  const pending: Promise<unknown>[] = [];
  for (const [path, done] of queue) if (matches(path)) pending.push(done);
  return pending;
}

function enqueue<T>(queue: Queue, paths: readonly string[], earlier: Promise<unknown>[], work: () => Promise<T>) {
  const start = (): Promise<T> => openFiles(yieldThen, work) as Promise<T>;
  const result = earlier.length > 0 ? Promise.all(earlier).then(start) : start();
  const dequeue = (): void => {
    for (const path of paths) if (queue.get(path) === done) queue.delete(path);
  };
  const done = result.then(dequeue, dequeue);
  for (const path of paths) queue.set(path, done);
  return result;
}

function pendingAbove(realPath: string): Promise<unknown>[] {
  return pendingIn(trees, (root) => isAtOrBelow(realPath, root));
}

function overlapping(root: string): Promise<unknown>[] {
  return [
    ...pendingIn(files, (path) => isAtOrBelow(path, root)),
    ...pendingIn(trees, (path) => isAtOrBelow(path, root) || isAtOrBelow(root, path)),
  ];
}

export function symlinkChangedError(path: string): FabricError {
  return new FabricError("file_changed", `An earlier call changed a symlink on the way to ${path}.`, {
    hint: "Await that call before making this one.",
  });
}

/** A move or copy can put a symlink on a path that was approved while it led elsewhere. */
function requireStillReal(realPath: string): void {
  if (realLocation(realPath) !== realPath) throw symlinkChangedError(realPath);
}

/** Runs `work` after all that was queued before it for this file, or for a folder that holds it. */
export function queueFileWork<T>(realPath: string, work: () => Promise<T>): Promise<T> {
  const last = files.get(realPath);
  const above = pendingAbove(realPath);
  return enqueue(files, [realPath], last ? [last, ...above] : above, () => {
    if (above.length > 0) requireStillReal(realPath);
    return work();
  });
}

/** Like `queueFileWork`, but also locks out other processes, and writes through another name of the same file. */
export function queueFileWrite<T>(realPath: string, context: BuiltInContext, work: () => Promise<T>): Promise<T> {
  return queueFileWork(realPath, () =>
    context.whileLocked([realPath], (hasWaited) => {
      if (hasWaited) requireStillReal(realPath);
      return work();
    }),
  );
}

/** Runs `work` after all that was queued before it at, above or below these paths. Later work there waits for it. */
export function queueTreeWork<T>(roots: readonly string[], work: () => Promise<T>): Promise<T> {
  return enqueue(trees, roots, roots.flatMap(overlapping), work);
}

/** Settles when all queued work that can change what is at or below this real path is done; undefined if there is none. */
export function pendingUnder(realPath: string): Promise<unknown> | undefined {
  const pending = overlapping(realPath);
  if (pending.length === 0) return undefined;
  const all = Promise.all(pending);
  return pendingAbove(realPath).length > 0 ? all.then(() => requireStillReal(realPath)) : all;
}

export function hasPendingWork(root: string): boolean {
  return overlapping(root).length > 0;
}

export function isQueued(realPath: string): boolean {
  return files.has(realPath) || pendingAbove(realPath).length > 0;
}
