// Finds the lines that differ. A comparison of two large texts is first cut down to small ones, by the bytes that they share.
import { diffLines } from "diff";
import { KiB, LIMITS } from "../../guest-types/limits.js";
import { STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { countLineFeeds, lineStart, pastLineFeeds } from "./byte-lines.js";
import { sharedBytes } from "./shared-ends.js";

/** A stretch of more than this is cut up first, if it can be. */
const SMALL_BYTES = 8 * KiB;
/** The search costs the square of the one and a multiple of the other. Past them, one block is shown as replaced by another. */
const [MAX_EDIT_LENGTH, MAX_SEARCHED_LINES] = [400, 5000];
const ANCHOR_LINES = 4;
const ANCHOR_TRIES = 12;
const MAX_ANCHOR_BYTES = 2 * KiB;

/** Whole lines of the old text, and those that stand in their place in the new one. `from` is their offset in the old. */
export interface ChangedRange {
  from: number;
  before: Buffer;
  after: Buffer;
}

/** Without the lines that are the same at both ends. */
function* trimmed({ from, before, after }: ChangedRange): Steps<ChangedRange> {
  const start = lineStart(before, yield* sharedBytes(before, after, false));
  const [removed, added] = [before.subarray(start), after.subarray(start)];
  let tail = yield* sharedBytes(removed, added, true);
  if ([removed, added].some((side) => lineStart(side, side.length - tail) !== side.length - tail))
    tail = removed.length - pastLineFeeds(removed, removed.length - tail, 1);
  return {
    from: from + start,
    before: removed.subarray(0, removed.length - tail),
    after: added.subarray(0, added.length - tail),
  };
}

function nearest(bytes: Buffer, part: Buffer, expected: number): number | undefined {
  const start = Math.max(0, expected - STEP_BYTES);
  const near = bytes.subarray(start, expected + STEP_BYTES);
  const places = [near.indexOf(part, expected - start), near.lastIndexOf(part, expected - start)];
  const found = places.filter((place) => place >= 0).map((place) => start + place);
  return found.sort((a, b) => Math.abs(a - expected) - Math.abs(b - expected))[0];
}

/** Cut in two near the middle, within a run of lines that both sides have. */
function* halves({ from, before, after }: ChangedRange): Steps<[ChangedRange, ChangedRange] | undefined> {
  let start = before.length >> 1;
  for (let tries = 0; tries < ANCHOR_TRIES; tries++) {
    yield;
    start = pastLineFeeds(before, start, ANCHOR_LINES);
    const cut = pastLineFeeds(before, start, ANCHOR_LINES);
    const end = pastLineFeeds(before, cut, ANCHOR_LINES);
    if (end === before.length) break;
    const found =
      end - start > MAX_ANCHOR_BYTES ? undefined : nearest(after, before.subarray(start - 1, end), start - 1);
    if (found === undefined) continue;
    const newCut = found + 1 + cut - start;
    return [
      { from, before: before.subarray(0, cut), after: after.subarray(0, newCut) },
      { from: from + cut, before: before.subarray(cut), after: after.subarray(newCut) },
    ];
  }
  return undefined;
}

/** Each run of lines that differ. */
function compared(stretch: ChangedRange): ChangedRange[] {
  const { from, before, after } = stretch;
  const lineCounts = [countLineFeeds(before), countLineFeeds(after)] as const;
  const isPlain = before.length === 0 || after.length === 0 || lineCounts[0] + lineCounts[1] > MAX_SEARCHED_LINES;
  // Read as Latin-1, lines are equal only if their bytes are, and lengths are those in bytes.
  const parts =
    !isPlain && diffLines(before.toString("latin1"), after.toString("latin1"), { maxEditLength: MAX_EDIT_LENGTH });
  if (!parts) return [stretch];
  const changes: ChangedRange[] = [];
  let [oldFrom, newFrom, oldTo, newTo] = [0, 0, 0, 0];
  for (const { added, removed, value } of [...parts, { added: false, removed: false, value: "" }]) {
    if (removed) oldTo += value.length;
    else if (added) newTo += value.length;
    else {
      if (oldTo > oldFrom || newTo > newFrom)
        changes.push({
          from: from + oldFrom,
          before: before.subarray(oldFrom, oldTo),
          after: after.subarray(newFrom, newTo),
        });
      oldFrom = oldTo += value.length;
      newFrom = newTo += value.length;
    }
  }
  return changes;
}

/** The runs of lines that differ within these stretches, in order. Undefined if they are too large to show. */
export function* changesIn(stretches: readonly ChangedRange[]): Steps<ChangedRange[] | undefined> {
  const changes: ChangedRange[] = [];
  const waiting = stretches.toReversed();
  let [bytes, lines] = [0, 0];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const stretch = yield* trimmed(next);
    const { before, after } = stretch;
    if (before.length + after.length === 0) continue;
    const parts = before.length + after.length > SMALL_BYTES && (yield* halves(stretch));
    if (parts) {
      waiting.push(parts[1], parts[0]);
      continue;
    }
    if (bytes + Math.max(before.length, after.length) > LIMITS.diffBytes) return undefined;
    for (const change of compared(stretch)) {
      changes.push(change);
      bytes += change.before.length + change.after.length;
      lines += countLineFeeds(change.before) + countLineFeeds(change.after);
    }
    if (lines > LIMITS.diffLines) return undefined;
    yield;
  }
  return changes;
}
