// Waiting for a task, and searching its output as it comes.
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { KiB } from "../../guest-types/limits.js";
import { unlessAborted, within } from "../../platform/async.js";
import { liveTail } from "../../platform/process/live-tail.js";
import { yieldIfBusy } from "../../platform/scheduler/time-slices.js";
import type { Task } from "../../platform/tasks/task.js";
import { plainText } from "../../platform/terminal-text.js";
import { clip } from "../../platform/values/clip.js";

const PAGE_BYTES = 32 * KiB;
const MAX_LINES = 64;
const LINE_CHARS = 2000;
/** A last line without a line feed counts as whole after this much silence. */
const SILENCE_MS = 250;

/** Waits until `isDone`, the task's end or the timeout, and shows the task's output meanwhile. */
export async function follow(
  task: Task,
  context: BuiltInContext,
  timeoutMs: number,
  isDone: () => boolean | Promise<boolean> = () => false,
): Promise<void> {
  context.extendDeadline();
  const until = performance.now() + timeoutMs;
  const live = liveTail(task.log, context);
  let wake = (): void => {};
  const watcher = (): void => {
    live.changed();
    wake();
  };
  task.watchers.add(watcher);
  live.changed();
  try {
    for (;;) {
      const changed = new Promise<void>((resolve) => (wake = resolve));
      const leftMs = until - performance.now();
      const isLast = !task.isRunning || leftMs <= 0;
      if ((await isDone()) || isLast) return;
      await unlessAborted(within(changed, Math.min(SILENCE_MS, leftMs)), context.signal);
    }
  } finally {
    task.watchers.delete(watcher);
    live.stop();
  }
}

/** Finds the lines that hold `match`, once colour codes and overwritten frames are gone. */
export class LineSearch {
  readonly lines: string[] = [];
  omittedBytes = 0;

  constructor(
    private readonly task: Task,
    private readonly match: string,
    public cursor: number,
  ) {}

  get isFull(): boolean {
    return this.lines.length === MAX_LINES;
  }

  /** Searches what has come since the last call, and tells whether any line has been found. */
  async advance(): Promise<boolean> {
    const end = this.task.log.totalBytes;
    while (this.cursor < end && !this.isFull && this.#searchPage()) await yieldIfBusy();
    return this.lines.length > 0;
  }

  /** Returns false at a line that is still being written. */
  #searchPage(): boolean {
    const { log, info, isRunning } = this.task;
    const { start, bytes } = log.read(this.cursor, PAGE_BYTES);
    this.omittedBytes += start - this.cursor;
    this.cursor = start;
    const isSilent = !isRunning || Date.now() - (info.lastOutputAt ?? 0) >= SILENCE_MS;
    for (let from = 0; from < bytes.length && !this.isFull; ) {
      const afterFeed = bytes.indexOf(0x0a, from) + 1;
      if (afterFeed === 0 && from > 0) return true;
      const isUnfinished = afterFeed === 0 && start + bytes.length === log.totalBytes;
      if (isUnfinished && !isSilent) return false;
      const to = afterFeed || bytes.length;
      const line = plainText(bytes.toString("utf8", from, to)).replace(/\r?\n?$/, "");
      if (line.includes(this.match)) this.lines.push(clip(line, LINE_CHARS));
      else if (isUnfinished && isRunning) return false;
      from = to;
      this.cursor = start + to;
    }
    return true;
  }
}
