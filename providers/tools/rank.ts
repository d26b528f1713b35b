import type { ActionInfo } from "../../guest-types/action.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { foldName } from "../../platform/values/nearest-name.js";

const NAME_WEIGHT = 4;
const EXACT_BONUS = 1000;
const PARTIAL_MATCH = 0.4;
const ARTICLES = ["a", "an", "the"];
/** A description that has the whole query this near its start names the action as well as a name does. */
const TITLE_CHARS = 24;

function termsOf(text: string): string[] {
  const words =
    text
      .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const meaningful = words.length > 1 ? words.filter((word) => !ARTICLES.includes(word)) : words;
  return meaningful.map((word) => (word.length > 3 ? word.replace(/s$/, "") : word));
}

/** `name` and `text` hold their terms between spaces, so that one search of a string finds a term or a part of one. */
interface Indexed {
  foldedRef: string;
  foldedName: string;
  name: string;
  text: string;
}

const indexed = new WeakMap<ActionInfo, Indexed>();

function indexOf(action: ActionInfo): Indexed {
  const spaced = (text: string): string => ` ${termsOf(text).join(" ")} `;
  const terms = indexed.get(action) ?? {
    foldedRef: foldName(action.ref),
    foldedName: foldName(action.name),
    name: spaced(action.ref),
    text: spaced(action.description),
  };
  indexed.set(action, terms);
  return terms;
}

function strength(terms: string, term: string): number {
  if (!terms.includes(term)) return 0;
  return terms.includes(` ${term} `) ? 1 : PARTIAL_MATCH;
}

/** Ranks the actions that match a query: exact names first, then by rare words, with names above descriptions. */
export function* rank(actions: readonly ActionInfo[], query: string): Steps<ActionInfo[]> {
  requireChars("The query", query, LIMITS.patternChars);
  yield* each(actions, indexOf);
  const wanted = foldName(query);
  const phrase = termsOf(query).join(" ");
  const scored = actions.map((action) => {
    const terms = indexOf(action);
    const nameScore = terms.foldedName === wanted ? EXACT_BONUS : 0;
    const phraseAt = phrase.includes(" ") ? terms.text.indexOf(` ${phrase} `) : -1;
    const isTitle = phraseAt >= 0 && phraseAt <= TITLE_CHARS;
    return { action, terms, isTitle, score: terms.foldedRef === wanted ? 2 * EXACT_BONUS : nameScore };
  });
  for (const term of [...new Set(termsOf(query))].slice(0, 32)) {
    const weights = scored.map(
      ({ terms, isTitle }) => NAME_WEIGHT * (Number(isTitle) + strength(terms.name, term)) + strength(terms.text, term),
    );
    const rarity = Math.log(1 + actions.length / (1 + weights.filter(Boolean).length));
    for (const [index, match] of scored.entries()) match.score += (weights[index] as number) * rarity;
    yield;
  }
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ action }) => action);
}
