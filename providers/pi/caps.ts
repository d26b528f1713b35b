// Limits on how much of a core tool's result the model is shown. They match Pi's. A program gets the whole result.
import { Flag } from "../../guest-types/fields.js";
import { formatBytes, KiB, LIMITS } from "../../guest-types/limits.js";

export const MAX_LINES = 2000;
export const MAX_BYTES = 50 * KiB;
/** The longest text that a call can give. The rest of the limit on values is for a string's overhead. */
export const MAX_TEXT_LENGTH = LIMITS.valueBytes - 100;
export const BYTE_LIMIT_NAME = `${formatBytes(MAX_BYTES)} limit`;

export const Full = Flag("If the result is returned as it is, show it without the cap.");

/** Gives the whole lines at the start of a text that fit in `MAX_BYTES`, and reads no further. */
export function leadingLines(text: string): { lines: string[]; isAll: boolean } {
  const bytes = Buffer.from(text.slice(0, MAX_BYTES + 1));
  if (bytes.length <= MAX_BYTES) return { lines: text.split("\n"), isAll: true };
  const end = bytes.lastIndexOf("\n", MAX_BYTES);
  return { lines: end < 0 ? [] : bytes.toString("utf8", 0, end).split("\n"), isAll: false };
}
