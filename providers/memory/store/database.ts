// The index holds words and locations but no text, which is always read from its source. Anyone may delete the file.
import { rmSync } from "node:fs";
import { FabricError } from "../../../guest-types/errors.js";
import { MiB } from "../../../guest-types/limits.js";
import { fileSize } from "../../../platform/fs/stats.js";
import { Connection, ensureDatabaseFile, inodeOf, isBusy, type Parameter } from "../../../platform/sqlite/driver.js";

/** Raise the version with any change to the tables, to how entries become text, or to how text becomes words. */
const VERSION = 3;
const LOCK_TIMEOUT_MS = 30_000;
const LOG_BYTES = 8 * MiB;

// Names from sources are compared in SQL, where the driver would cut them at a NUL. No real name has one.
const TABLES = `
CREATE TABLE sources (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, state TEXT NOT NULL);
CREATE TABLE entries (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  source INTEGER NOT NULL,
  position INTEGER NOT NULL,
  name TEXT NOT NULL,
  parent TEXT,
  role TEXT NOT NULL,
  tool TEXT,
  time INTEGER NOT NULL,
  offset INTEGER NOT NULL,
  length INTEGER NOT NULL,
  digest INTEGER NOT NULL,
  chain INTEGER NOT NULL,
  searched INTEGER NOT NULL,
  run TEXT,
  trace TEXT,
  guards TEXT,
  active INTEGER NOT NULL DEFAULT 1
);
CREATE UNIQUE INDEX entries_by_source ON entries (source, position);
CREATE INDEX entries_by_run ON entries (run) WHERE run IS NOT NULL;
CREATE INDEX entries_by_guards ON entries (guards, source) WHERE guards IS NOT NULL;
CREATE VIRTUAL TABLE words USING fts5 (whole, parts, tokenize = ascii, content = '', contentless_delete = 1);
INSERT INTO words (words, rank) VALUES ('hashsize', ${32 * MiB}), ('automerge', 16), ('crisismerge', 64);
CREATE TABLE rankings (id INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE, body TEXT NOT NULL);
CREATE TABLE chores (name TEXT PRIMARY KEY);
PRAGMA user_version = ${VERSION};`;

export class OutdatedIndex extends Error {}

export function sleepSync(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

export class IndexDatabase extends Connection {
  readonly #inode: number | undefined;

  constructor(readonly file: string) {
    const inode = ensureDatabaseFile(file);
    super(file);
    this.#inode = inode;
  }

  /** Creates the tables if the file is new. Throws if the file is damaged or of another version. */
  initialize(): void {
    const version = (): number | undefined => this.value("PRAGMA user_version");
    this.setBusyTimeout(LOCK_TIMEOUT_MS);
    if (version() === 0) {
      this.#execWhenUnlocked("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL");
      this.write(() => {
        if (version() === 0) this.exec(TABLES);
      });
    }
    if (version() !== VERSION) throw new OutdatedIndex();
    this.exec(`PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -32768;
      PRAGMA journal_size_limit = ${LOG_BYTES}; PRAGMA wal_autocheckpoint = 0`);
  }

  /** False once the file has been deleted or replaced. */
  get isCurrent(): boolean {
    return inodeOf(this.file) === this.#inode;
  }

  /** Returns the id of the new row. */
  insert(sql: string, ...parameters: Parameter[]): number {
    return Number(this.run(sql, ...parameters).lastInsertRowid);
  }

  write<Result>(work: () => Result): Result {
    const result = this.transaction(work);
    // SQLite's automatic checkpoints take no write lock, and before 3.51.3 can lose a commit that races them.
    if (fileSize(`${this.file}-wal`) > LOG_BYTES) this.checkpoint("RESTART");
    return result;
  }

  /** The checkpoint gives up soon if another process is using the log. Later writes then overwrite the log. */
  checkpoint(mode: "RESTART" | "TRUNCATE" = "TRUNCATE"): void {
    this.setBusyTimeout(200);
    this.all(`PRAGMA wal_checkpoint(${mode})`);
    this.setBusyTimeout(LOCK_TIMEOUT_MS);
  }

  /** Deletes the file, unless another process has put a new one in its place. */
  discard(): void {
    if (this.isCurrent) for (const suffix of ["-wal", "-shm", ""]) rmSync(this.file + suffix, { force: true });
    this.close();
  }

  protected override begin(): void {
    this.#execWhenUnlocked("BEGIN IMMEDIATE");
  }

  /** SQLite's busy handler polls too seldom to get the lock between the transactions of a process that is indexing. */
  #execWhenUnlocked(sql: string): void {
    this.setBusyTimeout(0);
    try {
      for (const until = Date.now() + LOCK_TIMEOUT_MS; Date.now() < until; sleepSync(1)) {
        try {
          this.exec(sql);
          return;
        } catch (error) {
          if (!isBusy(error)) throw error;
        }
      }
      throw new FabricError("index_unavailable", `Another process keeps ${this.file} locked.`);
    } finally {
      this.setBusyTimeout(LOCK_TIMEOUT_MS);
    }
  }
}
