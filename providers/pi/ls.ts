import { type Dirent, statSync } from "node:fs";
import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { inSlices } from "../../guest-types/pace.js";
import { fileResource } from "../../guest-types/resources.js";
import { type Steps, sorted } from "../../guest-types/steps.js";
import { Full } from "./caps.js";
import { pendingUnder } from "./file-queue.js";
import { entriesOf } from "./folder-entries.js";
import { Lines, Listing, onOneLine } from "./listing.js";
import { PathField, realPathOf, searchRoot } from "./paths.js";

const DEFAULT_LIMIT = 500;

let collator: Intl.Collator | undefined;

/** A folder, or a link to one, ends in a slash. A dangling link is left out. */
function label(entry: Dirent, folder: string): string | undefined {
  try {
    const target = entry.isSymbolicLink() ? statSync(join(folder, entry.name)) : entry;
    return onOneLine(target.isDirectory() ? `${entry.name}/` : entry.name);
  } catch {
    return undefined;
  }
}

/** Whether there are more than `limit`. */
function* list(folder: string, limit: number, listing: Listing): Steps<boolean> {
  collator ??= new Intl.Collator("en");
  const { compare } = collator;
  const inOrder = ({ name: a }: Dirent, { name: b }: Dirent): number =>
    compare(a.toLowerCase(), b.toLowerCase()) || (a < b ? -1 : 1);
  let count = 0;
  for (const entry of yield* sorted(yield* entriesOf(folder), inOrder)) {
    const line = label(entry, folder);
    if (line !== undefined && ++count > limit) return true;
    if (line !== undefined) listing.add(line);
    yield;
  }
  return false;
}

export const ls = defineAction({
  description: "List a folder, one name on each line. Folders end in a slash.",
  risk: "read",
  positional: ["path"],
  input: Fields({
    path: Type.Optional(PathField("The folder; the workspace by default.")),
    limit: Limit(`The most entries; ${DEFAULT_LIMIT} by default.`),
    full: Full,
  }),
  output: Lines,
  footprint: ({ path = "." }, workspace) => ({
    reads: [`${fileResource(realPathOf(path, workspace)).replace(/\/$/, "")}/*`],
  }),
  async run({ path = ".", full, limit = full ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT }, context) {
    await pendingUnder(realPathOf(path, context));
    const { root } = searchRoot(path, context, true);
    const listing = new Listing(full);
    const hasMore = await inSlices(list(root, limit, listing), context.signal);
    const byLimit = hasMore && `${limit} entries limit reached. Use limit=${limit * 2} for more`;
    return listing.finish(`pi.ls of ${path}`, { byLimit }, context);
  },
});
