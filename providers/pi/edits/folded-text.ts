// Folding normalizes text for matching. It works on bytes, so that what is not UTF-8 passes through untouched.
import { isUtf8 } from "node:buffer";
import { LINE_FEED } from "../../../platform/diff/byte-lines.js";
import { STEP_BYTES, type Steps } from "../../../platform/scheduler/steps.js";

export const CARRIAGE_RETURN = 13;
export const TAB = 9;
export const SPACE = 32;
export const BACKSLASH = 92;

const LOOK_ALIKES: [RegExp, string][] = [
  [/[\u2018-\u201b]/g, "'"],
  [/[\u201c-\u201f]/g, '"'],
  [/[\u2010-\u2015\u2212]/g, "-"],
];
/** NFKC may join these to the character before them: marks, Hangul vowels and finals, and half-width voicing signs. */
const JOINS_PREVIOUS = /^[\p{M}\u1160-\u11ff\uff9e\uff9f]$/u;
/** The first byte of U+0300. Nothing below it joins. */
const LOWEST_JOINING_BYTE = 0xcc;
/** This bounds the work of normalizing, which sorts the marks on a letter. */
const MAX_CLUSTER_BYTES = 64;

function plainForm(text: string): Buffer {
  return Buffer.from(LOOK_ALIKES.reduce((rest, [kind, plain]) => rest.replace(kind, plain), text.normalize("NFKC")));
}

interface Character {
  width: number;
  joins: boolean;
  /** The normalized form, or undefined for a byte that is not UTF-8. */
  plain: Buffer | undefined;
}

const NOT_UTF8: Character = { width: 1, joins: false, plain: undefined };

/** A text with some differences folded away. `origins` gives the offset in the original of each byte, and of the end. */
export interface FoldedText {
  bytes: Buffer;
  origins?: Uint32Array;
}

class TextFolder {
  bytes: Buffer;
  origins: Uint32Array;
  read = 0;
  length = 0;
  /** How many blanks the folded text ends in. */
  #blanks = 0;
  /** A cache of characters, keyed by their bytes read as one number. */
  readonly #characters = new Map<number, Character>();

  constructor(
    private readonly source: Buffer,
    private readonly loosely: boolean,
  ) {
    this.bytes = Buffer.allocUnsafe(source.length);
    this.origins = new Uint32Array(source.length + 1);
  }

  foldUpTo(end: number): void {
    const { source, loosely } = this;
    while (this.read < end) {
      const origin = this.read;
      const byte = source[origin] as number;
      if (loosely && (byte >= 0x80 || (byte > SPACE && (source[origin + 1] ?? 0) >= LOWEST_JOINING_BYTE)))
        this.#foldCluster();
      else {
        const isCrlf = byte === CARRIAGE_RETURN && source[origin + 1] === LINE_FEED;
        this.read += isCrlf ? 2 : 1;
        this.#add(isCrlf ? LINE_FEED : byte, origin);
      }
    }
    this.origins[this.length] = this.read;
  }

  #add(byte: number, origin: number): void {
    // A line feed takes the place, and so the origin, of the blanks before it.
    if (byte === LINE_FEED && this.#blanks > 0) this.length -= this.#blanks;
    else this.origins[this.length] = origin;
    this.#blanks = this.loosely && (byte === SPACE || byte === TAB) ? this.#blanks + 1 : 0;
    this.bytes[this.length++] = byte;
  }

  /** Folds one character together with those that join it. */
  #foldCluster(): void {
    const { source, read: origin } = this;
    const first = this.#characterAt(origin);
    let end = origin + first.width;
    while (first.plain && (source[end] ?? 0) >= LOWEST_JOINING_BYTE && end - origin < MAX_CLUSTER_BYTES) {
      const next = this.#characterAt(end);
      if (!next.joins) break;
      end += next.width;
    }
    const plain = end > origin + first.width ? plainForm(source.toString("utf8", origin, end)) : first.plain;
    this.read = end;
    if (!plain) {
      this.#add(source[origin] as number, origin);
      return;
    }
    if (this.length + plain.length + source.length - end > this.bytes.length) this.#grow(plain.length);
    for (let at = 0; at < plain.length; at++) this.#add(plain[at] as number, origin);
  }

  #characterAt(at: number): Character {
    const lead = this.source[at] as number;
    const width = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (at + width > this.source.length) return NOT_UTF8;
    const key = this.source.readUIntBE(at, width);
    let character = this.#characters.get(key);
    if (!character) {
      const bytes = this.source.subarray(at, at + width);
      if (!isUtf8(bytes)) return NOT_UTF8;
      character = { width, joins: JOINS_PREVIOUS.test(bytes.toString()), plain: plainForm(bytes.toString()) };
      this.#characters.set(key, character);
    }
    return character;
  }

  #grow(bytes: number): void {
    const size = Math.ceil(this.bytes.length * 1.25) + bytes;
    const origins = new Uint32Array(size + 1);
    origins.set(this.origins);
    this.bytes = Buffer.concat([this.bytes], size);
    this.origins = origins;
  }
}

/** CRLF becomes LF. If `loosely`, blanks at the ends of lines go too, text becomes NFKC, and curly quotes and dashes plain. */
export function* foldText(source: Buffer, loosely: boolean): Steps<FoldedText> {
  if (!loosely && !source.includes(CARRIAGE_RETURN)) return { bytes: source };
  const folding = new TextFolder(source, loosely);
  while (folding.read < source.length) {
    folding.foldUpTo(Math.min(source.length, folding.read + STEP_BYTES / 4));
    yield;
  }
  return { bytes: folding.bytes.subarray(0, folding.length), origins: folding.origins };
}

/** Whether an offset in a folded text lies inside what one character of the original has become. */
export function splitsCharacter({ origins }: FoldedText, offset: number): boolean {
  return origins !== undefined && offset > 0 && origins[offset] === origins[offset - 1];
}
