// A made-up history in Pi's format: prose, code and logs over a large vocabulary, with word counts that follow Zipf's law.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const ENTRIES_PER_CONVERSATION = 200;
const PROJECTS = 20;
const VOCABULARY = 50_000;
/** Each needle is in this many entries, whatever the size of the history. */
export const HITS_PER_NEEDLE = 5;

let seed = 1;
function random(): number {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
  return seed / 2 ** 32;
}
const below = (limit: number): number => Math.floor(random() * limit);
const several = (count: number, make: () => string, between: string): string =>
  Array.from({ length: count }, make).join(between);

const SOUNDS = "ba ce di fo gu ha ji ka le mi no pu ra se ti vo we an er in on st ly ex".split(" ");
const WORDS = Array.from({ length: VOCABULARY }, (_, rank) =>
  several(rank < 30 ? 1 : rank < 400 ? 2 : 3 + below(2), () => SOUNDS[below(SOUNDS.length)] as string, ""),
);
const zipf = <Item>(items: Item[]): Item => items[Math.floor(items.length ** random()) - 1] as Item;
const word = (): string => zipf(WORDS);
const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
const NAMES = Array.from({ length: VOCABULARY }, (_, rank) =>
  rank % 3 === 0 ? `${word()}_${word()}` : word() + several(1 + below(2), () => capital(word()), ""),
);
const name = (): string => zipf(NAMES);
const hex = (): string =>
  below(2 ** 32)
    .toString(16)
    .padStart(8, "0");
const path = (): string => `src/${word()}/${name()}.ts`;
const prose = (sentences: number): string =>
  several(sentences, () => `${capital(several(6 + below(12), word, " "))}.`, " ");
const code = (): string => `    const ${name()} = await ${word()}.${name()}(${word()}, "${word()}");`;
const log = (): string => `${path()}:${below(900)}: ${several(5, word, " ")}${below(8) === 0 ? ` ✓ ${hex()}` : ""}`;

const cost = { input: 0.003, output: 0.001, cacheRead: 0.0004, cacheWrite: 0, total: 0.0044 };
const usage = { input: 3000, output: 120, cacheRead: 24000, cacheWrite: 0, totalTokens: 27120, cost };

function message(turn: number, needle: string): object {
  const text = (body: string) => ({ type: "text", text: needle + body });
  if (turn % 10 === 0) return { role: "user", content: [text(prose(1 + below(5)))] };
  if (turn % 2 === 0) {
    const content = [text(several(2 + below(32), below(2) ? code : log, "\n"))];
    return { role: "toolResult", toolCallId: `call_${hex()}`, toolName: "read", content, isError: below(20) === 0 };
  }
  const call = { type: "toolCall", id: `call_${hex()}`, name: "read", arguments: { path: path() } };
  const content = [text(prose(1 + below(7))), call];
  return {
    role: "assistant",
    content,
    api: "messages",
    provider: "made-up",
    model: "main",
    usage,
    stopReason: "toolUse",
  };
}

export function entryLine(id: string, parentId: string | null, time: number, turn: number, needle = ""): string {
  const timestamp = new Date(time).toISOString();
  return `${JSON.stringify({ type: "message", id, parentId, timestamp, message: { ...message(turn, needle), timestamp: time } })}\n`;
}

export const needleOf = (serial: number): string => `needle${serial}x`;

/** Gives the files, their size, and the id of the last file's last entry. */
export function writeHistory(root: string, conversations: number): { files: string[]; bytes: number; leaf: string } {
  const history = { files: [] as string[], bytes: 0, leaf: "" };
  for (let serial = 0; serial < conversations; serial++) {
    const cwd = `/projects/p${serial % PROJECTS}`;
    const start = Date.UTC(2025, 0, 1) + serial * 3_600_000;
    const [id, timestamp] = [`${hex()}-0000-7000-8000-0000${hex()}`, new Date(start).toISOString()];
    let text = `${JSON.stringify({ type: "session", version: 3, id, timestamp, cwd })}\n`;
    for (let turn = 0; turn < ENTRIES_PER_CONVERSATION; turn++) {
      const parent = turn === 0 ? null : history.leaf;
      history.leaf = hex();
      const needle = turn === 100 ? `${needleOf(Math.floor(serial / HITS_PER_NEEDLE))} ` : "";
      text += entryLine(history.leaf, parent, start + turn * 1000, turn, needle);
    }
    const folder = join(root, `-${cwd.replaceAll("/", "-")}--`);
    const file = join(folder, `${timestamp.replace(/[:.]/g, "-")}_${id}.jsonl`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(file, text);
    history.files.push(file);
    history.bytes += Buffer.byteLength(text);
  }
  return history;
}
