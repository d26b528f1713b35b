import { randomUUID } from "node:crypto";
import { FabricError } from "../../guest-types/errors.js";
import { DAY_MS, formatBytes } from "../../guest-types/limits.js";
import type { Database } from "../sqlite/database.js";
import { decodeKey, encodeKey, type StoredValue, type StoreLimits } from "./format.js";

const BY_KEY = "WHERE workspace = ? AND key = ?";

/** A set of keys. `id` is what the column `workspace` holds for it, and `name` is the provider that serves it. */
export interface KeySpace {
  id: string;
  name: string;
}

export type ListedEntry = { key: string; size: number; updated: number; json: string | null };

/** The rows of one key space. Every method that writes must be called inside a transaction. */
export class Entries {
  constructor(
    private readonly database: Database,
    private readonly space: KeySpace,
    private readonly limits: StoreLimits,
  ) {}

  get maxAgeMs(): number {
    return this.limits.maxAgeDays * DAY_MS;
  }

  find(key: string): (StoredValue & { used: number }) | undefined {
    const sql = `SELECT version, size, parts, json, used FROM entries ${BY_KEY}`;
    return this.database.all<StoredValue & { used: number }>(sql, this.space.id, encodeKey(key))[0];
  }

  /** The first keys with this prefix, from the key `from` on. */
  page(prefix: string, from: string, limit: number, withJson = false): ListedEntry[] {
    const sql = `SELECT key, size, updated, ${withJson ? "json" : "NULL AS json"} FROM entries
      WHERE workspace = ? AND key >= ? ORDER BY key LIMIT ?`;
    return this.database
      .all<Omit<ListedEntry, "key"> & { key: ArrayBuffer }>(sql, this.space.id, encodeKey(from), limit)
      .map((row) => ({ ...row, key: decodeKey(row.key) }))
      .filter(({ key }) => key.startsWith(prefix));
  }

  /** Returns the version that was removed, or null if the key had no value. */
  remove(key: string): string | null {
    const sql = `DELETE FROM entries ${BY_KEY} RETURNING version`;
    return this.database.all<{ version: string }>(sql, this.space.id, encodeKey(key))[0]?.version ?? null;
  }

  /** Returns the version that was replaced, or null. */
  set(key: string, { version, size, parts, json }: StoredValue, now: number): string | null {
    this.requireQuota(key, size);
    const replaced = this.remove(key);
    const row = [this.space.id, encodeKey(key), version, size, parts, now, now, now + this.maxAgeMs, json];
    this.database.run("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", ...row);
    return replaced;
  }

  /** Sets a value that fits in one row. */
  setSmall(key: string, json: string): void {
    this.set(key, { version: randomUUID(), size: Buffer.byteLength(json), parts: 0, json }, Date.now());
  }

  renew(key: string): void {
    const now = Date.now();
    const sql = `UPDATE entries SET used = ?, expires = ? ${BY_KEY}`;
    this.database.run(sql, now, now + this.maxAgeMs, this.space.id, encodeKey(key));
  }

  /** A value that is no larger than the one it replaces always fits, even if the limit has been lowered since. */
  requireQuota(key: string, size: number): void {
    const { database, space, limits } = this;
    const encodedKey = encodeKey(key);
    const [total] = database.all<{ size: number }>("SELECT size FROM totals WHERE workspace = ?", space.id);
    const taken = total?.size ?? 0;
    if (taken + size + encodedKey.length <= limits.maxBytes) return;
    const [old] = database.all<{ size: number }>(`SELECT size FROM entries ${BY_KEY}`, space.id, encodedKey);
    if (old && (size <= old.size || taken + size - old.size <= limits.maxBytes)) return;
    const { name } = space;
    throw new FabricError(
      "limit_exceeded",
      `The value does not fit in the ${name}: its values take ${formatBytes(taken)}, and journal.maxBytes allows ${formatBytes(limits.maxBytes)}. Nothing was changed.`,
      {
        hint: `Make room with ${name}.list and ${name}.delete, or keep the data in a file. The user can raise the limit.`,
      },
    );
  }
}
