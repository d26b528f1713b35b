// The host built-ins that search a long text for the guest. A search that never ends is stopped with its worker.
// V8 aborts the whole process when one allocation is too large, so each result is bounded before it is made.

/** The most pieces in one result, well below the length of V8's longest array. */
const MAX_PIECES = 2 ** 24;
/** What a piece of a result costs beyond its characters. */
const PIECE_CHARS = 8;
const BATCH_CHARS = 2 ** 20;
/** V8 can also abort when it compiles a huge pattern. */
const MAX_PATTERN_CHARS = 2000;
/** With these, a replacement can repeat the same part of the text in every match. */
const CONTEXT_REFERENCE = /\$[`']/;
const LOOKAROUND = /\(\?<?=/;

export type Pattern = [source: string, flags: string];

export interface MatchBatch {
  matches: string[][];
  indexes: number[];
  /** The named captures of each match, if the pattern has any. */
  groups: object[];
  /** Where the next match starts, if there is one. */
  nextIndex: number | undefined;
}

function compile([source, flags]: Pattern): RegExp {
  // Bun's engine gives up on a costly search, and reports that there is no match.
  if (process.versions.bun || source.length > MAX_PATTERN_CHARS) throw new RangeError("The guest must do this search.");
  return new RegExp(source, flags);
}

function charsOf(pieces: (string | undefined)[]): number {
  let chars = 0;
  for (const piece of pieces) chars += PIECE_CHARS + (piece?.length ?? 0);
  return chars;
}

/** A built-in throws if its result would be large for `limitBytes`. The guest then does the search itself. */
export function createRegExpBuiltins<Staged>(textOf: (staged: Staged) => string, limitBytes: number) {
  const maxChars = limitBytes / 8;
  const maxPieces = Math.min(MAX_PIECES, Math.floor(maxChars / PIECE_CHARS));
  let heldText = "";

  function requireRoom(fits: boolean): void {
    if (!fits) throw new RangeError("The result is too large to copy.");
  }

  /** Requires room for this many characters and pieces in each match. A text too short to exceed it is not searched. */
  function requireRoomForMatches(text: string, regexp: RegExp, piecesEach: number, otherChars: number): void {
    const room = Math.min(maxPieces, (maxChars - otherChars) / PIECE_CHARS) / piecesEach;
    if (text.length < room) return;
    let count = 0;
    for (const _ of text.matchAll(regexp)) requireRoom(++count < room);
  }

  return {
    split(staged: Staged, pattern: Pattern): string[] {
      const pieces = textOf(staged).split(compile(pattern), maxPieces);
      requireRoom(pieces.length < maxPieces && charsOf(pieces) <= maxChars);
      return pieces;
    },
    match(staged: Staged, pattern: Pattern): string[] | null {
      const [text, regexp] = [textOf(staged), compile(pattern)];
      requireRoomForMatches(text, regexp, 1, text.length);
      return text.match(regexp);
    },
    replace(staged: Staged, pattern: Pattern, replacement: string): string {
      const [text, regexp] = [textOf(staged), compile(pattern)];
      const references = replacement.split("$").length - 1;
      requireRoom(references === 0 || !(CONTEXT_REFERENCE.test(replacement) || LOOKAROUND.test(regexp.source)));
      const piecesEach = 1 + references + replacement.length / PIECE_CHARS;
      requireRoomForMatches(text, regexp, piecesEach, text.length * Math.max(1, references));
      return text.replace(regexp, replacement);
    },
    holdText(staged: Staged): void {
      heldText = textOf(staged);
    },
    /** Finds up to `count` matches in the held text. The last batch releases the text. */
    findMatches(pattern: Pattern, lastIndex: number, count: number): MatchBatch {
      const batch: MatchBatch = { matches: [], indexes: [], groups: [], nextIndex: undefined };
      let chars = 0;
      for (const match of heldText.matchAll(Object.assign(compile(pattern), { lastIndex }))) {
        if (batch.matches.length === count || chars > BATCH_CHARS) return { ...batch, nextIndex: match.index };
        chars += charsOf(match);
        requireRoom(chars <= maxChars);
        batch.matches.push(match);
        batch.indexes.push(match.index);
        if (match.groups) batch.groups.push(match.groups);
      }
      heldText = "";
      return batch;
    },
  };
}
