import { spawn } from "node:child_process";
import { constants } from "node:os";
import { rgPath } from "@vscode/ripgrep";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS } from "../../guest-types/limits.js";
import { breather } from "../../guest-types/pace.js";
import { ListingTooLarge } from "./listing.js";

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

/** Hears of some of a file's rows, and returns false to end the search. */
export type OnRows = (file: string, rows: string[]) => boolean;

/** The output has for each file its name, a NUL, its rows and an empty line. A name may hold line feeds, and a row NULs. */
class OutputReader {
  #file: string | undefined;
  #partial = "";

  constructor(private readonly onRows: OnRows) {}

  /** False once `onRows` needs no more. */
  add(text: string): boolean {
    let rows: string[] = [];
    const passOn = (): boolean => rows.length === 0 || this.onRows(this.#file as string, rows);
    for (let at = 0; ; ) {
      const end = text.indexOf(this.#file === undefined ? "\0" : "\n", at);
      const piece = this.#partial + text.slice(at, end < 0 ? undefined : end);
      this.#partial = end < 0 ? piece : "";
      if (piece.length > LIMITS.valueBytes) throw new ListingTooLarge();
      if (end < 0) return passOn();
      at = end + 1;
      if (this.#file === undefined) this.#file = piece.replace(/^\.\//, "");
      else if (piece === "" || piece === "\r") {
        if (!passOn()) return false;
        [this.#file, rows] = [undefined, []];
      }
      // Any other is a remark that the rest of the file is binary.
      else if (/^\d+[:-]/.test(piece)) rows.push(piece);
    }
  }
}

function failure(complaint: string): FabricError {
  const hint = complaint.includes('"\\n" is not allowed')
    ? "Each line is matched by itself. To match across lines, read the file."
    : complaint.includes("regex")
      ? "For plain text, pass `literal: true`."
      : undefined;
  const [cause = ""] = complaint.split(/\n\n(?:Consider|Binary detection)/);
  return new FabricError("search_failed", cause.trim() || "ripgrep was killed.", { hint });
}

export interface Search {
  /** Whether it got to its end. */
  finished: Promise<boolean>;
  stop(): void;
}

/** How ripgrep reports a file or folder that it could not open. */
const IO_FAILURE = /^rg: (?:\.\/)?(.*?): (?:IO error for operation on .*: )?[^:\n]* \(os error (\d+)\)\n/gm;

export interface SearchOptions {
  cwd: string | undefined;
  signal: AbortSignal;
  onUnreadable(path: string): void;
}

export function ripgrep(args: readonly string[], { cwd, signal, onUnreadable }: SearchOptions, onRows: OnRows): Search {
  signal.throwIfAborted();
  const child = spawn(rgPath, [...FIXED_FLAGS, ...args], {
    cwd,
    env: {},
    stdio: ["ignore", "pipe", "pipe"],
    windowsHide: true,
  });
  let complaint = "";
  let end: (error?: unknown, isWhole?: boolean) => void;
  const onAbort = (): void => end(signal.reason);
  const finished = new Promise<boolean>((resolve, reject) => {
    end = (error, isWhole = false) => {
      signal.removeEventListener("abort", onAbort);
      // A process that could not be started has neither an id nor, if descriptors ran out, any streams.
      if (child.pid !== undefined) child.kill("SIGKILL");
      child.stdout?.destroy();
      for (const [, path, errno] of complaint.matchAll(IO_FAILURE))
        if (Number(errno) !== constants.errno.ENOENT) onUnreadable(path as string);
      if (error) reject(error);
      else resolve(isWhole);
    };
  });
  signal.addEventListener("abort", onAbort);
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    complaint += text;
  });
  const reader = new OutputReader(onRows);
  const take = (text: string): void => {
    if (child.stdout.destroyed) return;
    try {
      if (!reader.add(text)) end();
    } catch (error) {
      end(error);
    }
    const pause = breather();
    if (pause) child.stdout.pause();
    void pause?.then(() => child.stdout.resume());
  };
  child.stdout?.setEncoding("utf8").on("data", take);
  child.on("error", (error) => end(error));
  child.on("close", (code) => {
    // Status 2 may mean only that some file could not be read.
    const hasFailed = code === null || (code > 1 && complaint !== "" && !complaint.includes("(os error "));
    end(hasFailed ? failure(complaint) : undefined, true);
  });
  return { finished, stop: () => end() };
}
