/** git looks this far for a NUL to tell a binary file. */
const SNIFFED_CHARS = 8000;

/** Gives the start of a text if that holds a NUL, which marks the text as binary. */
export function binaryStart(text: string): string | undefined {
  const start = text.slice(0, SNIFFED_CHARS);
  return start.includes("\0") ? start : undefined;
}
