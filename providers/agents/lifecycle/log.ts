import { appendFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, errorMessage, FabricError } from "../../../guest-types/errors.js";
import { formatBytes, KiB } from "../../../guest-types/limits.js";
import { POLL_MS } from "../../../platform/async.js";
import { fileSize } from "../../../platform/fs/stats.js";
import { isMatchTimeout, matchWithTimeout } from "../../../platform/timed-regex.js";
import { clip } from "../../../platform/values/clip.js";
import type { LogInput } from "../model/inputs.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { hasEnded, type LogPage } from "../model/report.js";

const PAGE_BYTES = 64 * KiB;
/** Longer lines are cut, so that a page always holds a whole line. */
const LINE_CHARS = 16 * KiB;
const MATCH_TIMEOUT_MS = 20;
const MATCH_ATTEMPTS = 15;

const fileIn = (folder: string): string => join(folder, "log");

export function logSize(folder: string): number {
  return fileSize(fileIn(folder));
}

/** Ends each line with a line feed alone, and cuts long ones. */
function asLines(text: string): string {
  const whole = `${text.trimEnd()}\n`;
  let output = "";
  let copiedTo = 0;
  // The scan advances by the longest line allowed, since a text may have millions of short ones.
  for (let start = 0; whole.length - start > LINE_CHARS; ) {
    const lastBreak = whole.lastIndexOf("\n", start + LINE_CHARS);
    const end = lastBreak >= start ? lastBreak : whole.indexOf("\n", start);
    if (lastBreak < start) {
      output += whole.slice(copiedTo, start) + clip(whole.slice(start, end), LINE_CHARS);
      copiedTo = end;
    }
    start = end + 1;
  }
  return (output + whole.slice(copiedTo)).replaceAll("\r\n", "\n");
}

export class Log {
  readonly #file: string;
  #bytes: number | undefined;

  constructor(private readonly folder: string) {
    this.#file = fileIn(folder);
  }

  /** A full log ignores further text, and the child keeps running. */
  append(text: string): void {
    const { logBytes } = AGENT_LIMITS;
    this.#bytes ??= logSize(this.folder);
    if (this.#bytes >= logBytes || text.trim() === "") return;
    const lines = Buffer.from(asLines(text));
    this.#bytes += lines.length;
    appendFileSync(this.#file, lines, { mode: 0o600 });
    if (this.#bytes >= logBytes)
      appendFileSync(this.#file, `[The log ends here, at its limit of ${formatBytes(logBytes)}.]\n`);
  }
}

/** The last page of a log, for a person. */
export async function logTail(folder: string): Promise<string> {
  return (await lastLines(folder, {})).text.trimEnd();
}

/** `start` and `end` limit a page to a part of the log. */
type Query = Omit<LogInput, "id"> & { start?: number; end?: number | null };

async function lastLines(
  folder: string,
  { lines: most, before, start = 0, end }: Query,
): Promise<Omit<LogPage, "status">> {
  const size = logSize(folder);
  const to = Math.max(start, Math.min(size, before ?? size, end ?? size));
  const from = Math.max(start, to - PAGE_BYTES);
  // A page from the middle starts inside a line.
  const lines = (await linesAfter(folder, from, to - from)).lines.slice(from > start ? 1 : 0).slice(-(most ?? 0));
  const text = lines.map((line) => `${line}\n`).join("");
  const first = to - Buffer.byteLength(text);
  return { text, cursor: to, more: to < size, before: first > start ? first : undefined };
}

async function linesAfter(
  folder: string,
  cursor: number,
  bytes = PAGE_BYTES,
): Promise<{ lines: string[]; size: number }> {
  const file = await open(fileIn(folder)).catch((error) => {
    if (errorCode(error) !== "ENOENT") throw error;
  });
  if (!file) return { lines: [], size: 0 };
  try {
    const { size } = await file.stat();
    const { buffer, bytesRead } = await file.read(Buffer.alloc(bytes), 0, bytes, cursor);
    return { lines: buffer.toString("utf8", 0, bytesRead).split("\n").slice(0, -1), size };
  } finally {
    await file.close();
  }
}

/** The pattern comes from a program and may backtrack for long, so the search runs in short attempts. Each continues the last. */
async function indexOfMatch(lines: string[], pattern: string): Promise<number> {
  let at = 0;
  for (let attempt = 1; ; attempt++) {
    try {
      const regex = new RegExp(pattern);
      if (lines.length === 0) return -1;
      matchWithTimeout(() => {
        while (at < lines.length && !regex.test(lines[at] as string)) at++;
      }, MATCH_TIMEOUT_MS);
      return at < lines.length ? at : -1;
    } catch (error) {
      if (!isMatchTimeout(error) || attempt === MATCH_ATTEMPTS) {
        throw new FabricError("invalid_arguments", `\`match\` cannot be used: ${errorMessage(error)}.`, {
          hint: "Give a simple regular expression, with a backslash before characters such as ( and [.",
        });
      }
    }
    await sleep(MATCH_TIMEOUT_MS);
  }
}

/** Waits for a match if there is a pattern, or else for any line if there is a timeout. */
export async function readLog(
  folder: string,
  query: Query,
  current: () => Promise<Pick<LogPage, "status">>,
  signal: AbortSignal,
): Promise<LogPage> {
  if ((query.lines ?? query.before) !== undefined)
    return { status: (await current()).status, ...(await lastLines(folder, query)) };
  let { cursor = 0, match, timeoutMs } = query;
  const until = Date.now() + (timeoutMs ?? (match === undefined ? 0 : Number.POSITIVE_INFINITY));
  for (let text = ""; ; signal.throwIfAborted()) {
    const { status } = await current();
    const { lines, size } = await linesAfter(folder, cursor);
    const at = match === undefined ? -1 : await indexOfMatch(lines, match);
    const taken = (at < 0 ? lines : lines.slice(0, at + 1)).map((line) => `${line}\n`).join("");
    cursor += Buffer.byteLength(taken);
    text = (text + taken).slice(-PAGE_BYTES).toWellFormed();
    const more = cursor < size;
    const isFound = match === undefined ? taken !== "" : at >= 0;
    const canReadOn = more && taken !== "";
    if (isFound || (!canReadOn && (hasEnded({ status }) || Date.now() >= until)))
      return { text, cursor, more, matched: lines[at], status };
    if (!canReadOn) await sleep(POLL_MS, undefined, { signal });
  }
}
