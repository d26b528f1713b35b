// Finds the lines that differ. `diff` cannot be paused, and blocks for hundreds of milliseconds on a large file. So large
// texts are first split into small ranges at anchors, which are runs of lines that both sides have.
import { diffLines } from "diff";
import { KiB, LIMITS } from "../../guest-types/limits.js";
import { STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { countLineFeeds, lineStart, pastLineFeeds } from "./byte-lines.js";
import { sharedBytes } from "./shared-ends.js";

/** A range larger than this is split at an anchor, if one is found. */
const SMALL_BYTES = 8 * KiB;
/** Myers' algorithm is quadratic in the edit length. Past either limit, a range is shown as replaced whole. */
const MAX_EDIT_LENGTH = 400;
const MAX_SEARCHED_LINES = 5000;
const ANCHOR_LINES = 4;
const ANCHOR_TRIES = 12;
const MAX_ANCHOR_BYTES = 2 * KiB;

/** Whole lines of the old text, and the lines that replace them. `from` is their offset in the old text. */
export interface ChangedRange {
  from: number;
  before: Buffer;
  after: Buffer;
}

/** Drops the lines that both sides share at the start and at the end. */
function* trimSharedLines({ from, before, after }: ChangedRange): Steps<ChangedRange> {
  const start = lineStart(before, yield* sharedBytes(before, after, false));
  const removed = before.subarray(start);
  const added = after.subarray(start);
  let tail = yield* sharedBytes(removed, added, true);
  if ([removed, added].some((side) => lineStart(side, side.length - tail) !== side.length - tail))
    tail = removed.length - pastLineFeeds(removed, removed.length - tail, 1);
  return {
    from: from + start,
    before: removed.subarray(0, removed.length - tail),
    after: added.subarray(0, added.length - tail),
  };
}

function nearestIndexOf(bytes: Buffer, part: Buffer, expected: number): number | undefined {
  const start = Math.max(0, expected - STEP_BYTES);
  const near = bytes.subarray(start, expected + STEP_BYTES);
  const places = [near.indexOf(part, expected - start), near.lastIndexOf(part, expected - start)];
  const found = places.filter((place) => place >= 0).map((place) => start + place);
  return found.sort((a, b) => Math.abs(a - expected) - Math.abs(b - expected))[0];
}

/** Splits a range in two at an anchor near its middle. Undefined if there is none. */
function* splitAtAnchor({ from, before, after }: ChangedRange): Steps<[ChangedRange, ChangedRange] | undefined> {
  let start = before.length >> 1;
  for (let tries = 0; tries < ANCHOR_TRIES; tries++) {
    yield;
    start = pastLineFeeds(before, start, ANCHOR_LINES);
    const cut = pastLineFeeds(before, start, ANCHOR_LINES);
    const end = pastLineFeeds(before, cut, ANCHOR_LINES);
    if (end === before.length) break;
    const found =
      end - start > MAX_ANCHOR_BYTES ? undefined : nearestIndexOf(after, before.subarray(start - 1, end), start - 1);
    if (found === undefined) continue;
    const newCut = found + 1 + cut - start;
    return [
      { from, before: before.subarray(0, cut), after: after.subarray(0, newCut) },
      { from: from + cut, before: before.subarray(cut), after: after.subarray(newCut) },
    ];
  }
  return undefined;
}

/** Returns each run of changed lines in a range. */
function diffRange(range: ChangedRange): ChangedRange[] {
  const { from, before, after } = range;
  if (before.length === 0 || after.length === 0) return [range];
  if (countLineFeeds(before) + countLineFeeds(after) > MAX_SEARCHED_LINES) return [range];
  // Read as Latin-1, lines are equal only if their bytes are, and lengths are those in bytes.
  const parts = diffLines(before.toString("latin1"), after.toString("latin1"), { maxEditLength: MAX_EDIT_LENGTH });
  if (!parts) return [range];
  const changes: ChangedRange[] = [];
  let oldAt = 0;
  let newAt = 0;
  for (const { added, removed, value } of parts) {
    const oldEnd = added ? oldAt : oldAt + value.length;
    const newEnd = removed ? newAt : newAt + value.length;
    if (added || removed)
      changes.push({
        from: from + oldAt,
        before: before.subarray(oldAt, oldEnd),
        after: after.subarray(newAt, newEnd),
      });
    oldAt = oldEnd;
    newAt = newEnd;
  }
  return changes;
}

/** The runs of lines that differ within these ranges, in order. Undefined if they are too large to show. */
export function* changesIn(ranges: readonly ChangedRange[]): Steps<ChangedRange[] | undefined> {
  const changes: ChangedRange[] = [];
  const stack = ranges.toReversed();
  let bytes = 0;
  let lines = 0;
  for (let next = stack.pop(); next; next = stack.pop()) {
    const range = yield* trimSharedLines(next);
    const { before, after } = range;
    if (before.length + after.length === 0) continue;
    const parts = before.length + after.length > SMALL_BYTES && (yield* splitAtAnchor(range));
    if (parts) {
      stack.push(parts[1], parts[0]);
      continue;
    }
    if (bytes + Math.max(before.length, after.length) > LIMITS.diffBytes) return undefined;
    for (const change of diffRange(range)) {
      changes.push(change);
      bytes += change.before.length + change.after.length;
      lines += countLineFeeds(change.before) + countLineFeeds(change.after);
    }
    if (lines > LIMITS.diffLines) return undefined;
    yield;
  }
  return changes;
}
