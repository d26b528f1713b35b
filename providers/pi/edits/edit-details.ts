import { LIMITS } from "../../../guest-types/limits.js";
import { lineStart, pastLineFeeds } from "../../../platform/diff/byte-lines.js";
import type { ChangedRange } from "../../../platform/diff/changed-ranges.js";
import { type Hunk, hunksOf, linesBetween, TOO_LARGE, unifiedDiff } from "../../../platform/diff/text-diff.js";
import { STEP_ITEMS, type Steps } from "../../../platform/scheduler/steps.js";
import type { Match } from "./match-edits.js";

/** `texts[i]` is the replacement of `matches[i]`. */
interface Edited {
  before: Buffer;
  after: Buffer;
  matches: readonly Match[];
  texts: readonly Buffer[];
}

/** Gives the lines that the matches touch, which alone need diffing, or undefined if they are too many. */
function* stretchesOf({ before, after, matches, texts }: Edited): Steps<ChangedRange[] | undefined> {
  const stretches: ChangedRange[] = [];
  let [from, to, newFrom, growth, changedLines] = [0, 0, 0, 0, 0];
  const close = (): void => {
    if (to > from)
      stretches.push({ from, before: before.subarray(from, to), after: after.subarray(newFrom, to + growth) });
  };
  for (const [index, { start, end }] of matches.entries()) {
    // Another match in the same line adds no lines, and that line may be long.
    if (end >= to) {
      if (++changedLines > LIMITS.diffLines / 2) return undefined;
      const first = start < to ? from : lineStart(before, start);
      if (first > to) {
        close();
        [from, newFrom] = [first, first + growth];
      }
      to = pastLineFeeds(before, end, 1);
      yield;
    } else if (index % STEP_ITEMS === 0) yield;
    growth += (texts[index] as Buffer).length - (end - start);
  }
  close();
  return stretches;
}

function* numbered(hunks: readonly Hunk[]): Steps<string> {
  const last = hunks.at(-1);
  const width = String(last ? Math.max(last.oldStart + last.oldLines, last.newStart + last.newLines) - 1 : 0).length;
  const rows: string[] = [];
  for (const { oldStart, newStart, lines } of hunks) {
    if (rows.length > 0) rows.push(` ${" ".repeat(width)} ...`);
    let [oldLine, newLine] = [oldStart, newStart];
    for (const line of lines) {
      if (line.startsWith("\\")) continue;
      const number = line.startsWith("+") ? newLine++ : oldLine++;
      if (line.startsWith(" ")) newLine++;
      rows.push(`${line[0]}${String(number).padStart(width)} ${line.slice(1, line.endsWith("\r") ? -1 : undefined)}`);
      if (rows.length % STEP_ITEMS === 0) yield;
    }
  }
  return rows.join("\n");
}

/** An edit's `details`: `patch` is a unified diff, and `diff` has a sign and a line number on each line. */
export function* editDetails(
  edited: Edited,
  path: string,
): Steps<{ diff: string; patch: string; firstChangedLine: number }> {
  const stretches = yield* stretchesOf(edited);
  const hunks = stretches && (yield* hunksOf(edited.before, stretches));
  if (!hunks) {
    const linesAbove = yield* linesBetween(edited.before, 0, edited.matches[0]?.start ?? 0);
    return { diff: TOO_LARGE, patch: TOO_LARGE, firstChangedLine: linesAbove + 1 };
  }
  const firstChangedLine =
    (hunks[0]?.newStart ?? 1) + (hunks[0]?.lines.findIndex((line) => !line.startsWith(" ")) ?? 0);
  const diff = yield* numbered(hunks);
  yield;
  return { diff, patch: unifiedDiff(path, hunks), firstChangedLine };
}
