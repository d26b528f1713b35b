// Reads and writes Pi's session files, to seed a child with its caller's conversation.
import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { KiB } from "../../../../guest-types/limits.js";
import { type Content, textOf } from "../../model/content.js";
import { AGENT_LIMITS, requireWithin } from "../../model/limits.js";
import { readJsonLines } from "../json-lines.js";

const SESSION_VERSION = 3;
const WRITE_CHARS = 256 * KiB;

export interface SessionEntry {
  type: string;
  id: string;
  parentId: string | null;
  message?: { role: string; content?: Content<{ id?: string }>; toolCallId?: string };
}

export function sessionFile(folder: string): string {
  return join(folder, "session.jsonl");
}

/** Gives the file's last entry and its ancestors, oldest first. A damaged line is skipped, as Pi does. */
export async function readBranch(file: string): Promise<SessionEntry[]> {
  const hint = "Put what the child must know in `task`.";
  requireWithin(`The conversation in ${file}`, (await stat(file)).size, "bytes", AGENT_LIMITS.sessionBytes, hint);
  const entries: SessionEntry[] = [];
  await readJsonLines(createReadStream(file), {
    receive: (entry) => entry.type !== "session" && entries.push(entry as unknown as SessionEntry),
    refuse(error) {
      throw error;
    },
  });
  const branch: SessionEntry[] = [];
  for (const entry of entries.reverse())
    if (branch.length === 0 || entry.id === branch.at(-1)?.parentId) branch.push(entry);
  return branch.reverse();
}

/** Drops the last turn if its tool calls are unanswered, since that is the turn which starts the child. */
export function completedTurns(branch: SessionEntry[]): SessionEntry[] {
  const last = branch.findLastIndex(({ message }) => message?.role === "assistant");
  const content = branch[last]?.message?.content;
  const answered = new Set(branch.slice(last).map(({ message }) => message?.toolCallId));
  const isOpen = Array.isArray(content) && content.some(({ type, id }) => type === "toolCall" && !answered.has(id));
  return isOpen ? branch.slice(0, last) : branch;
}

export async function writeFork(folder: string, cwd: string, entries: SessionEntry[]): Promise<void> {
  const timestamp = new Date().toISOString();
  const header = { type: "session", version: SESSION_VERSION, id: randomUUID(), timestamp, cwd };
  function* lines(): Generator<string> {
    let batch = `${JSON.stringify(header)}\n`;
    for (const entry of entries) {
      batch += `${JSON.stringify(entry)}\n`;
      if (batch.length < WRITE_CHARS) continue;
      yield batch;
      batch = "";
    }
    yield batch;
  }
  await writeFile(sessionFile(folder), lines(), { mode: 0o600 });
}

export function withSnippet(task: string, branch: SessionEntry[], count: number): string {
  const texts: string[] = [];
  for (let at = branch.length - 1; at >= 0 && texts.length < count; at--) {
    const { role, content } = branch[at]?.message ?? {};
    const text = role === "user" || role === "assistant" ? textOf(content).trim() : "";
    if (text !== "") texts.unshift(`[${role}]\n${text}`);
  }
  if (texts.length === 0) return task;
  return `<earlier_conversation>\n${texts.join("\n\n")}\n</earlier_conversation>\n\n${task}`;
}
