/** git looks this far for a NUL to tell a binary file. */
const SNIFFED_CHARS = 8000;

/** The part of a text by which it is judged, if that has a NUL. */
export function binaryStart(text: string): string | undefined {
  const start = text.slice(0, SNIFFED_CHARS);
  return start.includes("\0") ? start : undefined;
}
