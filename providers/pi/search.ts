// Turns the arguments of `pi.grep` into ripgrep's.

import { accessSync, constants } from "node:fs";
import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import type { CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { inSlices, whenFree } from "../../guest-types/pace.js";
import { remember } from "./facts.js";
import { type Glob, parseGlob } from "./globs.js";
import type { GrepArgs } from "./grep.js";
import { GrepLines } from "./grep-lines.js";
import { MAX_LINE_CHARS } from "./grep-view.js";
import { type Extent, listedPath } from "./listing.js";
import { absolutePath, pathForResult, searchRoot } from "./paths.js";
import { plainRows } from "./plain-search.js";
import { missedByRipgrep, rulesAbove } from "./repository.js";
import { ripgrep, type SearchOptions } from "./ripgrep.js";
import { searchTree, type TreeSearch } from "./search-order.js";
import { namesIgnoredFolder, walk } from "./walk.js";

/** Keeps a command line far below the system's limit, even if every path has the greatest length. */
const FILES_PER_COMMAND = 200;
/** Past any real count, and still printed without an exponent. */
const MAX_COUNT = 2 ** 31;
const searches = pLimit(availableParallelism() * 2);

/** Outside a negated class: `[^\r\n]*$` needs `$` to match before the CR. */
function hasCarriageReturn(regex: string): boolean {
  const tokens = regex.match(/\[\^(?:\\.|[^\\\]])*\]?|\\[xu]\{?0*[dD]\}?|\\.|\r/gs) ?? [];
  return tokens.some((token) => /^(?:\r|\\r|\\x0d|\\u000d|\\[xu]\{0*d\})$/i.test(token));
}

function matchingFlags({ pattern, ignoreCase, literal, filesOnly, context = 0 }: GrepArgs, extent: Extent): string[] {
  const { limit, isForView } = extent;
  requireChars("The pattern", pattern, LIMITS.patternChars, "Search for its parts in several calls.");
  if (pattern.includes("\0"))
    throw new FabricError("invalid_arguments", "A pattern cannot hold a NUL character.", {
      hint: "Write it as \\x00.",
    });
  // With --crlf, `$` matches before a CRLF, but no pattern can match the CR.
  const seeksCr = literal ? pattern.includes("\r") : hasCarriageReturn(pattern);
  return [
    ...(seeksCr ? [] : ["--crlf"]),
    ...(ignoreCase ? ["--ignore-case"] : []),
    ...(literal ? ["--fixed-strings"] : []),
    ...(isForView || filesOnly ? [`--max-columns=${MAX_LINE_CHARS * 4 + 1}`, "--max-columns-preview"] : []),
    // One more shows that the limit cut the result. And before its last match, ripgrep may mark context as a match.
    ...(filesOnly || limit < MAX_COUNT ? [`--max-count=${filesOnly ? 1 : limit + 2}`] : []),
    `--context=${Math.min(context, MAX_COUNT)}`,
    "--regexp",
    pattern,
  ];
}

interface FolderSearch extends SearchOptions {
  cwd: string;
  matching: string[];
  extent: Extent;
  newLines(): GrepLines;
}

/** ripgrep cannot be told to enter only some ignored folders, so here the walk chooses the files. */
async function searchWalkedFiles(search: FolderSearch, glob: Glob): Promise<GrepLines> {
  const files: string[] = [];
  const walking = walk(search.cwd, glob, (path, { entry }) => {
    if (entry.isFile()) files.push(`./${path}`);
    return true;
  });
  for (const folder of await inSlices(walking, search.signal)) search.onUnreadable(folder);
  const lines = search.newLines();
  for (let at = 0; at < files.length && !lines.overLimit; at += FILES_PER_COMMAND) {
    const flags = ["--threads=1", ...search.matching, "--", ...files.slice(at, at + FILES_PER_COMMAND)];
    await searches(whenFree, () => ripgrep(flags, search, (file, rows) => lines.addRows(file, rows)).finished);
  }
  return lines;
}

/** ripgrep's own `--glob` would override .gitignore, so files are filtered here, and a file type spares it most of them. */
async function searchFolder(search: FolderSearch, glob: Glob | undefined): Promise<GrepLines> {
  const { cwd: root, signal, matching, extent, newLines } = search;
  if (glob && (await inSlices(namesIgnoredFolder(root, glob), signal))) return searchWalkedFiles(search, glob);
  const { ignoreRoot, ...above } = await inSlices(rulesAbove(root), signal);
  const isMissed = missedByRipgrep(root, above);
  const isChosen = (file: string): boolean => {
    const folders = file.split("/");
    const name = folders.pop() as string;
    return !glob || glob.matches(folders, name);
  };
  const types = glob?.baseNames.map((name) => `--type-add=chosen:${name}`) ?? [];
  const flags = [
    ...["--hidden", "--glob=!.git", "--no-ignore-dot", "--no-ignore-global"],
    ...(types.length > 0 ? [...types, "--type=chosen"] : []),
    // Inside a repository this flag would also bring in the ignore files above it.
    ...(above.inRepository ? [] : ["--no-require-git"]),
    ...(ignoreRoot ? ["--no-ignore-parent"] : []),
    ...[...matching, "--", "."],
  ];
  const onUnreadable = (path: string): void => {
    if (isChosen(path) || glob?.mayLieIn(path.split("/"))) search.onUnreadable(path);
  };
  const start: TreeSearch["start"] = (order, onRows) =>
    ripgrep(
      [...order, ...flags],
      { cwd: root, signal, onUnreadable },
      (file, rows) => !isChosen(file) || isMissed(file) || onRows(file, rows),
    );
  return searches(() => whenFree(() => searchTree({ ...extent, root, start, newLines, signal })));
}

export async function search(given: GrepArgs, extent: Extent, context: CallContext): Promise<GrepLines> {
  const args = given.filesOnly ? { ...given, context: 0 } : given;
  const { path = ".", filesOnly = false, context: around = 0 } = args;
  const { signal, cwd } = context;
  const matching = matchingFlags(args, extent);
  const { root, stats } = searchRoot(path, context, false);
  // ripgrep passes over what it cannot read, which for the root would look like a search without matches.
  accessSync(root, constants.R_OK);
  const place = pathForResult(path, context);
  const pathOf = (file: string): string => listedPath(place, stats.isFile() ? "" : file);
  const newLines = (): GrepLines => new GrepLines({ ...extent, around, filesOnly, pathOf });
  const unreadable = new Set<string>();
  const options = { signal, onUnreadable: (file: string) => void unreadable.add(pathOf(file)) };
  let lines = newLines();
  if (stats.isFile()) {
    const flags = ["--text", "--no-ignore", "--threads=1", ...matching, "--", root];
    const add = (_: string, rows: string[]): boolean => lines.addRows(root, rows);
    const found = await whenFree(() => plainRows(root, stats.size, args));
    if (found) add(root, found);
    else await searches(whenFree, () => ripgrep(flags, { ...options, cwd: undefined }, add).finished);
  } else {
    const from = { root, asNamed: absolutePath(path, context), cwd };
    const glob = args.glob ? await inSlices(parseGlob(args.glob, from, { filesOnly: true }), signal) : undefined;
    lines = await searchFolder({ ...options, cwd: root, matching, extent, newLines }, glob);
  }
  if (unreadable.size > 0) remember(context, { unreadable: [...unreadable].sort() });
  return lines;
}
