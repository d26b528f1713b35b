import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Scope } from "../../guest-types/scope.js";
import { Connection, NewerFormat, type Parameter } from "../../platform/sqlite/attached-file.js";
import { isBusy } from "../../platform/sqlite/driver.js";
import type { Home } from "../config/home.js";
import { abandon } from "./backlog.js";
import { MIGRATIONS } from "./records.js";

const LOCK_TIMEOUT_MS = 10_000;
/** For a reader that cannot give way. Only opening the file can make it wait, while another process closes it. */
const READ_TIMEOUT_MS = 25;
const EXIT_TIMEOUT_MS = 200;

/** A database in the home, `<name>.db`. Its statements always call it `journal`. */
export interface Format {
  name: string;
  /** What takes each version to the next, from an empty file on. */
  migrations: readonly string[];
  /** A sentence that says what fails while the database cannot be used. */
  consequence: string;
}

const RUNS: Format = { name: "journal", migrations: MIGRATIONS, consequence: "Without it no call with effects runs." };

/** The database of runs. It opens on first use, and never makes the host's thread wait for another process. */
export class Journal {
  readonly file: string;
  /** Roughly how much has been written through it. */
  bytesWritten = 0;
  #connection: Connection | undefined;
  #closing: Promise<void> | undefined;
  #isExiting = false;

  /** `onTrouble` hears of a failure that no caller is there to hear. `scope` confines the runs that are written through it. */
  constructor(
    readonly home: Home,
    readonly onTrouble: (error: unknown) => void,
    readonly scope?: Scope,
    private readonly format = RUNS,
  ) {
    this.file = join(home.path, `${format.name}.db`);
  }

  get isOpen(): boolean {
    return this.#connection !== undefined;
  }

  get isExiting(): boolean {
    return this.#isExiting;
  }

  /** Only inside `write`. */
  run(sql: string, ...parameters: Parameter[]): number {
    for (const value of parameters) if (value && typeof value !== "number") this.bytesWritten += value.length;
    return this.#open().run(sql, parameters);
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    try {
      return this.#open(READ_TIMEOUT_MS).all(sql, parameters);
    } catch (error) {
      throw this.#explained(error);
    }
  }

  /** Runs `work` in a transaction, and then what it returns. Gives a promise only for a wait, which `signal` ends. */
  write(work: () => (() => void) | undefined, signal?: AbortSignal): Promise<void> | undefined {
    return this.#patiently((connection) => {
      const before = this.bytesWritten;
      connection.transaction(work)?.();
      connection.log.committed(this.bytesWritten - before);
    }, signal);
  }

  async ready(): Promise<void> {
    await this.#patiently(() => {});
  }

  /** Puts all that is committed on the disk, off the host's thread. */
  async sync(): Promise<void> {
    try {
      await this.#open().log.sync();
    } catch (error) {
      throw this.#explained(error);
    }
  }

  /** The process is about to end, so there is no later moment to try again in. */
  noteExit(): void {
    this.#isExiting = true;
    this.#connection?.waitForLocks(EXIT_TIMEOUT_MS);
  }

  async close(): Promise<void> {
    abandon(this);
    this.#disconnect();
    await this.#closing;
  }

  #disconnect(): void {
    if (!this.#connection) return;
    const closing = Promise.all([this.#closing, this.#connection.close().catch(this.onTrouble)]).then(() => {
      if (this.#closing === closing) this.#closing = undefined;
    });
    [this.#closing, this.#connection] = [closing, undefined];
  }

  #patiently(attempt: (connection: Connection) => void, signal?: AbortSignal): Promise<void> | undefined {
    return this.#tryOnce(attempt) ? undefined : this.#retry(attempt, signal);
  }

  /** What must be over before the next attempt. */
  get #upkeep(): Promise<void> | undefined {
    return this.#isExiting ? undefined : (this.#closing ?? this.#connection?.log.checkpointing);
  }

  #tryOnce(attempt: (connection: Connection) => void): boolean {
    try {
      if (this.#connection?.isCurrent === false) this.#disconnect();
      if (this.#upkeep) return false;
      attempt(this.#open(this.#isExiting ? EXIT_TIMEOUT_MS : 0));
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw this.#explained(error);
    }
  }

  async #retry(attempt: (connection: Connection) => void, signal?: AbortSignal): Promise<void> {
    for (const until = Date.now() + LOCK_TIMEOUT_MS; this.#upkeep || Date.now() < until; ) {
      await (this.#upkeep ?? sleep(1 + Math.random() * 4));
      signal?.throwIfAborted();
      if (this.#tryOnce(attempt)) return;
    }
    throw this.#unavailable("another process keeps it locked", "end that process");
  }

  #explained(error: unknown): FabricError {
    if (error instanceof FabricError) return error;
    if (error instanceof NewerFormat) return this.#unavailable(error.message, "upgrade");
    if (/^SQLITE_(?:NOTADB|CORRUPT)/.test(errorCode(error)))
      return this.#unavailable(errorMessage(error), "move the file away to start a new one");
    const { reason, remedy } = this.home.explain(error);
    return this.#unavailable(reason, remedy);
  }

  #unavailable(reason: string, remedy: string): FabricError {
    return new FabricError("journal_unavailable", `The ${this.format.name} ${this.file} cannot be used: ${reason}.`, {
      hint: `${this.format.consequence} The user can ${remedy}, or choose another folder with FABRIC_EXEC_HOME.`,
    });
  }

  #open(patienceMs = 0): Connection {
    if (this.#connection) return this.#connection;
    this.home.folder();
    this.#connection = new Connection(this.file, this.format.migrations, patienceMs);
    return this.#connection;
  }
}
