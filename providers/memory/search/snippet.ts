import type { Hit } from "../outputs.js";
import type { Query } from "./query.js";
import { tryMatch } from "./scan.js";
import { fold, splitNames, unfold } from "./words.js";

const SNIPPET_CHARS = 240;
const LEAD_CHARS = 60;
const MATCHES_PER_TERM = 20;
const MAX_HIGHLIGHTS = 8;
const TIMEOUT_MS = 100;

interface TermMatch {
  start: number;
  end: number;
  term: number;
}

/** Returns the nearest offset at or before `offset` that does not split a surrogate pair. */
export function characterBoundary(text: string, offset: number): number {
  return offset > 0 && (text.codePointAt(offset - 1) ?? 0) > 0xffff ? offset - 1 : offset;
}

function isWordEdge(folded: string, at: number): boolean {
  const before = folded.slice(Math.max(0, at - 2), at);
  if (!/^[a-z\d\u0080-\uffff]{2}$/i.test(before.slice(-1) + folded.charAt(at)) || /\\[nt]/.test(before)) return true;
  return splitNames(folded.slice(at - 1, at + 3))[1] === " ";
}

/** Returns the first matches of each pattern, sorted and without overlaps. */
function find(text: string, patterns: RegExp[], accepts: (start: number, end: number) => boolean): TermMatch[] {
  const found: TermMatch[] = [];
  const until = Date.now() + TIMEOUT_MS;
  for (const [term, pattern] of patterns.entries()) {
    if (found.length > 0 && Date.now() > until) break;
    let left = MATCHES_PER_TERM;
    for (const { index: start, 0: match } of text.matchAll(pattern)) {
      if (!accepts(start, start + match.length)) continue;
      found.push({ start, end: start + match.length, term });
      if (--left === 0) break;
    }
  }
  let reached = 0;
  return found
    .sort((a, b) => a.start - b.start || b.end - a.end)
    .filter(({ start, end }) => {
      if (start < reached) return false;
      reached = end;
      return true;
    });
}

function matchesIn(text: string, query: Query): TermMatch[] {
  if (query.kind === "everything") return [];
  if (query.kind === "scan") return tryMatch(() => find(text, query.patterns, () => true), 10 * TIMEOUT_MS) ?? [];
  const folded = fold(text);
  const found = find(folded, query.terms, (start, end) => isWordEdge(folded, start) && isWordEdge(folded, end));
  return unfold(text, found);
}

/** Returns the part of a text that shows the most terms of the query. */
export function snippetOf(text: string, query: Query): Pick<Hit, "snippet" | "highlights" | "textOffset"> {
  const found = matchesIn(text, query);
  const termsFrom = (first: TermMatch): number =>
    new Set(
      found
        .filter(({ start, end }) => start >= first.start && end <= first.start + SNIPPET_CHARS - LEAD_CHARS)
        .map(({ term }) => term),
    ).size;
  const termCounts = found.map(termsFrom);
  const best = found[termCounts.indexOf(Math.max(...termCounts))]?.start ?? 0;
  const from = characterBoundary(text, Math.max(0, Math.min(best - LEAD_CHARS, text.length - SNIPPET_CHARS)));
  const to = characterBoundary(text, Math.min(text.length, from + SNIPPET_CHARS));
  const lead = from > 0 ? "…" : "";
  const highlights = found
    .filter(({ start, end }) => start >= from && start < to && end > start)
    .slice(0, MAX_HIGHLIGHTS)
    .map(({ start, end }) => [start, Math.min(end, to)].map((offset) => offset - from + lead.length));
  return { snippet: lead + text.slice(from, to) + (to < text.length ? "…" : ""), highlights, textOffset: from };
}
