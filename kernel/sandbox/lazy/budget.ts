// The libraries work on the worker's heap, and V8 aborts the whole process when one large allocation overfills that.
// So the work is estimated first, and held to a multiple of the program's own memory limit.
import { MiB } from "../../../guest-types/limits.js";

/** This is about a quarter of the libraries' worst cost for an item. The worker's heap is over four times the limit. */
export const BYTES_PER_ITEM = 96;

function tooLarge(format: string, limitBytes: number): RangeError {
  const limit = `${Math.round(limitBytes / MiB)} MiB (executor.memoryLimitBytes)`;
  return new RangeError(`This ${format} is too large for the memory limit of ${limit}. Handle it in parts.`);
}

function countOf(pattern: RegExp, text: string): number {
  let count = 0;
  while (pattern.test(text)) count++;
  return count;
}

/** `pattern` is a global pattern for the punctuation that can open an item. */
export function requireRoomToParse(format: string, text: string, pattern: RegExp, limitBytes: number): void {
  if (countOf(pattern, text) * BYTES_PER_ITEM > limitBytes) throw tooLarge(format, limitBytes);
}

interface Layout {
  /** How many characters a level of nesting adds to the start of each line below it. */
  prefixOf(key: string): number;
  /** A global pattern for the places where a string may go on to another line. */
  breaks?: RegExp;
  maxStringChars?: number;
}

export function requireRoomToWrite(
  format: string,
  root: unknown,
  { prefixOf, breaks, maxStringChars = Number.POSITIVE_INFINITY }: Layout,
  limitBytes: number,
): void {
  let bytes = 0;
  const visit = (value: unknown, prefix: number): void => {
    if (typeof value === "string" && value.length > maxStringChars)
      throw new RangeError(`${format}.stringify takes strings of up to ${maxStringChars} characters. Split this one.`);
    const lines = typeof value === "string" && breaks ? 1 + countOf(breaks, value) : 1;
    bytes += lines * (BYTES_PER_ITEM + prefix);
    if (bytes > limitBytes) throw tooLarge(format, limitBytes);
    if (Array.isArray(value)) for (const item of value) visit(item, prefix + prefixOf(""));
    else if (typeof value === "object" && value !== null)
      for (const [key, item] of Object.entries(value)) visit(item, prefix + prefixOf(key));
  };
  visit(root, 0);
}
