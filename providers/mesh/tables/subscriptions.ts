// Lifecycle subscriptions. The source's owner turns an event into mail for each subscriber, in the event's transaction.
import { randomUUID } from "node:crypto";
import { FabricError } from "../../../guest-types/errors.js";
import type { EventData } from "../../../guest-types/mesh/directory.js";
import type { Participant } from "../../../guest-types/mesh/participant.js";
import { MESH_LIMITS } from "../limits.js";
import { displayName, type Entry, identityOf } from "../local-members.js";
import type { SubscribeInput, Subscription } from "../schemas.js";
import type { MeshDatabase } from "./database.js";
import type { MailTable } from "./mail-table.js";

/** Every subscriber gets this when its source goes, unless it has asked for the source's last event. */
const ENDED = "participant.ended";

export interface LifecycleEvent {
  event: string;
  data?: EventData;
  hops: number;
}

/** Refuses a subscription that would wait for ever. A library host may report any event, and other work comes to an end. */
function requireCanReport(source: Participant, events: string[]): void {
  if (source.finishedAt !== undefined)
    throw new FabricError("agent_ended", `${displayName(source)} has ended as ${source.status}.`);
  const isPossible = (event: string): boolean => event === ENDED || (source.runner === "pi" && event.startsWith("pi."));
  if (source.kind !== "root" || source.runner === "library" || events.some(isPossible)) return;
  throw new FabricError("unsupported", `${displayName(source)} never reports ${events.join(" or ")}.`, {
    hint: source.runner === "pi" ? "A Pi session reports pi.agent_settled." : "Ask it to answer with agents.steer.",
  });
}

/** Every method that writes must be called inside a transaction. */
export class Subscriptions {
  constructor(
    private readonly database: MeshDatabase,
    private readonly mail: MailTable,
  ) {}

  all(): Subscription[] {
    return this.#select("");
  }

  ofSource({ owner, record }: Entry): Subscription[] {
    return this.#select("WHERE source_owner = ? AND source = ?", owner, record.id);
  }

  /** The owners of the sources that these participants have subscribed to. */
  sourceOwners(isRecipient: (id: string) => boolean): string[] {
    const rows = this.database.all<{ source_owner: string; recipient: string }>(
      "SELECT DISTINCT source_owner, recipient FROM subscriptions",
    );
    return rows.filter(({ recipient }) => isRecipient(recipient)).map(({ source_owner }) => source_owner);
  }

  add(source: Entry, target: Entry, createdBy: string, input: SubscribeInput): Subscription {
    requireCanReport(source.record, input.events);
    if (this.ofSource(source).length >= MESH_LIMITS.subscriptions) {
      const message = `${source.record.id} has ${MESH_LIMITS.subscriptions} subscriptions, which is the limit.`;
      throw new FabricError("limit_exceeded", message, { hint: "End some with agents.unsubscribe." });
    }
    const { events, delivery, triggerTurn, once = false } = input;
    const route = {
      id: randomUUID(),
      from: source.record.id,
      to: target.record.id,
      events: [...new Set(events)],
      delivery,
    };
    const times = { createdAt: Date.now(), updatedAt: Date.now() };
    const record = { ...route, triggerTurn, once, afterSequence: 0, ...times, createdBy };
    const values = [record.id, record.from, source.owner, record.to, target.owner, JSON.stringify(record)];
    this.database.run("INSERT INTO subscriptions VALUES (?, ?, ?, ?, ?, ?)", ...values);
    return record;
  }

  remove(id: string): boolean {
    return this.database.run("DELETE FROM subscriptions WHERE id = ?", id) > 0;
  }

  publish(source: Entry, event: LifecycleEvent): void {
    const id = randomUUID();
    for (const route of this.ofSource(source))
      if (route.events.includes(event.event)) this.#send(route, source, id, event);
  }

  /** Tells the subscribers of a source that has gone, and removes its routes. */
  endSource(source: Entry, last: LifecycleEvent): void {
    const id = randomUUID();
    for (const route of this.ofSource(source)) {
      const event = route.events.includes(last.event) ? last : { ...last, event: ENDED };
      this.#send({ ...route, once: true }, source, id, event);
    }
  }

  removeRoutesTo(recipient: string): void {
    this.database.run("DELETE FROM subscriptions WHERE recipient = ?", recipient);
  }

  #select(condition: string, ...values: string[]): Subscription[] {
    const sql = `SELECT record FROM subscriptions ${condition} ORDER BY rowid`;
    return this.database.all<{ record: string }>(sql, ...values).map(({ record }) => JSON.parse(record));
  }

  #send(route: Subscription, { record }: Entry, id: string, { event, data, hops }: LifecycleEvent): void {
    const { database, mail } = this;
    // The mail of a root that is away waits under its last owner, until the root is resumed. Of two live processes
    // on one session, the one that has subscribed gets it.
    const sql = `SELECT owner FROM members WHERE id = ? ORDER BY ended IS NULL DESC,
      owner = (SELECT recipient_owner FROM subscriptions WHERE id = ?) DESC, rowid DESC LIMIT 1`;
    const [recipient] = database.all<{ owner: string }>(sql, route.to, route.id);
    const isFull = mail.unreadCount(route.to) >= MESH_LIMITS.unreadEvents;
    const now = Date.now();
    const sequence = route.afterSequence + 1;
    if (!recipient || isFull || route.once) this.remove(route.id);
    else {
      const updated = { ...route, afterSequence: sequence, updatedAt: now, lastDeliveredAt: now, lastEventId: id };
      database.run("UPDATE subscriptions SET record = ? WHERE id = ?", JSON.stringify(updated), route.id);
    }
    if (!recipient) return;
    const { label, sessionId, ...source } = identityOf(record);
    const ending = isFull ? ` This ends subscription ${route.id}, since too many events are unread.` : "";
    mail.post(
      { recipient: route.to, owner: recipient.owner, sender_owner: null },
      {
        kind: route.delivery,
        from: identityOf(record),
        text: `${displayName(record)}: ${event}.${ending}`,
        data: {
          version: 1,
          id,
          sequence,
          event,
          source,
          occurredAt: now,
          publishedAt: now,
          status: record.status,
          data,
        },
        triggerTurn: route.triggerTurn,
        hops: hops + 1,
      },
    );
  }
}
