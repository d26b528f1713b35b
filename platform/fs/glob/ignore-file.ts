import { LIMITS, MiB } from "../../../guest-types/limits.js";
import type { Steps } from "../../scheduler/steps.js";
import { readTextOrEmpty } from "../small-file.js";
import { anyLastName, PathPattern } from "./wildcards.js";

const RULES_IN_BLOCK = 32;
const MAX_CACHED_CHARS = MiB;
/** Spaces at the end of a rule count only behind a backslash. */
const WITHOUT_TRAILING_SPACES = /^(?:\\.| *[^ \\]| +\\.)*/s;

interface Rule {
  pattern: PathPattern;
  ignores: boolean;
  foldersOnly: boolean;
}

/** The rules of one file, last first, in blocks that one test can rule out. */
export type IgnoreFile = { names: RegExp; rules: Rule[] }[];

function ruleOf(line: string): Rule[] {
  if (line.startsWith("#") || line.length > LIMITS.globChars) return [];
  const text = WITHOUT_TRAILING_SPACES.exec(line)?.[0] ?? "";
  const pattern = text.replace(/^!/, "").replace(/\/$/, "");
  // For git, nothing matches a rule with an empty name in it, such as `//dist`, or one that ends in a lone backslash.
  if (pattern === "" || text.includes("//") || line.slice(text.length).trim() === "\\") return [];
  return [{ pattern: new PathPattern(pattern), ignores: !text.startsWith("!"), foldersOnly: text.endsWith("/") }];
}

const cache = new Map<string, IgnoreFile>();
let cachedChars = 0;

export function* readIgnoreFile(path: string): Steps<IgnoreFile> {
  const text = readTextOrEmpty(path);
  const cached = cache.get(text);
  if (cached) return cached;
  const lines = text
    .replace(/^\ufeff/, "")
    .split(/\r?\n/)
    .reverse();
  const blocks: IgnoreFile = [];
  for (let at = 0; at < lines.length; at += RULES_IN_BLOCK) {
    const rules = lines.slice(at, at + RULES_IN_BLOCK).flatMap(ruleOf);
    if (rules.length === 0) continue;
    const names = anyLastName(rules.map(({ pattern }) => pattern));
    // V8 compiles a regex to bytecode on first use and to machine code on the second. Both belong in this step.
    for (const name of ["", ""]) names.test(name);
    blocks.push({ names, rules });
    yield;
  }
  cachedChars += text.length;
  cache.set(text, blocks);
  if (cachedChars > MAX_CACHED_CHARS) {
    cache.clear();
    cachedChars = 0;
  }
  return blocks;
}

/** Whether the file ignores a path (the folders from `start` on, then the name). Undefined if no rule matches it. */
export function matchIgnoreFile(
  file: IgnoreFile,
  folders: readonly string[],
  start: number,
  name: string,
  isFolder: boolean,
): boolean | undefined {
  for (const { names, rules } of file) {
    if (!names.test(name)) continue;
    for (const { pattern, ignores, foldersOnly } of rules)
      if ((isFolder || !foldersOnly) && pattern.matches(folders, name, start)) return ignores;
  }
  return undefined;
}
