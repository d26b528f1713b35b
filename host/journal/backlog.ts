// What need not be on the disk at once is written a little later, so that a run which only reads never waits for it.
import { setImmediate as nextTick } from "node:timers/promises";
import type { Journal } from "./journal.js";

const INTERVAL_MS = 200;

export interface Writer {
  readonly journal: Journal;
  readonly run: { id: string };
  /** Writes what is due. It never fails, and gives a promise only if it could not finish at once. */
  catchUp(): Promise<void> | undefined;
}

const writers = new Set<Writer>();
let timer: NodeJS.Timeout | undefined;

function onExit(): void {
  for (const writer of writers) void writer.catchUp();
}

export function enlist(writer: Writer): void {
  writers.add(writer);
  if (timer) return;
  timer = setInterval(() => void catchUp(), INTERVAL_MS).unref();
  process.on("exit", onExit);
}

export function discharge(writer: Writer): void {
  writers.delete(writer);
  if (writers.size > 0) return;
  clearInterval(timer);
  timer = undefined;
  process.off("exit", onExit);
}

/** The workspace of a run of this process that the journal may not have yet. */
export function workspaceOfUnwritten(id: string): string | undefined {
  return [...writers].find(({ run }) => run.id === id)?.journal.home.workspace;
}

/** Brings one journal file, or all, up to date with this process's runs. */
export async function catchUp(file?: string): Promise<void> {
  for (const writer of [...writers]) {
    if (writers.has(writer) && (file === undefined || writer.journal.file === file))
      await (writer.catchUp() ?? nextTick());
  }
}
