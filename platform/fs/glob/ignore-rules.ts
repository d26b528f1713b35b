// Finds which of git's ignore rules apply in a folder. `find` applies them itself, and `grep` has ripgrep apply the same.
import { isUtf8 } from "node:buffer";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { atOnce, type Steps } from "../../scheduler/steps.js";
import { gitFoldersOf } from "../git-folders.js";
import { foldersUpFrom } from "../paths.js";
import { readBytesOrEmpty } from "../small-file.js";
import { type IgnoreFile, matchIgnoreFile, readIgnoreFile } from "./ignore-file.js";

/** ripgrep treats a folder with either of these entries as the root of a repository. */
export const REPOSITORY_MARKERS = [".git", ".jj"];

/** The rules that hold in a folder, strongest first. Each file counts paths from its `start` among the `folders`. */
export interface IgnoreRules {
  folders: string[];
  files: { file: IgnoreFile; start: number }[];
  inRepository: boolean;
}

const holds = (folder: string) => (name: string) => existsSync(join(folder, name));

const excludeFile = (top: string): string => join(gitFoldersOf(top).common, "info/exclude");

export function isIgnored({ folders, files }: IgnoreRules, name: string, isFolder: boolean): boolean {
  for (const { file, start } of files) {
    const ignores = matchIgnoreFile(file, folders, start, name, isFolder);
    if (ignores !== undefined) return ignores;
  }
  return false;
}

/** Gives the rules in `folder` from those of its parent. `has` tells which names the folder contains. */
export function* rulesIn(folder: string, above: IgnoreRules, has: (name: string) => boolean): Steps<IgnoreRules> {
  const folders = above.files.length > 0 ? [...above.folders, basename(folder)] : [];
  const start = folders.length;
  let { files } = above;
  if (above.inRepository && REPOSITORY_MARKERS.some(has)) files = [];
  if (has(".git")) files = [...files, { file: yield* readIgnoreFile(excludeFile(folder)), start }];
  if (has(".gitignore")) files = [{ file: yield* readIgnoreFile(join(folder, ".gitignore")), start }, ...files];
  return { folders, files, inRepository: above.inRepository };
}

/** The rules that a search of `root` inherits. If they ignore the root itself they are left out, since it was asked for. */
export function* rulesAbove(root: string): Steps<IgnoreRules & { ignoreRoot: boolean }> {
  const chain: string[] = [];
  let inRepository = false;
  for (const folder of foldersUpFrom(root)) {
    chain.unshift(folder);
    inRepository = REPOSITORY_MARKERS.some(holds(folder));
    if (inRepository) break;
    yield;
  }
  let rules: IgnoreRules = { folders: [], files: [], inRepository };
  for (const [depth, folder] of chain.slice(0, -1).entries()) {
    rules = yield* rulesIn(folder, rules, holds(folder));
    yield;
    if (isIgnored(rules, basename(chain[depth + 1] as string), true))
      return { folders: [], files: [], inRepository, ignoreRoot: true };
  }
  return { ...rules, ignoreRoot: false };
}

function memoize<Value>(work: (folder: string) => Value): (folder: string) => Value {
  const cache = new Map<string, Value>();
  return (folder) => {
    if (!cache.has(folder)) cache.set(folder, work(folder));
    return cache.get(folder) as Value;
  };
}

/**
 * ripgrep stops reading an ignore file at a line that is not UTF-8, such as a comment in Latin-1. This tells whether a
 * file that it has searched, given by its path from `root`, is one that it would have skipped had it read on.
 */
export function missedByRipgrep(root: string, above: IgnoreRules): (file: string) => boolean {
  const isMisread: (folder: string) => boolean = memoize(
    (folder) =>
      !isUtf8(readBytesOrEmpty(join(folder, ".gitignore"))) ||
      (folder !== dirname(folder) && isMisread(dirname(folder))),
  );
  /** Gives undefined for a folder that is ignored. */
  const rulesOf: (folder: string) => IgnoreRules | undefined = memoize((folder) => {
    const outer = folder === root ? above : rulesOf(dirname(folder));
    if (!outer || (folder !== root && isIgnored(outer, basename(folder), true))) return undefined;
    return atOnce(rulesIn(folder, outer, holds(folder)));
  });
  return (file) => {
    const folder = dirname(join(root, file));
    if (!isMisread(folder)) return false;
    const rules = rulesOf(folder);
    return !rules || isIgnored(rules, basename(file), false);
  };
}
