// The format of a project's actors and durable work. A change to it needs a new version and a migration.
import { join } from "node:path";
import type { DatabaseFolder, Format } from "../../../platform/sqlite/database.js";
import { SharedDatabase } from "../../../platform/sqlite/shared-database.js";

export const ACTORS_FORMAT: Format = {
  name: "actors",
  consequence: "Without it there are no actors and no durable agents.",
  version: 1,
  create: `
CREATE TABLE db.actors (id TEXT PRIMARY KEY, record TEXT NOT NULL, definition TEXT NOT NULL);
CREATE TABLE db.messages (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, actor TEXT NOT NULL, state TEXT NOT NULL,
  reply_to TEXT, asker TEXT, log_start INTEGER, record TEXT NOT NULL, work TEXT
);
CREATE INDEX db.messages_by_actor ON messages (actor, state);
CREATE INDEX db.messages_by_question ON messages (reply_to) WHERE reply_to IS NOT NULL;
CREATE TABLE db.chains (cause TEXT PRIMARY KEY, length INTEGER NOT NULL, created INTEGER NOT NULL);
CREATE TABLE db.outbox (id TEXT PRIMARY KEY, root TEXT NOT NULL, created INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX db.outbox_by_root ON outbox (root);
CREATE TABLE db.hosts (key TEXT PRIMARY KEY, owner TEXT NOT NULL);
CREATE TABLE db.launches (
  child TEXT PRIMARY KEY, host TEXT NOT NULL, sender TEXT NOT NULL, record TEXT NOT NULL, answer TEXT
);`,
};

export class ActorDatabase extends SharedDatabase {
  /** Every process that has loaded the actors watches this one file. */
  readonly signalFile: string;

  constructor(folder: DatabaseFolder, warn: (error: unknown) => void) {
    super(folder, ACTORS_FORMAT, warn);
    this.signalFile = join(folder.path, "actors.signal");
  }

  /** Like `all`, but it creates no file. */
  select<Row>(...[sql, ...values]: Parameters<SharedDatabase["all"]>): Row[] {
    return this.exists ? this.all(sql, ...values) : [];
  }

  /** Removes the hosts that have died, and the launches whose senders have. Call it inside a transaction. */
  removeDead(owners: { isAlive(owner: string): boolean }): void {
    for (const [table, column] of Object.entries({ hosts: "owner", launches: "sender" }))
      for (const { owner } of this.all<{ owner: string }>(`SELECT DISTINCT ${column} AS owner FROM ${table}`))
        if (!owners.isAlive(owner)) this.run(`DELETE FROM ${table} WHERE ${column} = ?`, owner);
  }

  /** Wakes every process once the current transaction is committed. */
  notify(): void {
    this.signalAfterCommit(this.signalFile);
  }
}
