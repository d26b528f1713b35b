import { LIMITS } from "../../guest-types/limits.js";
import { atOnce, STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { countLineFeeds, lineStart, pastLineFeeds } from "./byte-lines.js";
import { type ChangedRange, changesIn } from "./changed-ranges.js";

export const TOO_LARGE = "[The change is too large to show as a diff.]";
const CONTEXT_LINES = 4;
const NO_NEWLINE = "\\ No newline at end of file";

export interface Hunk {
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  lines: string[];
}

export function* linesBetween(bytes: Buffer, from: number, to: number): Steps<number> {
  let count = 0;
  for (let at = from; at < to; at += STEP_BYTES) {
    count += countLineFeeds(bytes, at, Math.min(to, at + STEP_BYTES));
    yield;
  }
  return count;
}

function addLines(hunk: Hunk, sign: string, bytes: Buffer): void {
  if (bytes.length === 0) return;
  const lines = bytes.toString().split("\n");
  const endsWithNewline = lines.at(-1) === "";
  if (endsWithNewline) lines.pop();
  for (const line of lines) hunk.lines.push(sign + line);
  if (!endsWithNewline) hunk.lines.push(NO_NEWLINE);
  if (sign !== "+") hunk.oldLines += lines.length;
  if (sign !== "-") hunk.newLines += lines.length;
}

/**
 * The hunks of a change to `source` that lies within these ranges, in order. Undefined if it is too large to show.
 * Context comes from the whole source, since git takes a hunk that has none after it to end the file.
 */
export function* hunksOf(source: Buffer, ranges: readonly ChangedRange[]): Steps<Hunk[] | undefined> {
  const changes = yield* changesIn(ranges);
  if (!changes) return undefined;
  const hunks: Hunk[] = [];
  let shownTo = 0;
  let bytesShown = 0;
  let linesShown = 0;
  let hunk: Hunk | undefined;
  for (const [index, { from, before, after }] of changes.entries()) {
    if (!hunk) {
      const start = lineStart(source, from, CONTEXT_LINES);
      const skipped = yield* linesBetween(source, shownTo, start);
      const { oldStart = 1, oldLines = 0, newStart = 1, newLines = 0 } = hunks.at(-1) ?? {};
      hunk = {
        oldStart: oldStart + oldLines + skipped,
        oldLines: 0,
        newStart: newStart + newLines + skipped,
        newLines: 0,
        lines: [],
      };
      hunks.push(hunk);
      shownTo = start;
    }
    const end = from + before.length;
    const next = changes[index + 1];
    const contextEnd = pastLineFeeds(source, end, CONTEXT_LINES);
    const endsHunk = !next || next.from > pastLineFeeds(source, contextEnd, CONTEXT_LINES);
    const pieces = [
      [" ", source.subarray(shownTo, from)],
      ["-", before],
      ["+", after],
      [" ", source.subarray(end, endsHunk ? contextEnd : end)],
    ] as const;
    for (const [sign, bytes] of pieces) {
      bytesShown += bytes.length;
      if (bytesShown > LIMITS.diffBytes) return undefined;
      linesShown += countLineFeeds(bytes);
      if (linesShown > LIMITS.diffLines) return undefined;
      addLines(hunk, sign, bytes);
    }
    shownTo = endsHunk ? contextEnd : end;
    if (endsHunk) hunk = undefined;
    yield;
  }
  return hunks;
}

export function unifiedDiff(name: string, hunks: readonly Hunk[]): string {
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  const blocks = hunks.map(
    (hunk) =>
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@\n${hunk.lines.join("\n")}\n`,
  );
  return `--- ${name}\n+++ ${name}\n${blocks.join("")}`;
}

/** Undefined if the change is too large to show. */
export function* diffInSteps(name: string, before: Buffer = Buffer.alloc(0), after: Buffer): Steps<string | undefined> {
  const hunks = yield* hunksOf(before, [{ from: 0, before, after }]);
  return hunks && unifiedDiff(name, hunks);
}

export function diffBytes(name: string, before: Buffer | undefined, after: Buffer): string {
  return atOnce(diffInSteps(name, before, after)) ?? `${unifiedDiff(name, [])}${TOO_LARGE}\n`;
}
