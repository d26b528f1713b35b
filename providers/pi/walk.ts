// ripgrep lists only regular files, and starting it takes longer than a small walk. So `find` walks by itself,
// under the same rules that `grep` gives ripgrep.
import { type Dirent, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import ignore, { type Ignore } from "ignore";
import { repositoryRoot } from "./repository.js";

const SLICE_MS = 4;

/** One ignore file. A walked path is made relative to it by dropping `skip` characters and adding `prefix`. */
interface Rules {
  patterns: Ignore;
  prefix: string;
  skip: number;
}

function readRules(file: string, prefix: string, skip: number): Rules[] {
  try {
    return [
      {
        patterns: ignore({ ignorecase: false, allowRelativePaths: true }).add(readFileSync(file, "utf8")),
        prefix,
        skip,
      },
    ];
  } catch {
    return [];
  }
}

/** The rules from above the root, nearest first. Those that ignore the root itself are left out: it was asked for. */
function inheritedRules(root: string): Rules[] {
  const top = repositoryRoot(root);
  const prefixFrom = (folder: string): string =>
    folder === root ? "" : `${relative(folder, root).replaceAll(sep, "/")}/`;
  const rules: Rules[] = [];
  for (let folder = root; folder !== top && folder !== dirname(folder); ) {
    folder = dirname(folder);
    rules.push(...readRules(join(folder, ".gitignore"), prefixFrom(folder), 0));
  }
  if (top) rules.push(...readRules(join(top, ".git/info/exclude"), prefixFrom(top), 0));
  return rules.filter(({ patterns, prefix }) => prefix === "" || !patterns.ignores(prefix));
}

function isIgnored(path: string, rules: readonly Rules[]): boolean {
  for (const { patterns, prefix, skip } of rules) {
    const { ignored, unignored } = patterns.test(prefix + path.slice(skip));
    if (ignored || unignored) return ignored;
  }
  return false;
}

function entriesOf(folder: string, isRoot: boolean): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  } catch (error) {
    if (isRoot) throw error;
    return [];
  }
}

/** The first `most` paths below `root` that match, in name order. Links are listed and not followed. */
export async function findPaths(
  root: string,
  matches: (path: string) => boolean,
  most: number,
  signal: AbortSignal,
): Promise<string[]> {
  const found: string[] = [];
  let sliceEnd = performance.now() + SLICE_MS;

  async function visit(base: string, inherited: Rules[]): Promise<void> {
    const folder = join(root, base);
    const entries = entriesOf(folder, base === "");
    const has = (name: string): boolean => entries.some((entry) => entry.name === name);
    const own = has(".gitignore") ? readRules(join(folder, ".gitignore"), "", base.length) : [];
    const rules = [...own, ...(base !== "" && has(".git") ? [] : inherited)];
    for (const [index, entry] of entries.entries()) {
      if (found.length >= most) return;
      if (index % 64 === 0 && performance.now() > sliceEnd) {
        await nextTick(undefined, { signal });
        sliceEnd = performance.now() + SLICE_MS;
      }
      const isFolder = entry.isDirectory();
      const isMatch = matches(base + entry.name);
      const path = base + entry.name + (isFolder ? "/" : "");
      if (entry.name === ".git" || !(isMatch || isFolder) || isIgnored(path, rules)) continue;
      if (isMatch) found.push(path);
      if (isFolder) await visit(path, rules);
    }
  }

  await visit("", inheritedRules(root));
  return found;
}
