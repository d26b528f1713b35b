// An actor's queue and history. A message is `queued` until its model is about to get it, `running` until it is
// answered, and then `done`. Each has exactly one reply, which is written in the transaction that makes it `done`.
import { randomUUID } from "node:crypto";
import type { ImagePart } from "../../../guest-types/action.js";
import { DAY_MS } from "../../../guest-types/limits.js";
import type { Origin } from "../../../guest-types/mesh/directory.js";
import { clip } from "../../../platform/values/clip.js";
import type { ActorDatabase } from "../durable/database.js";
import { AGENT_LIMITS } from "../model/limits.js";
import type { ActorRecord } from "./actor-table.js";
import type { ActorMessage, ModelChoice } from "./schemas.js";

const KEPT_MESSAGES = 100;
const KEPT_TEXT_CHARS = 40_000;

/** What is kept of a message only until it has been answered. */
export interface Work extends ModelChoice, Pick<Origin, "hops"> {
  cause: string;
  payload: unknown;
  images?: ImagePart[];
  /** What `validWhile` is told of it, beyond its id, source and time. */
  activation: { kind: "hostEvent" | "direct" | "mesh"; sequence?: number } & Record<string, unknown>;
}

export interface Pending {
  message: ActorMessage;
  work: Work;
  state: "queued" | "running";
  /** The Fabric that waits for the reply. */
  asker: string | null;
}

export type Incoming = Pick<ActorMessage, "source" | "from" | "untrusted" | "text" | "data" | "replaces">;
export type Reply = Partial<ActorMessage>;

type Row = Pick<Pending, "state" | "asker"> & { record: string; work: string };

export function dropped(reason: string): Reply {
  return { stale: true, reason };
}

function shortened(message: ActorMessage): ActorMessage {
  return { ...message, text: message.text && clip(message.text, KEPT_TEXT_CHARS) };
}

function pendingOf({ record, work, state, asker }: Row): Pending {
  return { message: JSON.parse(record), work: JSON.parse(work), state, asker };
}

/** Every method that writes must be called inside a transaction. */
export class MessageTable {
  constructor(private readonly database: ActorDatabase) {}

  counts(actor: string): Record<"queued" | "running" | "done", number> {
    const sql = "SELECT state, count(*) AS count FROM messages WHERE actor = ? GROUP BY state";
    const rows = this.database.select<{ state: string; count: number }>(sql, actor);
    return { queued: 0, running: 0, done: 0, ...Object.fromEntries(rows.map(({ state, count }) => [state, count])) };
  }

  /** The number of messages that its queue has room for. */
  room(actor: string): number {
    return AGENT_LIMITS.actorQueue - this.counts(actor).queued;
  }

  /** The actors that have a message with no reply yet. */
  busyActors(): Set<string> {
    const sql = `SELECT id FROM actors WHERE EXISTS
      (SELECT 1 FROM messages WHERE actor = actors.id AND state IN ('queued', 'running'))`;
    return new Set(this.database.select<{ id: string }>(sql).map(({ id }) => id));
  }

  /** The messages that have no reply yet, in order. */
  pending(actor: string): Pending[] {
    const sql = "SELECT * FROM messages WHERE actor = ? AND state IN ('queued', 'running') ORDER BY sequence";
    return this.database.select<Row>(sql, actor).map(pendingOf);
  }

  next(actor: string, onlyAsked: boolean): Pending | undefined {
    const sql = `SELECT * FROM messages WHERE actor = ? AND state = 'queued' ${onlyAsked ? "AND asker NOT NULL" : ""}
      ORDER BY sequence LIMIT 1`;
    return this.database.select<Row>(sql, actor).map(pendingOf)[0];
  }

  isPending(id: string): boolean {
    return this.database.select("SELECT 1 FROM messages WHERE id = ? AND state != 'done'", id).length > 0;
  }

  latest(actor: string, limit: number): ActorMessage[] {
    const sql = "SELECT record FROM messages WHERE actor = ? ORDER BY sequence DESC LIMIT ?";
    const rows = this.database.select<Row>(sql, actor, limit).reverse();
    return rows.map(({ record }) => shortened(JSON.parse(record)));
  }

  replyTo(id: string): ActorMessage | undefined {
    const [row] = this.database.select<Row>("SELECT record FROM messages WHERE reply_to = ?", id);
    return row && JSON.parse(row.record);
  }

  /** The actors whose replies this one is waiting for. */
  askedBy(actor: string): string[] {
    const sql = "SELECT actor FROM messages WHERE state != 'done' AND asker NOT NULL AND record ->> '$.from.id' = ?";
    return this.database.select<{ actor: string }>(sql, actor).map((row) => row.actor);
  }

