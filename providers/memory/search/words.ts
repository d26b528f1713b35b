// Normalizes text for the index. SQLite's `ascii` tokenizer then splits it at ASCII punctuation and ignores ASCII case.

/** A colour code, a NUL, a decomposed Korean word, or a character beyond ASCII with its marks. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: commands' output holds them
const FOLDED = /\x1b\[[\d;]{0,40}[A-Za-z]|\0|[\u1100-\u11ff]{1,99}|[^\0-\x7f][\p{M}\uff9e\uff9f]{0,9}/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: as above
const MAY_FOLD = /[^\x01-\x1a\x1c-\x7f]/;
/** Scripts that put no space between words. Each character counts as one, and a query for several is a phrase. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmr}\p{sc=Mymr}]\p{M}*/gu;
const PLAIN_LETTERS: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const MAX_CACHED = 50_000;
const MAX_NAME_CHARS = 80;

function cached(compute: (key: string) => string): (key: string) => string {
  const cache = new Map<string, string>();
  return (key) => {
    let value = cache.get(key);
    if (value === undefined) {
      if (cache.size >= MAX_CACHED) cache.clear();
      // A slice would keep the whole text that it came from alive.
      const own = [...key].join("");
      value = compute(own);
      cache.set(own, value);
    }
    return value;
  };
}

const foldUnit = cached((unit) => {
  if (unit.startsWith("\x1b")) return "";
  if (!/^[\p{L}\p{N}\p{M}]/u.test(unit)) return " ";
  return unit
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]|[\u0591-\u05c7]|[\u064b-\u065f]|[\ufe00-\ufe0f]/g, "")
    .normalize("NFC")
    .replace(/\P{ASCII}/gu, (letter) => PLAIN_LETTERS[letter.toLowerCase()] ?? letter.toLowerCase())
    .replace(UNSPACED, " $& ");
});

/** Removes accents, lowercases non-ASCII letters, and turns non-ASCII punctuation into spaces. */
export function fold(text: string): string {
  return MAY_FOLD.test(text) ? text.replace(FOLDED, foldUnit) : text;
}

/** Maps ranges in the folded text back to the original text. The ranges must be sorted and must not overlap. */
export function unfold<Range extends { start: number; end: number }>(text: string, ranges: Range[]): Range[] {
  const units = text.matchAll(FOLDED);
  let unit = units.next().value;
  let shift = 0;
  const originalOffset = (offset: number, isEnd: boolean): number => {
    for (; unit; unit = units.next().value) {
      const start = unit.index - shift;
      const end = start + foldUnit(unit[0]).length;
      if (offset < end && offset > start) return unit.index + (isEnd ? unit[0].length : 0);
      if (offset < end) break;
      shift += unit[0].length - (end - start);
    }
    return offset + shift;
  };
  return ranges.map((range) => ({
    ...range,
    start: originalOffset(range.start, false),
    end: originalOffset(range.end, true),
  }));
}

/** Puts a space at each camelCase boundary, and between letters and digits. */
export function splitNames(folded: string): string {
  return folded.replace(/(?<=[a-z])(?=[A-Z\d])|(?<=\d)(?=[A-Za-z])|(?<=[A-Z])(?=\d|[A-Z][a-z]{2})/g, " ");
}

/** The separator keeps a phrase from matching across two names. */
const partsOfName = cached((name) => `${splitNames(name)} · `);

function isInName(code: number): boolean {
  return (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || (code >= 48 && code <= 57) || code >= 128;
}

/** Hashes and base64 change case, or between letters and digits, far more often than names do. */
function isName(text: string, start: number, end: number): boolean {
  if (end - start < 10) return true;
  if (end - start > MAX_NAME_CHARS) return false;
  let transitions = 0;
  for (let at = start + 1; at < end; at++) {
    const before = text.charCodeAt(at - 1);
    const code = text.charCodeAt(at);
    const [wasDigit, isDigit] = [before <= 57, code <= 57];
    const isLowerToUpper = before >= 97 && code <= 90;
    if (wasDigit !== isDigit || isLowerToUpper) transitions++;
  }
  return transitions * 3 <= end - start;
}

/** Returns the parts of names such as `parseHTTPHeader` and `TS2345`, and words that follow a literal `\n` or `\t`. */
export function partsOf(folded: string): string {
  const boundary = /[a-z\d][A-Z]|[A-Z][A-Z][a-z]|[A-Za-z]\d{1,9}(?![A-Za-z\d])|\\[nt]\w/g;
  let parts = "";
  while (boundary.test(folded)) {
    let end = boundary.lastIndex;
    let start = end - 1;
    while (isInName(folded.charCodeAt(start - 1))) start--;
    while (isInName(folded.charCodeAt(end))) end++;
    boundary.lastIndex = end;
    if (!isName(folded, start, end)) continue;
    const name = folded.slice(start, end);
    parts += partsOfName(name);
    if (folded[start - 1] === "\\" && /^[nt]/.test(name)) parts += `${name.slice(1)} · ${partsOfName(name.slice(1))}`;
  }
  return parts;
}

export function wordsOf(folded: string): string[] {
  return folded.toLowerCase().match(/[a-z\d\u0080-\uffff]+/g) ?? [];
}
