// Matching works on bytes, held as Latin-1 strings, so that what is not UTF-8 passes through untouched.
import { FabricError } from "../../guest-types/errors.js";

const BOM = "\xef\xbb\xbf";

export interface TextEdit {
  oldText: string;
  newText: string;
  all?: boolean;
}

/** A stretch of the original and the bytes that take its place. */
export interface Replacement {
  start: number;
  end: number;
  bytes: string;
  edit: number;
}

type Folding = [pattern: RegExp, fold: (match: string) => string];

const LINE_ENDINGS: Folding = [/\r\n/g, () => "\n"];
// In UTF-8: curly quotes, dashes, special spaces. Runs of blanks are matched whole, to keep the search linear.
const LOOK_ALIKES: Folding = [
  /[ \t]+(?:\r?\n)?|\r\n|\xe2\x80[\x82-\x8a\x90-\x95\x98-\x9f\xaf]|\xe2\x88\x92|\xc2\xa0|\xe3\x80\x80/g,
  (match) => {
    if (match.endsWith("\n")) return "\n";
    if (/^[ \t]/.test(match)) return match;
    return /[\x98-\x9b]$/.test(match) ? "'" : /[\x9c-\x9f]$/.test(match) ? '"' : /[\x90-\x95]$/.test(match) ? "-" : " ";
  },
];

/** A text with some differences folded away, which can tell where each of its offsets lies in the original. */
class FoldedText {
  readonly text: string;
  readonly #ends: number[] = [];
  readonly #shifts: number[] = [];

  constructor(source: string, [pattern, fold]: Folding) {
    let shift = 0;
    this.text = source.replace(pattern, (match: string, at: number) => {
      const folded = fold(match);
      if (folded.length === match.length) return folded;
      this.#ends.push(at - shift + folded.length);
      shift += match.length - folded.length;
      this.#shifts.push(shift);
      return folded;
    });
  }

  sourceOffset(offset: number): number {
    let [low, high] = [0, this.#ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#ends[middle] as number) <= offset) low = middle + 1;
      else high = middle;
    }
    return offset + (this.#shifts[low - 1] ?? 0);
  }
}

function occurrences(text: string, part: string, overlapping: boolean): number[] {
  const found: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) found.push(at);
  const second = overlapping && found.length === 1 ? text.indexOf(part, (found[0] as number) + 1) : -1;
  return second >= 0 ? [...found, second] : found;
}

function failure(message: string): FabricError {
  return new FabricError("edit_failed", message);
}

/** Finds what each edit replaces in the original. An exact match wins; look-alike characters are the fallback. */
export function matchEdits(source: string, edits: readonly TextEdit[], path: string): Replacement[] {
  const single = edits.length === 1;
  const asBytes = (text: string): string => Buffer.from(text).toString("latin1");
  const views = new Map<Folding, FoldedText>();
  const replacements = edits.flatMap(({ oldText, newText, all }, edit) => {
    // The file's BOM stays, whether or not the texts were copied with it.
    const startsFile = source.startsWith(BOM) && oldText.startsWith("\ufeff");
    const [wanted, given] = [oldText, newText].map((text) =>
      asBytes(startsFile ? text.replace(/^\ufeff/, "") : text),
    ) as [string, string];
    if (wanted === "") throw failure(`${single ? "" : `edits[${edit}].`}oldText must not be empty in ${path}.`);
    for (const folding of [LINE_ENDINGS, LOOK_ALIKES]) {
      const view = views.get(folding) ?? new FoldedText(source, folding);
      views.set(folding, view);
      const part = wanted.replace(...folding);
      const found = occurrences(view.text, part, !all);
      if (found.length > 1 && !all) {
        const [what, rule] = single ? ["the text", "The text"] : [`edits[${edit}]`, "Each oldText"];
        throw failure(
          `Found ${found.length} occurrences of ${what} in ${path}. ${rule} must be unique. Please provide more context to make it unique.`,
        );
      }
      if (found.length === 0) continue;
      const endingAt = lineEndings(source);
      return found.map((at) => {
        const start = view.sourceOffset(at);
        const bytes = given.includes("\n") ? given.replace(/\r?\n/g, endingAt(start)) : given;
        return { start, end: view.sourceOffset(at + part.length), bytes, edit };
      });
    }
    const [what, rule] = single ? ["the exact text", "old text"] : [`edits[${edit}]`, "oldText"];
    throw failure(
      `Could not find ${what} in ${path}. The ${rule} must match exactly including all whitespace and newlines.`,
    );
  });
  replacements.sort((a, b) => a.start - b.start);
  replacements.forEach(({ start, edit }, index) => {
    const previous = replacements[index - 1];
    if (!previous || previous.end <= start) return;
    throw failure(
      `edits[${previous.edit}] and edits[${edit}] overlap in ${path}. Merge them into one edit or target disjoint regions.`,
    );
  });
  return replacements;
}

/** For rising offsets: the ending of the line that holds each, or of the last line that has one. */
function lineEndings(source: string): (offset: number) => string {
  const lastFeed = source.lastIndexOf("\n");
  let feed = -1;
  return (offset) => {
    if (feed < offset) feed = offset > lastFeed ? lastFeed : source.indexOf("\n", offset);
    return source[feed - 1] === "\r" ? "\r\n" : "\n";
  };
}

/** The stretch of `source` from `from` to `to`, with these replacements made in it. */
export function applyReplacements(
  source: string,
  replacements: readonly Replacement[],
  from = 0,
  to = source.length,
): string {
  let result = "";
  let copied = from;
  for (const { start, end, bytes } of replacements) {
    result += source.slice(copied, start) + bytes;
    copied = end;
  }
  return result + source.slice(copied, to);
}
