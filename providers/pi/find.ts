import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { inSlices } from "../../guest-types/pace.js";
import { Full } from "./caps.js";
import { pendingUnder } from "./file-queue.js";
import { Lines, Listing, onOneLine } from "./listing.js";
import { onFirstUse } from "./on-first-use.js";
import { absolutePath, PathField, readsTree, realPathOf, searchRoot } from "./paths.js";

const DEFAULT_LIMIT = 1000;
const walking = onFirstUse(() => Promise.all([import("./walk.js"), import("./globs.js")]));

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
  output: Lines,
  footprint: readsTree,
  async run({ pattern, path = ".", full, limit = full ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT }, context) {
    const [[{ walk }, { parseGlob }]] = await Promise.all([walking(), pendingUnder(realPathOf(path, context))]);
    const { root } = searchRoot(path, context, true);
    const roots = [root, absolutePath(path, context)];
    const ignoreCase = pattern === pattern.toLowerCase();
    const glob = await inSlices(parseGlob(pattern, roots, { ignoreCase }), context.signal);
    const listing = new Listing(full);
    let count = 0;
    const visit = (found: string): boolean => {
      if (++count <= limit) listing.add(onOneLine(found));
      return count <= limit;
    };
    await inSlices(walk(root, glob, visit), context.signal);
    const byLimit =
      count > limit && `${limit} results limit reached. Use limit=${limit * 2} for more, or refine pattern`;
    return listing.finish(`pi.find of ${JSON.stringify(pattern)}`, { byLimit }, context);
  },
});
