import { STEP_BYTES, STEP_ITEMS, type Steps } from "../../../platform/scheduler/steps.js";

/** The native search is linear only for a text that is short enough for its tables. */
const PROBE_BYTES = 200;
const MAX_FALSE_STARTS = 100;
/** From this many texts of one length, one pass with a rolling hash beats a native search for each. */
const MANY = 24;
const FILTER_BITS = 16;

/** One text to look for. */
export interface Needle {
  part: Buffer;
  /** Is called for each occurrence in order, and returns the offset from which to look for the next. */
  found(at: number): number;
}

interface Search extends Needle {
  from: number;
}

function isAt(text: Buffer, part: Buffer, at: number): boolean {
  return at + part.length <= text.length && part.compare(text, at, at + part.length) === 0;
}

/** Searches with `indexOf`. It gives up, and returns false, on a long text whose prefix occurs all over the file. */
function* findOne(text: Buffer, search: Search): Steps<boolean> {
  const { part } = search;
  const probe = part.subarray(0, PROBE_BYTES);
  let [count, falseStarts] = [0, 0];
  while (search.from < text.length) {
    const end = search.from + STEP_BYTES;
    const window = text.subarray(0, end + probe.length - 1);
    while (search.from < end) {
      const at = window.indexOf(probe, search.from);
      if (at < 0) break;
      const isWhole = part.length === probe.length || isAt(text, part, at);
      search.from = isWhole ? search.found(at) : at + 1;
      if (!isWhole && ++falseStarts > MAX_FALSE_STARTS) return false;
      if (!isWhole || ++count % STEP_ITEMS === 0) yield;
    }
    search.from = Math.max(search.from, end);
    yield;
  }
  return true;
}

const BASE = 0x01000193;

function* hashOf(bytes: Buffer): Steps<number> {
  let hash = 0;
  for (let at = 0; at < bytes.length; at++) {
    hash = (Math.imul(hash, BASE) + (bytes[at] as number)) | 0;
    if (at % STEP_BYTES === 0) yield;
  }
  return hash;
}

/** Runs a Rabin-Karp search for texts of one length. */
function* findMany(text: Buffer, searches: readonly Search[], length: number): Steps<void> {
  const byHash = new Map<number, Search[]>();
  const filter = new Uint8Array(1 << FILTER_BITS);
  const slotOf = (hash: number): number => Math.imul(hash, BASE) >>> (32 - FILTER_BITS);
  for (const search of searches) {
    const hash = yield* hashOf(search.part);
    if (!byHash.has(hash)) byHash.set(hash, []);
    byHash.get(hash)?.push(search);
    filter[slotOf(hash)] = 1;
  }
  let weight = 1;
  for (let power = BASE, rest = length; rest > 0; rest >>= 1, power = Math.imul(power, power))
    if (rest & 1) weight = Math.imul(weight, power);
  let hashSoFar = yield* hashOf(text.subarray(0, length));
  /** The scan stops early once it has done a step's work, and returns the offset to go on from. */
  const scan = (from: number, to: number): number => {
    let at = from;
    let hash = hashSoFar;
    let work = 0;
    for (; at < to && work < STEP_ITEMS; at++) {
      const candidates = filter[slotOf(hash)] === 1 ? byHash.get(hash) : undefined;
      if (candidates) {
        work += candidates.length;
        for (const search of candidates)
          if (at >= search.from && isAt(text, search.part, at)) search.from = search.found(at);
      }
      hash = (Math.imul(hash, BASE) - Math.imul(text[at] as number, weight) + (text[at + length] ?? 0)) | 0;
    }
    hashSoFar = hash;
    return at;
  };
  const end = text.length - length + 1;
  for (let at = 0; at < end; at = scan(at, Math.min(end, at + STEP_BYTES))) yield;
}

/** Finds every one of the texts, in a time that does not grow with their number. */
export function* findAll(text: Buffer, needles: readonly Needle[]): Steps<void> {
  const byLength = new Map<number, Search[]>();
  for (const { part, found } of needles) {
    if (!byLength.has(part.length)) byLength.set(part.length, []);
    byLength.get(part.length)?.push({ part, found, from: 0 });
  }
  for (const [length, searches] of byLength) {
    const unfinished: Search[] = [];
    for (const search of searches)
      if (searches.length >= MANY || !(yield* findOne(text, search))) unfinished.push(search);
    if (unfinished.length > 0) yield* findMany(text, unfinished, length);
  }
}
