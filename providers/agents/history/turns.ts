// A child's conversation for a person, the same for every runner. Its plain log does not tell who said what.
// The file has a line with the format's version, and then a line of JSON for each turn.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { formatBytes, KiB, MiB } from "../../../guest-types/limits.js";
import { readJsonPage } from "../../../platform/fs/json-page.js";
import { fileSize } from "../../../platform/fs/stats.js";
import { clip } from "../../../platform/values/clip.js";
import { logTail } from "../lifecycle/log.js";
import { AGENT_LIMITS } from "../model/limits.js";

const VERSION = 1;
/** Even when every character is escaped, a turn of this length fits in a page. */
const TURN_CHARS = 32 * KiB;
const PAGE_BYTES = MiB;

export interface Turn {
  at?: number;
  role: "user" | "assistant" | "tool_call" | "tool_result" | "note";
  text: string;
  tool?: string;
  isError?: boolean;
}

export interface TurnPage {
  turns: Turn[];
  position: number;
  more: boolean;
}

const fileIn = (folder: string): string => join(folder, "turns.jsonl");

export function turnsSize(folder: string): number {
  return fileSize(fileIn(folder));
}

export function appendTurn(folder: string, turn: Turn): void {
  const { logBytes } = AGENT_LIMITS;
  const size = turnsSize(folder);
  if (size >= logBytes || (turn.text.trim() === "" && turn.role !== "tool_result")) return;
  const line = JSON.stringify({ at: Date.now(), ...turn, text: clip(turn.text, TURN_CHARS) });
  const last = { role: "note", text: `The conversation is kept only up to ${formatBytes(logBytes)}.` };
  const header = size === 0 ? JSON.stringify({ version: VERSION }) : "";
  const footer = size + Buffer.byteLength(line) + 2 >= logBytes ? `${JSON.stringify(last)}\n` : "";
  // The line feed in front ends a line that a crash has cut off.
  appendFileSync(fileIn(folder), `${header}\n${line}\n${footer}`, { mode: 0o600 });
}

/** For a child that an earlier release ran, it gives the end of the plain log as one note. */
export async function readTurns(folder: string, after: number): Promise<TurnPage> {
  const text = after === 0 ? await logTail(folder) : "";
  // Position 1 is inside the header, so nothing is missed if the child is continued.
  if (text !== "" && turnsSize(folder) === 0) return { turns: [{ role: "note", text }], position: 1, more: false };
  const { values, position, more } = readJsonPage<Turn & { version?: number }>(fileIn(folder), after, PAGE_BYTES);
  if (values.some(({ version = VERSION }) => version > VERSION))
    throw new FabricError("unknown_agent", "A newer fabric-exec recorded this conversation.", {
      hint: "Update fabric-exec to read it.",
    });
  return { turns: values.filter(({ role, text }) => role && typeof text === "string"), position, more };
}
