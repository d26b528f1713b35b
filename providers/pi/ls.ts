import { type Dirent, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { defineAction } from "../../guest-types/action.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { fileResource } from "../../guest-types/resources.js";
import { Full, finishListing } from "./caps.js";
import { pendingUnder } from "./file-queue.js";
import { PathField, realPathOf, searchRoot } from "./paths.js";

const DEFAULT_LIMIT = 500;

/** A folder, or a link to one, ends in a slash. A dangling link is left out. */
function label(entry: Dirent, folder: string): string[] {
  try {
    const target = entry.isSymbolicLink() ? statSync(join(folder, entry.name)) : entry;
    return [target.isDirectory() ? `${entry.name}/` : entry.name];
  } catch {
    return [];
  }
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
  output: Type.String(),
  footprint: ({ path = "." }, workspace) => ({
    reads: [`${fileResource(realPathOf(path, workspace)).replace(/\/$/, "")}/*`],
  }),
  async run({ path = ".", full, limit = full ? Number.POSITIVE_INFINITY : DEFAULT_LIMIT }, context) {
    await pendingUnder(realPathOf(path, context));
    const { root } = searchRoot(path, context, true);
    const entries = (await readdir(root, { withFileTypes: true })).map((entry) => ({
      entry,
      key: entry.name.toLowerCase(),
    }));
    const { compare } = collator();
    const names = entries.sort((a, b) => compare(a.key, b.key)).flatMap(({ entry }) => label(entry, root));
    const reasons = names.length > limit ? [`${limit} entries limit reached. Use limit=${limit * 2} for more`] : [];
    return finishListing({ lines: names.slice(0, limit), reasons, subject: `pi.ls of ${path}`, full }, context);
  },
});

let sharedCollator: Intl.Collator | undefined;

function collator(): Intl.Collator {
  sharedCollator ??= new Intl.Collator("en");
  return sharedCollator;
}
