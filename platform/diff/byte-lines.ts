// Finds lines in bytes without decoding them.

export const LINE_FEED = 10;

/** Tests four bytes at a time, so the cost does not depend on how short the lines are. */
export function countLineFeeds(bytes: Uint8Array, from = 0, to = bytes.length): number {
  let count = 0;
  let at = from;
  if (to - from > 256) {
    for (; (bytes.byteOffset + at) % 4 !== 0; at++) if (bytes[at] === LINE_FEED) count++;
    const words = new Int32Array(bytes.buffer, bytes.byteOffset + at, (to - at) >> 2);
    for (let index = 0; index < words.length; index++) {
      // The XOR turns line feeds into zero bytes. The multiplication sums one bit for each of them.
      const word = (words[index] as number) ^ 0x0a0a0a0a;
      const topBitOfZeros = ~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word | 0x7f7f7f7f);
      count += Math.imul(topBitOfZeros >>> 7, 0x01010101) >>> 24;
    }
    at += words.length * 4;
  }
  for (; at < to; at++) if (bytes[at] === LINE_FEED) count++;
  return count;
}

/** The offset just past the `count`th line feed from `from` on, or the end if there are fewer. */
export function pastLineFeeds(bytes: Buffer, from: number, count: number): number {
  let at = from;
  for (let left = count; left > 0 && at < bytes.length; left--) at = bytes.indexOf(LINE_FEED, at) + 1 || bytes.length;
  return at;
}

/** The start of the line that is `above` lines above the one that holds `offset`. */
export function lineStart(bytes: Buffer, offset: number, above = 0): number {
  let feed = offset;
  for (let left = above; left >= 0 && feed >= 0; left--) feed = feed > 0 ? bytes.lastIndexOf(LINE_FEED, feed - 1) : -1;
  return feed + 1;
}
