import { randomUUID } from "node:crypto";
import { existsSync, statfsSync } from "node:fs";
import { FabricError } from "../../guest-types/errors.js";
import { MiB } from "../../guest-types/limits.js";
import { isLight } from "../scheduler/large-value.js";
import type { Steps } from "../scheduler/steps.js";
import { StepQueue } from "../scheduler/time-slices.js";
import { Database } from "../sqlite/database.js";
import type { BatchOptions } from "../sqlite/maintenance.js";
import { applyPiece, piecesOf } from "../sqlite/pieces.js";
import { PlainCopier } from "../values/plain-value.js";
import { Entries, type KeySpace } from "./entries.js";
import {
  STORE_FORMAT,
  type StoreContext,
  type StoredValue,
  type StoreEntry,
  type StoreHome,
  type StoreLimits,
} from "./format.js";
import { collectGarbage, pruneStore } from "./prune.js";
import { noteVersion, requireFresh } from "./seen-versions.js";

/** A read renews a value's age at most this often, so that a loop of reads writes little. */
const RENEWAL_MS = 1000;
const KEYS_PER_STEP = 256;

/**
 * On a full disk SQLite can neither delete nor checkpoint, so a large value that filled it would block the journal too.
 * Writing therefore stops while there is still room to checkpoint the log, which stays under 16 MiB.
 */
function requireDiskSpace(home: StoreHome, writtenBytes: number): void {
  const { bavail, bsize, blocks } = statfsSync(home.path);
  if (blocks > 0 && bavail * bsize < Math.min(writtenBytes, 16 * MiB) + MiB)
    throw Object.assign(new Error("No space left on device"), { code: "ENOSPC" });
}

function entryOf(key: string, size: number, updated: number): StoreEntry {
  return { key, size, updatedAt: new Date(updated).toISOString() };
}

/** The values of one key space in `<home>/store.db`. Calls take effect in the order in which they are made. */
export class KeyValueStore {
  readonly #database: Database<StoreHome>;
  readonly #entries: Entries;
  readonly #queue = new StepQueue();
  readonly #pending = new Set<Promise<unknown>>();

  constructor(
    private readonly home: StoreHome,
    limits: StoreLimits,
    space: KeySpace,
  ) {
    this.#database = new Database(home, STORE_FORMAT, () => {});
    this.#entries = new Entries(this.#database, space, limits);
  }

  set(key: string, value: unknown, context: StoreContext): Promise<StoreEntry> {
    return this.#track(this.#change(this.#set(key, value, context)));
  }

  get(key: string, context: StoreContext): Promise<unknown> {
    return this.#track(this.#enqueue(this.#get(key, context)));
  }

  delete(key: string, context: StoreContext): Promise<boolean> {
    return this.#track(this.#change(this.#delete(key, context)));
  }

  list(prefix: string, context: StoreContext): Promise<StoreEntry[]> {
    return this.#track(this.#enqueue(this.#list(prefix, context)));
  }

  /** Reads rows in turn with the other calls. It gives undefined if there is no database yet. */
  view<Result>(signal: AbortSignal, work: (entries: Entries) => Result): Promise<Result | undefined> {
    return this.#track(this.#enqueue(this.#view(signal, work)));
  }

  /** Reads and changes rows in one transaction, without waiting for a sync. It suits only values that fit in a row. */
  transaction<Result>(signal: AbortSignal, work: (entries: Entries) => Result): Promise<Result> {
    return this.#track(this.#enqueue(this.#transaction(signal, work)));
  }

  prune(options: BatchOptions = {}): Promise<void> {
    return this.#maintain(() => pruneStore(this.#database, this.#entries.maxAgeMs, options));
  }

  async close(): Promise<void> {
    while (this.#pending.size > 0) await Promise.allSettled(this.#pending);
    await this.#database.close();
  }

  /** Makes `close` wait for this work. */
  #track<Result>(work: Promise<Result>): Promise<Result> {
    this.#pending.add(work);
    return work.finally(() => this.#pending.delete(work));
  }

  /** Errors of maintenance are ignored. A lasting fault is reported by the next call that it affects. */
  #maintain(work: () => Promise<void> | undefined): Promise<void> {
    return this.#track((async () => work())()).catch(() => {});
  }

