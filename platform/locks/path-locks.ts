// Exclusive locks on files and folder trees, between processes. A request is published in a file, and counts only
// while its owner is alive. Requests that overlap are served in order, by Lamport's bakery algorithm: a request is
// published, and goes ahead if it then sees none that overlaps. Otherwise it takes a ticket above those that it sees,
// and waits for those with a lower ticket or none. All its paths are granted at once, so there is no deadlock.
import { lstatSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { THREAD_ID } from "../process/thread-id.js";
import { tryOr } from "../try-or.js";
import { Owners, removeIfPossible } from "./owners.js";
import { includesKeys, keysOverlap, lockKeysOf } from "./path-keys.js";
import { type LockRequest, ownerOfRequestFile, RequestFile, type RequestLine, readRequests } from "./request-file.js";

const MAX_POLL_MS = 25;

let requestCount = 0;

/** Publishes and reads the lock requests in one folder of owners. */
class RequestFolder {
  #file: RequestFile | undefined;

  constructor(readonly owners: Owners) {}

  publish(request: LockRequest): RequestLine {
    const owner = this.owners.self();
    if (this.#file?.owner !== owner || this.#file.isRetired) {
      this.retireFile();
      this.#file = new RequestFile(this.owners.folder, owner);
    }
    return this.#file.add(request);
  }

  /** The requests of other live owners that overlap this one. */
  conflictsOf({ keys }: LockRequest): LockRequest[] {
    return readdirSync(this.owners.folder).flatMap((name) => {
      const owner = ownerOfRequestFile(name);
      if (owner === undefined || owner === this.#file?.owner) return [];
      const path = join(this.owners.folder, name);
      const conflicts = readRequests(path).filter((other) => keysOverlap(other.keys, keys));
      if (conflicts.length === 0 || this.owners.isAlive(owner)) return conflicts;
      removeIfPossible(path);
      return [];
    });
  }

  retireFile(): void {
    this.#file?.retire();
  }
}

/** The folder that all of one user's processes share, whatever their homes. `$TMPDIR` would not do, since it differs between them. */
function userOwners(): Owners {
  const uid = process.geteuid?.();
  if (uid === undefined) return new Owners(join(tmpdir(), "fabric-exec-locks"));
  return new Owners(`/tmp/fabric-exec-locks-${uid}`, (folder) => {
    const stats = lstatSync(folder);
    if (!stats.isDirectory() || stats.uid !== uid || stats.mode & 0o077) throw new Error(`${folder} is not private.`);
  });
}

export class PathLocks {
  readonly #home: RequestFolder;
  readonly #user = new RequestFolder(userOwners());
  readonly #own = new Set<LockRequest>();

  /** `explain` turns a failure to write in the folder of `owners` into the error to throw. */
  constructor(
    owners: Owners,
    private readonly explain: (error: unknown) => unknown,
  ) {
    this.#home = new RequestFolder(owners);
  }

  /** Runs `work` while no other holder has a path at, above or below these real paths, or a hard link to one of them. */
  async whileLocked<T>(
    paths: readonly string[],
    signal: AbortSignal | undefined,
    work: (hasWaited: boolean) => Promise<T>,
  ): Promise<T> {
    for (let hasWaited = false; ; ) {
      signal?.throwIfAborted();
      const request = { id: `${THREAD_ID}-${requestCount++}`, keys: lockKeysOf(paths), ticket: 0 };
      const lines = this.#publish(request);
      this.#own.add(request);
      try {
        const conflicts = (): LockRequest[] => [
          ...[...this.#own].filter((other) => other !== request && keysOverlap(other.keys, request.keys)),
          ...[...lines.keys()].flatMap((folder) => folder.conflictsOf(request)),
        ];
        const tickets = conflicts().map(({ ticket }) => ticket);
        if (tickets.length > 0) {
          hasWaited = true;
          request.ticket = 1 + Math.max(...tickets);
          for (const line of lines.values()) line.setTicket(request.ticket);
          await waitForTurn(request, conflicts, signal);
          // An earlier holder may have put another folder or a hard link there, which has keys of its own.
          if (!includesKeys(request.keys, lockKeysOf(paths))) continue;
        }
        return await work(hasWaited);
      } finally {
        this.#own.delete(request);
        for (const line of lines.values()) line.release();
      }
    }
  }

  /** The names under which this instance holds its locks. */
  owners(): string[] {
    return [this.#home, this.#user].flatMap(({ owners }) => tryOr(() => [owners.self()], []));
  }

  /** Makes another instance count as dead, so that one which is frozen holds up nobody. */
  evict(names: readonly string[]): void {
    for (const { owners } of [this.#home, this.#user]) for (const name of names) owners.evict(name);
  }

  close(): void {
    this.#home.retireFile();
    this.#user.retireFile();
    this.#user.owners.close();
  }

  /** A container may share the home and not /tmp, and another process /tmp and not the home, so a request goes to both. */
  #publish(request: LockRequest): Map<RequestFolder, RequestLine> {
    const lines = new Map<RequestFolder, RequestLine>();
    try {
      lines.set(this.#home, this.#home.publish(request));
    } catch (error) {
      throw this.explain(error);
    }
    try {
      lines.set(this.#user, this.#user.publish(request));
    } catch {
      // A /tmp that is read-only or full, or a folder there that another user has made, must not stop all writes.
    }
    return lines;
  }
}

async function waitForTurn(own: LockRequest, conflicts: () => LockRequest[], signal?: AbortSignal): Promise<void> {
  const isAhead = ({ ticket, id }: LockRequest): boolean =>
    ticket < own.ticket || (ticket === own.ticket && id < own.id);
  for (const start = performance.now(); conflicts().some(isAhead); signal?.throwIfAborted())
    await sleep(Math.min(MAX_POLL_MS, 1 + (performance.now() - start) / 10));
}
