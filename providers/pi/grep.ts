import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields, Flag, Limit } from "../../guest-types/fields.js";
import { onFirstUse } from "../../platform/async.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { readsTree, realPathOf } from "../../platform/fs/paths.js";
import { Full } from "./caps.js";
import { PATTERN_ALIASES, SHOWN_PATHS } from "./find.js";
import { PathField, readsFile } from "./paths.js";
import { matchesView, SHOWN_MATCHES } from "./search/grep-view.js";
import { Lines, listUpTo, pathsView } from "./search/listing.js";

const loadSearch = onFirstUse(() => import("./search/search.js"));

const GrepInput = Fields({
  pattern: Type.String({
    description: "A regular expression, without look-around.",
    "x-aliases": PATTERN_ALIASES,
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
  filesOnly: Flag("Give only the paths of the files that match.", ["filesWithMatches", "namesOnly"]),
  limit: Limit("The most matches."),
  full: Full,
});
export type GrepArgs = typeof GrepInput.static;

export const grep = defineBuiltInAction({
  description: `Search files. Each line is \`path:12: text\`, or \`path-11- text\` for context. Skips what .gitignore names. Returned as it is, ${SHOWN_MATCHES} matches are shown.`,
  risk: "read",
  positional: ["pattern", "path", "limit"],
  input: GrepInput,
  output: Lines,
  footprint({ path = "." }, workspace) {
    const footprint = readsTree({ path }, workspace);
    return footprint.reads?.[0]?.endsWith("/**") ? footprint : readsFile({ path }, workspace);
  },
  hasRealPaths: true,
  view: (text, args, context) =>
    (args.filesOnly ? pathsView(SHOWN_PATHS, "results") : matchesView)(text, args, context),
  async run(args, context) {
    const [{ search }] = await Promise.all([loadSearch(), pendingUnder(realPathOf(args.path ?? ".", context))]);
    return listUpTo(args, args.filesOnly ? SHOWN_PATHS : SHOWN_MATCHES, context, (limits) =>
      search(args, limits, context),
    );
  },
});
