// Suggests the path that was probably meant by one that does not exist.

import { existsSync } from "node:fs";
import { basename, dirname, join, parse, relative, resolve, sep } from "node:path";
import type { Workspace } from "../../guest-types/action.js";
import { smallFolderEntries } from "../../platform/fs/folder-entries.js";
import { isAtOrBelow } from "../../platform/fs/paths.js";
import { tryOr } from "../../platform/try-or.js";
import { factsOfKind } from "./facts.js";

const MAX_SEGMENTS = 40;

/** Yields the path with one repeated run of folders removed, as when `src/` is put before `src/a.ts`. */
function* withoutRepeat(path: string): Generator<string> {
  const names = path.split(sep);
  if (names.length > MAX_SEGMENTS) return;
  for (let start = 0; start < names.length; start++) {
    for (let length = 1; start + 2 * length <= names.length; length++) {
      const run = (from: number): string => names.slice(from, from + length).join(sep);
      if (run(start) === run(start + length)) yield names.toSpliced(start, length).join(sep);
    }
  }
}

/** Lists the paths in the same folder that differ only in letter case or extension. */
function similarPaths(path: string): string[] {
  const stem = (name: string): string => parse(name).name.toLowerCase();
  const folder = dirname(path);
  const wanted = basename(path).toLowerCase();
  const names = (tryOr(() => smallFolderEntries(folder), undefined) ?? []).map(({ name }) => name);
  const sameName = names.filter((name) => name.toLowerCase() === wanted);
  const sameStem = names.filter((name) => stem(name) === stem(wanted)).sort();
  return [...sameName, ...sameStem].map((name) => join(folder, name));
}

/** The hint names only paths in the workspace or in a folder that the run has listed, which need no further approval. */
export function missingPathHint(
  absolute: string,
  { cwd, remembered = [] }: Workspace & { remembered?: readonly unknown[] },
): string | undefined {
  const given = relative(cwd, absolute);
  if (given.includes("*")) return "A path takes no wildcards. Give them as the `glob` of pi.grep, or to pi.find.";
  const listed = factsOfKind({ remembered }, "listed").slice(-20).reverse();
  const found = [
    ...[...withoutRepeat(absolute)].filter((path) => isAtOrBelow(path, cwd)),
    ...(isAtOrBelow(absolute, cwd)
      ? [...listed.map((folder) => resolve(folder, given)), ...similarPaths(absolute)]
      : []),
  ].find((path) => existsSync(path));
  return found && `Did you mean ${JSON.stringify(isAtOrBelow(found, cwd) ? relative(cwd, found) || "." : found)}?`;
}
