// The patterns in a schema come from outside: they may be written for another regex engine, or backtrack without end.
import { FabricError } from "../../guest-types/errors.js";
import { isMatchTimeout, matchWithTimeout } from "../timed-regex.js";

const MAX_MATCH_MS = 500;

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
