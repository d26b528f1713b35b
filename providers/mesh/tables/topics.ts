// A log of events that every participant of the project can read. One sequence serves all topics.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { DAY_MS } from "../../../guest-types/limits.js";
import type { Origin } from "../../../guest-types/mesh/directory.js";
import { SignalListener } from "../../../platform/locks/signals.js";
import type { Parameter } from "../../../platform/sqlite/driver.js";
import { MESH_LIMITS, smallJson } from "../limits.js";
import type { Author, MeshEvent, PublishInput, ReadInput } from "../schemas.js";
import type { MeshDatabase } from "./database.js";

/** Each event removes at most this many old ones, so that no single call pays for a large cut. */
const PRUNED_AT_ONCE = 64;

/** `position` is the number of bytes that had been published before the event. */
type Row = { sequence: number; topic: string; position: number; created: number; body: string };

/** An event, with what only the host may see of its author. */
export interface Publication {
  event: MeshEvent;
  origin: Origin;
}

function publicationOf({ sequence, body }: Row): Publication {
  const { origin, ...event } = JSON.parse(body);
  return { event: { sequence, ...event }, origin };
}

export class Topics {
  readonly signalFile: string;

  constructor(
    private readonly database: MeshDatabase,
    private readonly limits: { maxAgeDays: number },
  ) {
    this.signalFile = join(database.home.path, "events");
  }

  publish(input: PublishInput, from: Author, origin: Origin, signal: AbortSignal): Promise<MeshEvent> {
    if (input.topic.startsWith("fabric."))
      throw new FabricError("invalid_arguments", 'Topics that start with "fabric." are reserved.', {
        hint: "Choose another. To reach an agent, use agents.steer.",
      });
    return this.append(input, from, origin, signal);
  }

  /** Only the host adds to a reserved topic. */
  append(input: PublishInput, from: Author, origin: Origin, signal?: AbortSignal): Promise<MeshEvent> {
    const { database } = this;
    const { topic, kind = "message", to, text, data } = input;
    const event = { id: randomUUID(), topic, kind, from, to, text, data, createdAt: Date.now() };
    const body = smallJson("The event", { ...event, origin });
    return database.change(() => {
      const end = "SELECT position + octet_length(body) FROM events ORDER BY sequence DESC LIMIT 1";
      const sql = `INSERT INTO events VALUES (NULL, ?, ?, coalesce((${end}), 0), ?, ?) RETURNING sequence, position`;
      const [added] = database.all<Row>(sql, topic, to ?? null, event.createdAt, body) as [Row];
      this.#prune(added.position);
      database.signalAfterCommit(this.signalFile);
      return { sequence: added.sequence, ...event };
    }, signal);
  }

  /** With `timeoutMs`, it waits until there is an event to give. */
  async read({ timeoutMs = 0, ...query }: ReadInput, signal: AbortSignal): Promise<MeshEvent[]> {
    const until = Date.now() + timeoutMs;
    if (timeoutMs > 0) this.database.home.folder();
    const listener = timeoutMs > 0 ? new SignalListener(this.signalFile) : undefined;
    try {
      for (;;) {
        const events = this.database.exists ? this.#select(query) : [];
        if (events.length > 0 || !listener || Date.now() >= until) return events;
        await listener.next(until - Date.now(), signal);
        signal.throwIfAborted();
      }
    } finally {
      listener?.close();
    }
  }

  get latestSequence(): number {
    const sql = "SELECT max(sequence) AS sequence FROM events";
    return (this.database.exists && this.database.all<Row>(sql)[0]?.sequence) || 0;
  }

  /** The first events past `after` that have one of these topics or recipients, and how far those topics were pruned. */
  follow(
    after: number,
    topics: string[],
    recipients: string[],
    limit: number,
  ): { found: Publication[]; prunedTo: number } {
    const { database } = this;
    if (!database.exists) return { found: [], prunedTo: 0 };
    const [topicList, recipientList] = [JSON.stringify(topics), JSON.stringify(recipients)];
    const among = "IN (SELECT value FROM json_each(?))";
    const sql = `SELECT sequence, body FROM events WHERE sequence > ? AND (topic ${among} OR recipient ${among})
      ORDER BY sequence LIMIT ?`;
    const found = database.all<Row>(sql, after, topicList, recipientList, limit).map(publicationOf);
    const [pruned] = database.all<Row>(
      `SELECT max(sequence) AS sequence FROM pruned_topics WHERE topic ${among}`,
      topicList,
    );
    return { found, prunedTo: pruned?.sequence ?? 0 };
  }

  #select({ after, topic, to, limit = 100 }: ReadInput): MeshEvent[] {
    const given = Object.entries({ "sequence >": after, "topic =": topic, "recipient =": to });
    const filters = given.filter(([, value]) => value !== undefined) as [string, Parameter][];
    const where = filters.map(([test]) => `AND ${test} ?`).join(" ");
    const sql = `SELECT sequence, body FROM events WHERE 1 ${where} ORDER BY sequence ${after === undefined ? "DESC" : ""} LIMIT ?`;
    const rows = this.database.all<Row>(sql, ...filters.map(([, value]) => value), limit);
    // The check comes last, so that it also sees a cut that was made during the read.
    if (after !== undefined) this.#requireKept(after, topic);
    return (after === undefined ? rows.reverse() : rows).map((row) => publicationOf(row).event);
  }

  #requireKept(after: number, topic: string | undefined): void {
    // The row with no name stands for all topics.
    const [pruned] = this.database.all<Row>("SELECT sequence FROM pruned_topics WHERE topic = ?", topic ?? "");
    if (!pruned || pruned.sequence <= after) return;
    throw new FabricError(
      "events_pruned",
      `Events after ${after} are missing: those up to ${pruned.sequence} were pruned.`,
      {
        hint: `To get the rest, read with after: ${pruned.sequence}, which is this error's \`after\`.`,
        details: { after: pruned.sequence },
      },
    );
  }

  #prune(position: number): void {
    const { database } = this;
    const bounds = [position - MESH_LIMITS.topicLogBytes, Date.now() - this.limits.maxAgeDays * DAY_MS];
    const dueAmong = (count: number): Row[] =>
      database.all<Row>(
        `SELECT * FROM (SELECT sequence, topic, position, created FROM events ORDER BY sequence LIMIT ${count})
        WHERE position < ? OR created < ?`,
        ...bounds,
      );
    if (dueAmong(1).length === 0) return;
    for (const { sequence, topic } of dueAmong(PRUNED_AT_ONCE)) {
      database.run("DELETE FROM events WHERE sequence = ?", sequence);
      database.run("REPLACE INTO pruned_topics VALUES (?, ?), ('', ?)", topic, sequence, sequence);
    }
  }
}
