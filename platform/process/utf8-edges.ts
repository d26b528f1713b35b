// Output is cut at byte offsets, which may fall inside a character.

export const isContinuation = (byte = 0): boolean => byte >> 6 === 0b10;

/** The length of `bytes` without a character that is cut off at their end. */
export function wholeLength(bytes: Buffer): number {
  let start = bytes.length - 1;
  while (start > bytes.length - 4 && isContinuation(bytes[start])) start--;
  // The leading ones of a character's first byte give its length.
  const length = Math.clz32(~((bytes[start] ?? 0) << 24));
  return start + length > bytes.length ? start : bytes.length;
}

/** The text of the last `count` bytes, without a character that is cut off at their start. */
export function lastText(bytes: Buffer, count: number): string {
  let start = Math.max(0, bytes.length - count);
  for (const last = start + 3; start < last && isContinuation(bytes[start]); ) start++;
  return bytes.toString("utf8", start);
}
