import { closeSync, fdatasync, fstatSync, openSync } from "node:fs";
import { promisify } from "node:util";
import { MiB } from "../../guest-types/limits.js";
import { attachment, type BackgroundDatabase, emptyBackgroundDatabase } from "./driver.js";

/** SQLite cuts the log back to this size when it starts it anew, so a larger one is due for a checkpoint. */
const LOG_BYTES = 8 * MiB;
/** A commit writes about three pages besides its data. */
const COMMIT_BYTES = 12_500;
const LOCK_TIMEOUT_MS = 100;

const syncData = promisify(fdatasync);

/** Does all that waits for the disk, off the host's thread: syncs of the log, and checkpoints. */
export class WriteAheadLog {
  /** While there is one, it has the lock for writing. It never rejects. */
  checkpointing: Promise<void> | undefined;
  /** SQLite takes no locks on the log, so a descriptor of our own does no harm. */
  readonly #descriptor: number;
  #background: Promise<BackgroundDatabase> | undefined;
  readonly #syncs = new Set<Promise<void>>();
  #emptying: Promise<void> | undefined;
  #unmeasuredBytes = 0;

  constructor(private readonly file: string) {
    // The home may be read-only. Only Windows needs write access for a sync.
    this.#descriptor = openSync(`${file}-wal`, process.platform === "win32" ? "r+" : "r");
  }

  committed(bytes: number): void {
    this.#unmeasuredBytes += COMMIT_BYTES + bytes;
    if (this.#unmeasuredBytes < MiB) return;
    this.#unmeasuredBytes = 0;
    if (this.#emptying || fstatSync(this.#descriptor).size <= LOG_BYTES) return;
    // Most of a checkpoint's time goes to syncing the log. Done ahead, that holds up no write.
    this.#emptying = this.sync()
      .then(() => this.#checkpoint())
      .catch(() => {})
      .finally(() => (this.#emptying = undefined));
  }

  /** Puts all that is committed on the disk. */
  sync(): Promise<void> {
    const syncing: Promise<void> = syncData(this.#descriptor).finally(() => this.#syncs.delete(syncing));
    this.#syncs.add(syncing);
    return syncing;
  }

  /** Keeps the file open until `close`. */
  async hold(): Promise<void> {
    await this.#connect().catch(() => {});
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#emptying, ...this.#syncs]);
    closeSync(this.#descriptor);
    const database = await this.#background?.catch(() => {});
    await database?.exec("DETACH journal").finally(() => database.close());
  }

  #connect(): Promise<BackgroundDatabase> {
    this.#background ??= (async () => {
      const database = emptyBackgroundDatabase();
      await database.exec(`PRAGMA busy_timeout = ${LOCK_TIMEOUT_MS}; PRAGMA wal_autocheckpoint = 0; ${attachment(this.file)};
        PRAGMA journal.synchronous = NORMAL; PRAGMA journal.journal_size_limit = ${LOG_BYTES}`);
      return database;
    })();
    this.#background.catch(() => (this.#background = undefined));
    return this.#background;
  }

  /**
   * It takes the lock for writing, since SQLite before 3.51.3 can lose a commit that races a checkpoint. The first write
   * after it starts the log anew, which takes a sync, so an idle one is made here.
   */
  #checkpoint(): Promise<void> {
    this.checkpointing = this.#connect()
      .then((database) => database.exec("PRAGMA journal.wal_checkpoint(RESTART); PRAGMA journal.application_id = 0"))
      // The log still holds everything. If the disk is full, the next write says so.
      .catch(() => {})
      .finally(() => (this.checkpointing = undefined));
    return this.checkpointing;
  }
}
