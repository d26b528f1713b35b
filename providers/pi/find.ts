import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { Full, finishListing } from "./caps.js";
import { pendingUnder } from "./file-queue.js";
import { PathField, readsTree, realPathOf, searchRoot } from "./paths.js";

const DEFAULT_LIMIT = 1000;

export const find = defineAction({
  description:
    "Find files and folders by glob, one path on each line, relative to `path`. Skips what .gitignore names.",
  risk: "read",
  positional: ["pattern", "path", "limit"],
  input: Fields({
    pattern: Type.String({
      description: "A glob for base names, or with a slash for paths. In lower case it matches any case.",
      "x-aliases": ["query", "regex", "search", "name", "filename", "glob", "globPattern", "include"],
    }),
    path: Type.Optional(PathField("The folder; the workspace by default.", ["fileName"])),
    limit: Limit(`The most results; ${DEFAULT_LIMIT} by default.`),
    full: Full,
  }),
  output: Type.String(),
  footprint: readsTree,
  async run({ pattern, path = ".", full, limit = full ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT }, context) {
    const [{ findPaths }, { globMatcher }] = await Promise.all([
      import("./walk.js"),
      import("./globs.js"),
      pendingUnder(realPathOf(path, context)),
    ]);
    const { root } = searchRoot(path, context, true);
    const paths = await findPaths(
      root,
      globMatcher(pattern, pattern === pattern.toLowerCase()),
      limit + 1,
      context.signal,
    );
    const reasons =
      paths.length > limit
        ? [`${limit} results limit reached. Use limit=${limit * 2} for more, or refine pattern`]
        : [];
    return finishListing(
      { lines: paths.slice(0, limit), reasons, subject: `pi.find of ${JSON.stringify(pattern)}`, full },
      context,
    );
  },
});
