import { distance } from "fastest-levenshtein";
import { LIMITS } from "../../guest-types/limits.js";

/** A name without the differences that people and models blur: case, `_` and `-`. A text too long for a name stays as it is. */
export function foldName(name: string): string {
  return name.length > LIMITS.nameChars ? name : name.replace(/[_\-\s]/g, "").toLowerCase();
}

function maxTypos(length: number): number {
  if (length <= 3) return 1;
  return length <= 8 ? 2 : 3;
}

/** The candidate that `name` is most likely a typo of, if any is close. */
export function nearestName(name: string, candidates: Iterable<string>): string | undefined {
  const wanted = foldName(name);
  let best: string | undefined;
  let bestDistance = maxTypos(wanted.length) + 1;
  for (const candidate of candidates) {
    const folded = foldName(candidate);
    if (Math.abs(folded.length - wanted.length) >= bestDistance) continue;
    const gap = distance(wanted, folded);
    if (gap < bestDistance && gap < wanted.length) {
      best = candidate;
      bestDistance = gap;
    }
  }
  return best;
}

export const LISTED_NAMES = 12;

/** Names for a message, cut short when there are many. */
export function listNames(names: readonly string[], most = LISTED_NAMES): string {
  const more = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/** Advice for a name that is not one of `candidates`: the nearest, or else all of them after `lead`. */
export function suggestName(name: string, candidates: readonly string[], lead: string): string {
  const nearest = nearestName(name, candidates);
  if (nearest !== undefined) return `Did you mean "${nearest}"?`;
  return candidates.length > 0 ? `${lead} ${listNames(candidates)}.` : "";
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
