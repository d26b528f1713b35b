// Turns the arguments of `pi.grep` into ripgrep's.

import { accessSync, constants } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, dirname } from "node:path";
import pLimit from "p-limit";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { LIMITS, MiB, requireChars } from "../../../guest-types/limits.js";
import { type Glob, parseGlob } from "../../../platform/fs/glob/globs.js";
import { absolutePath, pathForResult } from "../../../platform/fs/paths.js";
import { inSlices, yieldThen } from "../../../platform/scheduler/time-slices.js";
import { remember } from "../facts.js";
import { searchRoot } from "../paths.js";
import { isBinaryFile } from "./binary-files.js";
import type { GrepArgs } from "./grep-input.js";
import { GrepLines } from "./grep-lines.js";
import { MAX_LINE_CHARS } from "./grep-view.js";
import { type ListingLimits, listedPath } from "./listing.js";
import { ripgrep, ripgrepAsText, type SearchOptions } from "./ripgrep.js";
import { SearchBounds } from "./search-bounds.js";
import { searchFiles, searchFolder } from "./search-folder.js";
import { pathKey } from "./search-race.js";

/** A named file up to this size is always searched with `--text`, since even a line of that length fits in memory. */
const MAX_PLAIN_TEXT_BYTES = 16 * MiB;
/** This exceeds any real count, and still prints without an exponent. */
const MAX_COUNT = 2 ** 31;
const searches = pLimit(availableParallelism() * 2);
const queueSearch = <Result>(work: () => Promise<Result>): Promise<Result> => searches(() => yieldThen(work));

/** Whether a regex has a CR outside a negated class. Inside one, as in `[^\r\n]*$`, `$` must still match before the CR. */
function hasCarriageReturn(regex: string): boolean {
  const tokens = regex.match(/\[\^(?:\\.|[^\\\]])*\]?|\\[xu]\{?0*[dD]\}?|\\.|\r/gs) ?? [];
  return tokens.some((token) => /^(?:\r|\\r|\\x0d|\\u000d|\\[xu]\{0*d\})$/i.test(token));
}

function requireValidPattern(pattern: string): void {
  requireChars("The pattern", pattern, LIMITS.patternChars, "Search for its parts in several calls.");
  if (pattern.includes("\0"))
    throw new FabricError("invalid_arguments", "A pattern cannot hold a NUL character.", {
      hint: "Write it as \\x00.",
    });
}

function matchingFlags(
  { pattern, ignoreCase, literal, filesOnly, context = 0 }: GrepArgs,
  { limit, isForView }: ListingLimits,
): string[] {
  // With --crlf, `$` matches before a CRLF, but no pattern can match the CR.
  const seeksCr = literal ? pattern.includes("\r") : hasCarriageReturn(pattern);
  return [
    ...(seeksCr ? [] : ["--crlf"]),
    ...(ignoreCase ? ["--ignore-case"] : []),
    ...(literal ? ["--fixed-strings"] : []),
    ...(isForView || filesOnly ? [`--max-columns=${MAX_LINE_CHARS * 4 + 1}`, "--max-columns-preview"] : []),
    // One extra match shows that the limit cut the result. A second is needed as ripgrep may mark context as a match.
    ...(filesOnly || limit < MAX_COUNT ? [`--max-count=${filesOnly ? 1 : limit + 2}`] : []),
    `--context=${Math.min(context, MAX_COUNT)}`,
    "--regexp",
    pattern,
  ];
}

interface Request {
  args: GrepArgs;
  limits: ListingLimits;
  options: Pick<SearchOptions, "signal" | "onUnreadable">;
  newLines(around: number): GrepLines;
}

async function searchFile(
  path: string,
  size: number,
  { args, limits, options, newLines }: Request,
): Promise<GrepLines> {
  const around = args.context ?? 0;
  const lines = newLines(around);
  const file = basename(path);
  const add = (_: string, rows: string[]): boolean => lines.addRows(file, rows);
  const fileOptions = { ...options, cwd: dirname(path), matching: matchingFlags(args, limits), isWanted: () => true };
  const isSmall = size <= MAX_PLAIN_TEXT_BYTES;
  // With `--binary`, ripgrep refuses a pattern for NUL, and with context it may not report a match after one.
  const needsText = !isSmall && (around > 0 || /\\[xu]\{?00?/.test(args.pattern) || isBinaryFile(path));
  const flags = ["--no-ignore", "--threads=1", ...(isSmall ? ["--text"] : [])];
  await queueSearch(() =>
    needsText ? ripgrepAsText(file, fileOptions, add) : ripgrep(flags, [`./${file}`], fileOptions, add).finished,
  );
  return lines;
}

/**
 * With context, ripgrep 15 does not report a file whose first match follows a NUL: the line before the match ends the
 * search of that file. So the files are found without context, and only they are searched again with it.
 */
async function searchBelow(
  root: string,
  bounds: SearchBounds,
  glob: Glob | undefined,
  request: Request,
): Promise<GrepLines> {
  const { args, limits, options, newLines } = request;
  const withNul = new Set<string>();
  const withContext = (context: number) => ({
    ...options,
    cwd: root,
    bounds,
    limits,
    matching: matchingFlags({ ...args, context }, limits),
    isWanted: (file: string) => bounds.admits(file),
    onLateNul: (file: string) => void withNul.add(file),
    newLines: () => newLines(context),
  });
  const lines = await searchFolder(withContext(0), glob);
  return args.context ? searchFiles(withContext(args.context), lines.files, withNul) : lines;
}

export async function search(given: GrepArgs, limits: ListingLimits, context: BuiltInContext): Promise<GrepLines> {
  const args = given.filesOnly ? { ...given, context: 0 } : given;
  const { path = ".", filesOnly = false } = args;
  const { signal, cwd } = context;
  requireValidPattern(args.pattern);
  const { root, stats } = searchRoot(path, context, false);
  // ripgrep skips what it cannot read, which for the root would look like a search without matches.
  accessSync(root, constants.R_OK);
  const folder = pathForResult(path, context);
  const pathOf = (file: string): string => listedPath(folder, stats.isFile() ? "" : file);
  const unreadable = new Set<string>();
  const request: Request = {
    args,
    limits,
    options: { signal, onUnreadable: (file) => void unreadable.add(pathOf(file)) },
    newLines: (around) => new GrepLines({ ...limits, around, filesOnly, pathOf }),
  };
  let lines: GrepLines;
  if (stats.isFile()) lines = await searchFile(root, stats.size, request);
  else {
    const from = { root, asNamed: absolutePath(path, context), cwd };
    const glob = args.glob ? await inSlices(parseGlob(args.glob, from, { filesOnly: true }), signal) : undefined;
    const bounds = new SearchBounds(root, context.searchFilter(root), glob);
    lines = await queueSearch(() => searchBelow(root, bounds, glob, request));
    // A search that stopped at its limit says nothing about the files after the last one that it reached.
    const lastKey = lines.overLimit ? pathKey(lines.files.at(-1) ?? "") : undefined;
    const withheld = [...bounds.withheld].filter((file) => lastKey === undefined || pathKey(file) < lastKey);
    if (withheld.length > 0) remember(context, { withheld: withheld.map(pathOf).sort() });
  }
  if (unreadable.size > 0) remember(context, { unreadable: [...unreadable].sort() });
  return lines;
}
