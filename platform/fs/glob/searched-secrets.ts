// Predicts which secret files another program's ripgrep would read, as when a child agent uses its own grep tool.
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import type { Steps } from "../../scheduler/steps.js";
import { entriesOf } from "../folder-entries.js";
import { foldersUpFrom, realLocation } from "../paths.js";
import { secrecyOf } from "../protected-names.js";
import { EVERYTHING, type Glob, parseGlob } from "./globs.js";
import { type IgnoreRules, isIgnored, rulesAbove, rulesIn } from "./ignore-rules.js";

/** ripgrep reads these ignore files too, and they can override git's rules. */
const OTHER_RULES = [".ignore", ".rgignore"];

function hasOtherRules(folder: string): boolean {
  return foldersUpFrom(folder).some((above) => OTHER_RULES.some((name) => existsSync(join(above, name))));
}

/** A glob that the other program may read differently, or split into several, is taken to match everything. */
function* globOf(text: string, root: string): Steps<Glob> {
  try {
    const isPlain = !/[\s,\\[]/.test(text.replace(/\{[^{}\s]*\}/g, "")) && !text.startsWith("!");
    return isPlain ? yield* parseGlob(text, { root, asNamed: root, cwd: root }, { ignoreCase: true }) : EVERYTHING;
  } catch {
    return EVERYTHING;
  }
}

/** Lists the files with secret names that the search may open. In ripgrep, a glob match overrides ignore rules. */
export function* searchedSecrets(root: string, globText: string | undefined, excluded: string[]): Steps<string[]> {
  const isNegated = globText !== undefined && /^![^\s,]*$/.test(globText);
  const glob = globText && !isNegated ? yield* globOf(globText, root) : undefined;
  // The other program may anchor a glob elsewhere, so only its last name is relied on.
  const byName = glob && globText?.includes("/") ? yield* globOf(globText.replace(/^[^{]*\//, ""), root) : glob;
  const above = yield* rulesAbove(root);
  const found: string[] = [];
  const queue: { folder: string; names: string[]; rules: IgnoreRules; hasOnlyGitRules: boolean }[] = [
    { folder: root, names: [], rules: above, hasOnlyGitRules: above.inRepository && !hasOtherRules(root) },
  ];
  for (const { folder, names, ...inherited } of queue) {
    const entries = yield* entriesOrNone(folder);
    const has = (name: string): boolean => entries.some((entry) => entry.name === name);
    const rules = yield* rulesIn(folder, inherited.rules, has);
    const hasOnlyGitRules =
      (inherited.hasOnlyGitRules || (has(".git") && !hasOtherRules(folder))) && !OTHER_RULES.some(has);
    for (const entry of entries) {
      const path = join(folder, entry.name);
      const isFolder = entry.isDirectory();
      yield;
      if (isFolder ? excluded.includes(path) : !secrecyOf(path)) continue;
      const isMatch = byName?.matches(names, entry.name, isFolder) ?? false;
      const isSkipped =
        !isMatch && ((glob && !isFolder) || (hasOnlyGitRules && isIgnored(rules, entry.name, isFolder)));
      if (isFolder && !isSkipped) queue.push({ folder: path, names: [...names, entry.name], rules, hasOnlyGitRules });
      else if (!isFolder && entry.isSymbolicLink()) found.push(...targetBelow(root, path));
      else if (!isSkipped) found.push(path);
    }
  }
  return found.sort();
}

function* entriesOrNone(folder: string): ReturnType<typeof entriesOf> {
  try {
    return yield* entriesOf(folder);
  } catch {
    return [];
  }
}

function targetBelow(root: string, link: string): string[] {
  const target = existsSync(link) ? realLocation(link) : undefined;
  return target?.startsWith(join(root, "/")) && lstatSync(target).isFile() ? [target] : [];
}
