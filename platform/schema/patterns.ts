// The patterns in a schema come from outside: they may be written for another regex engine, or backtrack without end.
import { FabricError } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema } from "../../guest-types/json-schema.js";
import { isMatchTimeout, matchWithTimeout } from "../timed-regex.js";
import { tryOr } from "../try-or.js";
import { mapSubschemas } from "./subschemas.js";

const MAX_MATCH_MS = 500;
const SKIPPED = "pattern skipped";
const MAY_BE_LOOSER = new RegExp(`"\\$ref":|"${SKIPPED}"`);

const INLINE_MODES = /^\(\?([ims]+)\)/;
const ANCHOR_OR_PUNCTUATION_ESCAPE = /\\(?:([AZz])|([ -/:-@[-`{-~]))/g;
const ANCHORS: Record<string, string> = { A: "^", Z: "$", z: "$" };

/** Other engines have anchors of their own, and take `\_` for `_`, which Unicode mode refuses. */
function withPortableEscapes(pattern: string): string {
  return pattern.replace(
    ANCHOR_OR_PUNCTUATION_ESCAPE,
    (_, anchor = "", mark: string) => ANCHORS[anchor] ?? `\\x${mark.charCodeAt(0).toString(16)}`,
  );
}

/** Drops Unicode mode only if the pattern does not compile with it, since `\p{L}` means something else without it. */
export function lenientRegExp(pattern: string, flags: string): RegExp {
  const [inline = "", modes = ""] = INLINE_MODES.exec(pattern) ?? [];
  const portable = withPortableEscapes(pattern.slice(inline.length)).replaceAll("(?P<", "(?<");
  try {
    return new RegExp(portable, flags + modes);
  } catch {
    return new RegExp(portable, modes);
  }
}

/**
 * What JavaScript takes for plain characters outside Unicode mode, and other engines do not: escapes such as `\p{Han}`
 * and `\h`, a class within a class as in `[[:alnum:]]`, a class that starts with `]`, and `{,3}`.
 */
const FOREIGN_SYNTAX =
  /\\(?![bBcdDfknrsStuvwWx])[A-Za-z]|\\[ux]\{|\[[^[\]]*\[[^[\]]*\][^[\]]*\]|\[:\^?[a-z]+:\]|\[\^?\]|\{,\d/;

function isForeign(pattern: unknown): boolean {
  if (typeof pattern !== "string") return false;
  const regExp = tryOr(() => lenientRegExp(pattern, "u"), undefined);
  return !regExp || (!regExp.unicode && FOREIGN_SYNTAX.test(regExp.source));
}

/** Leaves out the patterns of other dialects, and the rules that would refuse more without them. */
export function withoutForeignPatterns(schema: JsonSchema): JsonSchema {
  let isChanged = false;
  const skipped = mapSubschemas(schema, (part) => {
    const named = Object.entries(isRecord(part.patternProperties) ? part.patternProperties : {});
    const known = named.filter(([pattern]) => !isForeign(pattern));
    // Any key may be one that the skipped pattern admits.
    if (known.length < named.length) part.patternProperties = { ...Object.fromEntries(known), "(?:)": true };
    else if (!isForeign(part.pattern)) return part;
    if (isForeign(part.pattern)) delete part.pattern;
    isChanged = true;
    return { ...part, $comment: SKIPPED };
  });
  if (!isChanged) return schema;
  return mapSubschemas(skipped, (part) => {
    const mayBeLooser = (inner: unknown): boolean => MAY_BE_LOOSER.test(JSON.stringify(inner) ?? "");
    if (mayBeLooser(part.not)) delete part.not;
    if (mayBeLooser(part.if)) delete part.if;
    if (mayBeLooser(part.contains)) delete part.maxContains;
    const { oneOf, ...others } = part;
    return mayBeLooser(oneOf) ? { ...others, allOf: [...(part.allOf ?? []), { anyOf: oneOf }] } : part;
  });
}

/** Whether a pattern repeats a group or has three or more unbounded quantifiers. */
export function mayBacktrack(pattern: string): boolean {
  return /\)[*+{]/.test(pattern) || pattern.split(/[*+]|,\}/).length > 3;
}

export function withinMatchLimit<T>(work: () => T): T {
  try {
    return matchWithTimeout(work, MAX_MATCH_MS);
  } catch (error) {
    if (!isMatchTimeout(error)) throw error;
    const message = `A text took more than ${MAX_MATCH_MS} ms to test against its pattern.`;
    throw new FabricError("invalid_arguments", message, {
      hint: "It most likely does not match. See the pattern with tools.describe.",
    });
  }
}
