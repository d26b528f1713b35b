import { MiB } from "../../guest-types/limits.js";
import { CONTEXT_LINES, diffHunks, type Hunk, unifiedDiff } from "../../guest-types/text-diff.js";
import { applyReplacements, type Replacement } from "./match-edits.js";

const MAX_REPLACEMENTS = 20_000;
const MAX_COMPARED_BYTES = 2 * MiB;
export const TOO_LARGE = "[The change is too large to show as a diff.]";

interface Region {
  from: number;
  to: number;
  replacements: Replacement[];
}

/** The stretches around the replacements, with their context lines. Only these need comparing. */
function regionsOf(source: string, replacements: readonly Replacement[]): Region[] {
  const regions: Region[] = [];
  for (const replacement of replacements) {
    const last = regions.at(-1);
    let from = replacement.start;
    const floor = last?.to ?? 0;
    for (let lines = 0; lines <= CONTEXT_LINES && from >= floor; lines++)
      from = from > 0 ? source.lastIndexOf("\n", from - 1) : -1;
    const region = last && from + 1 <= last.to ? last : { from: from + 1, to: 0, replacements: [] };
    if (region !== last) regions.push(region);
    region.replacements.push(replacement);
    if (region.to === source.length) continue;
    region.to = replacement.end;
    for (let lines = 0; lines <= CONTEXT_LINES; lines++)
      region.to = source.indexOf("\n", region.to) + 1 || source.length;
  }
  return regions;
}

function countLines(text: string, from = 0, to = text.length): number {
  let count = 0;
  for (let at = text.indexOf("\n", from); at >= 0 && at < to; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function hunksOf(source: string, regions: readonly Region[]): Hunk[] {
  const decode = (bytes: string): string => Buffer.from(bytes, "latin1").toString();
  let [counted, linesBefore, growth] = [0, 0, 0];
  return regions.flatMap(({ from, to, replacements: inside }) => {
    linesBefore += countLines(source, counted, from);
    counted = from;
    const [before, after] = [source.slice(from, to), applyReplacements(source, inside, from, to)];
    const hunks = diffHunks(decode(before), decode(after)).map((hunk) => ({
      ...hunk,
      oldStart: hunk.oldStart + linesBefore,
      newStart: hunk.newStart + linesBefore + growth,
    }));
    growth += countLines(after) - countLines(before);
    return hunks;
  });
}

/** An edit's `details`: `patch` is a unified diff, and `diff` has a sign and a line number on each line. */
export function editDetails(
  source: string,
  replacements: readonly Replacement[],
  path: string,
): { diff: string; patch: string; firstChangedLine: number } {
  const regions = replacements.length <= MAX_REPLACEMENTS ? regionsOf(source, replacements) : undefined;
  const added = replacements.reduce((sum, { bytes }) => sum + bytes.length, 0);
  if (!regions || regions.reduce((sum, { from, to }) => sum + to - from, added) > MAX_COMPARED_BYTES) {
    return { diff: TOO_LARGE, patch: TOO_LARGE, firstChangedLine: countLines(source, 0, replacements[0]?.start) + 1 };
  }
  const hunks = hunksOf(source, regions);
  const last = hunks.at(-1);
  const width = String(last ? Math.max(last.oldStart + last.oldLines, last.newStart + last.newLines) - 1 : 0).length;
  const blocks = hunks.map(({ oldStart, newStart, lines }) => {
    let [oldLine, newLine] = [oldStart, newStart];
    const numbered = lines
      .filter((line) => !line.startsWith("\\"))
      .map((line) => {
        const number = line.startsWith("+") ? newLine++ : oldLine++;
        if (line.startsWith(" ")) newLine++;
        return `${line[0]}${String(number).padStart(width)} ${line.slice(1).replace(/\r$/, "")}`;
      });
    return numbered.join("\n");
  });
  const firstChangedLine =
    (hunks[0]?.newStart ?? 1) + (hunks[0]?.lines.findIndex((line) => !line.startsWith(" ")) ?? 0);
  return { diff: blocks.join(`\n ${" ".repeat(width)} ...\n`), patch: unifiedDiff(path, hunks), firstChangedLine };
}
