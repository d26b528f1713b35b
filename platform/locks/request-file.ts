// An owner publishes its lock requests as lines of a file: a state, a ticket, and `[id, keys]` as JSON. Many requests
// share a file, since creating one costs as much as the write that it guards. A line is changed in place, so releasing
// a lock needs no room on the disk.
import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../guest-types/errors.js";
import { chownToFolderOwner, removeIfPossible } from "./owners.js";
import type { LockKeys } from "./path-keys.js";

/** Matches `<owner>.<number>.v1`, where the suffix is the format's version. */
const FILE_NAME = /^([^.]+)\.\d+\.v1$/;
const PUBLISHED = "P";
const QUEUED = "Q";
const DONE = "D";
const TICKET_DIGITS = 15;
const REQUESTS_PER_FILE = 32;
/** Every writer reads every file, so one that is not in use is removed. */
const IDLE_MS = 50;

export interface LockRequest {
  id: string;
  keys: LockKeys;
  /** The request's place in the queue, or 0 if it has none. */
  ticket: number;
}

/** A request's line in a file. */
export interface RequestLine {
  setTicket(ticket: number): void;
  release(): void;
}

let fileCount = 0;

export function ownerOfRequestFile(name: string): string | undefined {
  return FILE_NAME.exec(name)?.[1];
}

/** Leaves out a line that is still being written. Its writer has yet to look for conflicts, and will see the reader's request. */
export function readRequests(path: string): LockRequest[] {
  let lines: string[];
  try {
    lines = readFileSync(path, "utf8").split("\n").slice(0, -1);
  } catch (error) {
    // Root gives a new file to the folder's owner before it writes a line.
    if (["ENOENT", "EACCES"].includes(errorCode(error))) return [];
    throw error;
  }
  return lines.flatMap((line) => {
    if (line[0] === DONE) return [];
    const [id, keys] = JSON.parse(line.slice(1 + TICKET_DIGITS));
    return { id, keys: new Map(keys), ticket: line[0] === QUEUED ? Number(line.slice(1, 1 + TICKET_DIGITS)) : 0 };
  });
}

export class RequestFile {
  readonly #path: string;
  readonly #descriptor: number;
  readonly #idle: NodeJS.Timeout;
  isRetired = false;
  #bytes = 0;
  #added = 0;
  #active = 0;

  constructor(
    folder: string,
    readonly owner: string,
  ) {
    this.#path = join(folder, `${owner}.${fileCount++}.v1`);
    this.#descriptor = openSync(this.#path, "wx", 0o600);
    this.#idle = setTimeout(() => {
      if (this.#active === 0) this.retire();
    }, IDLE_MS).unref();
    chownToFolderOwner(this.#path);
  }

  add({ id, keys }: LockRequest): RequestLine {
    const line = Buffer.from(`${PUBLISHED}${"0".repeat(TICKET_DIGITS)}${JSON.stringify([id, [...keys]])}\n`);
    const start = this.#bytes;
    try {
      writeFileSync(this.#descriptor, line);
    } catch (error) {
      // No line may follow a partial one.
      this.retire();
      throw error;
    }
    this.#bytes += line.length;
    this.#active++;
    if (++this.#added === REQUESTS_PER_FILE) this.retire();
    return {
      setTicket: (ticket) => {
        // The state is written last, so that no reader uses a half-written ticket.
        writeSync(this.#descriptor, `${ticket}`.padStart(TICKET_DIGITS, "0"), start + 1);
        writeSync(this.#descriptor, QUEUED, start);
      },
      release: () => this.#release(start),
    };
  }

  /** A retired file takes no more requests, and is removed once its last one is released. */
  retire(): void {
    if (this.isRetired) return;
    this.isRetired = true;
    if (this.#active === 0) this.#remove();
  }

  #release(start: number): void {
    try {
      writeSync(this.#descriptor, DONE, start);
    } catch {
      // A full copy-on-write disk refuses even this. The change is made by now, so its call must not fail.
      this.retire();
    }
    if (--this.#active > 0) return;
    if (this.isRetired) this.#remove();
    else this.#idle.refresh();
  }

  #remove(): void {
    clearTimeout(this.#idle);
    closeSync(this.#descriptor);
    removeIfPossible(this.#path);
  }
}
