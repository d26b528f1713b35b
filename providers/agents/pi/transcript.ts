// Pi's session files, as far as seeding a child needs them.
import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Content, textOf } from "../content.js";

const SESSION_VERSION = 3;

export interface SessionEntry {
  type: string;
  id: string;
  parentId: string | null;
  message?: { role: string; content?: Content<{ id?: string }>; toolCallId?: string };
}

export function sessionFile(folder: string): string {
  return join(folder, "session.jsonl");
}

/** The entries that lead to the file's last one. */
export async function readBranch(file: string): Promise<SessionEntry[]> {
  // The last piece is empty, or a line that is still being written.
  const lines = (await readFile(file, "utf8")).split("\n").slice(1, -1);
  const entries = lines.filter((line) => line.trim() !== "").map((line) => JSON.parse(line) as SessionEntry);
  const branch: SessionEntry[] = [];
  for (const entry of entries.reverse())
    if (branch.length === 0 || entry.id === branch.at(-1)?.parentId) branch.push(entry);
  return branch.reverse();
}

/** Without the turn whose tool calls are still open, which is the one that starts the child. */
export function completedTurns(branch: SessionEntry[]): SessionEntry[] {
  const last = branch.findLastIndex(({ message }) => message?.role === "assistant");
  const content = branch[last]?.message?.content;
  const answered = new Set(branch.slice(last).map(({ message }) => message?.toolCallId));
  const isOpen = Array.isArray(content) && content.some(({ type, id }) => type === "toolCall" && !answered.has(id));
  return isOpen ? branch.slice(0, last) : branch;
}

export async function writeFork(folder: string, cwd: string, entries: SessionEntry[]): Promise<void> {
  const header = {
    type: "session",
    version: SESSION_VERSION,
    id: randomUUID(),
    timestamp: new Date().toISOString(),
    cwd,
  };
  function* lines(): Generator<string> {
    for (const entry of [header, ...entries]) yield `${JSON.stringify(entry)}\n`;
  }
  await writeFile(sessionFile(folder), lines(), { mode: 0o600 });
}

export function withSnippet(task: string, branch: SessionEntry[], count: number): string {
  const texts = branch.flatMap(({ message }) => {
    const text = message?.role === "user" || message?.role === "assistant" ? textOf(message.content).trim() : "";
    return text === "" ? [] : [`[${message?.role}]\n${text}`];
  });
  if (texts.length === 0) return task;
  return `<earlier_conversation>\n${texts.slice(-count).join("\n\n")}\n</earlier_conversation>\n\n${task}`;
}
