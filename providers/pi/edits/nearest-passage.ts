// Finds the passage of a file that is most like a text. One linear pass picks a few places by shared trigrams, and an
// edit distance over a bounded region at each decides. Both ignore whitespace, backslashes and case.

import { KiB } from "../../../guest-types/limits.js";
import { LINE_FEED } from "../../../platform/diff/byte-lines.js";
import { sharedBytes } from "../../../platform/diff/shared-ends.js";
import { STEP_BYTES, type Steps } from "../../../platform/scheduler/steps.js";
import { BACKSLASH, SPACE } from "./folded-text.js";

/** Of a longer text, only the part around its first difference is aligned. */
const ALIGNED_BYTES = 900;
/** How much of that part comes before the difference, at most. */
const LEAD_BYTES = 200;
const SCANNED_BYTES = 64 * KiB;
const MAX_SLACK_BYTES = 8 * KiB;
const HASH_BITS = 18;
const MAX_CANDIDATES = 8;
const MIN_SIMILARITY = 0.6;
/** A shorter first or last line says too little about where a text starts or ends. */
const MIN_EDGE_LINE_BYTES = 8;

/** Maps each byte to the lower-case form in which it is compared, or to 0 if it is ignored. */
const COMPARED = Uint8Array.from({ length: 256 }, (_, byte) => {
  if (byte <= SPACE || byte === BACKSLASH) return 0;
  return byte < 0x80 ? String.fromCharCode(byte).toLowerCase().charCodeAt(0) : byte;
});

export interface Span {
  start: number;
  end: number;
}

interface Alignment extends Span {
  /** The similarity ranges from 0 to 1. */
  similarity: number;
}

export interface Passage extends Alignment {
  /** The text that was sought, or the part of a long one that this passage stands for. */
  sought: Buffer;
  /** The start of a later passage that is as similar. */
  tiedStart?: number;
}

/** A position of the window: how many trigrams it shared, and how many compared bytes preceded its end. */
interface Candidate extends Span {
  shared: number;
  count: number;
}

/** The offsets of the bytes that are compared. */
function comparedOffsets(bytes: Buffer, start = 0, end = bytes.length): number[] {
  const offsets: number[] = [];
  for (let at = Math.max(0, start); at < Math.min(end, bytes.length); at++)
    if (COMPARED[bytes[at] as number] !== 0) offsets.push(at);
  return offsets;
}

/** A window as long as the sought text, which slides over a file and counts the trigrams that the two share. */
class TrigramWindow {
  readonly size: number;
  /** The best places that do not overlap, in the file's order. */
  readonly candidates: Candidate[] = [];
  /** For each trigram's hash: how many more of it the sought text has than the window. */
  readonly #wanted = new Int32Array(1 << HASH_BITS);
  /** Ring buffers of the window's hashes and their offsets in the file. */
  readonly #hashes: Int32Array;
  readonly #offsets: Int32Array;
  readonly #mask: number;
  #state = { gram: 0, slot: 0, count: 0, shared: 0, least: 1 };

