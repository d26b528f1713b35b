import { structuredPatch } from "diff";

export const CONTEXT_LINES = 4;
/** The search costs the square of this, so a larger change is shown as one block replaced by another. */
const MAX_EDIT_LENGTH = 400;
const NO_NEWLINE = "\\ No newline at end of file";

export interface Hunk {
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  lines: string[];
}

function marked(sign: string, text: string): { lines: string[]; count: number } {
  const lines = text.split("\n").map((line) => sign + line);
  const endsLine = lines.at(-1) === sign;
  return endsLine
    ? { lines: lines.slice(0, -1), count: lines.length - 1 }
    : { lines: [...lines, NO_NEWLINE], count: lines.length };
}

export function diffHunks(before: string, after: string): Hunk[] {
  const options = { context: CONTEXT_LINES, maxEditLength: MAX_EDIT_LENGTH };
  const patch = structuredPatch("", "", before, after, "", "", options);
  if (patch) return patch.hunks;
  const [removed, added] = [marked("-", before), marked("+", after)];
  return [
    {
      oldStart: 1,
      oldLines: removed.count,
      newStart: 1,
      newLines: added.count,
      lines: removed.lines.concat(added.lines),
    },
  ];
}

export function unifiedDiff(name: string, hunks: readonly Hunk[]): string {
  const range = (start: number, count: number): string => `${count === 0 ? start - 1 : start},${count}`;
  const blocks = hunks.map(
    (hunk) =>
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@\n${hunk.lines.join("\n")}\n`,
  );
  return `--- ${name}\n+++ ${name}\n${blocks.join("")}`;
}

export function diffBytes(name: string, before: Uint8Array | undefined, after: Uint8Array): string {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return unifiedDiff(name, diffHunks(decoder.decode(before), decoder.decode(after)));
}
