import { constants } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { rgPath } from "@vscode/ripgrep";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import { inBoth } from "../../../platform/declarations/wording.js";
import { spawnProcess } from "../../../platform/process/spawn.js";
import { yieldIfBusy } from "../../../platform/scheduler/time-slices.js";
import { isBinaryFile, withoutHoles } from "./binary-files.js";
import { type OutputEvent, OutputReader } from "./ripgrep-output.js";

const FIXED_FLAGS = [
  "--no-config",
  "--no-ignore-messages",
  "--color=never",
  "--heading",
  "--with-filename",
  "--null",
  "--line-number",
  "--no-context-separator",
  "--path-separator=/",
  // With a memory map, ripgrep dies if the file is cut short meanwhile.
  "--no-mmap",
];

const INPUT_CLOSED = ["EPIPE", "ECONNRESET", "EOF", "ERR_STREAM_PREMATURE_CLOSE", "ERR_STREAM_DESTROYED"];

/** Is called with a batch of one file's rows, and returns false to end the search. */
export type OnRows = (file: string, rows: string[]) => boolean;

/** Ripgrep has one exit code for all errors, so only its text tells them apart. */
function failure(stderr: string): FabricError {
  let hint = stderr.includes("regex") ? inBoth("For plain text, pass `literal: true`.") : undefined;
  if (stderr.includes('"\\n" is not allowed'))
    hint = inBoth("Each line is matched by itself. To match across lines, read the file.");
  const [cause = ""] = stderr.split(/\n\n(?:Consider|Binary detection)/);
  return new FabricError("search_failed", cause.trim() || "ripgrep was killed.", { hint });
}

export interface Search {
  /** Resolves to true if the search completed, and to false if it was stopped. */
  finished: Promise<boolean>;
  stop(): void;
}

/** Matches ripgrep's message for a file or folder that it could not open. */
const IO_FAILURE = /^rg: (?:\.\/)?(.*?): (?:IO error for operation on .*: )?[^:\n]* \(os error (\d+)\)\n/gm;

export interface SearchOptions {
  cwd: string;
  signal: AbortSignal;
  /** The flags that say what matches, and what is printed of it. */
  matching: readonly string[];
  isWanted(file: string): boolean;
  onUnreadable(path: string): void;
  /** Is called for a text file with a match at or after a NUL. */
  onLateNul?(file: string): void;
}

/** `take` gets each output event in order, with a signal that aborts when the search ends, and returns false to end it. */
function start(
  args: readonly string[],
  { cwd, signal, onUnreadable }: SearchOptions,
  take: (event: OutputEvent, ended: AbortSignal) => boolean | Promise<boolean>,
  input?: (ended: AbortSignal) => AsyncIterable<Buffer>,
): Search {
  signal.throwIfAborted();
  const child = spawnProcess(rgPath, [...FIXED_FLAGS, ...args], {
    cwd,
    env: {},
    stdio: [input ? "pipe" : "ignore", "pipe", "pipe"],
  });
  let stderr = "";
  const ended = new AbortController();
  let isOver = false;
  let end: (error?: unknown, isComplete?: boolean) => void = () => {};
  const onAbort = (): void => end(signal.reason);
  const finished = new Promise<boolean>((resolve, reject) => {
    end = (error, isComplete = false) => {
      if (isOver) return;
      isOver = true;
      signal.removeEventListener("abort", onAbort);
      ended.abort();
      // A process that could not be started has neither an id nor, if descriptors ran out, any streams.
      if (child.pid !== undefined) child.kill("SIGKILL");
      child.stdout?.destroy();
      for (const [, path, errno] of stderr.matchAll(IO_FAILURE))
        if (Number(errno) !== constants.errno.ENOENT) onUnreadable(path as string);
      if (error) reject(error);
      else resolve(isComplete);
    };
  });
  signal.addEventListener("abort", onAbort);
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    stderr += text;
  });
  child.on("error", (error) => end(error));
  // ripgrep closes its input once it has enough matches.
  const onInputError = (error: unknown): void => {
    if (!INPUT_CLOSED.includes(errorCode(error))) end(error);
  };
  if (input && child.stdin) pipeline(input(ended.signal), child.stdin).catch(onInputError);
  const closed = new Promise<number | null>((resolve) => child.on("close", resolve));

  async function read(): Promise<void> {
    const reader = new OutputReader();
    for await (const text of child.stdout?.setEncoding("utf8") ?? []) {
      for (const event of reader.add(text)) {
        const result = !isOver && take(event, ended.signal);
        if (!(result instanceof Promise ? await result : result)) return end();
      }
      await yieldIfBusy();
    }
    const code = await closed;
    // Status 2 may mean only that some file could not be read.
    const hasFailed = code === null || (code > 1 && stderr !== "" && !stderr.includes("(os error "));
    end(hasFailed ? failure(stderr) : undefined, true);
  }
  read().catch((error) => end(error));
  return { finished, stop: () => end() };
}

/** Searches one file as text, and reports its rows after `afterLine`. Resolves to false if `onRows` ended the search. */
export function ripgrepAsText(file: string, options: SearchOptions, onRows: OnRows, afterLine = 0): Promise<boolean> {
  const take = (event: OutputEvent): boolean => {
    const rows = "rows" in event ? event.rows.filter((row) => Number.parseInt(row, 10) > afterLine) : [];
    return rows.length === 0 || onRows(file, rows);
  };
  const args = ["--text", "--no-ignore", ...options.matching, "--", "-"];
  return start(args, options, take, (ended) => withoutHoles(join(options.cwd, file), ended)).finished;
}

/**
 * Searches paths that start with a dot. By default ripgrep leaves a file at its first NUL in silence. With `--binary` it
 * reports that the rest matches, and the rest is then searched as text unless the file is binary from its start.
 */
export function ripgrep(flags: string[], paths: string[], options: SearchOptions, onRows: OnRows): Search {
  return start(["--binary", ...flags, ...options.matching, "--", ...paths], options, (event, ended) => {
    const { file } = event;
    if (!options.isWanted(file)) return true;
    if ("rows" in event) return onRows(file, event.rows);
    if (isBinaryFile(join(options.cwd, file))) return true;
    options.onLateNul?.(file);
    return ripgrepAsText(file, { ...options, signal: ended }, onRows, event.afterLine).catch((error) => {
      if (errorCode(error) !== "ENOENT") throw error;
      return true;
    });
  });
}
