// The driver's `close` does nothing until every statement has been garbage collected. So the file is attached to an
// in-memory database, and closed by detaching it. See https://github.com/tursodatabase/libsql-js/issues/228.
import { attachSql, Connection, ensureDatabaseFile, inodeOf } from "./driver.js";
import { WriteAheadLog } from "./write-ahead-log.js";

/** A versioned set of tables. Its statements create them in the schema `db`. */
export interface Schema {
  version: number;
  /** Creates the current version in an empty file. */
  create: string;
  /** For each older version that can be opened, the statements that bring it to the current one. */
  migrations?: Record<number, string>;
  /** The file is of no use after a crash, so nothing waits for the disk. */
  isTemporary?: boolean;
}

export class UnsupportedVersion extends Error {
  constructor(
    reason: string,
    readonly remedy: string,
  ) {
    super(reason);
  }
}

/** Throws unless a file of this version can be opened. An empty file has version 0. */
export function requireSupported({ version, migrations = {} }: Schema, found: number): void {
  if (found > version) throw new UnsupportedVersion("a newer fabric-exec wrote it", "upgrade");
  if (found === 0 || found === version || found in migrations) return;
  throw new UnsupportedVersion(`no release has its format, version ${found}`, "move the file away to start a new one");
}

/** An open database file in WAL mode, at the current version of its schema. */
export class AttachedFile extends Connection {
  readonly log: WriteAheadLog;
  readonly #inode: number | undefined;

  /** `busyTimeoutMs` is how long opening may block the thread on another process's lock. */
  constructor(
    private readonly file: string,
    schema: Schema,
    busyTimeoutMs: number,
  ) {
    super();
    this.#inode = ensureDatabaseFile(file);
    this.setBusyTimeout(busyTimeoutMs);
    this.exec(attachSql(file));
    try {
      this.#migrate(schema);
      this.log = new WriteAheadLog(file);
    } catch (error) {
      this.close();
      throw error;
    }
    this.setBusyTimeout(0);
  }

  /** False once the user has removed or replaced the file, after which writes to the old one would be lost. */
  get isCurrent(): boolean {
    return inodeOf(this.file) === this.#inode;
  }

  /** The last connection to close runs a checkpoint. The log's connection closes last, since it works off this thread. */
  async closeInBackground(): Promise<void> {
    if (this.isCurrent) await this.log.keepOpen();
    this.close();
    await this.log.close();
  }

  override close(): void {
    this.exec("DETACH db");
    super.close();
  }

  #migrate(schema: Schema): void {
    const readVersion = (): number => {
      const version = this.value("PRAGMA db.user_version") ?? 0;
      requireSupported(schema, version);
      return version;
    };
    const found = readVersion();
    // Checkpoints are left to WriteAheadLog. Only the write that starts a log syncs, which guards against a power cut.
    this.exec(`PRAGMA wal_autocheckpoint = 0; PRAGMA db.synchronous = ${schema.isTemporary ? "OFF" : "NORMAL"}`);
    if (found === 0) this.exec("PRAGMA db.auto_vacuum = INCREMENTAL; PRAGMA db.journal_mode = WAL");
    if (found === schema.version) return;
    this.transaction(() => {
      // Another process may have migrated the file before this one got the lock.
      const version = readVersion();
      const statements = version === 0 ? schema.create : (schema.migrations?.[version] ?? "");
      this.exec(`${statements} PRAGMA db.user_version = ${schema.version}`);
    });
  }
}
