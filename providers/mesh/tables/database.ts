// The mesh's format. A change to it needs a new version and a migration.
import { join } from "node:path";
import { folderKey } from "../../../platform/fs/paths.js";
import type { DatabaseFolder, Format } from "../../../platform/sqlite/database.js";
import { SharedDatabase } from "../../../platform/sqlite/shared-database.js";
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

function projectFolder({ home, project }: MeshDependencies): DatabaseFolder {
  const key = folderKey(project());
  return {
    path: join(home.path, "mesh", key),
    folder: () => home.folder("mesh", key),
    explain: (error) => home.explain(error),
  };
}

/** One project's tables. They have a file of their own, so that neither the journal nor another project delays them. */
export class MeshDatabase extends SharedDatabase {
  constructor(services: MeshDependencies) {
    super(projectFolder(services), MESH_FORMAT, services.warn);
  }
}
