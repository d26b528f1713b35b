// A parallel search is the faster through a large tree, but which matches it meets first is chance. One in order can
// stop at the limit, and always gives the same. Which will be done first is not known beforehand, so both set out.

import { join } from "node:path";
import { LIMITS } from "../../../guest-types/limits.js";
import { smallFolderEntries } from "../../../platform/fs/folder-entries.js";
import { STEP_ITEMS, type Steps, sorted } from "../../../platform/scheduler/steps.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { type GrepLines, isMatch } from "./grep-lines.js";
import { type ListingLimits, ListingTooLarge } from "./listing.js";
import type { OnRows, Search } from "./ripgrep.js";

const SMALL_TREE_ENTRIES = 2000;
/** Opening a folder takes as long as passing this many entries. */
const ENTRIES_FOR_FOLDER = 3;
/** The search in order is kept for as long as it finds a tenth of the limit in each such time. */
const TRIAL_MS = 2;
/** For each such time that it has spent, the parallel one goes on through another limit's worth of matches rather than give up. */
const PERSISTENCE_MS = 30;
const MAX_UNBUFFERED_MATCHES = 5000;

export interface TreeSearch extends ListingLimits {
  root: string;
  start(flags: string[], onRows: OnRows): Search;
  newLines(): GrepLines;
  signal: AbortSignal;
}

/** Sorts as `--sort=path` does: a name at a time, by its bytes. */
export function pathKey(path: string): string {
  return Buffer.from(path.replaceAll("/", "\0")).toString("latin1");
}

function* inPathOrder(files: Map<string, string[]>, lines: GrepLines): Steps<GrepLines> {
  const keyed: { key: string; file: string }[] = [];
  for (const file of files.keys()) {
    if (keyed.push({ file, key: pathKey(file) }) % STEP_ITEMS === 0) yield;
  }
  for (const { file } of yield* sorted(keyed, (a, b) => (a.key < b.key ? -1 : 1))) {
    for (const rows of files.get(file) as string[]) {
      if (!lines.addRows(file, rows.split("\n"))) return lines;
      yield;
    }
  }
  return lines;
}

/** Whether one thread gets through it before a second ripgrep could have started and caught up. */
function isSmallTree(root: string): boolean {
  const folders = [root];
  let count = 0;
  try {
    for (const folder of folders) {
      const entries = smallFolderEntries(folder);
      count += ENTRIES_FOR_FOLDER + (entries?.length ?? 0);
      if (!entries || count > SMALL_TREE_ENTRIES) return false;
      for (const entry of entries)
        if (entry.isDirectory() && entry.name !== ".git") folders.push(join(folder, entry.name));
    }
    return true;
  } catch {
    return false;
  }
}

interface Attempt {
  /** Undefined if it was stopped, or gave up. */
  result: Promise<GrepLines | undefined>;
  stop(): void;
}

function inOrder({ start, limit }: TreeSearch, lines: GrepLines): Attempt {
  // In a buffer, the match that ends the search could wait while the search goes on. But each line then costs a write.
  const flags = ["--sort=path", ...(limit <= MAX_UNBUFFERED_MATCHES ? ["--line-buffered"] : [])];
  const { finished, stop } = start(flags, (file, rows) => lines.addRows(file, rows));
  return { result: finished.then((isWhole) => (isWhole || lines.overLimit ? lines : undefined)), stop };
}

/** It gives up if matches are so many that a search in order will soon have enough. */
function inParallel({ start, newLines, limit, isTooLarge, signal }: TreeSearch): Attempt {
  const files = new Map<string, string[]>();
  const startMs = performance.now();
  let [matches, chars] = [0, 0];
  const { finished, stop } = start([], (file, rows) => {
    const text = rows.join("\n");
    if (!files.get(file)?.push(text)) files.set(file, [text]);
    for (const row of rows) if (isMatch(row)) matches++;
    chars += text.length + rows.length * file.length;
    if (limit === Number.POSITIVE_INFINITY && isTooLarge(chars)) throw new ListingTooLarge();
    return chars <= LIMITS.valueBytes && matches <= limit * (1 + (performance.now() - startMs) / PERSISTENCE_MS);
  });
  return {
    result: finished.then((isWhole) => (isWhole ? inSlices(inPathOrder(files, newLines()), signal) : undefined)),
    stop,
  };
}

async function race(search: TreeSearch): Promise<GrepLines | undefined> {
  const lines = search.newLines();
  const ordered = inOrder(search, lines);
  const attempts = [ordered];
  let trial: NodeJS.Timeout | undefined;
  try {
    // Looked at while ripgrep starts.
    if (isSmallTree(search.root)) return await ordered.result;
    const parallel = inParallel(search);
    attempts.push(parallel);
    let rounds = 0;
    // The immediate lets output that is waiting be counted first.
    const judge = (): unknown => lines.matches < (search.limit * ++rounds) / 10 && ordered.stop();
    trial = setInterval(() => setImmediate(judge), TRIAL_MS);
    const afterOrdered = ordered.result.finally(() => clearInterval(trial)).then((result) => result ?? parallel.result);
    const afterParallel = parallel.result.then((result) => {
      clearInterval(trial);
      return result ?? ordered.result;
    });
    return await Promise.race([afterOrdered, afterParallel]);
  } finally {
    clearInterval(trial);
    for (const { stop } of attempts) stop();
  }
}

export async function searchTree(search: TreeSearch): Promise<GrepLines> {
  const quick = Number.isFinite(search.limit)
    ? await race(search)
    : !isSmallTree(search.root) && (await inParallel(search).result);
  return quick || ((await inOrder(search, search.newLines()).result) as GrepLines);
}
