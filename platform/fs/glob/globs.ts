import { existsSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { LIMITS, requireChars } from "../../../guest-types/limits.js";
import type { Steps } from "../../scheduler/steps.js";
import { expandBraces } from "./braces.js";
import { PathPattern } from "./wildcards.js";

/** A parsed glob. The paths that it tests are relative to the searched folder. */
export interface Glob {
  matches(folders: readonly string[], name: string, isFolder?: boolean): boolean;
  /** Returns false if nothing in or below this folder can match. */
  mayMatchIn(folders: readonly string[]): boolean;
  /** Simple globs for ripgrep's file types: every match's base name fits one of them. Empty if the glob has no such form. */
  baseNames: string[];
  /** Whether the glob spells this folder's name out, and so asks for its files even if they are ignored. */
  namesFolder(folders: readonly string[]): boolean;
  /** Whether the glob ends in this folder's name, and so asks for the folder itself even if it is ignored. */
  endsInFolder(folders: readonly string[], name: string): boolean;
  /** Returns false if `namesFolder` can hold for no folder below this one. */
  mayNameFolderIn(folders: readonly string[]): boolean;
}

export const EVERYTHING: Glob = {
  matches: () => true,
  mayMatchIn: () => true,
  baseNames: [],
  namesFolder: () => false,
  endsInFolder: () => false,
  mayNameFolderIn: () => false,
};

/** The folder that is searched: its real path, its path as the call gave it, and the workspace. */
export interface GlobBase {
  root: string;
  asNamed: string;
  cwd: string;
}

export interface GlobOptions {
  ignoreCase?: boolean;
  /** Only files will be tested, so `src/` stands for those in that folder. */
  filesOnly?: boolean;
}

/** Refuses unsupported syntax. As plain text it would silently match nothing, or behind a `!` everything. */
function refuseOtherSyntax(glob: string, fromRoot: string, isElsewhere: boolean): void {
  const unescaped = glob.replace(/\\./gs, "_").replace(/\[[^[\]/]*\]/g, "_");
  if (/\||[?+@!]\(/.test(unescaped)) {
    throw new FabricError("invalid_arguments", `The glob ${glob} has a group or a |, which globs here lack.`, {
      hint: "Write choices as *.{js,ts}, and leave files out with a leading !, as in !*.test.ts. Put \\ before a ( or | that is part of a name.",
    });
  }
  if (/\.\w+[,; ] ?\*/.test(unescaped.replace(/\{.*\}/s, "_"))) {
    throw new FabricError("invalid_arguments", `The glob ${glob} looks like a list of globs.`, {
      hint: "Write choices as *.{js,ts}, or put \\ before a separator that is part of a name.",
    });
  }
  if (isElsewhere || /(?:^|\/)\.\.\/|^~\//.test(fromRoot)) {
    throw new FabricError("invalid_arguments", `The glob ${glob} leads out of the folder that is searched.`, {
      hint: "Give the folder as `path`, and the glob from there on.",
    });
  }
}

/** A leading slash anchors a glob at the searched folder, unless it clearly starts an absolute path to somewhere else. */
function isAbsoluteElsewhere(glob: string, roots: readonly string[]): boolean {
  const top = /^\/[\w.-]+\//.exec(glob)?.[0];
  return top !== undefined && existsSync(top) && !roots.some((root) => isAbsolute(root) && existsSync(join(root, top)));
}

/** Lists the prefixes by which a glob may name the searched folder. They are dropped from its start. */
function prefixesOf({ root, asNamed, cwd }: GlobBase): string[] {
  const fromWorkspace = relative(cwd, asNamed);
  return [root, asNamed, ...(fromWorkspace.startsWith("..") ? [fromWorkspace] : [])];
}

/** One alternative of a glob. `above` holds the folders between the pattern's start and the searched folder. */
interface Alternative {
  pattern: PathPattern;
  foldersOnly: boolean;
  above: string[];
}

/** A glob is read from the searched folder. If it has a slash, it is also read from the workspace, as results are. */
export function* parseGlob(glob: string, place: GlobBase, { ignoreCase, filesOnly }: GlobOptions): Steps<Glob> {
  requireChars("The glob", glob, LIMITS.globChars);
  const isNegated = glob.startsWith("!");
  const given = glob.slice(isNegated ? 1 : 0);
  const roots = prefixesOf(place);
  const root = roots.map((one) => one.replaceAll(sep, "/")).find((one) => given.startsWith(`${one}/`)) ?? "";
  refuseOtherSyntax(
    root ? given.slice(root.length) : glob,
    given.slice(root.length),
    !root && isAbsoluteElsewhere(glob, roots),
  );
  const fromWorkspace = root === "" && roots.length === 2 ? relative(place.cwd, place.asNamed) : "";
  const choices: Alternative[] = [];
  const names = new Set<string>();
  for (const choice of yield* expandBraces(given.slice(root.length))) {
    const anchored = choice.replace(/^(?:\.\/)+/, "/");
    const endsInSlash = /.\/$/s.test(anchored);
    let text = anchored.replace(/\/$/, "") || "*";
    if (endsInSlash && filesOnly) text = `${text.includes("/") ? "" : "**/"}${text}/**`;
    const pattern = new PathPattern(text, { ignoreCase, plainBrackets: true });
    // V8 compiles a regular expression on first use. Doing so here keeps that cost in this step.
    pattern.matches([], "");
    const foldersOnly = endsInSlash && !filesOnly;
    choices.push({ pattern, foldersOnly, above: [] });
    // `*/a.ts` starts with no name of the path, and `!**/test/**` must not exclude all of a search in `test`.
    const repeatsPath = fromWorkspace !== "" && text.includes("/") && !(isNegated ? /^\/?\*/ : /^\/?\*\//).test(text);
    if (repeatsPath) choices.push({ pattern, foldersOnly, above: fromWorkspace.split(sep) });
    names.add(text.slice(text.lastIndexOf("/") + 1).replace(/[*?]+/g, "*"));
    yield;
  }
  const from = (above: string[], folders: readonly string[]) => (above.length > 0 ? [...above, ...folders] : folders);
  const anyChoice = (test: "mayMatchIn" | "namesFolder" | "mayNameFolderIn") => (folders: readonly string[]) =>
    choices.some(({ pattern, above }) => pattern[test](from(above, folders)));
  const matches: Glob["matches"] = (folders, name, isFolder) => {
    for (const { pattern, foldersOnly, above } of choices)
      if ((isFolder || !foldersOnly) && pattern.matches(from(above, folders), name)) return true;
    return false;
  };
  if (isNegated) {
    const mayMatchIn: Glob["mayMatchIn"] = (folders) =>
      !folders.some((name, depth) => matches(folders.slice(0, depth), name, true));
    return {
      ...EVERYTHING,
      matches: (folders, name, isFolder) => !matches(folders, name, isFolder) && mayMatchIn(folders),
      mayMatchIn,
    };
  }
  // A ripgrep file type never matches a name that ends in a dot.
  const areSimple = [...names].every((name) => /^[\w.*-]+$/.test(name) && !/^\*$|\.$/.test(name));
  return {
    matches,
    mayMatchIn: anyChoice("mayMatchIn"),
    baseNames: areSimple ? [...names] : [],
    namesFolder: anyChoice("namesFolder"),
    endsInFolder: (folders, name) =>
      !filesOnly &&
      choices.some(({ pattern, above }) => pattern.isLastLiteral && pattern.matches(from(above, folders), name)),
    mayNameFolderIn: anyChoice("mayNameFolderIn"),
  };
}
