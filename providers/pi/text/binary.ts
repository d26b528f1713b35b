/** git looks this far for a NUL to tell a binary file. */
export const SNIFF_LENGTH = 8000;

/** Gives the start of a text if that holds a NUL, which marks the text as binary. */
export function binaryStart(text: string): string | undefined {
  const start = text.slice(0, SNIFF_LENGTH);
  return start.includes("\0") ? start : undefined;
}
