import { MiB } from "../../../guest-types/limits.js";
import { EVERYTHING, type Glob } from "../../../platform/fs/glob/globs.js";
import { missedByRipgrep, rulesAbove } from "../../../platform/fs/glob/ignore-rules.js";
import { secrecyOf } from "../../../platform/fs/protected-names.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { isBinaryFile, mayBeLargeBinary } from "./binary-files.js";
import { FolderScan } from "./folder-scan.js";
import type { GrepLines } from "./grep-lines.js";
import type { ListingLimits } from "./listing.js";
import { ripgrep, ripgrepAsText, type SearchOptions } from "./ripgrep.js";
import type { SearchBounds } from "./search-bounds.js";
import { searchTree, type TreeSearch } from "./search-race.js";
import { namesIgnoredFolder, walk } from "./walk.js";

/** This keeps a command line below the limit of any system. */
const CHARS_PER_COMMAND = 16_000;
/** How long ripgrep may run ahead of the folder scan. That bounds what it can read of an endless ignore file. */
const HEAD_START_MS = 250;
/** ripgrep reads a binary file to its end. From this much on, starting again without those files is quicker. */
const BINARY_BYTES_WORTH_A_RESTART = 16 * MiB;
const MAX_EXCLUDED_BINARIES = 200;

export interface FolderSearch extends SearchOptions {
  bounds: SearchBounds;
  limits: ListingLimits;
  newLines(): GrepLines;
}

/** Searches these files in their order. Those in `withNul` are text that is known to hold a NUL. */
export async function searchFiles(
  search: FolderSearch,
  files: string[],
  withNul = new Set<string>(),
): Promise<GrepLines> {
  const lines = search.newLines();
  const add = (file: string, rows: string[]): boolean => lines.addRows(file, rows);
  for (let at = 0; at < files.length && !lines.overLimit; ) {
    const batch: string[] = [];
    for (let chars = 0; at < files.length && chars < CHARS_PER_COMMAND; at++) {
      const file = files[at] as string;
      if (withNul.has(file)) break;
      batch.push(`./${file}`);
      chars += file.length;
    }
    if (batch.length > 0) await ripgrep(["--threads=1", "--no-ignore"], batch, search, add).finished;
    else await ripgrepAsText(files[at++] as string, search, add);
  }
  return lines;
}

/** Walks the tree and hands ripgrep the files, since ripgrep can neither enter only some ignored folders nor skip one ignore file. */
async function searchWalkedFiles(search: FolderSearch, glob: Glob): Promise<GrepLines> {
  const { cwd, bounds, signal } = search;
  const files: string[] = [];
  const walking = walk(cwd, glob, (path, { entry }) => {
    const absolute = `${cwd}/${path}`;
    if (secrecyOf(absolute)) bounds.note(path);
    if (entry.isFile() && !(mayBeLargeBinary(absolute) && isBinaryFile(absolute))) files.push(path);
    return true;
  });
  for (const folder of await inSlices(walking, signal)) search.onUnreadable(folder);
  return searchFiles(search, files);
}

const exclusion = (path: string): string => `--glob=!/${path.replace(/[\\*?[\]{}\s]/g, "\\$&")}`;

/** ripgrep's `--glob` would override .gitignore, so results are filtered here, and a file type only narrows the search. */
export async function searchFolder(search: FolderSearch, glob: Glob | undefined): Promise<GrepLines> {
  const { cwd: root, signal, bounds, limits, newLines } = search;
  const walked = bounds.narrowed(glob ?? EVERYTHING);
  if (glob && (await inSlices(namesIgnoredFolder(root, walked), signal))) return searchWalkedFiles(search, walked);
  const { ignoreRoot, ...above } = await inSlices(rulesAbove(root), signal);
  const scan = new FolderScan(root, above, bounds.excluded);
  if (scan.isUnsafe) return searchWalkedFiles(search, walked);

  const isMissed = missedByRipgrep(root, above);
  const types = glob?.baseNames.map((name) => `--type-add=chosen:${name}`) ?? [];
  const flags = [
    ...["--hidden", "--glob=!.git", "--no-ignore-dot", "--no-ignore-global", ...[...bounds.excluded].map(exclusion)],
    ...(types.length > 0 ? [...types, "--type=chosen"] : []),
    // Inside a repository this flag would also bring in the ignore files above it.
    ...(above.inRepository ? [] : ["--no-require-git"]),
    ...(ignoreRoot ? ["--no-ignore-parent"] : []),
  ];
  const options: SearchOptions = {
    ...search,
    isWanted: (file) => !isMissed(file) && search.isWanted(file),
    onUnreadable(path) {
      if (bounds.isChosen(path) || glob?.mayMatchIn(path.split("/"))) search.onUnreadable(path);
    },
  };
  const run = (signal: AbortSignal, more: string[] = []): Promise<GrepLines> => {
    const start: TreeSearch["start"] = (order, onRows) =>
      ripgrep([...order, ...flags, ...more], ["."], { ...options, signal }, onRows);
    return searchTree({ ...limits, root, start, newLines, signal });
  };

  const restart = new AbortController();
  const first = run(AbortSignal.any([signal, restart.signal]));
  let found: GrepLines | undefined;
  first.then(
    (lines) => {
      found = lines;
      scan.endAt(lines.overLimit ? lines.files.at(-1) : undefined);
    },
    () => {
      if (!restart.signal.aborted) scan.endAt("");
    },
  );
  const timer = setTimeout(() => restart.abort(), HEAD_START_MS);
  await inSlices(scan.run(), signal).finally(() => clearTimeout(timer));
  const binaries = scan.largeBinaries.sort((a, b) => b.size - a.size).slice(0, MAX_EXCLUDED_BINARIES);
  if (scan.isUnsafe || binaries.reduce((sum, { size }) => sum + size, 0) > BINARY_BYTES_WORTH_A_RESTART)
    restart.abort();
  if (scan.isUnsafe) return searchWalkedFiles(search, walked);
  for (const file of scan.secretNames) bounds.note(file);
  if (found || !restart.signal.aborted) return first;
  const withoutBinaries = binaries.map(({ file }) => exclusion(file));
  return run(signal, withoutBinaries);
}
