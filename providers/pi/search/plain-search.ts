// Starting ripgrep takes thirty times as long as looking through one small file. So words are looked for here, and
// whatever might mean something else to ripgrep, or make this engine backtrack, is left to it.
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { KiB } from "../../../guest-types/limits.js";
import type { GrepArgs } from "../grep.js";

const MAX_FILE_BYTES = 64 * KiB;
const MAX_PATTERN_CHARS = 100;
/** Characters that stand for themselves, escaped signs, and `|`. */
const WORDS = /^(?:[^\\.+*?()[\]{}^$]|\\[\\.+*?()[\]{}^$|])+$/;

function wordsOf({ pattern, literal, ignoreCase }: GrepArgs): RegExp | undefined {
  if (pattern.length > MAX_PATTERN_CHARS || !/^[ -~]+$/.test(pattern)) return undefined;
  const source = literal ? pattern.replace(/[\\.+*?()[\]{}^$|]/g, "\\$&") : pattern;
  return WORDS.test(source) ? new RegExp(source, ignoreCase ? "iu" : "") : undefined;
}

/** The rows that ripgrep would print for this file, or undefined if it must be asked. */
export function plainRows(file: string, size: number, args: GrepArgs): string[] | undefined {
  // A size of 0 may be that of a file in /proc, which has no end in sight.
  const words = size > 0 && size <= MAX_FILE_BYTES ? wordsOf(args) : undefined;
  const bytes = words && readFileSync(file);
  if (!bytes || !isUtf8(bytes)) return undefined;
  const text = bytes.toString().replace(/^\ufeff/, "");
  // ripgrep ends a last line that has no end with a CRLF.
  const lines = (/(?:^|\n)$/.test(text) ? text : `${text}\r\n`).split("\n").slice(0, -1);
  const around = args.context ?? 0;
  const rows: string[] = [];
  let [printed, contextEnd] = [0, 0];
  for (const [index, line] of lines.entries()) {
    if (words.test(line)) {
      for (let at = Math.max(printed, index - around); at < index; at++) rows.push(`${at + 1}-${lines[at]}`);
      rows.push(`${index + 1}:${line}`);
      contextEnd = index + 1 + around;
    } else if (index < contextEnd) rows.push(`${index + 1}-${line}`);
    else continue;
    printed = index + 1;
  }
  return rows;
}
