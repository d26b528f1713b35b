import { FabricError } from "../../../guest-types/errors.js";
import type { Wording } from "../../../guest-types/kernels.js";
import { LIMITS } from "../../../guest-types/limits.js";
import { inBoth } from "../../../platform/declarations/wording.js";
import { LINE_FEED } from "../../../platform/diff/byte-lines.js";
import { encodeUtf8 } from "../../../platform/fs/text-bytes.js";
import { STEP_ITEMS, type Steps, sorted } from "../../../platform/scheduler/steps.js";
import { describeMiss, describeOccurrences, MAX_LISTED } from "./edit-advice.js";
import { CARRIAGE_RETURN, type FoldedText, foldText, splitsCharacter } from "./folded-text.js";
import { findAll, type Needle } from "./occurrences.js";

const BOM = "\ufeff";
/** Counting the occurrences of a text that must be unique stops here. */
const MAX_COUNTED = 1000;

export interface TextEdit {
  oldText: string;
  newText: string;
  all?: boolean;
}

/** A range of the original, and the index of the edit that replaces it. */
export interface Match {
  start: number;
  end: number;
  edit: number;
}

export function editFailure(message: string, hint?: Wording): FabricError {
  return new FabricError("edit_failed", message, { hint });
}

/** The file's BOM stays, whether or not the texts were copied with it. */
export function withoutBom(source: Buffer, edit: TextEdit): TextEdit {
  if (!edit.oldText.startsWith(BOM) || source.toString("utf8", 0, 3) !== BOM) return edit;
  const { oldText, newText } = edit;
  return { ...edit, oldText: oldText.slice(1), newText: newText.startsWith(BOM) ? newText.slice(1) : newText };
}

/** What the search found for each edit. */
interface Findings {
  counts: number[];
  /** Where the first few occurrences start, in the original. */
  starts: number[][];
  /** The file as it was last searched, which is loosely folded if any text was not found. */
  view: FoldedText;
}

/** Throws for the first edit whose text is missing or ambiguous. */
function* requireFound(
  source: Buffer,
  edits: readonly TextEdit[],
  { counts, starts, view }: Findings,
  path: string,
): Steps<void> {
  const index = edits.findIndex(({ all }, index) => counts[index] === 0 || (!all && counts[index] !== 1));
  if (index < 0) return;
  const count = counts[index] ?? 0;
  const single = edits.length === 1;
  const name = `edits[${index}]`;
  if (edits[index]?.oldText === "")
    throw editFailure(`${single ? "" : `${name}.`}oldText must not be empty in ${path}.`);
  if (count === 0) {
    const advice = yield* describeMiss(source, view, edits[index] as TextEdit);
    throw editFailure(
      `Could not find ${single ? "the exact text" : name} in ${path}. The ${single ? "old text" : "oldText"} must match exactly including all whitespace and newlines.\n${advice}`,
    );
  }
  const advice = yield* describeOccurrences(source, starts[index] ?? [], count);
  throw editFailure(
    `Found ${count}${count === MAX_COUNTED ? " or more" : ""} occurrences of ${single ? "the text" : name} in ${path}. ${single ? "The text" : "Each oldText"} must be unique. Please provide more context to make it unique. ${advice}`,
    inBoth("To replace every one, pass `all: true`."),
  );
}

function* requireDisjoint(matches: readonly Match[], path: string): Steps<void> {
  for (let index = 1; index < matches.length; index++) {
    const previous = matches[index - 1] as Match;
    const { start, edit } = matches[index] as Match;
    if (index % STEP_ITEMS === 0) yield;
    if (previous.end <= start) continue;
    throw editFailure(
      `edits[${previous.edit}] and edits[${edit}] overlap in ${path}. Merge them into one edit or target disjoint regions.`,
    );
  }
}

function tooMany(path: string): FabricError {
  const message = `The edit would replace more than the limit of ${LIMITS.replacementsPerEdit.toLocaleString("en")} blocks in ${path}.`;
  return new FabricError("limit_exceeded", message, { hint: "Change it with pi.bash." });
}

/** Finds what each edit replaces in the original, in order. An exact match wins; look-alike characters are the fallback. */
export function* matchEdits(source: Buffer, edits: readonly TextEdit[], path: string): Steps<Match[]> {
  const matches: Match[] = [];
  const counts = edits.map(() => 0);
  const starts = edits.map((): number[] => []);
  let view: FoldedText = { bytes: source };
  for (const loosely of [false, true]) {
    const needles: Needle[] = [];
    for (const [edit, { oldText, all }] of edits.entries()) {
      if (counts[edit] !== 0 || oldText === "") continue;
      const { bytes: part } = yield* foldText(yield* encodeUtf8(oldText), loosely);
      let count = 0;
      let lastEnd = 0;
      const found = (at: number): number => {
        if (splitsCharacter(view, at) || splitsCharacter(view, at + part.length)) return at + 1;
        const start = view.origins?.[at] ?? at;
        if (count < MAX_LISTED) starts[edit]?.push(start);
        // A second occurrence makes the text ambiguous even if the two overlap. Otherwise only disjoint occurrences count.
        if (at < lastEnd) {
          counts[edit] = 2;
          return lastEnd;
        }
        lastEnd = at + part.length;
        counts[edit] = ++count;
        if (all || count === 1) matches.push({ start, end: view.origins?.[lastEnd] ?? lastEnd, edit });
        if (matches.length > LIMITS.replacementsPerEdit) throw tooMany(path);
        if (!all && count === 1) return at + 1;
        return all || count < MAX_COUNTED ? lastEnd : source.length;
      };
      needles.push({ part, found });
      yield;
    }
    if (needles.length === 0) break;
    if (loosely || needles.some(({ part }) => part.includes(LINE_FEED) || part.includes(CARRIAGE_RETURN)))
      view = yield* foldText(source, loosely);
    yield* findAll(view.bytes, needles);
  }
  yield* requireFound(source, edits, { counts, starts, view }, path);
  if (edits.length > 1)
    yield* requireDisjoint(yield* sorted(matches, (a, b) => a.start - b.start || a.edit - b.edit), path);
  return matches;
}
