import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import type { RecallArgs } from "../inputs.js";
import { fold, splitNames, wordsOf } from "./words.js";

export type Query =
  | { kind: "everything" }
  /** `terms` find the matches in folded text. */
  | { kind: "words"; expression: string; terms: RegExp[] }
  /** A query that the index cannot answer scans the text of the entries. */
  | { kind: "scan"; patterns: RegExp[]; needsAll: boolean };

/** Matches any run of ASCII characters other than letters and digits. */
const BETWEEN_WORDS = "[\\0-/:-@[-`{-\\x7f]*";

/** `option` is how the caller asked for a regular expression. */
export function compileRegex(pattern: string, option = 'queryMode: "regex"'): RegExp {
  try {
    return new RegExp(pattern, "gimu");
  } catch {
    try {
      // Without `u`, needless escapes such as `\-` are allowed.
      return new RegExp(pattern, "gim");
    } catch (error) {
      throw new FabricError("invalid_regex", `${errorMessage(error)}.`, {
        hint: `Leave out ${option} to search for it as text.`,
      });
    }
  }
}

export function parseQuery({ query = "", queryMode = "literal", queryMatch = "any" }: RecallArgs): Query {
  if (queryMode === "regex" && query !== "") return { kind: "scan", patterns: [compileRegex(query)], needsAll: false };
  if (query.trim() === "") return { kind: "everything" };
  const given = queryMode === "phrase" ? [query.trim()] : [...new Set(query.trim().split(/\s+/))];
  const terms = given
    .map(fold)
    .map((term) => ({ whole: wordsOf(term), parts: wordsOf(splitNames(term)) }))
    .filter(({ whole }) => whole.length > 0);
  if (terms.length === 0) {
    const patterns = given.map((term) => new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "g"));
    return { kind: "scan", patterns, needsAll: queryMatch === "all" };
  }
  // Words hold only letters and digits, so within quotes none of the query is syntax.
  const spellings = terms.map(({ whole, parts }) =>
    [...new Set([whole, parts].map((words) => `"${words.join(" ")}"`))].join(" OR "),
  );
  return {
    kind: "words",
    expression: spellings.map((term) => `(${term})`).join(queryMatch === "all" ? " AND " : " OR "),
    terms: terms.map(({ parts }) => new RegExp(parts.join(BETWEEN_WORDS), "gi")),
  };
}
