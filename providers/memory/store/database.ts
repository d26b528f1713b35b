// The index. It holds words and places but no text, which is always read from its source. Any process may delete it.
import { closeSync, openSync, rmSync, statSync } from "node:fs";
import Database from "libsql";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { MiB } from "../../../guest-types/limits.js";

/** Raise it with any change to the tables, to how entries become text, or to how text becomes words. */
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

export type Parameter = string | number | null;

export class OutdatedIndex extends Error {}

export function pause(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

function inodeOf(file: string): number | undefined {
  return statSync(file, { throwIfNoEntry: false })?.ino;
}

export class IndexDatabase {
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();
  readonly #inode: number | undefined;

  constructor(readonly file: string) {
    // Side files that outlive their database, while a process has them open, would be taken for the new one's.
    if (inodeOf(`${file}-shm`) !== undefined && inodeOf(file) === undefined)
      for (const ending of ["-shm", "-wal"]) rmSync(file + ending, { force: true });
    // SQLite gives its side files this file's mode.
    if (inodeOf(file) === undefined) closeSync(openSync(file, "a", 0o600));
    this.#inode = inodeOf(file);
    this.#database = new Database(file);
  }

  /** Throws if the file is of no use. */
  prepare(): void {
    const version = (): number | undefined => this.value("PRAGMA user_version");
    this.#database.exec(`PRAGMA busy_timeout = ${LOCK_TIMEOUT_MS}`);
    if (version() === 0) {
      this.#whenFree("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL");
      this.write(() => version() === 0 && this.#database.exec(TABLES));
    }
    if (version() !== VERSION) throw new OutdatedIndex();
    this.#database.exec(
      `PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -32768; PRAGMA journal_size_limit = ${LOG_BYTES}; PRAGMA wal_autocheckpoint = 0`,
    );
  }

  /** False once somebody has deleted or replaced the file. */
  get isCurrent(): boolean {
    return inodeOf(this.file) === this.#inode;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#statement(sql).all(parameters) as Row[];
  }

  /** The first column of the first row. */
  value<Value = number>(sql: string, ...parameters: Parameter[]): Value | undefined {
    return Object.values(this.all<object>(sql, ...parameters)[0] ?? {})[0];
  }

  /** Gives the id of the row that it inserted, if any. */
  run(sql: string, ...parameters: Parameter[]): number {
    return Number(this.#statement(sql).run(parameters).lastInsertRowid);
  }

  write<Result>(work: () => Result): Result {
    this.#whenFree("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.#database.exec("COMMIT");
      // SQLite's own checkpoints take no lock for writing, and before 3.51.3 can lose a commit that races them.
      if ((statSync(`${this.file}-wal`, { throwIfNoEntry: false })?.size ?? 0) > LOG_BYTES) this.emptyLog("RESTART");
      return result;
    } catch (error) {
      if (this.#database.inTransaction) this.#database.exec("ROLLBACK");
      throw error;
    }
  }

  /** Gives up soon if another process is using the log, which is then overwritten in time. */
  emptyLog(mode: "RESTART" | "TRUNCATE" = "TRUNCATE"): void {
    this.#database.exec("PRAGMA busy_timeout = 200");
    this.all(`PRAGMA wal_checkpoint(${mode})`);
    this.#database.exec(`PRAGMA busy_timeout = ${LOCK_TIMEOUT_MS}`);
  }

  close(): void {
    this.#statements.clear();
    this.#database.close();
  }

  /** Deletes the file, unless another process has put a new one in its place. */
  discard(): void {
    if (this.isCurrent) for (const ending of ["-wal", "-shm", ""]) rmSync(this.file + ending, { force: true });
    this.close();
  }

  /** SQLite's own waiting looks too seldom to get in between the transactions of a process that is indexing. */
  #whenFree(sql: string): void {
    this.#database.exec("PRAGMA busy_timeout = 0");
    try {
      for (const until = Date.now() + LOCK_TIMEOUT_MS; Date.now() < until; pause(1)) {
        try {
          this.#database.exec(sql);
          return;
        } catch (error) {
          if (!errorMessage(error).includes("database is locked")) throw error;
        }
      }
      throw new FabricError("index_unavailable", `Another process keeps ${this.file} locked.`);
    } finally {
      this.#database.exec(`PRAGMA busy_timeout = ${LOCK_TIMEOUT_MS}`);
    }
  }

  #statement(sql: string): Database.Statement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