  async #enqueue<Result>(job: Steps<Result>): Promise<Result> {
    return this.#queue.add(job);
  }

  /** The sync is outside the queue, so that the next call need not wait for the disk. */
  async #change<Result>(job: Steps<Result>): Promise<Result> {
    try {
      const result = await this.#enqueue(job);
      if (this.#database.isOpen) await this.#database.sync();
      return result;
    } finally {
      if (this.#database.isOpen) void this.#maintain(() => collectGarbage(this.#database));
    }
  }

  /** Returns false if there is no database yet, since only `set` creates one. */
  *#open({ signal }: Pick<StoreContext, "signal">): Steps<boolean> {
    signal.throwIfAborted();
    if (!existsSync(this.#database.file)) return false;
    yield this.#database.ready();
    return true;
  }

  /** Runs one transaction. A call that was cancelled while it waited for the lock changes nothing. */
  #write({ signal }: Pick<StoreContext, "signal">, work: () => void): Promise<void> | undefined {
    return this.#database.write(() => {
      signal.throwIfAborted();
      work();
    });
  }

  *#view<Result>(signal: AbortSignal, work: (entries: Entries) => Result): Steps<Result | undefined> {
    return (yield* this.#open({ signal })) ? work(this.#entries) : undefined;
  }

  *#transaction<Result>(signal: AbortSignal, work: (entries: Entries) => Result): Steps<Result> {
    let result: Result | undefined;
    yield this.#write({ signal }, () => (result = work(this.#entries)));
    return result as Result;
  }

  *#set(key: string, value: unknown, context: StoreContext): Steps<StoreEntry> {
    const database = this.#database;
    // Arguments get slightly more room than results, and a value that `get` could not return must not be stored.
    if (isLight(value) || typeof value === "string") new PlainCopier().copy({ value });
    const json = isLight(value) ? JSON.stringify(value) : null;
    const stored: StoredValue = { version: randomUUID(), size: Buffer.byteLength(json ?? ""), parts: 0, json };
    let now = 0;
    try {
      if (json === null) yield* this.#writePieces(key, value, stored, context);
      const { version, parts } = stored;
      yield this.#write(context, () => {
        now = Date.now();
        requireFresh(context, key, this.#entries.set(key, stored, now));
        if (parts === 0) return;
        this.#requireDraft(version);
        database.run("DELETE FROM drafts WHERE version = ?", version);
      });
    } catch (error) {
      const discard = (): undefined =>
        void database.run("UPDATE drafts SET owner = NULL WHERE version = ?", stored.version);
      if (stored.parts > 0) yield this.#maintain(() => database.write(discard)).then(() => this.prune());
      throw error;
    }
    noteVersion(context, { key, version: stored.version, isRead: false });
    return entryOf(key, stored.size, now);
  }

  /** Each piece has a transaction of its own, so that neither the thread nor the lock is held for long. */
  *#writePieces(key: string, value: unknown, stored: StoredValue, context: StoreContext): Steps {
    const database = this.#database;
    const copier = typeof value === "string" ? undefined : new PlainCopier();
    for (const piece of piecesOf(value)) {
      // This is the size and depth check of `#set`, applied to one piece at a time.
      copier?.copy({ value: piece[0].reduceRight((inner, name) => ({ [name]: inner }), piece[1]) });
      const json = JSON.stringify(piece);
      stored.size += Buffer.byteLength(json);
      yield this.#write(context, () => {
        this.#entries.requireQuota(key, stored.size);
        requireDiskSpace(this.home, stored.size);
        if (stored.parts === 0)
          database.run("INSERT INTO drafts VALUES (?, ?)", stored.version, this.home.owners.self());
        this.#requireDraft(stored.version);
        database.run("INSERT INTO pieces VALUES (?, ?, ?)", stored.version, stored.parts, json);
      });
      stored.parts++;
    }
  }

  /** The draft is missing if the user removed the database during the write. */
  #requireDraft(version: string): void {
    if (this.#database.all("SELECT 1 FROM drafts WHERE version = ? AND owner IS NOT NULL", version).length > 0) return;
    throw new FabricError("journal_unavailable", "Part of the value was removed while it was being stored.", {
      hint: "Set it again.",
    });
  }

  *#get(key: string, context: StoreContext): Steps<unknown> {
    let stored = (yield* this.#open(context)) ? this.#entries.find(key) : undefined;
    let value: unknown = null;
    while (stored) {
      if (Date.now() - stored.used >= RENEWAL_MS) this.#renew(key);
      value = stored.json === null ? yield* this.#readPieces(stored, context) : JSON.parse(stored.json);
      if (value !== undefined) break;
      // Another process has replaced or removed the value during the read.
      const { version } = stored;
      stored = this.#entries.find(key);
      value = null;
      if (stored?.version === version) {
        const message = `The value of ${JSON.stringify(key)} in ${this.#database.file} is damaged.`;
        throw new FabricError("journal_unavailable", message, { hint: "Set it again, or delete it." });
      }
    }
    noteVersion(context, { key, version: stored?.version ?? null, isRead: true });
    return value;
  }

  /** Returns undefined if a piece is missing. */
  *#readPieces({ version, parts }: StoredValue, { signal }: StoreContext): Steps<unknown> {
    const root: { fields?: unknown } = {};
    for (let part = 0; part < parts; part++) {
      signal.throwIfAborted();
      const sql = "SELECT json FROM pieces WHERE version = ? AND part = ?";
      const [row] = this.#database.all<{ json: string }>(sql, version, part);
      if (!row) return undefined;
      applyPiece(root, JSON.parse(row.json));
      yield;
    }
    return root.fields;
  }

  /** The read does not wait for this, so it also works while the disk is full or another process has the lock. */
  #renew(key: string): void {
    void this.#maintain(() => this.#database.write(() => void this.#entries.renew(key)));
  }

  *#delete(key: string, context: StoreContext): Steps<boolean> {
    let existed = false;
    const remove = (): void => {
      const removed = this.#entries.remove(key);
      requireFresh(context, key, removed);
      existed = removed !== null;
    };
    if (yield* this.#open(context)) yield this.#write(context, remove);
    noteVersion(context, { key, version: null, isRead: false });
    return existed;
  }

  *#list(prefix: string, context: StoreContext): Steps<StoreEntry[]> {
    const entries: StoreEntry[] = [];
    // A key followed by NUL is the next possible key.
    for (let from = prefix; yield* this.#open(context); from = `${entries.at(-1)?.key}\0`) {
      const page = this.#entries.page(prefix, from, KEYS_PER_STEP);
      entries.push(...page.map(({ key, size, updated }) => entryOf(key, size, updated)));
      if (page.length < KEYS_PER_STEP) break;
      yield;
    }
    return entries;
  }
}
