// The store's format. A change to it, or to `platform/sqlite/pieces.ts`, needs a new version and a migration.
import type { CallContext } from "../../guest-types/action.js";
import type { Owners } from "../locks/owners.js";
import type { DatabaseFolder, Format } from "../sqlite/database.js";

/** The parts of Fabric's home folder that the store uses. */
export interface StoreHome extends DatabaseFolder {
  readonly workspace: string;
  readonly owners: Owners;
}

export type StoreContext = Pick<CallContext, "signal" | "runId" | "remember" | "remembered">;
export type StoreEntry = { key: string; size: number; updatedAt: string };

export interface StoreLimits {
  maxAgeDays: number;
  maxBytes: number;
}

export const STORE_FORMAT: Format = {
  name: "store",
  consequence: "Without it store.* does not work.",
  version: 1,
  // `drafts` lists the versions whose pieces no entry refers to. One with an owner is being written, and the others are garbage.
  create: `
CREATE TABLE db.entries (
  workspace TEXT NOT NULL,
  key BLOB NOT NULL,
  version TEXT NOT NULL,
  size INTEGER NOT NULL,
  parts INTEGER NOT NULL,
  updated INTEGER NOT NULL,
  used INTEGER NOT NULL,
  expires REAL NOT NULL,
  json TEXT,
  PRIMARY KEY (workspace, key)
);
CREATE INDEX db.entries_by_use ON entries (used);
CREATE TABLE db.pieces (version TEXT NOT NULL, part INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (version, part));
CREATE TABLE db.drafts (version TEXT PRIMARY KEY, owner TEXT);
CREATE TABLE db.totals (workspace TEXT PRIMARY KEY, size INTEGER NOT NULL);
CREATE TRIGGER db.entry_added AFTER INSERT ON entries BEGIN
  INSERT INTO totals VALUES (new.workspace, new.size + length(new.key))
    ON CONFLICT (workspace) DO UPDATE SET size = size + excluded.size;
END;
CREATE TRIGGER db.entry_removed AFTER DELETE ON entries BEGIN
  UPDATE totals SET size = size - old.size - length(old.key) WHERE workspace = old.workspace;
  DELETE FROM totals WHERE workspace = old.workspace AND size = 0;
  INSERT INTO drafts SELECT old.version, NULL WHERE old.parts > 0;
END;`,
};

/** A value as it is stored: in `json` if it is small, and otherwise in `parts` rows of `pieces`. */
export interface StoredValue {
  /** A random id, new for each `set`. */
  version: string;
  size: number;
  parts: number;
  json: string | null;
}

/** Big-endian UTF-16 keeps NULs and lone surrogates, which the driver's text does not, and sorts as JavaScript does. */
export function encodeKey(key: string): Buffer {
  return Buffer.from(key, "utf16le").swap16();
}

export function decodeKey(bytes: ArrayBuffer): string {
  return Buffer.from(bytes).swap16().toString("utf16le");
}
