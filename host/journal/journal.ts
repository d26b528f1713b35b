import { closeSync, openSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Database from "libsql";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Scope } from "../../guest-types/scope.js";
import type { Home } from "../home.js";
import { FORMAT_VERSION, TABLES } from "./records.js";

const LOCK_PATIENCE_MS = 10_000;

type Parameter = string | number | Uint8Array | null;

function isBusy(error: unknown): boolean {
  return errorCode(error).startsWith("SQLITE_BUSY") || errorMessage(error).includes("database is locked");
}

/** The database of runs. It opens on first use, and never makes the host's thread wait for another process. */
export class Journal {
  readonly file: string;
  /** Roughly how much has been written since it was last pruned. */
  bytesWritten = 0;
  #database: Database.Database | undefined;
  #inode: number | undefined;
  readonly #statements = new Map<string, Database.Statement>();

  /** `onTrouble` hears of a failure that no caller is there to hear. `scope` confines the runs that are written through it. */
  constructor(
    readonly home: Home,
    readonly onTrouble: (error: unknown) => void,
    readonly scope?: Scope,
  ) {
    this.file = join(home.path, "journal.db");
  }

  get isOpen(): boolean {
    return this.#database !== undefined;
  }

  run(sql: string, ...parameters: Parameter[]): number {
    return this.#prepare(sql).run(parameters).changes;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    try {
      return this.#prepare(sql).all(parameters) as Row[];
    } catch (error) {
      throw this.#explained(error);
    }
  }

  /** Runs `work` in a transaction, and then what it returns. Gives a promise only if it has to wait for the lock. */
  write(work: () => (() => void) | undefined): Promise<void> | undefined {
    const attempt = (): void => {
      this.run("BEGIN IMMEDIATE");
      let afterCommit: (() => void) | undefined;
      try {
        afterCommit = work();
        this.run("COMMIT");
      } catch (error) {
        if (this.#database?.inTransaction) this.#database.exec("ROLLBACK");
        throw error;
      }
      afterCommit?.();
    };
    return this.#tryOnce(attempt) ? undefined : this.#retry(attempt);
  }

  async ready(): Promise<void> {
    const attempt = (): void => void this.#open();
    if (!this.#tryOnce(attempt)) await this.#retry(attempt);
  }

  /** Puts all that is committed on the disk, off the host's thread. SQLite takes no locks on this file. */
  async sync(): Promise<void> {
    const log = await open(`${this.file}-wal`, "r+");
    await log.datasync().finally(() => log.close());
  }

  close(): void {
    this.#database?.close();
    this.#database = undefined;
    this.#statements.clear();
  }

  #tryOnce(attempt: () => void): boolean {
    try {
      // The user may have removed or replaced it, and what went on into the old file would be lost.
      if (this.#database && statSync(this.file, { throwIfNoEntry: false })?.ino !== this.#inode) this.close();
      attempt();
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw this.#explained(error);
    }
  }

  async #retry(attempt: () => void): Promise<void> {
    for (const until = Date.now() + LOCK_PATIENCE_MS; Date.now() < until; ) {
      await sleep(1 + Math.random() * 4);
      if (this.#tryOnce(attempt)) return;
    }
    throw this.#unavailable("another process keeps it locked");
  }

  #explained(error: unknown): unknown {
    if (error instanceof FabricError || isBusy(error)) return error;
    const isDamaged = /^SQLITE_(?:NOTADB|CORRUPT)/.test(errorCode(error));
    return this.#unavailable(errorMessage(error), isDamaged ? "move the file away to start a new one" : undefined);
  }

  #unavailable(reason: string, remedy = "mend this"): FabricError {
    return new FabricError("journal_unavailable", `The journal ${this.file} cannot be used: ${reason}.`, {
      hint: `Without it no call with effects runs. The user can ${remedy}, or choose another folder with FABRIC_EXEC_HOME.`,
    });
  }

  #prepare(sql: string): Database.Statement {
    const statement = this.#statements.get(sql) ?? this.#open().prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #open(): Database.Database {
    if (this.#database) return this.#database;
    this.home.folder();
    try {
      // SQLite gives its side files this file's mode. Closing an existing one here would drop this process's locks on it.
      closeSync(openSync(this.file, "wx", 0o600));
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error;
    }
    const database = new (createRequire(import.meta.url)("libsql") as typeof Database)(this.file);
    const version = (): number =>
      (database.prepare("PRAGMA user_version").all([])[0] as { user_version: number }).user_version;
    try {
      if (version() > FORMAT_VERSION) throw this.#unavailable("a newer fabric-exec wrote it", "upgrade");
      if (version() === 0) {
        database.exec(
          "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE",
        );
        database.exec(version() === 0 ? `${TABLES} PRAGMA user_version = ${FORMAT_VERSION}; COMMIT` : "COMMIT");
      }
      database.exec("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216");
    } catch (error) {
      if (database.inTransaction) database.exec("ROLLBACK");
      database.close();
      throw error;
    }
    this.#database = database;
    this.#inode = statSync(this.file).ino;
    return database;
  }
}
