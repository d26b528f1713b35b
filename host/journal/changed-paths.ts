import { dirname, join } from "node:path";
import type { TreeChange } from "../../guest-types/files/tree-change.js";
import type { StoredWrite } from "./records.js";

/** Yields the paths that reports list for a change: its files, symlinks and empty folders. */
export function* changedPaths(change: TreeChange | StoredWrite): Generator<string> {
  if (!("kind" in change)) return yield change.path;
  const { kind, path, to, source } = change;
  const parents = new Set(source.slice(1).map(({ name }) => dirname(name)));
  for (const { name } of source) {
    if (parents.has(name || ".")) continue;
    if (kind !== "copy") yield join(path, name);
    if (to !== undefined) yield join(to, name);
  }
}
