import { basename, dirname, relative } from "node:path";
import { Type } from "@sinclair/typebox";
import { type CallContext, defineAction } from "../../guest-types/action.js";
import { Fields, Flag, Limit } from "../../guest-types/fields.js";
import { Full, finishListing } from "./caps.js";
import { pendingUnder } from "./file-queue.js";
import { absolutePath, PathField, readsTree, realPathOf, searchRoot } from "./paths.js";
import { comparePaths, isSmallTree, repositoryRoot } from "./repository.js";
import type { Hit } from "./ripgrep.js";

const DEFAULT_LIMIT = 100;
const MAX_LINE_CHARS = 500;

const GrepInput = Fields({
  pattern: Type.String({
    description: "A regular expression, without look-around.",
    "x-aliases": ["query", "regex", "search", "q", "expression", "text"],
  }),
  path: Type.Optional(PathField("A folder or file; the workspace by default.")),
  glob: Type.Optional(
    Type.String({ description: "Only files that match, such as `*.ts`.", "x-aliases": ["globPattern", "include"] }),
  ),
  ignoreCase: Flag("Match any case.", ["ic", "caseInsensitive"]),
  literal: Flag("The pattern is plain text."),
  context: Type.Optional(
    Type.Integer({
      minimum: 0,
      description: "Lines before and after each match.",
      "x-aliases": ["ctx", "contextLines"],
    }),
  ),
  limit: Limit(`The most matches; ${DEFAULT_LIMIT} by default.`),
  full: Full,
});
type GrepArgs = typeof GrepInput.static;

export const grep = defineAction({
  description:
    "Search files. Each line is `file:12: text`, with the file relative to `path`. Skips what .gitignore names.",
  risk: "read",
  positional: ["pattern", "path", "limit"],
  input: GrepInput,
  output: Type.String(),
  footprint: readsTree,
  async run(args, context) {
    const { full, limit = full ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT } = args;
    const { hits, overflowed } = await search(args, limit, context);
    const reasons = overflowed
      ? [`${limit} matches limit reached. Use limit=${limit * 2} for more, or refine pattern`]
      : [];
    const isLong = ({ text }: Hit): boolean => !full && text.length > MAX_LINE_CHARS;
    if (hits.some(isLong))
      reasons.push(`Some lines truncated to ${MAX_LINE_CHARS} chars. Use read tool to see full lines`);
    const lines = hits.map((hit) => {
      const mark = hit.isMatch ? ":" : "-";
      return `${hit.file}${mark}${hit.line}${mark} ${isLong(hit) ? `${hit.text.slice(0, MAX_LINE_CHARS).toWellFormed()}... [truncated]` : hit.text}`;
    });
    return finishListing(
      { lines, reasons, subject: `pi.grep for ${JSON.stringify(args.pattern.slice(0, 60))}`, full },
      context,
    );
  },
});

/** ripgrep's own `--glob` would override .gitignore, so files are filtered here, and a file type spares it most of them. */
async function fileFilter(
  glob: string,
  root: string,
  cwd: string,
): Promise<{ flags: string[]; keeps(file: string): boolean }> {
  const matches = (await import("./globs.js")).globMatcher(glob, false);
  const fromWorkspace = relative(cwd, root);
  const name = /^[^!{]*?(?:^|\/)([\w.*?-]*(?:\{[\w.,-]+\})?)$/.exec(glob)?.[1];
  return {
    flags: name && !name.includes("**") ? [`--type-add=chosen:${name}`, "--type=chosen"] : [],
    keeps: (file) =>
      matches(file) || (fromWorkspace !== "" && !glob.startsWith("!") && matches(`${fromWorkspace}/${file}`)),
  };
}

async function search(
  given: GrepArgs,
  limit: number,
  context: CallContext,
): Promise<{ hits: Hit[]; overflowed: boolean }> {
  const { pattern, path = ".", glob, context: around = 0 } = given;
  const [{ ripgrep }] = await Promise.all([import("./ripgrep.js"), pendingUnder(realPathOf(path, context))]);
  const { root, stats } = searchRoot(path, context, false);
  const isFile = stats.isFile();
  const { flags, keeps } =
    glob && !isFile ? await fileFilter(glob, root, context.cwd) : { flags: [], keeps: () => true };
  const args = [
    ...["--hidden", "--glob=!.git", "--no-ignore-dot", "--no-ignore-global", "--crlf", ...flags],
    // Inside a repository this flag would also bring in the ignore files above it.
    ...(isFile ? ["--text"] : repositoryRoot(root) ? [] : ["--no-require-git"]),
    ...(given.ignoreCase ? ["--ignore-case"] : []),
    ...(given.literal ? ["--fixed-strings"] : []),
    ...(given.full ? [] : [`--max-columns=${MAX_LINE_CHARS * 4 + 1}`, "--max-columns-preview"]),
    ...[`--context=${around}`, "--regexp", pattern, "--", isFile ? root : "."],
  ];
  const request = { args, cwd: isFile ? dirname(root) : root, keeps, limit, signal: context.signal };
  const inOrder = () => ripgrep({ ...request, args: ["--sort=path", ...args] });
  // A parallel search is faster on a large tree, but which matches it meets first is chance. So one that overflows is done again in order.
  const unordered = isFile || isSmallTree(root) ? undefined : await ripgrep(request);
  unordered?.hits.sort((a, b) => (a.file === b.file ? 0 : comparePaths(a.file, b.file)));
  let { hits, overflowed } = unordered && !unordered.overflowed ? unordered : await inOrder();
  if (overflowed) {
    const last = hits.slice(0, -1).findLast(({ isMatch }) => isMatch) as Hit;
    const end = hits.indexOf(last);
    hits = hits.filter(
      (hit, index) => index <= end || (!hit.isMatch && hit.file === last.file && hit.line <= last.line + around),
    );
  }
  const name = basename(absolutePath(path, context));
  return { hits: isFile ? hits.map((hit) => ({ ...hit, file: name })) : hits, overflowed };
}
