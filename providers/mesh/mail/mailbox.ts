// The receiving side: takes the mail for this Fabric's members, and keeps the root's until its host asks for it.
import { toErrorData } from "../../../guest-types/errors.js";
import type { Delivery, Member } from "../../../guest-types/mesh/directory.js";
import type { LateResult } from "../../../platform/inbox.js";
import type { MeshDependencies } from "../dependencies.js";
import { MESH_LIMITS } from "../limits.js";
import type { LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "../tables/database.js";
import { type Mail, type MailRow, type MailState, type MailTable, mailOf, type Reply } from "../tables/mail-table.js";
import { envelopeOf } from "./envelope.js";

/** One batch has about this much text, so that a full mailbox cannot fill a model's context at once. */
const BATCH_CHARS = 100_000;
const RETRY_MS = 10;

export interface WaitingMail {
  delivery: Delivery;
  triggerTurn: boolean;
  /** It is past the caps on hops or wake-ups, so it must neither start a turn nor prolong one. */
  isCapped: boolean;
}

export interface MailQuery {
  delivery?: Delivery;
  /** The most text to take. Without it, a batch has at least one message, however long. */
  maxChars?: number;
}

export class Mailbox {
  /** The length of the chain of messages that the root's model is answering. */
  hops = 0;
  #wakeUps = 0;
  #unread: Mail[] = [];
  #isCollecting = false;
  readonly #handling = new Set<Promise<unknown>>();

  constructor(
    private readonly database: MeshDatabase,
    private readonly table: MailTable,
    private readonly local: LocalMembers,
    private readonly services: MeshDependencies,
  ) {}

  get waiting(): WaitingMail[] {
    return this.#unread.map((mail) => ({
      delivery: mail.kind as Delivery,
      triggerTurn: mail.triggerTurn,
      isCapped: this.#isCapped(mail),
    }));
  }

  /** The user's input starts the counts anew. */
  noteInput(): void {
    this.hops = this.#wakeUps = 0;
  }

  /** Takes what is queued for this Fabric. With nothing queued it only reads. */
  collect(): void {
    const { database, table, local } = this;
    if (this.#isCollecting || table.ownedHere("queued").length === 0) return;
    this.#isCollecting = true;
    const taking = database.change(() => {
      this.#isCollecting = false;
      const rows = table.ownedHere("queued");
      // The root's mail is accepted in this same transaction. Any other member may yet refuse it.
      for (const row of rows)
        table.move(
          row.id,
          "queued",
          "taken",
          row.recipient === local.root.id ? this.#replyOfRoot(mailOf(row)) : undefined,
        );
      return rows;
    });
    this.#track(taking.then((rows) => this.#dispatch(rows)).finally(() => (this.#isCollecting = false)));
  }

  /** Loads the root's unread mail, with whatever its host was handed and has lost. Call it inside a transaction. */
  restore(): void {
    const { table, local } = this;
    const { hasReceived } = this.services.participant ?? {};
    const ofRoot = (state: MailState): MailRow[] =>
      table.ownedHere(state).filter((row) => row.recipient === local.root.id);
    for (const id of hasReceived ? table.deliveredTo(local.root.id) : [])
      if (!hasReceived?.(id)) table.move(id, "delivered", "taken");
    this.#unread = ofRoot("taken").map(mailOf);
  }

  announce(): void {
    if (this.#unread.length > 0) (this.services.participant?.onMail ?? this.services.onResultWaiting)?.();
  }

  /** Hands over the root's mail, in order. It is marked as delivered first, so that no crash can repeat it. */
  take({ delivery, maxChars }: MailQuery = {}): LateResult[] {
    const batch: [Mail, string][] = [];
    let room = maxChars ?? BATCH_CHARS;
    for (const mail of this.#unread.filter(({ kind }) => kind === (delivery ?? kind))) {
      const text = envelopeOf(mail);
      room -= text.length + "\n\n".length;
      if (room < 0 && (batch.length > 0 || maxChars !== undefined)) break;
      batch.push([mail, text]);
    }
    if (batch.length === 0 || !this.#markDelivered(batch.map(([{ id }]) => id))) return [];
    const taken = new Set(batch.map(([mail]) => mail));
    this.#unread = this.#unread.filter((mail) => !taken.has(mail));
    if (room < 0 && maxChars === undefined) setImmediate(() => this.announce());
    const results = batch.map(([mail, text]) => {
      const { id, from, kind, data } = mail;
      const triggerTurn = mail.triggerTurn && !this.#isCapped(mail);
      return {
        id,
        text,
        images: [],
        message: { from, delivery: kind as Delivery, text: mail.text, data, triggerTurn },
      };
    });
    if (results.some(({ message }) => message.triggerTurn)) this.#wakeUps++;
    // A root that cannot be woken acts for its own user, and an idle one starts a chain afresh.
    const { canWake, status } = this.local.rootState;
    if (canWake) this.hops = Math.max(status === "idle" ? 0 : this.hops, ...[...taken].map(({ hops }) => hops));
    return results;
  }

  /** Records that a member's model has read a message. */
  markRead(id: string): void {
    this.#track(this.database.change(() => this.table.move(id, "taken", "delivered")));
  }

  async settled(): Promise<void> {
    while (this.#handling.size > 0) await Promise.all(this.#handling);
  }

  #track(work: Promise<unknown>): void {
    const tracked = work.catch(this.services.warn).finally(() => this.#handling.delete(tracked));
    this.#handling.add(tracked);
  }

  #markDelivered(ids: string[]): boolean {
    try {
      const isMarked = this.database.writeNow(() => {
        for (const id of ids) this.table.move(id, "taken", "delivered");
      });
      if (!isMarked) setTimeout(() => this.announce(), RETRY_MS).unref();
      return isMarked;
    } catch (error) {
      this.services.warn(error);
      return false;
    }
  }

  #isCapped({ hops }: Mail): boolean {
    return hops > MESH_LIMITS.hops || this.#wakeUps >= MESH_LIMITS.wakeUps;
  }

  #replyOfRoot(mail: Mail): Reply {
    const { canWake, status } = this.local.rootState;
    if (!canWake) return { note: "It cannot be woken, and reads this when it next acts." };
    if (this.#isCapped(mail))
      return { note: "Agents have prompted each other too often with no word from a user, so this starts no turn." };
    return status === "idle" && !mail.triggerTurn ? { note: "It is idle, and reads this in its next turn." } : {};
  }

  #dispatch(rows: MailRow[]): void {
    const { local } = this;
    for (const row of rows) {
      if (row.recipient !== local.root.id) this.#track(this.#carryOut(mailOf(row), local.get(row.recipient)));
      else if (!this.#unread.some(({ id }) => id === row.id)) this.#unread.push(mailOf(row));
    }
    // The sender has its answer already. This only guards against a power cut.
    if (rows.length > 0) this.#track(this.database.sync());
    this.announce();
  }

  async #carryOut(mail: Mail, member: Member | undefined): Promise<void> {
    const { id, kind, text, data, from } = mail;
    let state: MailState = "taken";
    let reply: Reply = {};
    let isAnswered = false;
    const onRead = (): void => {
      state = "delivered";
      if (isAnswered) this.markRead(id);
    };
    try {
      if (!member) reply = { error: { code: "agent_ended", message: "It has ended." } };
      else if (kind !== "stop")
        await member.receive?.({ delivery: kind, text, data, envelope: envelopeOf(mail) }, onRead);
      else {
        reply = { stopped: await member.stop?.(`stopped by ${from.id}`) };
        onRead();
      }
    } catch (error) {
      reply = { error: toErrorData(error) };
    }
    isAnswered = true;
    const answered = reply.error ? "refused" : state;
    await this.database.change(() => this.table.move(id, "taken", answered, reply));
  }
}