  /** Where in the actor's log the run for a message starts, and where the next one does. */
  logRange(actor: string, id: string): { start: number; end: number | null } | undefined {
    const sql = `SELECT log_start AS start, (SELECT min(log_start) FROM messages WHERE actor = own.actor AND
      log_start > own.log_start) AS end FROM messages own WHERE actor = ? AND id = ? AND log_start NOT NULL`;
    return this.database.select<{ start: number; end: number | null }>(sql, actor, id.toWellFormed())[0];
  }

  /** The latest event of this name that waits in the queue. */
  queuedFrom(actor: string, source: string): ActorMessage | undefined {
    const sql = `SELECT record FROM messages WHERE actor = ? AND state = 'queued' AND record ->> '$.source' = ?
      ORDER BY sequence DESC LIMIT 1`;
    const [row] = this.database.all<Row>(sql, actor, source);
    return row && JSON.parse(row.record);
  }

  /** Queues a message, in the place of `replaced` if that is given. The caller saves the record. */
  add(
    record: ActorRecord,
    incoming: Incoming,
    given: Work,
    options: { asker?: string; replaced?: string } = {},
  ): Pending {
    const { database } = this;
    const { asker = null, replaced = null } = options;
    const message = shortened({ ...this.#headerOf(record), direction: "in", ...incoming });
    const work = { ...given, activation: { ...given.activation, sequence: ++record.activations } };
    const sql = `REPLACE INTO messages VALUES ((SELECT sequence FROM messages WHERE id = ?), ?, ?, 'queued', NULL, ?, NULL, ?, ?)`;
    database.run(sql, replaced, message.id, message.actorId, asker, JSON.stringify(message), JSON.stringify(work));
    database.notify();
    return { message, work, state: "queued", asker };
  }

  /** Counts one more message that agents have sent because of `cause`, and gives how many there are. */
  extendChain(cause: string): number {
    const sql = "INSERT INTO chains VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET length = length + 1 RETURNING length";
    return this.database.all<{ length: number }>(sql, cause, Date.now())[0]?.length ?? 0;
  }

  /** Returns false if the message has been replaced or ended meanwhile. */
  start(id: string, logStart: number): boolean {
    const sql = "UPDATE messages SET state = 'running', log_start = ? WHERE id = ? AND state = 'queued'";
    return this.database.run(sql, logStart, id) > 0;
  }

  /** Writes the reply, and gives it. It does nothing for a message that has one. */
  finish(record: ActorRecord, { message, asker }: Pending, reply: Reply): ActorMessage | undefined {
    const { database } = this;
    const ending = "UPDATE messages SET state = 'done', work = NULL, asker = NULL WHERE id = ? AND state != 'done'";
    if (database.run(ending, message.id) === 0) return undefined;
    const { id: replyTo, source, actorId } = message;
    const out: ActorMessage = {
      ...this.#headerOf(record),
      direction: "out",
      source,
      replyTo,
      action: "silent",
      ...reply,
    };
    // An asker gets the whole text, so that reply is neither cut nor pruned until it has been taken, or its asker must have died.
    const stored = JSON.stringify(asker ? out : shortened(out));
    database.run(
      "INSERT INTO messages VALUES (NULL, ?, ?, 'done', ?, ?, NULL, ?, NULL)",
      out.id,
      actorId,
      replyTo,
      asker,
      stored,
    );
    const surplus =
      "SELECT sequence FROM messages WHERE actor = ? AND state = 'done' ORDER BY sequence DESC LIMIT -1 OFFSET ?";
    const isUnclaimed = "(asker IS NULL OR record ->> '$.createdAt' < ?)";
    const values = [actorId, KEPT_MESSAGES, Date.now() - DAY_MS];
    database.run(`DELETE FROM messages WHERE sequence IN (${surplus}) AND ${isUnclaimed}`, ...values);
    database.notify();
    return out;
  }

  /** Ends each of an actor's unanswered messages for which `replyFor` gives a reply. */
  finishAll(record: ActorRecord, replyFor: (pending: Pending) => Reply | false): void {
    for (const pending of this.pending(record.info.id)) {
      const reply = replyFor(pending);
      if (reply) this.finish(record, pending, reply);
    }
  }

  markTaken(reply: ActorMessage): void {
    this.database.run(
      "UPDATE messages SET asker = NULL, record = ? WHERE id = ?",
      JSON.stringify(shortened(reply)),
      reply.id,
    );
  }

  #headerOf({ info }: ActorRecord): Pick<ActorMessage, "id" | "actorId" | "actorName" | "createdAt"> {
    return { id: randomUUID(), actorId: info.id, actorName: info.name, createdAt: Date.now() };
  }
}
