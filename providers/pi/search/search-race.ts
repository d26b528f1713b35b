// A parallel search is faster in a large tree, but finds matches in random order. A sorted search is deterministic and can
// stop at the limit. Which will finish first is not known beforehand, so the two race.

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
/** The sorted search is stopped unless it finds a tenth of the limit in each interval of this length. */
const TRIAL_MS = 2;
/** For each interval of this length that it has run, the parallel search accepts another `limit` matches before it gives up. */
const PERSISTENCE_MS = 30;
const MAX_UNBUFFERED_MATCHES = 5000;

export interface TreeSearch extends ListingLimits {
  root: string;
  start(flags: string[], onRows: OnRows): Search;
  newLines(): GrepLines;
  signal: AbortSignal;
}

/** Makes a key that sorts as `--sort=path` does: name by name, by bytes. */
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

/** Whether one thread can search the tree before a second ripgrep could start and catch up. */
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
  /** Resolves to undefined if the attempt was stopped, or gave up. */
  result: Promise<GrepLines | undefined>;
  stop(): void;
}

function sortedSearch({ start, limit }: TreeSearch, lines: GrepLines): Attempt {
  // With buffered output, the match that ends the search could be delayed. Line buffering costs a write for each line.
  const flags = ["--sort=path", ...(limit <= MAX_UNBUFFERED_MATCHES ? ["--line-buffered"] : [])];
  const { finished, stop } = start(flags, (file, rows) => lines.addRows(file, rows));
  return { result: finished.then((isComplete) => (isComplete || lines.overLimit ? lines : undefined)), stop };
}

/** The parallel search gives up if matches are so many that the sorted search will soon reach the limit. */
function parallelSearch({ start, newLines, limit, isTooLarge, signal }: TreeSearch): Attempt {
  const files = new Map<string, string[]>();
  const startMs = performance.now();
  let [matches, chars] = [0, 0];
  const { finished, stop } = start([], (file, rows) => {
    const text = rows.join("\n");
    if (!files.has(file)) files.set(file, []);
    files.get(file)?.push(text);
    for (const row of rows) if (isMatch(row)) matches++;
    chars += text.length + rows.length * file.length;
    if (limit === Number.POSITIVE_INFINITY && isTooLarge(chars)) throw new ListingTooLarge();
    return chars <= LIMITS.valueBytes && matches <= limit * (1 + (performance.now() - startMs) / PERSISTENCE_MS);
  });
  return {
    result: finished.then((isComplete) => (isComplete ? inSlices(inPathOrder(files, newLines()), signal) : undefined)),
    stop,
  };
}

async function race(search: TreeSearch): Promise<GrepLines | undefined> {
  const lines = search.newLines();
  const ordered = sortedSearch(search, lines);
  const attempts = [ordered];
  let trial: NodeJS.Timeout | undefined;
  try {
    // The tree's size is checked while ripgrep starts.
    if (isSmallTree(search.root)) return await ordered.result;
    const parallel = parallelSearch(search);
    attempts.push(parallel);
    let rounds = 0;
    // The immediate lets output that is waiting be counted first.
    const stopIfSlow = (): void => {
      if (lines.matches < (search.limit * ++rounds) / 10) ordered.stop();
    };
    trial = setInterval(() => setImmediate(stopIfSlow), TRIAL_MS);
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
  let lines: GrepLines | undefined;
  if (Number.isFinite(search.limit)) lines = await race(search);
  else if (!isSmallTree(search.root)) lines = await parallelSearch(search).result;
  return lines ?? ((await sortedSearch(search, search.newLines()).result) as GrepLines);
}
