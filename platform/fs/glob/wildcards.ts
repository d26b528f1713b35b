// The wildcards that globs and ignore files share. They are matched on the host's thread, so no match may backtrack
// without bound, as those of picomatch and ignore do for `*a*a*a*a*b` or for many `**`.

const NAMED_CLASSES: Record<string, string> = {
  alnum: "a-zA-Z0-9",
  alpha: "a-zA-Z",
  blank: " \\t",
  cntrl: "\\x00-\\x1f\\x7f",
  digit: "0-9",
  graph: "!-~",
  lower: "a-z",
  print: " -~",
  punct: "!-\\/:-@\\[-`\\{-~",
  space: " \\t-\\r",
  upper: "A-Z",
  xdigit: "0-9a-fA-F",
};
/** This is four times the longest file name. A longer pattern matches nothing, rather than take long to compile. */
const MAX_NAME_PATTERN_CHARS = 1020;
/** Matches a run of stars, a whole `[...]` class, or one character with its optional backslash. */
const TOKEN = /\*+|\[[!^]?(?:\[:[a-z]+:\]|\\.|[^\\])(?:\[:[a-z]+:\]|\\.|(?!\[:[a-z]+:\])[^\]\\])*\]|\\?./gsu;
const CLASS_MEMBER = /\[:([a-z]+):\]|\\?(.)(?:-\\?(.))?/gsu;

export interface PatternOptions {
  ignoreCase?: boolean;
  /** `[id]` also matches itself, as the name of a route's folder. */
  plainBrackets?: boolean;
}

const codeOf = (character: string): number => character.codePointAt(0) as number;
const escapeRegex = (text: string): string => text.replace(/\W/gsu, (one) => `\\u{${codeOf(one).toString(16)}}`);

function classSource(token: string): string {
  const negation = /^\[[!^]./s.test(token.slice(0, -1)) ? "^" : "";
  const members = token.slice(1 + negation.length, -1).replace(CLASS_MEMBER, (_, name, low, high = low) => {
    if (name) return Object.hasOwn(NAMED_CLASSES, name) ? (NAMED_CLASSES[name] as string) : "";
    return codeOf(low) < codeOf(high) ? `${escapeRegex(low)}-${escapeRegex(high)}` : escapeRegex(low);
  });
  return `[${negation}${members}]`;
}

let groupCount = 0;

/** Builds the regex source for one name. Text between two stars is an atomic group, so the match never backtracks into it. */
function nameSource(pattern: string, { plainBrackets }: PatternOptions): string {
  if (pattern.length > MAX_NAME_PATTERN_CHARS) return "[]";
  const runs = [""];
  for (const [token] of pattern.matchAll(TOKEN)) {
    if (token.startsWith("*")) runs.push("");
    else if (token === "?") runs[runs.length - 1] += ".";
    else if (!/^\[./s.test(token)) runs[runs.length - 1] += escapeRegex(token.replace(/^\\(?=.)/s, ""));
    else if (!plainBrackets) runs[runs.length - 1] += classSource(token);
    else runs[runs.length - 1] += `(?:${escapeRegex(token)}|(?!${escapeRegex(token)})${classSource(token)})`;
  }
  return runs
    .map((run, index) => {
      if (index === 0) return run;
      return index === runs.length - 1 ? `.*${run}` : `(?=(?<g${++groupCount}>.*?${run}))\\k<g${groupCount}>`;
    })
    .join("");
}

/** Builds one regex that tests a name against the last parts of all these patterns. */
export function anyLastName(patterns: readonly PathPattern[]): RegExp {
  return anchored(patterns.map(({ lastSource }) => lastSource).join("|"));
}

function anchored(source: string, ignoreCase?: boolean): RegExp {
  // For `*.ts` the engine then looks only at the end of the name.
  const isEnding = source.startsWith(".*") && !source.includes("|");
  return new RegExp(isEnding ? `${source.slice(2)}$` : `^(?:${source})$`, ignoreCase ? "sui" : "su");
}

/** A pattern with a slash is anchored at the start of a path. One without matches the base name. */
export class PathPattern {
  readonly lastSource: string;
  /** The last name has no wildcard. */
  readonly isLastLiteral: boolean;
  readonly #last: RegExp;
  /** One regex for each folder of the pattern. Undefined stands for `**`. */
  readonly #folders: (RegExp | undefined)[];
  /** The indexes in `#folders` of the names that have no wildcard. */
  readonly #literalIndexes: number[];

  constructor(pattern: string, dialect: PatternOptions = {}) {
    const parts = pattern.includes("/") ? pattern.split("/").filter(Boolean) : ["**", pattern];
    const isAnyDepth = (part: string | undefined): boolean => /^\*{2,}$/.test(part ?? "");
    const last = isAnyDepth(parts.at(-1)) ? "*" : (parts.pop() ?? "");
    this.isLastLiteral = !/[*?]/.test(last);
    this.lastSource = nameSource(last, dialect);
    this.#last = anchored(this.lastSource, dialect.ignoreCase);
    this.#folders = parts.map((part) =>
      isAnyDepth(part) ? undefined : anchored(nameSource(part, dialect), dialect.ignoreCase),
    );
    this.#literalIndexes = parts.flatMap((part, at) => (/[*?]/.test(part) ? [] : [at]));
  }

  /** Whether the last of these folders has a name that the pattern spells out for it. */
  namesFolder(folders: readonly string[]): boolean {
    const depth = folders.length - 1;
    const fits = (at: number): boolean => at === depth || this.#followsAnyDepth(at);
    const isNamed = (at: number): boolean => this.#folders[at]?.test(folders[depth] as string) === true;
    return this.#literalIndexes.some((at) => fits(at) && isNamed(at)) && this.mayMatchIn(folders);
  }

  mayNameFolderIn(folders: readonly string[]): boolean {
    return (
      this.#literalIndexes.some((at) => at >= folders.length || this.#followsAnyDepth(at)) && this.mayMatchIn(folders)
    );
  }

  #followsAnyDepth(at: number): boolean {
    return this.#folders.slice(0, at).includes(undefined);
  }

  /** Tests the path that consists of the folders from `start` on, and then the name. */
  matches(folders: readonly string[], name: string, start = 0): boolean {
    if (!this.#last.test(name)) return false;
    const parts = this.#folders;
    // Only the latest `**` ever needs to take one more folder.
    let [part, retryPart, retryAt] = [0, -1, 0];
    for (let at = start; at < folders.length; ) {
      if (part < parts.length && parts[part] === undefined) [retryPart, retryAt] = [++part, at];
      else if (parts[part]?.test(folders[at] as string)) [part, at] = [part + 1, at + 1];
      else if (retryPart < 0) return false;
      else [part, at] = [retryPart, ++retryAt];
    }
    return parts.findLastIndex(Boolean) < part;
  }

  /** Returns false if nothing in or below this folder can match. */
  mayMatchIn(folders: readonly string[]): boolean {
    for (const [at, folder] of folders.entries()) {
      if (at === this.#folders.length) return false;
      const part = this.#folders[at];
      if (!part?.test(folder)) return part === undefined;
    }
    return true;
  }
}
