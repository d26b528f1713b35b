import { FabricError } from "../../../guest-types/errors.js";
import { formatBytes, LIMITS } from "../../../guest-types/limits.js";
import { LINE_FEED } from "../../../platform/diff/byte-lines.js";
import { concatBuffers } from "../../../platform/fs/text-bytes.js";
import { STEP_ITEMS, type Steps } from "../../../platform/scheduler/steps.js";
import { editDetails } from "./edit-details.js";
import { CARRIAGE_RETURN } from "./folded-text.js";
import { editFailure, type Match, matchEdits, type TextEdit, withoutBom } from "./match-edits.js";
import { Replacement } from "./replacement.js";

/** Makes a test, for ascending offsets, of whether an offset's line (or else the last terminated line) ends in CRLF. */
function lineEndings(source: Buffer): (offset: number) => boolean {
  const lastFeed = source.lastIndexOf(LINE_FEED);
  let feed = -1;
  return (offset) => {
    if (feed < offset) feed = offset > lastFeed ? lastFeed : source.indexOf(LINE_FEED, offset);
    return source[feed - 1] === CARRIAGE_RETURN;
  };
}

/** Gives each match's replacement, with the line ending found at that match, and the size of the whole result. */
function* newTexts(source: Buffer, matches: readonly Match[], edits: readonly TextEdit[]): Steps<[Buffer[], number]> {
  const isCrlfAt = lineEndings(source);
  const [withLf, withCrlf]: [Replacement[], Replacement[]] = [new Array(edits.length), new Array(edits.length)];
  const texts: Buffer[] = [];
  let size = source.length;
  for (const { start, end, edit } of matches) {
    const made = isCrlfAt(start) ? withCrlf : withLf;
    made[edit] ??= yield* Replacement.of(edits[edit] as TextEdit, made === withCrlf ? "\r\n" : "\n");
    const replacement = made[edit];
    const text = replacement.isExactAt(source, start, end)
      ? replacement.bytes
      : yield* replacement.keepingContext(source.subarray(start, end));
    size += text.length - (end - start);
    if (texts.push(text) % STEP_ITEMS === 0) yield;
  }
  return [texts, size];
}

function* piecesOf(source: Buffer, matches: readonly Match[], texts: readonly Buffer[]): Generator<Buffer> {
  let copied = 0;
  for (const [index, { start, end }] of matches.entries()) {
    yield source.subarray(copied, start);
    yield texts[index] as Buffer;
    copied = end;
  }
  yield source.subarray(copied);
}

export interface Edited {
  after: Buffer;
  matches: readonly Match[];
  result: { ok: boolean; output: string; details: { diff: string; patch: string; firstChangedLine: number } };
}

/** Computes a file's content after the edits, and the call's result. */
export function* applyEdits(source: Buffer, given: readonly TextEdit[], path: string): Steps<Edited> {
  const edits = given.map((edit) => withoutBom(source, edit));
  const matches = yield* matchEdits(source, edits, path);
  const [texts, size] = yield* newTexts(source, matches, edits);
  if (size > LIMITS.valueBytes) {
    const message = `The edit would make ${path} ${formatBytes(size)}; the limit is ${formatBytes(LIMITS.valueBytes)}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Change it with pi.bash." });
  }
  const after = yield* concatBuffers(piecesOf(source, matches, texts), size);
  if (after.equals(source))
    throw editFailure(`No changes made to ${path}. The replacement produced identical content.`);
  const details = yield* editDetails({ before: source, after, matches, texts }, path);
  return {
    after,
    matches,
    result: { ok: true, output: `Successfully replaced ${matches.length} block(s) in ${path}.`, details },
  };
}
