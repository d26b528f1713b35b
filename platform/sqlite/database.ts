import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { AttachedFile, type Schema, UnsupportedVersion } from "./attached-file.js";
import { isBusy, type Parameter } from "./driver.js";

const LOCK_TIMEOUT_MS = 10_000;
/** A read is synchronous and cannot retry later. It waits only to open the file while another process closes it. */
const READ_TIMEOUT_MS = 25;
const EXIT_TIMEOUT_MS = 200;

/** The folder that holds a database. */
export interface DatabaseFolder {
  readonly path: string;
  /** Creates the folder if it is missing. */
  folder(): string;
  /** Says why the folder could not be written, and what the user can do. */
  explain(error: unknown): { reason: string; remedy: string };
}

export interface Format extends Schema {
  /** The file is `<name>.db`. */
  name: string;
  /** A sentence that says what fails while the database cannot be used. */
  consequence: string;
}

type Attempt = (connection: AttachedFile) => void;

/** A database that processes share. It opens on first use, and retries a locked write without blocking the thread. */
export class Database<Folder extends DatabaseFolder = DatabaseFolder> {
  readonly file: string;
  /** An estimate of the bytes written through this object. */
  bytesWritten = 0;
  isExiting = false;
  #connection: AttachedFile | undefined;
  #closing: Promise<void> | undefined;

  /** `onTrouble` receives background failures, which have no caller to be thrown to. */
  constructor(
    readonly home: Folder,
    private readonly format: Format,
    readonly onTrouble: (error: unknown) => void,
    folder = home.path,
  ) {
    this.file = join(folder, `${format.name}.db`);
  }

  get isOpen(): boolean {
    return this.#connection !== undefined;
  }

  /** Returns the number of changed rows. Call it only inside `write`. */
  run(sql: string, ...parameters: Parameter[]): number {
    for (const value of parameters) if (value && typeof value !== "number") this.bytesWritten += value.length;
    return this.#open().run(sql, ...parameters).changes;
  }

  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    try {
      return this.#open(READ_TIMEOUT_MS).all(sql, ...parameters);
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** Runs `work` in a transaction, then the callback that it returns. Returns a promise only if it has to wait. */
  write(work: () => (() => void) | undefined, signal?: AbortSignal): Promise<void> | undefined {
    return this.#withRetry((connection) => {
      const before = this.bytesWritten;
      connection.transaction(work)?.();
      connection.log.committed(this.bytesWritten - before);
    }, signal);
  }

  /** For a caller that cannot wait: blocks briefly on another process's lock. Returns false if that was not enough. */
  writeNow(work: () => void): boolean {
    return this.#tryOnce((connection) => {
      connection.setBusyTimeout(READ_TIMEOUT_MS);
      try {
        connection.transaction(work);
      } finally {
        connection.setBusyTimeout(0);
      }
      connection.log.committed(0);
    });
  }

  async ready(): Promise<void> {
    await this.#withRetry(() => {});
  }

  /** Makes every commit so far durable, off the host's thread. */
  async sync(): Promise<void> {
    try {
      if (!this.format.isTemporary) await this.#open().log.sync();
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** An exiting process cannot retry later, so from now on a write blocks briefly on a lock. */
  noteExit(): void {
    this.isExiting = true;
    this.#connection?.setBusyTimeout(EXIT_TIMEOUT_MS);
  }

  async close(): Promise<void> {
    this.#disconnect();
    await this.#closing;
  }

  /** Lets go of a file that the user has removed or replaced. */
  protected disconnectIfReplaced(): void {
    if (this.#connection?.isCurrent === false) this.#disconnect();
  }

  #disconnect(): void {
    if (!this.#connection) return;
    const closing = Promise.all([this.#closing, this.#connection.closeInBackground().catch(this.onTrouble)]).then(
      () => {
        if (this.#closing === closing) this.#closing = undefined;
      },
    );
    this.#closing = closing;
    this.#connection = undefined;
  }

  #withRetry(attempt: Attempt, signal?: AbortSignal): Promise<void> | undefined {
    return this.#tryOnce(attempt) ? undefined : this.#retry(attempt, signal);
  }

  /** A close or a checkpoint that must finish before the next attempt. */
  get #pendingMaintenance(): Promise<void> | undefined {
    return this.isExiting ? undefined : (this.#closing ?? this.#connection?.log.checkpointing);
  }

  #tryOnce(attempt: Attempt): boolean {
    try {
      this.disconnectIfReplaced();
      if (this.#pendingMaintenance) return false;
      attempt(this.#open(this.isExiting ? EXIT_TIMEOUT_MS : 0));
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw this.#explain(error);
    }
  }

  async #retry(attempt: Attempt, signal?: AbortSignal): Promise<void> {
    for (const until = Date.now() + LOCK_TIMEOUT_MS; this.#pendingMaintenance || Date.now() < until; ) {
      await (this.#pendingMaintenance ?? sleep(1 + Math.random() * 4));
      signal?.throwIfAborted();
      if (this.#tryOnce(attempt)) return;
    }
    throw this.#unavailable("another process keeps it locked", "end that process");
  }

  #explain(error: unknown): FabricError {
    if (error instanceof FabricError) return error;
    if (error instanceof UnsupportedVersion) return this.#unavailable(error.message, error.remedy);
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

  #open(busyTimeoutMs = 0): AttachedFile {
    if (this.#connection) return this.#connection;
    this.home.folder();
    this.#connection = new AttachedFile(this.file, this.format, busyTimeoutMs);
    return this.#connection;
  }
}
