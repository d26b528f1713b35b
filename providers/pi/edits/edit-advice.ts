// Builds the advice in a failed edit's error, so that the next attempt can succeed without another read.

import { LINE_FEED } from "../../../platform/diff/byte-lines.js";
import { linesBetween } from "../../../platform/diff/text-diff.js";
import { encodeUtf8 } from "../../../platform/fs/text-bytes.js";
import { isContinuation } from "../../../platform/process/utf8-edges.js";
import { STEP_BYTES, type Steps } from "../../../platform/scheduler/steps.js";
import { clip } from "../../../platform/values/clip.js";
import { BACKSLASH, type FoldedText, foldText } from "./folded-text.js";
import { nearestPassage, type Passage, type Span } from "./nearest-passage.js";
import { findAll } from "./occurrences.js";
import { describeDifferences } from "./text-differences.js";

/** How many occurrences of an ambiguous text are named. */
export const MAX_LISTED = 5;
const MAX_DIFFERENCES = 4;
const DIFFERENCE_CHARS = 300;
const SHOWN_BYTES = 900;
/** A passage is widened to whole lines by at most this much on each side, and to whole words by less. */
const LINE_MARGIN_BYTES = 120;
const WORD_MARGIN_BYTES = 40;
/** A shorter newText may well be elsewhere in the file by chance. */
const DISTINCTIVE_BYTES = 12;
/** Matches `12: `, `src/a.ts:12: `, `src/a.ts-12- `, or a number before a tab, an arrow or a bar. */
const LINE_NUMBER = /^ {0,8}(?:[^\s:]{1,200}:\d{1,9}: ?|[^\s:]{1,200}-\d{1,9}- |\d{1,9}(?:[:-] ?|[\t→]| ?\| ?))/gm;

const isInWord = (byte = 0): boolean => byte >= 0x80 || /[\w\\]/.test(String.fromCharCode(byte));

/** Gives the line numbers of offsets, which must be in ascending order. */
function* lineNumbers(bytes: Buffer, offsets: readonly number[]): Steps<number[]> {
  const numbers: number[] = [];
  let line = 1;
  let at = 0;
  for (const offset of offsets) {
    line += yield* linesBetween(bytes, at, offset);
    at = Math.max(at, offset);
    numbers.push(line);
  }
  return numbers;
}

export function* describeOccurrences(source: Buffer, starts: readonly number[], count: number): Steps<string> {
  const lines = [...new Set(yield* lineNumbers(source, starts.slice(0, MAX_LISTED)))];
  const which = count > MAX_LISTED ? `The first ${MAX_LISTED} are` : "They are";
  return `${which} on line${lines.length > 1 ? "s" : ""} ${lines.join(", ")}.`;
}

function* looselyFolded(text: string): Steps<Buffer> {
  return (yield* foldText(yield* encodeUtf8(text), true)).bytes;
}

/** Strips line-number prefixes, or gives undefined unless at least half of the lines have one. */
function withoutLineNumbers(text: string): string | undefined {
  if (text.length > STEP_BYTES / 4) return undefined;
  const numbered = text.match(LINE_NUMBER)?.length ?? 0;
  return 2 * numbered >= text.trimEnd().split("\n").length ? text.replace(LINE_NUMBER, "") : undefined;
}

/** Moves each end outwards over the bytes that pass `test`. An end that would move further than `maxBytes` stays. */
function widened(file: Buffer, span: Span, maxBytes: number, test: (byte?: number) => boolean): Span {
  let { start, end } = span;
  while (start > 0 && span.start - start <= maxBytes && test(file[start - 1])) start--;
  while (end < file.length && end - span.end <= maxBytes && test(file[end])) end++;
  return { start: span.start - start > maxBytes ? span.start : start, end: end - span.end > maxBytes ? span.end : end };
}

function wholeCharacters(file: Buffer, { start, end }: Span): Span {
  const characterStart = (at: number): number =>
    at - ([0, 1, 2, 3].find((back) => !isContinuation(file[at - back])) ?? 0);
  return { start: characterStart(start), end: characterStart(end) };
}

/** A passage whose letters differ may end inside the word that changed, so it is widened to whole words. */
function wholeWords(file: Buffer, passage: Passage): Span {
  const { start, end } = passage;
  const isTaken = passage.similarity < 1 ? isInWord : (byte?: number) => byte === BACKSLASH;
  const wide = widened(file, passage, WORD_MARGIN_BYTES, isTaken);
  return wholeCharacters(file, {
    start: isInWord(file[start]) ? wide.start : start,
    end: isInWord(file[end - 1]) ? wide.end : end,
  });
}

