// A row is `queued` until its recipient's owner has taken it, `taken` until it reaches the model, and then `delivered`.
// Its sender may withdraw it. It is `undelivered` if the owner refuses it, or if its recipient ends for good.
// Each step is one conditional update, so only one side can win.
import { randomUUID } from "node:crypto";
import { DAY_MS, MiB } from "../../../guest-types/limits.js";
import type { Command } from "../../../guest-types/mesh/directory.js";
import type { StopOutcome } from "../../../guest-types/mesh/participant.js";
import { pragma } from "../../../platform/sqlite/maintenance.js";
import type { Identity, LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "./database.js";

/** Finished mail is kept for receipts and logs until it is this old, or the file this large. */
const KEPT_MS = 7 * DAY_MS;
const KEPT_BYTES = 256 * MiB;
const PRUNE_EVERY = 64;

export type MailState = "queued" | "taken" | "delivered" | "withdrawn" | "undelivered";

export interface MailBody extends Pick<Command, "data"> {
  /** `nextTurn` is an actor's reply that must neither join a running turn nor start one. */
  kind: Command["kind"] | "nextTurn";
  from: Identity;
  text: string;
  triggerTurn: boolean;
  hops: number;
  /** The sender has fewer rights than the recipient. */
  isUntrusted?: boolean;
  /** It is a durable child's result. */
  isResult?: boolean;
  /** The user wrote it, in the live view. */
  isFromUser?: boolean;
}

/** The owner's acknowledgement. */
export interface Reply {
  note?: string;
  stopped?: StopOutcome;
  error?: { code: string; message: string };
}

export interface MailRow {
  sequence: number;
  id: string;
  recipient: string;
  owner: string;
  /** The owner that waits for the reply. A lifecycle event has none. */
  sender_owner: string | null;
  state: MailState;
  created: number;
  reply: string | null;
  body: string;
}

export type Mail = MailBody & { id: string };

export function mailOf({ id, body }: MailRow): Mail {
  return { id, ...JSON.parse(body) };
}

/** Every method that writes must be called inside a transaction. */
export class MailTable {
  constructor(
    private readonly database: MeshDatabase,
    private readonly local: LocalMembers,
  ) {}

  find(id: string): Omit<MailRow, "body"> | undefined {
    return this.database.all<MailRow>("SELECT recipient, owner, state, reply FROM mail WHERE id = ?", id)[0];
  }

  unreadCount(recipient: string): number {
    const sql = "SELECT count(*) AS count FROM mail WHERE recipient = ? AND state IN ('queued', 'taken')";
    return this.database.all<{ count: number }>(sql, recipient)[0]?.count ?? 0;
  }

  ownedHere(state: MailState): MailRow[] {
    const sql = "SELECT * FROM mail WHERE owner = ? AND state = ? ORDER BY sequence";
    return this.database.all(sql, this.local.owner, state);
  }

  /** The mail that this Fabric, or an earlier owner of the recipient, has accepted. */
  acceptedFor(recipient: string): Pick<MailRow, "id" | "state">[] {
    const sql = "SELECT id, state FROM mail WHERE recipient = ? AND state IN ('taken', 'delivered') AND owner = ?";
    return this.database.all(sql, recipient, this.local.owner);
  }

  /** The latest mail to or from a participant, oldest first. */
  exchangedWith(id: string, limit: number): MailRow[] {
    const sql = "SELECT * FROM mail WHERE recipient = ? OR sender = ? ORDER BY sequence DESC LIMIT ?";
    return this.database.all<MailRow>(sql, id, id, limit).reverse();
  }

  exchangedAfter(id: string, sequence: number, limit: number): MailRow[] {
    const sql = "SELECT * FROM mail WHERE sequence > ? AND (recipient = ? OR sender = ?) ORDER BY sequence LIMIT ?";
    return this.database.all(sql, sequence, id, id, limit);
  }

  /** Returns the id. */
  post(row: Pick<MailRow, "recipient" | "owner" | "sender_owner"> & Partial<MailRow>, body: MailBody): string {
    const { id = randomUUID(), recipient, owner, sender_owner, state = "queued" } = row;
    const values = [id, recipient, owner, body.from.id, sender_owner, state, Date.now(), JSON.stringify(body)];
    const sql = "INSERT INTO mail VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, ?) RETURNING sequence";
    const [{ sequence = 1 } = {}] = this.database.all<{ sequence: number }>(sql, ...values);
    if (sequence % PRUNE_EVERY === 0) this.#prune();
    if (state === "queued") this.database.signalAfterCommit(this.local.signalFile(owner));
    return id;
  }

  /** Returns false if the row was in another state. A reply wakes the sender. */
  move(id: string, from: MailState, to: MailState, reply?: Reply): boolean {
    const sql =
      "UPDATE mail SET state = ?, reply = coalesce(?, reply) WHERE id = ? AND state = ? RETURNING sender_owner";
    const [row] = this.database.all<MailRow>(sql, to, reply ? JSON.stringify(reply) : null, id, from);
    if (reply && row?.sender_owner) this.database.signalAfterCommit(this.local.signalFile(row.sender_owner));
    return row !== undefined;
  }

  /** A child that is continued still reads the follow-ups that it had left undelivered. */
  markDelivered(id: string): void {
    if (!this.move(id, "taken", "delivered")) this.move(id, "undelivered", "delivered");
  }

  /** Ends the unread mail of a recipient that is gone. A command whose sender still waits is left to the two sides. */
  abandon(recipient: string, owner: string): void {
    const sql = `UPDATE mail SET state = 'undelivered' WHERE recipient = ? AND state IN ('queued', 'taken')
      AND owner = ? AND (reply NOT NULL OR sender_owner IS NULL)`;
    this.database.run(sql, recipient, owner);
  }

  /** Takes over what earlier owners of a root have left. A command that they had not accepted is refused. */
  adopt(recipient: string): void {
    const { database, local } = this;
    const owners = database.all<MailRow>("SELECT DISTINCT owner FROM mail WHERE recipient = ?", recipient);
    for (const { owner } of owners.filter((row) => !local.isAlive(row.owner))) {
      const sql =
        "SELECT id FROM mail WHERE owner = ? AND state = 'queued' AND recipient = ? AND sender_owner NOT NULL";
      for (const { id } of database.all<MailRow>(sql, owner, recipient))
        this.move(id, "queued", "undelivered", { error: previousIncarnation(recipient) });
      database.run("UPDATE mail SET owner = ? WHERE owner = ? AND recipient = ?", local.owner, owner, recipient);
    }
  }

  #prune(): void {
    const { database } = this;
    const usedBytes =
      (pragma(database, "page_count") - pragma(database, "freelist_count")) * pragma(database, "page_size");
    const oldest = "SELECT sequence FROM mail WHERE state NOT IN ('queued', 'taken') ORDER BY sequence LIMIT ?";
    const before = usedBytes > KEPT_BYTES ? Date.now() : Date.now() - KEPT_MS;
    database.run(`DELETE FROM mail WHERE sequence IN (${oldest}) AND created < ?`, 2 * PRUNE_EVERY, before);
  }
}

export function previousIncarnation(id: string): NonNullable<Reply["error"]> {
  const message = `The command for ${id} targets a previous owner incarnation, and was not carried out.`;
  return {
    code: "not_delivered",
    message: `${message} Read the participant again, and resend it if it is still wanted.`,
  };
}
