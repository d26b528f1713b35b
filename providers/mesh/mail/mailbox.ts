// The receiving side: takes the mail for this Fabric's members, and keeps the root's until its host asks for it.
import { FabricError, toErrorData } from "../../../guest-types/errors.js";
import type { Delivery, Member } from "../../../guest-types/mesh/directory.js";
import { within } from "../../../platform/async.js";
import type { LateResult } from "../../../platform/inbox.js";
import type { MeshDependencies } from "../dependencies.js";
import { MESH_LIMITS } from "../limits.js";
import type { LocalMembers } from "../local-members.js";
import type { MeshDatabase } from "../tables/database.js";
import { type Mail, type MailBody, type MailRow, type MailTable, mailOf, type Reply } from "../tables/mail-table.js";
import { envelopeOf } from "./envelope.js";

/** One batch has about this much text, so that a full mailbox cannot fill a model's context at once. */
const BATCH_CHARS = 100_000;
const RETRY_MS = 10;
/** A provider's handler that never returns must not keep the Fabric from closing. */
const CLOSE_TIMEOUT_MS = 1000;

export interface WaitingMail extends Pick<MailBody, "isResult" | "isFromUser"> {
  delivery: Delivery | "nextTurn";
  triggerTurn: boolean;
  /** It is for the next turn, or past the caps on hops or wake-ups, so it must neither start a turn nor prolong one. */
  isCapped: boolean;
}

export interface MailQuery {
  delivery?: Delivery;
  /** The most text to take. Without it, a batch has at least one message, however long. */
  maxChars?: number;
}