/** Gives the offset of newText, if its presence suggests that the edit has been made already. */
function* findAppliedEdit(
  file: Buffer,
  { oldText, newText }: Texts,
  passage: Passage | undefined,
): Steps<number | undefined> {
  const part = yield* looselyFolded(newText);
  if (part.length === 0) return undefined;
  // An edit that only removes text leaves a newText that was there before.
  const isRemnant = oldText.length > newText.length && oldText.length <= STEP_BYTES && oldText.includes(newText);
  const occurrences = function* (from: number, to: number): Steps<number[]> {
    const starts: number[] = [];
    const found = (at: number): number => (starts.push(from + at) < 2 ? at + part.length : file.length);
    yield* findAll(file.subarray(from, to), [{ part, found }]);
    return starts;
  };
  if (passage) {
    const { start, end } = passage;
    const overlap = isRemnant ? end - start : Math.ceil((end - start) / 2);
    const [at] =
      part.length < overlap
        ? []
        : yield* occurrences(Math.max(0, start + overlap - part.length), end - overlap + part.length);
    if (at !== undefined || isRemnant || passage.similarity === 1) return at;
  }
  const starts = part.length < DISTINCTIVE_BYTES ? [] : yield* occurrences(0, file.length);
  return starts.length === 1 ? starts[0] : undefined;
}

/** Quotes the passage from the file, under a heading that says where it is. */
function* excerpt(source: Buffer, { bytes: file, origins }: FoldedText, span: Span, isPart: boolean): Steps<string> {
  const lines = widened(file, span, LINE_MARGIN_BYTES, (byte) => byte !== LINE_FEED);
  const [from, to] = [origins?.[lines.start] ?? lines.start, origins?.[lines.end] ?? lines.end];
  const isCut = to - from > SHOWN_BYTES;
  const lastFeed = source.subarray(from, from + SHOWN_BYTES).lastIndexOf(LINE_FEED);
  const cutAt = from + (lastFeed > SHOWN_BYTES / 2 ? lastFeed : SHOWN_BYTES);
  const { start, end } = wholeCharacters(source, { start: from, end: isCut ? cutAt : to });
  // An edit takes LF for CRLF, and keeps a BOM.
  const text = source.toString("utf8", start, end).replace(/^\ufeff|\r(?=\n|$)/g, "");
  const [first, last] = yield* lineNumbers(source, [start, end]);
  const isWhole = [file[lines.start - 1], file[lines.end]].every((byte = LINE_FEED) => byte === LINE_FEED);
  const place = `${isWhole ? "" : "part of "}${first === last ? `line ${first}` : `lines ${first}-${last}`}`;
  let subject = isCut ? "The start of the nearest text" : "The nearest text";
  if (isPart) subject = "The nearest text, where it first differs,";
  const fence = ['"""', "```"].find((mark) => !text.includes(mark)) ?? "~~~~~~";
  return `${subject} is ${place}:\n${fence}\n${text}\n${fence}`;
}

interface Texts {
  oldText: string;
  newText: string;
}

/** Explains why oldText is not in `source`. `view` is the source loosely folded, so that no tolerated difference is named. */
export function* describeMiss(source: Buffer, view: FoldedText, edit: Texts): Steps<string> {
  const file = view.bytes;
  let sought = yield* looselyFolded(edit.oldText);
  let passage = yield* nearestPassage(file, sought);
  const differences: string[] = [];
  const unnumbered = withoutLineNumbers(edit.oldText);
  if (unnumbered !== undefined) {
    const plain = yield* looselyFolded(unnumbered);
    const other = yield* nearestPassage(file, plain);
    // The numbers may be part of the file, as the keys of a table are.
    if (other && other.similarity > (passage?.similarity ?? 0)) {
      [sought, passage] = [plain, other];
      differences.push("oldText has line-number prefixes, which are not in the file");
    }
  }
  const made = yield* findAppliedEdit(file, edit, passage);
  const advice: string[] = [];
  if (made !== undefined)
    advice.push(`newText is already at line ${yield* lineNumbers(file, [made])}, so the edit seems to have been made.`);
  if (!passage) return advice[0] ?? "Nothing in the file is close to it. Check the path, and read the file again.";

  const { start, end } = wholeWords(file, passage);
  advice.push(yield* excerpt(source, view, { start, end }, passage.sought.length < sought.length));
  const textAt = (from: number, to: number): string => file.toString("utf8", Math.max(0, from), to);
  const [before, after] = [textAt(start - LINE_MARGIN_BYTES, start), textAt(end, end + LINE_MARGIN_BYTES)];
  differences.push(...describeDifferences(passage.sought.toString(), before, textAt(start, end), after));
  if (differences.length > 0) {
    const more = differences.length > MAX_DIFFERENCES ? "; and more" : "";
    advice.push(`Differences: ${clip(differences.slice(0, MAX_DIFFERENCES).join("; ") + more, DIFFERENCE_CHARS)}.`);
  }
  if (passage.tiedStart !== undefined)
    advice.push(`Another passage, at line ${yield* lineNumbers(file, [passage.tiedStart])}, is as near.`);
  return advice.join("\n");
}
