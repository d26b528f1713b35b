// Turns the arguments of `pi.grep` into ripgrep's.

import { accessSync, constants } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, relative, sep } from "node:path";
import pLimit from "p-limit";
import type { CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { inSlices, whenFree } from "../../guest-types/pace.js";
import { parseGlob } from "./globs.js";
import type { GrepArgs } from "./grep.js";
import { GrepLines, MAX_LINE_CHARS } from "./grep-lines.js";
import { absolutePath, searchRoot } from "./paths.js";
import { plainRows } from "./plain-search.js";
import { missedByRipgrep, rulesAbove } from "./repository.js";
import { ripgrep } from "./ripgrep.js";
import { searchTree, type TreeSearch } from "./search-order.js";

/** Past any real count, and still printed without an exponent. */
const MAX_COUNT = 2 ** 31;
const searches = pLimit(availableParallelism() * 2);

/** Outside a negated class: `[^\r\n]*$` needs `$` to match before the CR. */
function hasCarriageReturn(regex: string): boolean {
  const tokens = regex.match(/\[\^(?:\\.|[^\\\]])*\]?|\\[xu]\{?0*[dD]\}?|\\.|\r/gs) ?? [];
  return tokens.some((token) => /^(?:\r|\\r|\\x0d|\\u000d|\\[xu]\{0*d\})$/i.test(token));
}

function matchingFlags({ pattern, ignoreCase, literal, full, context = 0 }: GrepArgs, limit: number): string[] {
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
    ...(full ? [] : [`--max-columns=${MAX_LINE_CHARS * 4 + 1}`, "--max-columns-preview"]),
    // One more shows that the limit cut the result. And before its last match, ripgrep may mark context as a match.
    ...(limit < MAX_COUNT ? [`--max-count=${limit + 2}`] : []),
    `--context=${Math.min(context, MAX_COUNT)}`,
    "--regexp",
    pattern,
  ];
}

/** ripgrep's own `--glob` would override .gitignore, so files are filtered here, and a file type spares it most of them. */
async function fileFilter(text: string, roots: [string, string], { cwd, signal }: CallContext) {
  const place = relative(cwd, roots[0]);
  const starts = place.startsWith("..") ? [...roots, place] : roots;
  const glob = await inSlices(parseGlob(text, starts, { filesOnly: true }), signal);
  const fromWorkspace = text.startsWith("!") ? [] : place.split(sep).filter(Boolean);
  return {
    flags:
      glob.baseNames.length > 0 ? [...glob.baseNames.map((name) => `--type-add=chosen:${name}`), "--type=chosen"] : [],
    keeps(file: string): boolean {
      const folders = file.split("/");
      const name = folders.pop() as string;
      return (
        glob.matches(folders, name) || (fromWorkspace.length > 0 && glob.matches([...fromWorkspace, ...folders], name))
      );
    },
  };
}

export async function search(args: GrepArgs, limit: number, context: CallContext): Promise<GrepLines> {
  const { path = ".", glob, full, context: around = 0 } = args;
  const { signal } = context;
  const matching = matchingFlags(args, limit);
  const [{ root, stats }, asNamed] = [searchRoot(path, context, false), absolutePath(path, context)];
  // ripgrep passes over what it cannot read, which for the root would look like a search without matches.
  accessSync(root, constants.R_OK);
  const newLines = (): GrepLines => new GrepLines({ limit, around, full });
  if (stats.isFile()) {
    const [lines, name] = [newLines(), basename(asNamed)];
    const flags = ["--text", "--no-ignore", "--threads=1", ...matching, "--", root];
    const found = await whenFree(() => plainRows(root, stats.size, args));
    if (found) lines.add(name, found);
    else await searches(whenFree, () => ripgrep(flags, undefined, signal, (_, rows) => lines.add(name, rows)).finished);
    return lines;
  }
  const filter = glob ? await fileFilter(glob, [root, asNamed], context) : undefined;
  const { ignoreRoot, ...above } = await inSlices(rulesAbove(root), signal);
  const isMissed = missedByRipgrep(root, above);
  const flags = [
    ...["--hidden", "--glob=!.git", "--no-ignore-dot", "--no-ignore-global", ...(filter?.flags ?? [])],
    // Inside a repository this flag would also bring in the ignore files above it.
    ...(above.inRepository ? [] : ["--no-require-git"]),
    ...(ignoreRoot ? ["--no-ignore-parent"] : []),
    ...[...matching, "--", "."],
  ];
  const start: TreeSearch["start"] = (order, onRows) =>
    ripgrep(
      [...order, ...flags],
      root,
      signal,
      (file, rows) => filter?.keeps(file) === false || isMissed(file) || onRows(file, rows),
    );
  return searches(() => whenFree(() => searchTree({ root, start, newLines, limit, signal })));
}
