import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { onFirstUse } from "../../platform/async.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { absolutePath, pathForResult, readsTree, realPathOf } from "../../platform/fs/paths.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { Full } from "./caps.js";
import { remember } from "./facts.js";
import { PathField, searchRoot } from "./paths.js";
import { PATTERN_ALIASES } from "./search/grep-input.js";
import { Lines, Listing, listedPath, listUpTo, pathsView } from "./search/listing.js";

export const SHOWN_PATHS = 1000;
const loadWalk = onFirstUse(() =>
  Promise.all([
    import("./search/walk.js"),
    import("../../platform/fs/glob/globs.js"),
    import("./search/search-bounds.js"),
  ]),
);

export const find = defineBuiltInAction({
  description: `Find files and folders by glob, one path on each line. Folders end in a slash. Skips what .gitignore names. Returned as it is, ${SHOWN_PATHS} paths are shown.`,
  risk: "read",
  positional: ["pattern", "path", "limit"],
  input: Fields({
    pattern: Type.String({
      description: "A glob for base names, or with a slash for paths. In lower case it matches any case.",
      "x-aliases": [...PATTERN_ALIASES, "name", "filename", "glob", "globPattern", "include"],
    }),
    path: Type.Optional(PathField("The folder; the workspace by default.", ["fileName"])),
    limit: Limit("The most results."),
    full: Full,
  }),
  output: Lines,
  footprint: readsTree,
  hasRealPaths: true,
  view: pathsView(SHOWN_PATHS, "results"),
  async run(args, context) {
    const { pattern, path = "." } = args;
    const [[{ walk }, { parseGlob }, { SearchBounds }]] = await Promise.all([
      loadWalk(),
      pendingUnder(realPathOf(path, context)),
    ]);
    const { root } = searchRoot(path, context, true);
    const folder = pathForResult(path, context);
    const place = { root, asNamed: absolutePath(path, context), cwd: context.cwd };
    const ignoreCase = pattern === pattern.toLowerCase();
    const glob = await inSlices(parseGlob(pattern, place, { ignoreCase }), context.signal);
    const bounds = new SearchBounds(root, context.searchFilter(root), glob);
    const withheld = [...bounds.withheld].map((one) => listedPath(folder, one));
    if (withheld.length > 0) remember(context, { withheld });
    return listUpTo(args, SHOWN_PATHS, context, async (limits) => {
      const listing = new Listing(limits);
      let count = 0;
      const visit = (found: string): boolean => {
        listing.overLimit = ++count > limits.limit;
        if (!listing.overLimit) listing.add(listedPath(folder, found));
        return !listing.overLimit;
      };
      const unreadable = await inSlices(walk(root, bounds.narrowed(glob), visit), context.signal);
      if (unreadable.length > 0) remember(context, { unreadable: unreadable.map((one) => listedPath(folder, one)) });
      return listing;
    });
  },
});
