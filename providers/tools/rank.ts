import type { ActionInfo } from "../../guest-types/action.js";
import { foldName } from "../../guest-types/nearest-name.js";

const NAME_WEIGHT = 4;
const EXACT_BONUS = 1000;

function termsOf(text: string): string[] {
  const words =
    text
      .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.map((word) => (word.length > 3 ? word.replace(/s$/, "") : word));
}

const indexed = new WeakMap<ActionInfo, { name: string[]; text: string[] }>();

function indexOf(action: ActionInfo): { name: string[]; text: string[] } {
  const terms = indexed.get(action) ?? { name: termsOf(action.ref), text: termsOf(action.description) };
  indexed.set(action, terms);
  return terms;
}

function strength(terms: string[], term: string): number {
  return terms.includes(term) ? 1 : terms.some((other) => other.includes(term)) ? 0.4 : 0;
}

/** The actions that match a query, best first: exact names, then by rare words, with names above descriptions. */
export function rank(actions: readonly ActionInfo[], query: string): ActionInfo[] {
  const wanted = foldName(query);
  const scored = actions.map((action) => ({
    action,
    score: foldName(action.ref) === wanted ? 2 * EXACT_BONUS : foldName(action.name) === wanted ? EXACT_BONUS : 0,
  }));
  for (const term of [...new Set(termsOf(query))].slice(0, 32)) {
    const weights = actions
      .map(indexOf)
      .map(({ name, text }) => NAME_WEIGHT * strength(name, term) + strength(text, term));
    const rarity = Math.log(1 + actions.length / (1 + weights.filter(Boolean).length));
    for (const [index, entry] of scored.entries()) entry.score += (weights[index] as number) * rarity;
  }
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ action }) => action);
}
