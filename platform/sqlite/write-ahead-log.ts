import { closeSync, fdatasync, fstatSync, openSync } from "node:fs";
import { promisify } from "node:util";
import { MiB } from "../../guest-types/limits.js";
import { type AsyncConnection, attachSql, openAsyncConnection } from "./driver.js";

/** SQLite truncates the log to this size when it restarts it, so a larger log is due for a checkpoint. */
const LOG_BYTES = 8 * MiB;
/** A commit writes about three pages besides its data. */
const COMMIT_BYTES = 12_500;
const LOCK_TIMEOUT_MS = 100;

const syncData = promisify(fdatasync);

/** Syncs the log and runs checkpoints off the host's thread, since both wait for the disk. */
export class WriteAheadLog {
  /** The running checkpoint, which holds the write lock. The promise never rejects. */
  checkpointing: Promise<void> | undefined;
  /** SQLite takes no locks on the log, so a descriptor of our own does no harm. */
  readonly #descriptor: number;
  #background: Promise<AsyncConnection> | undefined;
  readonly #syncs = new Set<Promise<void>>();
  #truncating: Promise<void> | undefined;
  #unmeasuredBytes = 0;

  constructor(private readonly file: string) {
    // The home may be read-only. Only Windows needs write access for a sync.
    this.#descriptor = openSync(`${file}-wal`, process.platform === "win32" ? "r+" : "r");
  }

  committed(bytes: number): void {
    this.#unmeasuredBytes += COMMIT_BYTES + bytes;
    if (this.#unmeasuredBytes < MiB) return;
    this.#unmeasuredBytes = 0;
    if (this.#truncating || fstatSync(this.#descriptor).size <= LOG_BYTES) return;
    // Most of a checkpoint's time goes to syncing the log. Syncing first does that without the write lock.
    this.#truncating = this.sync()
      .then(() => this.#checkpoint())
      .catch(() => {})
      .finally(() => (this.#truncating = undefined));
  }

  /** Makes every commit so far durable. */
  sync(): Promise<void> {
    const syncing: Promise<void> = syncData(this.#descriptor).finally(() => this.#syncs.delete(syncing));
    this.#syncs.add(syncing);
    return syncing;
  }

  /** Keeps the file open until `close`. */
  async keepOpen(): Promise<void> {
    await this.#connect().catch(() => {});
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#truncating, ...this.#syncs]);
    closeSync(this.#descriptor);
    const database = await this.#background?.catch(() => {});
    await database?.exec("DETACH db").finally(() => database.close());
  }

  #connect(): Promise<AsyncConnection> {
    this.#background ??= (async () => {
      const database = openAsyncConnection();
      await database.exec(`PRAGMA busy_timeout = ${LOCK_TIMEOUT_MS}; PRAGMA wal_autocheckpoint = 0; ${attachSql(this.file)};
        PRAGMA db.synchronous = NORMAL; PRAGMA db.journal_size_limit = ${LOG_BYTES}`);
      return database;
    })();
    this.#background.catch(() => (this.#background = undefined));
    return this.#background;
  }

  /**
   * The checkpoint takes the write lock, since SQLite before 3.51.3 can lose a commit that races one. The next write
   * restarts the log, which takes a sync, so a write that changes nothing is made here, off the host's thread.
   */
  #checkpoint(): Promise<void> {
    this.checkpointing = this.#connect()
      .then((database) => database.exec("PRAGMA db.wal_checkpoint(RESTART); PRAGMA db.application_id = 0"))
      // The log still holds everything. If the disk is full, the next write says so.
      .catch(() => {})
      .finally(() => (this.checkpointing = undefined));
    return this.checkpointing;
  }
}
