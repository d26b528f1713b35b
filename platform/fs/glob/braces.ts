import { FabricError } from "../../../guest-types/errors.js";
import { LIMITS } from "../../../guest-types/limits.js";
import type { Steps } from "../../scheduler/steps.js";

function tooMany(): FabricError {
  const message = `The glob's braces stand for more than the limit of ${LIMITS.globAlternatives.toLocaleString("en")} globs.`;
  return new FabricError("limit_exceeded", message, { hint: "Use a wildcard, and filter the result." });
}

/** What `1..3` or `a..c` stands for. */
function range(text: string): string[] | undefined {
  const [, first, last] = /^(\d+)\.\.(\d+)$/.exec(text) ?? /^([a-z])\.\.([a-z])$/i.exec(text) ?? [];
  if (first === undefined || last === undefined) return undefined;
  const isNumber = /\d/.test(first);
  const ends = [first, last].map((end) => (isNumber ? Number(end) : end.charCodeAt(0)));
  const [low, length] = [Math.min(...ends), Math.max(...ends) - Math.min(...ends) + 1];
  if (!(length <= LIMITS.globAlternatives)) throw tooMany();
  const width = first.startsWith("0") ? first.length : 0;
  return Array.from({ length }, (_, i) =>
    isNumber ? `${low + i}`.padStart(width, "0") : String.fromCharCode(low + i),
  );
}

/** The choices of the first pair of braces to close, each in the place of that pair. */
function firstChoices(glob: string): string[] | undefined {
  const open: number[][] = [];
  for (const { 0: token, index } of glob.matchAll(/\\.|[{,}]/gs)) {
    if (token === "{") open.push([index]);
    if (token === ",") open.at(-1)?.push(index);
    const marks = token === "}" ? open.pop() : undefined;
    if (!marks) continue;
    const parts = marks.map((mark, position) => glob.slice(mark + 1, marks[position + 1] ?? index));
    // `*.{ts}` is a list of one, and `{name}` may be a template's folder.
    const choices = parts.length > 1 ? parts : (range(parts[0] as string) ?? [...parts, `\\{${parts[0]}\\}`]);
    return choices.map((choice) => glob.slice(0, marks[0]) + choice + glob.slice(index + 1));
  }
  return undefined;
}

/** The globs without braces that one with them stands for. */
export function* expandBraces(glob: string): Steps<string[]> {
  const expanded: string[] = [];
  const seen = new Set([glob]);
  for (const one of seen) {
    const choices = firstChoices(one);
    if (!choices) expanded.push(one);
    for (const choice of choices ?? []) seen.add(choice);
    if (expanded.length > LIMITS.globAlternatives || seen.size > 4 * LIMITS.globAlternatives) throw tooMany();
    yield;
  }
  return expanded;
}
