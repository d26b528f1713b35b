import { appendFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { runInNewContext } from "node:vm";
import { clip } from "../../guest-types/clip.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import { type AgentReport, hasEnded, type LogPage } from "../../providers/agents/report.js";
import { POLL_MS } from "./waiting.js";

const PAGE_BYTES = 64 * KiB;
/** So that a page always holds a whole line. */
const LINE_CHARS = 16 * KiB;
const MATCH_PATIENCE_MS = 200;

const fileIn = (folder: string): string => join(folder, "log");

export function appendLog(folder: string, text: string): void {
  if (text.trim() === "") return;
  const lines = text
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => `${clip(line, LINE_CHARS).toWellFormed()}\n`);
  appendFileSync(fileIn(folder), lines.join(""), { mode: 0o600 });
}

async function linesAfter(folder: string, cursor: number): Promise<{ lines: string[]; size: number }> {
  const file = await open(fileIn(folder)).catch((error) => {
    if (errorCode(error) !== "ENOENT") throw error;
  });
  try {
    const size = (await file?.stat())?.size ?? 0;
    const { buffer, bytesRead } = (await file?.read(Buffer.alloc(PAGE_BYTES), 0, PAGE_BYTES, cursor)) ?? {};
    return { lines: buffer?.toString("utf8", 0, bytesRead).split("\n").slice(0, -1) ?? [], size };
  } finally {
    await file?.close();
  }
}

/** The pattern is a program's, so it gets only a moment of the host's thread. */
function indexOfMatch(lines: string[], pattern: string): number {
  try {
    const regex = new RegExp(pattern);
    if (lines.length === 0) return -1;
    return runInNewContext(
      "lines.findIndex((line) => regex.test(line))",
      { lines, regex },
      { timeout: MATCH_PATIENCE_MS },
    );
  } catch (error) {
    throw new FabricError("invalid_arguments", `\`match\` cannot be used: ${errorMessage(error)}.`, {
      hint: "Give a simple regular expression, with a backslash before characters such as ( and [.",
    });
  }
}

/** Waits for a match if there is a pattern, or else for any line if there is a timeout. */
export async function readLog(
  folder: string,
  { cursor = 0, match, timeoutMs }: { cursor?: number; match?: string; timeoutMs?: number },
  current: () => Promise<AgentReport>,
  signal: AbortSignal,
): Promise<LogPage> {
  const until = Date.now() + (timeoutMs ?? (match === undefined ? 0 : Number.POSITIVE_INFINITY));
  for (let text = ""; ; signal.throwIfAborted()) {
    const { status } = await current();
    const { lines, size } = await linesAfter(folder, cursor);
    const at = match === undefined ? -1 : indexOfMatch(lines, match);
    const taken = (at < 0 ? lines : lines.slice(0, at + 1)).map((line) => `${line}\n`).join("");
    cursor += Buffer.byteLength(taken);
    text = (text + taken).slice(-PAGE_BYTES).toWellFormed();
    const more = cursor < size;
    const isFound = match === undefined ? taken !== "" : at >= 0;
    const canGoOn = more && taken !== "";
    if (isFound || (!canGoOn && (hasEnded({ status }) || Date.now() >= until)))
      return { text, cursor, more, matched: lines[at], status };
    if (!canGoOn) await sleep(POLL_MS, undefined, { signal });
  }
}
