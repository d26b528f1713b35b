import { defineBuiltInAction } from "../../guest-types/built-in.js";
import { onFirstUse } from "../../platform/async.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { readsTree, realPathOf } from "../../platform/fs/paths.js";
import { SHOWN_PATHS } from "./find.js";
import { readsFile } from "./paths.js";
import { GrepInput } from "./search/grep-input.js";
import { matchesView, SHOWN_MATCHES } from "./search/grep-view.js";
import { Lines, listUpTo, pathsView } from "./search/listing.js";

const loadSearch = onFirstUse(() => import("./search/search.js"));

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
