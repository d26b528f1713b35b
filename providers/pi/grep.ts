import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { Fields, Flag, Limit } from "../../guest-types/fields.js";
import { Full } from "./caps.js";
import { pendingUnder } from "./file-queue.js";
import { MAX_LINE_CHARS } from "./grep-lines.js";
import { Lines } from "./listing.js";
import { onFirstUse } from "./on-first-use.js";
import { PathField, readsTree, realPathOf } from "./paths.js";

const DEFAULT_LIMIT = 100;
const searching = onFirstUse(() => import("./search.js"));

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
export type GrepArgs = typeof GrepInput.static;

export const grep = defineAction({
  description:
    "Search files. Each line is `file:12: text`, with the file relative to `path`. Skips what .gitignore names.",
  risk: "read",
  positional: ["pattern", "path", "limit"],
  input: GrepInput,
  output: Lines,
  footprint: readsTree,
  async run(args, context) {
    const { pattern, path = ".", full, limit = full ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT } = args;
    const [{ search }] = await Promise.all([searching(), pendingUnder(realPathOf(path, context))]);
    const { listing, overflowed, hasCutLines } = await search(args, limit, context);
    const cuts = {
      byLimit: overflowed && `${limit} matches limit reached. Use limit=${limit * 2} for more, or refine pattern`,
      inLines: hasCutLines && `Some lines truncated to ${MAX_LINE_CHARS} chars. Use read tool to see full lines`,
    };
    return listing.finish(`pi.grep for ${JSON.stringify(pattern.slice(0, 60))}`, cuts, context);
  },
});
