// The mesh's format. A change to it needs a new version and a migration.
import { existsSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { folderKey } from "../../../platform/fs/paths.js";
import { sendSignal } from "../../../platform/locks/signals.js";
import { Database, type Format } from "../../../platform/sqlite/database.js";
import type { MeshDependencies } from "../dependencies.js";

const MESH_FORMAT: Format = {
  name: "mesh",
  consequence: "Without it agents cannot see or reach each other.",
  version: 1,
  create: `
CREATE TABLE db.members (
  id TEXT NOT NULL, owner TEXT NOT NULL, label TEXT, record TEXT NOT NULL, ended INTEGER, PRIMARY KEY (id, owner)
);
CREATE INDEX db.members_by_owner ON members (owner);
CREATE INDEX db.members_by_end ON members (ended);
CREATE TABLE db.labels (number INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE db.mail (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, recipient TEXT NOT NULL, owner TEXT NOT NULL,
  sender TEXT NOT NULL, sender_owner TEXT, state TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT, body TEXT NOT NULL
);
CREATE INDEX db.mail_by_recipient ON mail (recipient, state);
CREATE INDEX db.mail_by_owner ON mail (owner, state);
CREATE TABLE db.subscriptions (
  id TEXT PRIMARY KEY, source TEXT NOT NULL, source_owner TEXT NOT NULL, recipient TEXT NOT NULL,
  recipient_owner TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX db.subscriptions_by_source ON subscriptions (source_owner, source);
CREATE TABLE db.claims (
  path TEXT NOT NULL, holder TEXT NOT NULL, owner TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (path, holder, owner)
);
CREATE INDEX db.claims_by_holder ON claims (owner, holder);
CREATE TABLE db.events (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, recipient TEXT, position INTEGER NOT NULL,
  created INTEGER NOT NULL, body TEXT NOT NULL
);
CREATE INDEX db.events_by_topic ON events (topic);
CREATE INDEX db.events_by_recipient ON events (recipient) WHERE recipient IS NOT NULL;
CREATE TABLE db.pruned_topics (topic TEXT PRIMARY KEY, sequence INTEGER NOT NULL);`,
};

/** One project's tables. They have a file of their own, so that neither the journal nor another project delays them. */
export class MeshDatabase extends Database {
  readonly #inOrder = pLimit(1);
  readonly #signals = new Set<string>();

  constructor({ home, project, warn }: MeshDependencies) {
    const key = folderKey(project());
    const folder = {
      path: join(home.path, "mesh", key),
      folder: () => home.folder("mesh", key),
      explain: (error: unknown) => home.explain(error),
    };
    super(folder, MESH_FORMAT, warn);
  }

  /** Ask this before a read, so that the read neither creates the file nor uses one that has been removed. */
  get exists(): boolean {
    this.disconnectIfReplaced();
    return this.isOpen || existsSync(this.file);
  }

  /** Runs one transaction. Transactions keep the order of their calls, also while another process has the lock. */
  change<Result>(work: () => Result, signal?: AbortSignal): Promise<Result> {
    return this.#inOrder(async () => {
      let result: Result | undefined;
      signal?.throwIfAborted();
      await this.write(() => {
        result = work();
        return () => this.#sendSignals();
      }, signal);
      return result as Result;
    });
  }

  /** Sends a signal once the current transaction is committed. */
  signalAfterCommit(file: string): void {
    this.#signals.add(file);
  }

  override async close(): Promise<void> {
    await this.#inOrder(() => super.close());
  }

  #sendSignals(): void {
    for (const file of this.#signals) sendSignal(file);
    this.#signals.clear();
  }
}
