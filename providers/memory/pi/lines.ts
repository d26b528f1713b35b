import { readSync } from "node:fs";
import { KiB, MiB } from "../../../guest-types/limits.js";
import { LINE_FEED } from "../../../platform/diff/byte-lines.js";

const MAX_LINE_BYTES = 128 * MiB;

export interface Line {
  offset: number;
  length: number;
  /** The text is undefined for a line that is too long to hold in memory. */
  text: string | undefined;
  isEnded: boolean;
}

export function bytesAt(file: number, offset: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, readSync(file, buffer, 0, length, offset));
}

/** Lines end only at a line feed: Pi stores U+2028 as it is. */
export function* linesOf(file: number, from: number, size: number): Generator<Line> {
  const spanning = (offset: number, end: number, isEnded: boolean): Line => {
    const length = end - offset;
    const text = length > MAX_LINE_BYTES ? undefined : bytesAt(file, offset, length).toString();
    return { offset, length, text, isEnded };
  };
  let offset = from;
  // The first read is small, since often only the header is wanted.
  for (let at = from, step = 4 * KiB; at < size; step = 256 * KiB) {
    const block = bytesAt(file, at, Math.min(step, size - at));
    if (block.length === 0) return;
    for (let end = block.indexOf(LINE_FEED); end >= 0; end = block.indexOf(LINE_FEED, end + 1)) {
      if (offset < at) yield spanning(offset, at + end, true);
      else yield { offset, length: at + end - offset, text: block.toString("utf8", offset - at, end), isEnded: true };
      offset = at + end + 1;
    }
    at += block.length;
  }
  if (offset < size) yield spanning(offset, size, false);
}