  constructor(sought: Buffer) {
    const offsets = comparedOffsets(sought);
    // One typo would spoil all trigrams of a very short text, so there pairs or single bytes are counted.
    const width = Math.min(offsets.length, offsets.length < 12 ? 2 : 3);
    this.#mask = 2 ** (8 * width) - 1;
    this.size = offsets.length - width + 1;
    this.#hashes = new Int32Array(this.size);
    this.#offsets = new Int32Array(this.size);
    let gram = 0;
    for (const [index, at] of offsets.entries()) {
      gram = ((gram << 8) | (COMPARED[sought[at] as number] as number)) & this.#mask;
      if (index >= width - 1) (this.#wanted[hashOf(gram)] as number)++;
    }
  }

  slide(file: Buffer, from: number, to: number): void {
    const [size, wanted, hashes, offsets, mask] = [this.size, this.#wanted, this.#hashes, this.#offsets, this.#mask];
    let { gram, slot, count, shared, least } = this.#state;
    for (let at = from; at < to; at++) {
      const byte = COMPARED[file[at] as number] as number;
      if (byte === 0) continue;
      gram = ((gram << 8) | byte) & mask;
      const hash = hashOf(gram);
      if (count++ >= size && ++(wanted[hashes[slot] as number] as number) > 0) shared--;
      hashes[slot] = hash;
      offsets[slot] = at;
      if (++slot === size) slot = 0;
      if ((wanted[hash] as number)-- > 0 && ++shared >= least)
        least = this.#offer(offsets[slot] as number, at + 1, shared, count) ?? least;
    }
    this.#state = { gram, slot, count, shared, least };
  }

  /** Adds a candidate if it is among the best, and then returns the lowest score that the next one needs. */
  #offer(start: number, end: number, shared: number, count: number): number | undefined {
    const { candidates } = this;
    const last = candidates[candidates.length - 1];
    if (last && count - last.count < this.size) {
      if (shared <= last.shared) return undefined;
      candidates.pop();
    }
    const scores = (): number[] => candidates.map((candidate) => candidate.shared);
    if (candidates.length === MAX_CANDIDATES) candidates.splice(scores().lastIndexOf(Math.min(...scores())), 1);
    candidates.push({ start, end, shared, count });
    return candidates.length === MAX_CANDIDATES ? Math.min(...scores()) + 1 : 1;
  }
}

function hashOf(gram: number): number {
  return Math.imul(gram, 0x9e3779b1) >>> (32 - HASH_BITS);
}

/** The span within `region` with the least edit distance to `sought` (Sellers' algorithm). Ties go to the one nearest `anchor`. */
function* align(file: Buffer, sought: Buffer, region: Span, anchor: number): Steps<Alignment | undefined> {
  const offsets = comparedOffsets(file, region.start, region.end);
  const text = Uint8Array.from(offsets, (at) => COMPARED[file[at] as number] as number);
  const pattern = comparedOffsets(sought).map((at) => COMPARED[sought[at] as number]);
  // For each end in the text: the distance of the best alignment so far, and where that alignment starts.
  const costs = new Int32Array(text.length + 1);
  const starts = Int32Array.from(costs.keys());
  for (const byte of pattern) {
    let [diagonalCost, diagonalStart] = [(costs[0] as number)++, 0];
    for (let end = 1; end <= text.length; end++) {
      const replaced = diagonalCost + (text[end - 1] === byte ? 0 : 1);
      const dropped = (costs[end] as number) + 1;
      const added = (costs[end - 1] as number) + 1;
      const cost = Math.min(replaced, dropped, added);
      const start = cost === replaced ? diagonalStart : (starts[cost === dropped ? end : end - 1] as number);
      diagonalCost = costs[end] as number;
      diagonalStart = starts[end] as number;
      costs[end] = cost;
      starts[end] = start;
    }
    yield;
  }
  let best: Alignment | undefined;
  for (let end = 1; end <= text.length; end++) {
    const start = offsets[starts[end] as number];
    const similarity = 1 - (costs[end] as number) / pattern.length;
    if (start === undefined || !(similarity > 0) || (best && similarity < best.similarity)) continue;
    if (!best || similarity > best.similarity || Math.abs(start - anchor) <= Math.abs(best.start - anchor))
      best = { start, end: (offsets[end - 1] as number) + 1, similarity };
  }
  return best;
}

/** An alignment drops a short first or last line rather than bridge lines that `sought` leaves out. This adds that line back. */
function withEdgeLines(file: Buffer, sought: Buffer, found: Alignment): Alignment {
  const lines = sought.toString().trim().split("\n");
  if (lines.length < 2 || found.similarity === 1 || found.similarity < MIN_SIMILARITY / 2) return found;
  const [first, last] = [lines[0], lines.at(-1)].map((line = "") => Buffer.from(line.trim())) as [Buffer, Buffer];
  const from = Math.max(0, found.start - ALIGNED_BYTES / 2);
  const near = file.subarray(from, found.end + ALIGNED_BYTES / 2);
  const firstAt = near.lastIndexOf(first, found.start - from);
  const lastAt = near.indexOf(last, Math.max(0, found.end - from - last.length));
  const hasFirst = firstAt >= 0 && first.length >= MIN_EDGE_LINE_BYTES;
  const hasLast = lastAt >= 0 && last.length >= MIN_EDGE_LINE_BYTES;
  return {
    start: hasFirst ? from + firstAt : found.start,
    end: hasLast ? from + lastAt + last.length : found.end,
    similarity: hasFirst && hasLast ? Math.max(found.similarity, MIN_SIMILARITY) : found.similarity,
  };
}

/** The start of a text, cut at the end of a line, or else of a word, if it is longer than `most`. */
function headOf(text: Buffer, most: number): Buffer {
  if (text.length <= most) return text;
  const ends = [LINE_FEED, SPACE].map((byte) => text.lastIndexOf(byte, most));
  return text.subarray(0, ends.find((end) => end > most / 2) ?? most);
}

/** Moves on from the aligned head of a long text to the place where the text first differs from the file. */
function* atFirstDifference(file: Buffer, whole: Buffer, head: Passage): Steps<Passage> {
  const text = whole.subarray(comparedOffsets(head.sought)[0]);
  const same = yield* sharedBytes(file.subarray(head.start), text, false);
  if (same <= LEAD_BYTES) return head;
  const lead = text.subarray(same - LEAD_BYTES, same);
  const skipped = same - LEAD_BYTES + lead.indexOf(lead.includes(LINE_FEED) ? LINE_FEED : SPACE) + 1;
  const sought = headOf(text.subarray(skipped), 3 * LEAD_BYTES);
  const start = head.start + skipped;
  const found = yield* align(file, sought, { start, end: start + 2 * ALIGNED_BYTES }, start);
  return found ? { ...found, sought } : head;
}

/** Gives undefined if no passage is similar enough. */
export function* nearestPassage(file: Buffer, whole: Buffer): Steps<Passage | undefined> {
  const sought = headOf(whole, ALIGNED_BYTES);
  if (comparedOffsets(sought).length === 0) return undefined;
  const window = new TrigramWindow(whole.subarray(0, SCANNED_BYTES));
  for (let at = 0; at < file.length; at += STEP_BYTES / 2) {
    yield;
    window.slide(file, at, Math.min(file.length, at + STEP_BYTES / 2));
  }
  const most = Math.max(...window.candidates.map(({ shared }) => shared));
  // Only the head of a long text is aligned, so there the trigrams of the whole decide.
  const least = sought === whole ? 0.75 * most : most;
  let best: Passage | undefined;
  for (const { start, end, shared } of window.candidates) {
    if (shared < least) continue;
    // The window may span any amount of whitespace, and the region must stay bounded.
    const anchor = Math.max(start, end - 8 * whole.length - KiB);
    const slack = Math.min(MAX_SLACK_BYTES, 4 * (window.size - shared) + LEAD_BYTES);
    const region = { start: anchor - slack, end: Math.min(end, anchor + MAX_SLACK_BYTES) + slack };
    const aligned = yield* align(file, sought, region, anchor);
    const found = aligned && withEdgeLines(file, sought, aligned);
    if (!found || found.similarity < MIN_SIMILARITY) continue;
    if (!best || found.similarity > best.similarity) best = { ...found, sought };
    else if (found.similarity === best.similarity && found.start >= best.end) best.tiedStart ??= found.start;
  }
  return best && sought !== whole ? yield* atFirstDifference(file, whole, best) : best;
}
