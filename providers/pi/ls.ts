import { type Dirent, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { fileResource } from "../../guest-types/resources.js";
import { pendingUnder } from "../../platform/fs/file-queue.js";
import { entriesOf } from "../../platform/fs/folder-entries.js";
import { absolutePath, lenientLocation, realPathOf } from "../../platform/fs/paths.js";
import { type Steps, sorted } from "../../platform/scheduler/steps.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { Full } from "./caps.js";
import { remember } from "./facts.js";
import { PathField, searchRoot } from "./paths.js";
import { Lines, Listing, type ListingLimits, listUpTo, onOneLine, pathsView } from "./search/listing.js";

const SHOWN_ENTRIES = 500;

let collator: Intl.Collator | undefined;

/** A folder, or a link to one, ends in a slash. */
function label(entry: Dirent, folder: string): string {
  const path = join(folder, entry.name);
  const target = entry.isSymbolicLink() && existsSync(path) ? statSync(path) : entry;
  return onOneLine(target.isDirectory() ? `${entry.name}/` : entry.name);
}

function* list(folder: string, limits: ListingLimits): Steps<Listing> {
  const { limit } = limits;
  collator ??= new Intl.Collator("en");
  const { compare } = collator;
  const inOrder = ({ name: a }: Dirent, { name: b }: Dirent): number =>
    compare(a.toLowerCase(), b.toLowerCase()) || (a < b ? -1 : 1);
  const entries = yield* sorted(yield* entriesOf(folder), inOrder);
  const listing = new Listing(limits);
  listing.overLimit = entries.length > limit;
  for (const entry of entries.slice(0, limit)) yield listing.add(label(entry, folder));
  return listing;
}

export const ls = defineBuiltInAction({
  description: `List a folder, one name on each line. Folders end in a slash. Returned as it is, ${SHOWN_ENTRIES} names are shown.`,
  risk: "read",
  positional: ["path"],
  input: Fields({
    path: Type.Optional(PathField("The folder; the workspace by default.")),
    limit: Limit("The most entries."),
    full: Full,
  }),
  output: Lines,
  footprint: ({ path = "." }, workspace) => ({
    reads: [`${fileResource(lenientLocation(absolutePath(path, workspace))).replace(/\/$/, "")}/*`],
  }),
  hasRealPaths: true,
  view: pathsView(SHOWN_ENTRIES, "entries"),
  async run(args, context) {
    await pendingUnder(realPathOf(args.path ?? ".", context));
    const { root } = searchRoot(args.path, context, true);
    remember(context, { listed: root });
    return listUpTo(args, SHOWN_ENTRIES, context, (limits) => inSlices(list(root, limits), context.signal));
  },
});
