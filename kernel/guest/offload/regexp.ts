// QuickJS interprets a regex, where the worker's engine compiles it. So the worker does the searches that read the
// whole of a long text. Whatever it cannot do with the same result is left to QuickJS.
import type { Pattern } from "../../sandbox/regexp-builtins.js";
import { stageText } from "../web/bytes.js";
import { callBuiltin } from "../web/call-builtin.js";

const MIN_TEXT_CHARS = 4096;
const MAX_BATCH_MATCHES = 4096;
const BATCH_GROWTH = 16;
/** Where matches are closer together than this, copying each costs more than QuickJS's own search. */
const MIN_CHARS_PER_MATCH = 64;
/** With `u` or `v`, V8 can match inside a surrogate pair, and properties follow its own version of Unicode. */
const PORTABLE_FLAGS = /^g?i?m?s?$/;
/** So does case folding, which `i` or a modifier turns on. */
const CASE_MODIFIER = /\(\?[ms]*i/;
const BEYOND_ASCII = /[^\0-\x7f]|\\[ux0-7]/;

const NativeRegExp = RegExp;
const { prototype } = RegExp;
const { exec, [Symbol.match]: match, [Symbol.matchAll]: matchAll, [Symbol.replace]: replace } = prototype;
const { [Symbol.split]: split } = prototype;
const { getOwnPropertyDescriptor, getPrototypeOf, ownKeys, setPrototypeOf } = Reflect;

function definitionOf(owner: object, key: PropertyKey): unknown {
  const property = getOwnPropertyDescriptor(owner, key);
  return property?.get ?? property?.value;
}

/** The properties through which a program can change what a search does. */
const STANDARD = Object.getOwnPropertyNames(prototype).map((name) => ({ name, value: definitionOf(prototype, name) }));

/** Whether the regex is an ordinary one, and means the same in both engines. */
function canOffload(regexp: RegExp): boolean {
  if (getPrototypeOf(regexp) !== prototype || ownKeys(regexp).length !== 1 || regexp.lastIndex !== 0) return false;
  if (STANDARD.some(({ name, value }) => definitionOf(prototype, name) !== value)) return false;
  if (NativeRegExp[Symbol.species] !== NativeRegExp || !getOwnPropertyDescriptor(regexp, "lastIndex")?.writable)
    return false;
  const { source, flags } = regexp;
  const foldsCase = regexp.ignoreCase || CASE_MODIFIER.test(source);
  return PORTABLE_FLAGS.test(flags) && !(foldsCase && BEYOND_ASCII.test(source));
}

const patternOf = ({ source, flags }: RegExp): Pattern => [source, flags];

/** Gives undefined if the worker refuses, as when the pattern or the result is too large for it. */
function attempt<Result>(search: () => Result): Result | undefined {
  try {
    return search();
  } catch {
    return undefined;
  }
}

/** The text that the worker holds. */
let heldText: string | undefined;

/**
 * A copy of a global regex for one pass over `text`, whose `exec` gives the worker's matches. The program may stop
 * at any match, so the first batch is small.
 */
function matcherFor(regexp: RegExp, text: string): RegExp {
  const matcher = new NativeRegExp(regexp);
  let ready: RegExpExecArray[] = [];
  let from: number | undefined = 0;
  let [next, count] = [0, 1];
  let isDense = false;

  function fetchBatch(start: number): RegExpExecArray[] {
    if (heldText !== text) callBuiltin("holdText", stageText(text));
    heldText = text;
    const { matches, indexes, groups, nextIndex } = callBuiltin("findMatches", patternOf(matcher), start, count);
    for (let i = 0; i < matches.length; i++) {
      const found = matches[i] as RegExpExecArray;
      found.index = indexes[i] as number;
      found.input = text;
      found.groups = groups[i] as never;
    }
    for (const named of groups) setPrototypeOf(named, null);
    if (nextIndex === undefined) heldText = undefined;
    else isDense = count > BATCH_GROWTH && nextIndex - start < count * MIN_CHARS_PER_MATCH;
    [from, count] = [nextIndex, Math.min(count * BATCH_GROWTH, MAX_BATCH_MATCHES)];
    return matches as RegExpExecArray[];
  }

  matcher.exec = () => {
    if (next < ready.length) return ready[next++] as RegExpExecArray;
    const start = from;
    if (start === undefined) return null;
    const batch = isDense ? undefined : attempt(() => fetchBatch(start));
    if (batch) [ready, next] = [batch, 0];
    else Object.assign(matcher, { exec, lastIndex: start });
    return matcher.exec(text);
  };
  return matcher;
}

function matchLong(regexp: RegExp, text: string): unknown {
  const offload = canOffload(regexp) && regexp.global;
  const found = offload ? attempt(() => callBuiltin("match", stageText(text), patternOf(regexp))) : undefined;
  return found === undefined ? match.call(regexp, text) : found;
}

function matchAllLong(regexp: RegExp, text: string): unknown {
  if (!canOffload(regexp) || !regexp.global) return matchAll.call(regexp, text);
  // QuickJS's `matchAll` searches with whatever its regex's species constructs.
  function Species(): RegExp {
    return matcherFor(regexp, text);
  }
  return matchAll.call({ constructor: { [Symbol.species]: Species }, flags: regexp.flags, lastIndex: 0 }, text);
}

function replaceLong(regexp: RegExp, text: string, replacement: never): string {
  if (!canOffload(regexp) || !regexp.global) return replace.call(regexp, text, replacement);
  if (typeof replacement !== "string") return replace.call(matcherFor(regexp, text), text, replacement);
  const replaced = attempt(() => callBuiltin("replace", stageText(text), patternOf(regexp), replacement));
  return replaced ?? replace.call(regexp, text, replacement);
}

function splitLong(regexp: RegExp, text: string, limit?: number): string[] {
  const offload = limit === undefined && canOffload(regexp);
  const pieces = offload ? attempt(() => callBuiltin("split", stageText(text), patternOf(regexp))) : undefined;
  return pieces ?? split.call(regexp, text, limit);
}

export function offloadRegExps(): void {
  const searches = [
    [Symbol.match, matchLong],
    [Symbol.matchAll, matchAllLong],
    [Symbol.replace, replaceLong],
    [Symbol.split, splitLong],
  ] as const;
  for (const [key, searchLong] of searches) {
    const search = prototype[key] as (text: unknown, argument: unknown) => unknown;
    Object.assign(prototype, {
      [key](this: RegExp, text: unknown, argument: never) {
        if (typeof text === "string" && text.length >= MIN_TEXT_CHARS) return searchLong(this, text, argument);
        return search.call(this, text, argument);
      },
    });
  }
}
