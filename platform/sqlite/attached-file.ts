// The driver's `close` does nothing until every statement has been garbage collected. So the file is attached to an
// empty database, and closed by detaching it.
import { existsSync, rmSync, statSync } from "node:fs";
import type Database from "libsql";
import { createPrivateFile } from "../locks/file-lock.js";
import { attachment, emptyDatabase } from "./driver.js";
import { WriteAheadLog } from "./write-ahead-log.js";

export type Parameter = string | number | Uint8Array | null;

export class NewerFormat extends Error {
  override message = "a newer fabric-exec wrote it";
}

/** The journal's file while it is open. */
export class Connection {
  readonly log: WriteAheadLog;
  readonly #database: Database.Database;
  readonly #inode: number;
  readonly #statements = new Map<string, Database.Statement>();

  /** `patienceMs` is how long opening may hold the thread for another process's lock. */
  constructor(
    private readonly file: string,
    private readonly migrations: readonly string[],
    patienceMs: number,
  ) {
    // Side files that outlive their database, while a process has them open, would be taken for the new one's.
    if (existsSync(`${file}-shm`) && !existsSync(file))
      for (const ending of ["-shm", "-wal"]) rmSync(file + ending, { force: true });
    // SQLite gives its side files this file's mode.
    createPrivateFile(file);
    this.#inode = statSync(file).ino;
    this.#database = emptyDatabase();
    this.waitForLocks(patienceMs);
    this.#database.exec(attachment(file));
    try {
      this.#migrate();
      this.log = new WriteAheadLog(file);
    } catch (error) {
      this.#detach();
      throw error;
    }
    this.waitForLocks(0);
  }

  /** The user may have removed or replaced the file, and what went on into the old one would be lost. */
  get isCurrent(): boolean {
    return statSync(this.file, { throwIfNoEntry: false })?.ino === this.#inode;
  }

  waitForLocks(milliseconds: number): void {
    this.#database.exec(`PRAGMA busy_timeout = ${milliseconds}`);
  }

  run(sql: string, parameters: Parameter[]): number {
    return this.#prepare(sql).run(parameters).changes;
  }

  all<Row>(sql: string, parameters: Parameter[]): Row[] {
    return this.#prepare(sql).all(parameters) as Row[];
  }

  transaction<Result>(work: () => Result): Result {
    // Not prepared: the driver does not reset a statement that found the database busy, which leaves it active.
    this.#database.exec("BEGIN IMMEDIATE");
    try {
      const result = work();
      this.#database.exec("COMMIT");
      return result;
    } catch (error) {
      // After some errors, such as a full disk, SQLite has rolled back already.
      if (this.#database.inTransaction) this.#database.exec("ROLLBACK");
      throw error;
    }
  }

  /** The last connection to go empties the log into the file. That is left to the one that works off this thread. */
  async close(): Promise<void> {
    if (this.isCurrent) await this.log.hold();
    this.#detach();
    await this.log.close();
  }

  #detach(): void {
    this.#database.exec("DETACH journal");
    this.#database.close();
  }

  #prepare(sql: string): Database.Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #migrate(): void {
    const latest = this.migrations.length;
    const version = (): number => {
      const [row] = this.all<{ user_version: number }>("PRAGMA journal.user_version", []);
      if ((row?.user_version ?? 0) > latest) throw new NewerFormat();
      return row?.user_version ?? 0;
    };
    const found = version();
    // Checkpoints are left to WriteAheadLog. Only the write that starts a log syncs, which guards against a power cut.
    this.#database.exec("PRAGMA wal_autocheckpoint = 0; PRAGMA journal.synchronous = NORMAL");
    if (found === 0) this.#database.exec("PRAGMA journal.auto_vacuum = INCREMENTAL; PRAGMA journal.journal_mode = WAL");
    if (found < latest) {
      this.transaction(() =>
        this.#database.exec(`${this.migrations.slice(version()).join("")} PRAGMA journal.user_version = ${latest}`),
      );
    }
  }
}
