import type { ViewContext } from "../../../guest-types/action.js";
import { MAX_BYTES } from "../caps.js";
import { listingView, type ShownLines } from "./listing.js";

export const SHOWN_MATCHES = 100;
export const MAX_LINE_CHARS = 500;

/** Matches `file:12: ` before a match, or `file-11- ` before context. */
export const LOCATION_PREFIX = /^(.*?)([:-])(\d+)\2 /s;
const MAX_PREFIX_CHARS = 5000;

function* linesOf(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const feed = text.indexOf("\n", start);
    const end = feed < 0 ? text.length : feed;
    yield text.slice(start, end);
    start = end + 1;
  }
}

function shownMatches(text: string, limit: number, around: number): ShownLines {
  const shown: ShownLines = { lines: [], overLimit: false, overBytes: false };
  let matches = 0;
  let bytes = -1;
  let last = { file: "", number: 0 };
  for (const line of linesOf(text)) {
    const [prefix = "", file = "", separator = ":", digits = ""] =
      LOCATION_PREFIX.exec(line.slice(0, MAX_PREFIX_CHARS)) ?? [];
    const here = { file, number: Number(digits) };
    if (matches === limit && (separator === ":" || here.file !== last.file || here.number > last.number + around))
      return { ...shown, overLimit: true };
    if (separator === ":") {
      matches++;
      last = here;
    }
    const maxChars = prefix.length + MAX_LINE_CHARS;
    const kept = line.length > maxChars ? `${line.slice(0, maxChars).toWellFormed()}... [truncated]` : line;
    bytes += Buffer.byteLength(kept) + 1;
    shown.overBytes = bytes > MAX_BYTES;
    if (shown.overBytes && limit > SHOWN_MATCHES) break;
    if (shown.overBytes) continue;
    if (kept !== line)
      shown.remark = `Some lines truncated to ${MAX_LINE_CHARS} chars. Use read tool to see full lines`;
    shown.lines.push(kept);
  }
  return shown;
}

export function matchesView(
  text: string,
  { limit = SHOWN_MATCHES, context: around = 0, full }: { limit?: number; context?: number; full?: boolean },
  context: ViewContext,
): string {
  return full ? text : listingView(shownMatches(text, limit, around), limit, "matches", context);
}