export class Mailbox {
  /** For each member, the length of the chain of messages that it is answering. */
  readonly #hops = new WeakMap<Member, number>();
  #wakeUps = 0;
  #unread: Mail[] = [];
  #isCollecting = false;
  #isClosed = false;
  #forward: ((mail: Mail) => Promise<void>) | undefined;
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
      isResult: mail.isResult,
      isFromUser: mail.isFromUser,
    }));
  }

  hopsOf(member: Member): number {
    return member.chain?.().hops ?? this.#hops.get(member) ?? 0;
  }

  /** A word from the root's user, or from a child's parent, starts the counts anew, also for the mail that waits. */
  noteInput(member: Member): void {
    this.#hops.delete(member);
    if (member !== this.local.root) return;
    this.#wakeUps = 0;
    for (const mail of this.#unread) mail.hops = 0;
  }

  /** Takes what is queued for this Fabric. With nothing queued it only reads. */
  collect(): void {
    const { database, table, local } = this;
    if (this.#isCollecting || table.ownedHere("queued").length === 0) return;
    this.#isCollecting = true;
    const taking = database.change(() => {
      this.#isCollecting = false;
      const rows = table.ownedHere("queued");
      if (rows.some((row) => row.recipient === local.root.id && mailOf(row).isFromUser)) this.noteInput(local.root);
      // The root's mail is accepted in this same transaction. Any other member may yet refuse it.
      for (const row of rows)
        table.move(
          row.id,
          "queued",
          "taken",
          row.recipient === local.root.id && !this.#forward ? this.#replyOfRoot(mailOf(row)) : undefined,
        );
      return rows;
    });
    this.#track(taking.then((rows) => this.#dispatch(rows)).finally(() => (this.#isCollecting = false)));
  }

  /** Loads the root's unread mail, with whatever its host was handed and has lost. Call it inside a transaction. */
  restore(): void {
    const { table, local } = this;
    const { hasReceived } = this.services.participant ?? {};
    if (hasReceived)
      for (const { id, state } of table.acceptedFor(local.root.id)) {
        const actual = hasReceived(id) ? "delivered" : "taken";
        if (actual !== state) table.move(id, state, actual);
      }
    const rows = table.ownedHere("taken").filter(({ recipient }) => recipient === local.root.id);
    this.#unread = rows.map(mailOf);
  }

  /** Accepts mail that this Fabric itself has for its root. An id that was accepted before is ignored. */
  async accept(id: string, body: MailBody): Promise<void> {
    if (this.#forward) return this.#forward({ id, ...body });
    const { table, local } = this;
    const row = { id, recipient: local.root.id, owner: local.owner, sender_owner: null, state: "taken" } as const;
    if (!(await this.database.change(() => !table.find(id) && table.post(row, body)))) return;
    this.#unread.push({ id, ...body });
    this.announce();
  }

  /** Takes back unread mail whose content the root has got by other means. */
  withdraw(id: string): Promise<unknown> {
    this.#unread = this.#unread.filter((mail) => mail.id !== id);
    return this.database.change(() => this.table.move(id, "taken", "withdrawn"));
  }

  announce(): void {
    if (this.#unread.length > 0 && !this.#isClosed)
      (this.services.participant?.onMail ?? this.services.onResultWaiting)?.();
  }

  /** Hands over the root's mail, in order. */
  take({ delivery, maxChars }: MailQuery = {}): LateResult[] {
    const batch: [Mail, string][] = [];
    let room = maxChars ?? BATCH_CHARS;
    const { root, rootState } = this.local;
    const isDue = ({ kind }: Mail): boolean =>
      kind === (delivery ?? kind) && !(kind === "nextTurn" && rootState.canWake && rootState.status === "running");
    for (const mail of this.#unread.filter(isDue)) {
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
    // A root that cannot be woken acts for its own user, and an idle one starts a chain afresh. The shortest chain
    // counts, so that what is left of an old one does not cap a new one.
    const earlier = rootState.status === "idle" ? 0 : this.hopsOf(root);
    if (rootState.canWake) this.#hops.set(root, Math.max(earlier, Math.min(...[...taken].map(({ hops }) => hops))));
    return results;
  }

  /** For a root that only passes its mail on. A sender is answered once `store` has kept the message. */
  forwardTo(store: (mail: Mail) => Promise<void>): void {
    this.#forward = store;
  }

  async close(): Promise<void> {
    await within(Promise.all(this.#handling), CLOSE_TIMEOUT_MS);
    this.#isClosed = true;
  }

  #write(work: () => void): void {
    if (!this.#isClosed) this.#track(this.database.change(work));
  }

  #track(work: Promise<unknown>): void {
    const tracked = work.catch(this.services.warn).finally(() => this.#handling.delete(tracked));
    this.#handling.add(tracked);
  }

  /** Returns false if the mail must wait: a resumed host without `hasReceived` would get it twice after a crash. */
  #markDelivered(ids: string[]): boolean {
    const mark = (): void => {
      for (const id of ids) this.table.markDelivered(id);
    };
    const { sessionId, hasReceived } = this.services.participant ?? {};
    const mustWait = sessionId !== undefined && !hasReceived;
    try {
      if (this.database.writeNow(mark)) return true;
      if (mustWait) setTimeout(() => this.announce(), RETRY_MS).unref();
    } catch (error) {
      this.services.warn(error);
    }
    if (!mustWait) this.#write(mark);
    return !mustWait;
  }

  #isCapped({ kind, hops }: Mail): boolean {
    return kind === "nextTurn" || hops > MESH_LIMITS.hops || this.#wakeUps >= MESH_LIMITS.wakeUps;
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
    if (this.#isClosed) return;
    for (const row of rows) {
      if (row.recipient !== local.root.id) this.#track(this.#carryOut(mailOf(row), local.get(row.recipient)));
      else if (this.#forward) this.#track(this.#answerOnceStored(row.id, this.#forward(mailOf(row))));
      else this.#unread.push(mailOf(row));
    }
    // The sender has its answer already. This only guards against a power cut.
    if (rows.length > 0) this.#track(this.database.sync());
    this.announce();
  }

  async #answerOnceStored(id: string, storing: Promise<void>): Promise<void> {
    const reply: Reply = await storing.then(
      () => ({ note: "It is stored for the root, which reads it when it next acts or is resumed." }),
      (error) => ({ error: toErrorData(error) }),
    );
    this.#write(() => this.table.move(id, "taken", reply.error ? "undelivered" : "delivered", reply));
  }

  async #carryOut(mail: Mail, member: Member | undefined): Promise<void> {
    const { id, kind, text, data, from } = mail;
    let isRead = false;
    let reply: Reply = {};
    let isAnswered = false;
    const onRead = (): void => {
      isRead = true;
      if (isAnswered) this.#write(() => this.table.markDelivered(id));
    };
    try {
      if (!member) reply = { error: { code: "agent_ended", message: "It has ended." } };
      else if (kind !== "stop") {
        this.#countHop(member, mail);
        const origin = { ...from, scope: undefined, isRestricted: mail.isUntrusted, hops: mail.hops };
        await member.receive?.({ delivery: kind as Delivery, text, data, envelope: envelopeOf(mail), origin }, onRead);
      } else {
        reply = { stopped: await member.stop?.(`stopped by ${from.id}`) };
        onRead();
      }
    } catch (error) {
      reply = { error: toErrorData(error) };
    }
    isAnswered = true;
    this.#write(() => {
      const isGone = reply.error !== undefined || this.local.get(member?.id ?? "") !== member;
      const unread = isGone ? "undelivered" : "taken";
      const state = isRead ? "delivered" : unread;
      // The member's end has marked an event as undelivered already.
      if (!this.table.move(id, "taken", state, reply) && isRead) this.table.markDelivered(id);
    });
  }

  /** Any message prolongs a child's work, so one that is past the cap is refused. */
  #countHop(member: Member, { hops }: Mail): void {
    if (member.kind !== "agent") return;
    if (hops > MESH_LIMITS.hops)
      throw new FabricError(
        "limit_exceeded",
        `Agents have answered each other ${MESH_LIMITS.hops} times in a row, which is the limit. Go on without it.`,
      );
    this.#hops.set(member, hops);
  }
}
