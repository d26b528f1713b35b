// The only file that names the SQLite driver. The driver is loaded by the first connection.
import { closeSync, existsSync, openSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type Driver from "libsql";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";

export type Parameter = string | number | Uint8Array | null;

/** A connection that runs its statements on another thread. */
export interface AsyncConnection {
  exec(sql: string): Promise<void>;
  close(): void;
}

/** The platforms that libsql publishes a binary for. */
const PLATFORMS = ["linux-x64", "linux-arm64", "linux-arm", "darwin-x64", "darwin-arm64", "win32-x64"];

function loadFailure(cause: unknown): FabricError {
  const platform = `${process.platform}-${process.arch}`;
  const [reason] = errorMessage(cause).split("\n");
  const message = PLATFORMS.includes(platform)
    ? `The SQLite library libsql cannot be loaded on ${platform} (${reason}). Install again, with optional dependencies.`
    : `The SQLite library libsql has no build for ${platform}. Use a Node for one of ${PLATFORMS.join(", ")}.`;
  return new FabricError("journal_unavailable", message, { cause });
}

/**
 * To detect the C library, the driver asks Node for a diagnostic report, which blocks this thread until every worker
 * has answered. With an empty report it asks the system instead. It gets a real report only if that fails.
 */
function load<Exports>(name: string): Exports {
  const require = createRequire(import.meta.url);
  const { getReport } = process.report;
  try {
    process.report.getReport = () => ({});
    return require(name);
  } catch {
    process.report.getReport = getReport;
    try {
      return require(name);
    } catch (error) {
      throw loadFailure(error);
    }
  } finally {
    process.report.getReport = getReport;
  }
}

export function isBusy(error: unknown): boolean {
  return errorCode(error).startsWith("SQLITE_BUSY");
}

/** The statement that attaches an existing file as the schema `db`. */
export function attachSql(file: string, mode: "rw" | "ro" = "rw"): string {
  return `ATTACH '${pathToFileURL(file).href.replaceAll("'", "%27")}?mode=${mode}' AS db`;
}

export function inodeOf(file: string): number | undefined {
  return statSync(file, { throwIfNoEntry: false })?.ino;
}

/** SQLite must not create a file itself, since it would make it readable by all. */
export function createPrivateFile(file: string): void {
  try {
    closeSync(openSync(file, "wx", 0o600));
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
}

/** Creates a database's file if it is missing, and returns its inode. SQLite gives the side files the same mode. */
export function ensureDatabaseFile(file: string): number | undefined {
  // Side files of a deleted database, which a process still has open, would be mistaken for the new one's.
  if (existsSync(`${file}-shm`) && !existsSync(file))
    for (const suffix of ["-shm", "-wal"]) rmSync(file + suffix, { force: true });
  createPrivateFile(file);
  return inodeOf(file);
}

export function openAsyncConnection(): AsyncConnection {
  return new (load<new (path: string) => AsyncConnection>("libsql/promise"))(":memory:");
}

/** A synchronous connection that caches its prepared statements. */
export class Connection {
  readonly #driver: Driver.Database;
  readonly #statements = new Map<string, Driver.Statement>();

  constructor(location = ":memory:") {
    this.#driver = new (load<typeof Driver>("libsql"))(location);
  }

  exec(sql: string): void {
    this.#driver.exec(sql);
  }

  run(sql: string, ...parameters: Parameter[]): Driver.RunResult {
    return this.#prepare(sql).run(parameters);
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#prepare(sql).all(parameters) as Row[];
  }

  /** Returns the first column of the first row. */
  value<Value = number>(sql: string, ...parameters: Parameter[]): Value | undefined {
    return Object.values(this.all<object>(sql, ...parameters)[0] ?? {})[0];
  }

  setBusyTimeout(milliseconds: number): void {
    this.exec(`PRAGMA busy_timeout = ${milliseconds}`);
  }

  transaction<Result>(work: () => Result): Result {
    this.begin();
    try {
      const result = work();
      this.exec("COMMIT");
      return result;
    } catch (error) {
      // After some errors, such as a full disk, SQLite has rolled back already.
      if (this.#driver.inTransaction) this.exec("ROLLBACK");
      throw error;
    }
  }

  close(): void {
    this.#statements.clear();
    this.#driver.close();
  }

  /** BEGIN is not prepared: the driver does not reset a statement that found the database busy, so it stays active. */
  protected begin(): void {
    this.exec("BEGIN IMMEDIATE");
  }

  #prepare(sql: string): Driver.Statement {
    const statement = this.#statements.get(sql) ?? this.#driver.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
