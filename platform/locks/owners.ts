// Liveness without pids or heartbeats: an owner is alive for as long as it holds the lock on the file named after it.
import { chmodSync, constants, lchownSync, mkdirSync, readdirSync, statSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { THREAD_ID } from "../process/thread-id.js";
import { isLocked, tryLock } from "./file-lock.js";
import { isPid, isPidInUse, isPidOwnerAlive } from "./pid-owner.js";

const OWNER_ID = /^t[0-9a-f]+-\d+$/;
/** A lock file gets this mode once it is locked. Until then it is writable, and its owner may be about to lock it. */
const LOCKED_MODE = 0o400;
const LOCKING_TIMEOUT_MS = 60_000;

let ownerCount = 0;

/** The thread that an owner ran on, which its temporary files are named after. For an owner of release 0.1.0, its pid. */
export function threadOf(owner: string): string {
  return owner.split(/[-:]/, 1)[0] as string;
}

/** A file that root creates in a user's home, as from a container, must stay readable by that user. */
export function chownToFolderOwner(path: string): void {
  if (process.geteuid?.() !== 0) return;
  const { uid, gid } = statSync(dirname(path));
  if (uid !== 0) lchownSync(path, uid, gid);
}

export function removeIfPossible(file: string): void {
  try {
    unlinkSync(file);
  } catch {
    // A leftover file is ignored once its owner is dead, and the next owner removes it.
  }
}

/** The owners that share one folder. A file there named `<owner>.<anything>` is removed with its dead owner's lock file. */
export class Owners {
  #own: { id: string; inode: number; unlock(): void } | undefined;

  /** `checkFolder` throws if the folder must not be used. */
  constructor(
    readonly folder: string,
    private readonly checkFolder?: (folder: string) => void,
  ) {}

  /** This instance's id, which is alive until `close` or the end of its thread. The first call takes the lock. */
  self(): string {
    const own = this.#own;
    // The user, or a cleaner of temporary files, may have removed the folder.
    if (own && statSync(join(this.folder, own.id), { throwIfNoEntry: false })?.ino === own.inode) return own.id;
    this.close();
    if (mkdirSync(this.folder, { recursive: true, mode: 0o700 })) chownToFolderOwner(this.folder);
    this.checkFolder?.(this.folder);
    this.removeDead();
    const id = `${THREAD_ID}-${ownerCount++}`;
    const file = join(this.folder, id);
    const unlock = tryLock(file);
    if (!unlock) throw new Error(`another process has locked ${file}`);
    this.#own = { id, unlock, inode: statSync(file).ino };
    chownToFolderOwner(file);
    chmodSync(file, LOCKED_MODE);
    return id;
  }

  /** This check writes nothing. A dead owner stays dead, since no id is used twice. */
  isAlive(owner: string): boolean {
    if (!OWNER_ID.test(owner)) return isPidOwnerAlive(owner);
    return owner === this.#own?.id || isLocked(join(this.folder, owner));
  }

  evict(owner: string): void {
    if (OWNER_ID.test(owner)) removeIfPossible(join(this.folder, owner));
  }

  /** The file that an owner watches for signals of one kind. */
  signalFile(owner: string, kind: string): string {
    return join(this.folder, `${owner}.${kind}`);
  }

  /** Whether a thread, as `threadOf` names it, is this one or has a live owner here. */
  isThreadAlive(thread: string): boolean {
    if (isPid(thread)) return isPidInUse(Number(thread));
    return thread === THREAD_ID || this.#names().some((name) => threadOf(name) === thread && this.isAlive(name));
  }

  close(): void {
    if (!this.#own) return;
    const { id, unlock } = this.#own;
    this.#own = undefined;
    unlock();
    removeIfPossible(join(this.folder, id));
  }

  #names(): string[] {
    return statSync(this.folder, { throwIfNoEntry: false }) ? readdirSync(this.folder) : [];
  }

  /** Removes the files of the owners that are dead or closed. */
  removeDead(): void {
    // Testing a lock is slow, and a thread may have many owners. A live thread removes the lock files of those that it
    // closes, so its other lock files need no test.
    const liveThreads = new Set([THREAD_ID]);
    for (const name of this.#names()) {
      const owner = name.split(".", 1)[0] as string;
      if (!OWNER_ID.test(owner)) continue;
      const stats = statSync(join(this.folder, owner), { throwIfNoEntry: false });
      const isWritable = stats !== undefined && (stats.mode & constants.S_IWUSR) !== 0;
      const isLocking = isWritable && Date.now() - stats.mtimeMs < LOCKING_TIMEOUT_MS;
      if (isLocking || (stats && liveThreads.has(threadOf(owner)))) continue;
      if (this.isAlive(owner)) liveThreads.add(threadOf(owner));
      else removeIfPossible(join(this.folder, name));
    }
  }
}
