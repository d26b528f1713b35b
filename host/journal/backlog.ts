// Flushes the runs of this process on a timer and at exit, so that a run which only reads never waits for the disk.
import { withoutYielding, yieldIfBusy } from "../../platform/scheduler/time-slices.js";
import type { Call } from "../model/call.js";
import type { Journal } from "./journal.js";

const INTERVAL_MS = 200;
const WATCHED_INTERVAL_MS = 40;

export interface Writer {
  readonly journal: Journal;
  readonly run: { id: string; calls: readonly Call[] };
  /** The error that keeps the run's end from being written, while it lasts. */
  readonly failure: unknown;
  /** Writes what is due. It never fails, and returns a promise only if it could not finish at once. */
  catchUp(): Promise<void> | undefined;
}

const writers = new Set<Writer>();
/** The flush in progress. Only one runs at a time, so that flushes do not pile up while the journal is locked. */
let flushing: Promise<void> | undefined;
let timer: NodeJS.Timeout | undefined;

function onExit(): void {
  for (const journal of new Set([...writers].map((writer) => writer.journal))) journal.noteExit();
  withoutYielding(() => {
    for (const writer of writers) void writer.catchUp();
  });
}

function scheduleFlush(): void {
  const isWatched = [...new Set([...writers].map(({ journal }) => journal))].some((journal) => journal.isWatched());
  const flush = (): void => {
    scheduleFlush();
    flushing ??= catchUp().finally(() => (flushing = undefined));
  };
  timer = setTimeout(flush, isWatched ? WATCHED_INTERVAL_MS : INTERVAL_MS).unref();
}

export function register(writer: Writer): void {
  writers.add(writer);
  if (timer) return;
  scheduleFlush();
  process.on("exit", onExit);
}

export function unregister(writer: Writer): void {
  writers.delete(writer);
  if (writers.size > 0) return;
  clearTimeout(timer);
  timer = undefined;
  process.off("exit", onExit);
}

/** Gives up on what could not be written before the journal was closed. */
export function abandon(journal: Journal): void {
  for (const writer of writers) if (writer.journal === journal) unregister(writer);
}

/** Returns the writer of a run of this process that the journal may not have yet. */
export function writerOf(id: string): Writer | undefined {
  return [...writers].find(({ run }) => run.id === id);
}

/** Brings one journal file, or all, up to date with this process's runs. */
export async function catchUp(file?: string): Promise<void> {
  for (const writer of [...writers]) {
    if (writers.has(writer) && (file === undefined || writer.journal.file === file))
      await (writer.catchUp() ?? yieldIfBusy());
  }
}
