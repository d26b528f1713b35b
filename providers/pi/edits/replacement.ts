// An edit that matched loosely changes only what differs between its two texts. The rest stays as the file has it, with
// its curly quotes, trailing blanks and line endings.

import { diffArrays } from "diff";
import { concatBuffers, encodeUtf8 } from "../../../platform/fs/text-bytes.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { type FoldedText, foldText, SPACE, TAB } from "./folded-text.js";
import type { TextEdit } from "./match-edits.js";

/** Dots stay together, as they may stand for one ellipsis. */
const TOKENS = /[\p{L}\p{M}\p{N}_]+|\.+|\r?\n|[^\r\n]\p{M}*|\r/gu;
/** The diff's time is quadratic in this limit. Texts that differ more are compared only at their ends. */
const MAX_CHANGED_TOKENS = 400;
const MAX_COMPARED_BYTES = 1 << 20;

/** The bytes `from` to `to` of the old text become `bytes`. */
interface Change {
  from: number;
  to: number;
  bytes: Buffer;
}

function betweenSharedEnds(before: string[], after: string[]) {
  let [head, tail] = [0, 0];
  const most = Math.min(before.length, after.length);
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = (tokens: string[]): string[] => tokens.slice(head, tokens.length - tail);
  return { head: before.slice(0, head), before: middle(before), after: middle(after) };
}

function changesBetween(oldBytes: Buffer, newBytes: Buffer): Change[] {
  const tokensOf = (bytes: Buffer): string[] => bytes.toString().match(TOKENS) ?? [];
  const { head, before, after } = betweenSharedEnds(tokensOf(oldBytes), tokensOf(newBytes));
  const parts = diffArrays(before, after, { maxEditLength: MAX_CHANGED_TOKENS }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const changes: Change[] = [];
  let at = Buffer.byteLength(head.join(""));
  for (const { value, added, removed } of parts) {
    const bytes = Buffer.from(value.join(""));
    const from = at;
    if (!added) at += bytes.length;
    if (added || removed) changes.push({ from, to: at, bytes: added ? bytes : Buffer.alloc(0) });
  }
  return changes;
}

/** Finds the last offset in a folded text whose origin is at or before `offset`. */
function foldedOffset({ bytes, origins }: Required<FoldedText>, offset: number): number {
  let [low, high] = [0, bytes.length];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if ((origins[middle] as number) <= offset) low = middle;
    else high = middle - 1;
  }
  // A character that folds to several bytes gives them all its origin.
  while (low > 0 && origins[low - 1] === origins[low]) low--;
  return low;
}

/** One edit's texts, with one kind of line ending. */
export class Replacement {
  readonly #merged = new Map<string, Buffer>();

  private constructor(
    private readonly old: Buffer,
    readonly bytes: Buffer,
  ) {}

  static *of({ oldText, newText }: TextEdit, ending: string): Steps<Replacement> {
    return new Replacement(yield* encodeUtf8(oldText, ending), yield* encodeUtf8(newText, ending));
  }

  isExactAt(source: Buffer, start: number, end: number): boolean {
    return this.old.compare(source, start, end) === 0;
  }

  /** Gives the replacement for `matched`, which equals the old text only loosely. */
  *keepingContext(matched: Buffer): Steps<Buffer> {
    if (this.old.length + this.bytes.length > MAX_COMPARED_BYTES) return this.bytes;
    const key = matched.toString("latin1");
    if (!this.#merged.has(key)) {
      const merged = yield* this.#merge(matched);
      // A change inside a folded character, such as the 2 of ½, has no place of its own in the file.
      const isRight = (yield* foldText(merged, true)).bytes.equals((yield* foldText(this.bytes, true)).bytes);
      this.#merged.set(key, isRight ? merged : this.bytes);
    }
    return this.#merged.get(key) as Buffer;
  }

  *#merge(matched: Buffer): Steps<Buffer> {
    const old = (yield* foldText(this.old, true)) as Required<FoldedText>;
    const { origins } = (yield* foldText(matched, true)) as Required<FoldedText>;
    const offsetInFile = (offset: number): number => {
      const place = foldedOffset(old, offset);
      let at = origins[place] ?? matched.length;
      // A line ending's origin is the first of the blanks before it. An offset past that one takes in the file's blanks too.
      if (offset > (old.origins[place] as number)) while (matched[at] === SPACE || matched[at] === TAB) at++;
      return at;
    };
    const pieces: Buffer[] = [];
    let copied = 0;
    for (const { from, to, bytes } of changesBetween(this.old, this.bytes)) {
      pieces.push(matched.subarray(copied, Math.max(copied, offsetInFile(from))), bytes);
      copied = Math.max(copied, offsetInFile(to));
    }
    return yield* concatBuffers([...pieces, matched.subarray(copied)]);
  }
}
