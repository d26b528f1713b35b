// Joins one Fabric's members to the project's tables. It is loaded when the mesh is first used.
import { statSync } from "node:fs";
import { DAY_MS } from "../../guest-types/limits.js";
import type { Caller, Command, Delivery, EventData, Member, Origin } from "../../guest-types/mesh/directory.js";
import type { MessageState, Participant, Receipt, StopOutcome } from "../../guest-types/mesh/participant.js";
import { POLL_MS } from "../../platform/async.js";
import { removeIfPossible } from "../../platform/locks/owners.js";
import { SignalListener } from "../../platform/locks/signals.js";
import { oneLine } from "../../platform/values/clip.js";
import type { MeshDependencies } from "./dependencies.js";
import type { Entry, LocalMembers } from "./local-members.js";
import { Mailbox } from "./mail/mailbox.js";
import { GRACE_MS, type PeerNotice, peerNotice } from "./mail/notice.js";
import { Routes } from "./mail/routes.js";
import { Sender } from "./mail/sender.js";
import type { MembersInput } from "./schemas.js";
import type { MeshDatabase } from "./tables/database.js";
import { Keys } from "./tables/keys.js";
import { type MailBody, MailTable, mailOf } from "./tables/mail-table.js";
import { Roster } from "./tables/roster.js";
import { Subscriptions } from "./tables/subscriptions.js";
import { Topics } from "./tables/topics.js";

/** Changes of state are gathered for this long, so that a quick series of them is one write. */
const SAVE_DELAY_MS = 25;
/** The least time between two checks that the tables are in place, and the sources of subscriptions alive. */
const CHECK_MS = 1000;
const LOGGED_MESSAGES = 20;
const LOGGED_CHARS = 500;

export class Hub {
  readonly mailbox: Mailbox;
  readonly routes: Routes;
  readonly topics: Topics;
  readonly keys: Keys;
  readonly #mail: MailTable;
  readonly #subscriptions: Subscriptions;
  readonly #roster: Roster;
  readonly #sender: Sender;
  readonly #changed = new Set<Member>();
  #saveTimer: NodeJS.Timeout | undefined;
  #listener: SignalListener | undefined;
  #joining: Promise<void> | undefined;
  /** The owner and the file that the root has joined with. Both change if the user removes the home. */
  #joinedWith: string | undefined;
  #checkedAt = 0;

  constructor(
    readonly database: MeshDatabase,
    private readonly local: LocalMembers,
    private readonly services: MeshDependencies,
  ) {
    this.#mail = new MailTable(database, local);
    this.#subscriptions = new Subscriptions(database, this.#mail);
    this.#roster = new Roster(database, local, this.#subscriptions, this.#mail);
    this.#sender = new Sender(database, this.#mail, this.#roster, local, () => this.#listen());
    this.mailbox = new Mailbox(database, this.#mail, local, services);
    this.routes = new Routes(this, this.#subscriptions, this.#roster, local);
    this.topics = new Topics(database, services.config.journal);
    this.keys = new Keys(services);
  }

  /** Writes the root's entry, and starts to take mail. A root that has not joined gets a hidden entry. */
  join(): Promise<void> {
    const { database, local } = this;
    const enter = (): void => {
      if (local.isJoined) {
        local.label = this.#roster.assignLabel(this.services.project());
        this.#mail.adopt(local.root.id);
        if (!this.#joinedWith) this.mailbox.restore();
      }
      for (const member of local.all) this.#roster.save(local.entryOf(member));
      this.#roster.removeExpired(Date.now() - this.services.config.journal.maxAgeDays * DAY_MS);
    };
    this.#joining ??= database.change(enter).then(
      () => {
        this.#joinedWith = this.#ownerAndFile();
        this.#listen().wake();
        // A host can take its mail only once `createFabric` has returned.
        setImmediate(() => this.mailbox.announce());
      },
      (error) => {
        this.#joining = undefined;
        throw error;
      },
    );
    return this.#joining;
  }

  /** Runs a transaction in which others can already see this Fabric's members as they are now. */
  async change<Result>(work: () => Result, signal?: AbortSignal): Promise<Result> {
    await this.join();
    return this.database.change(() => {
      const { local } = this;
      for (const member of this.#changed) if (local.get(member.id) === member) this.#roster.save(local.entryOf(member));
      const result = work();
      this.#changed.clear();
      return result;
    }, signal);
  }

  save(member: Member, isUrgent: boolean): Promise<void> | void {
    this.#changed.add(member);
    if (isUrgent) return this.change(() => {});
    this.#saveTimer ??= setTimeout(() => {
      this.#saveTimer = undefined;
      if (this.#changed.size > 0) this.change(() => {}).catch(this.services.warn);
    }, SAVE_DELAY_MS).unref();
  }

  /** An event is written only if somebody subscribes to it, or along with a change of state. */
  emit(source: Entry, member: Member, event: string, data: EventData | undefined): Promise<void> | void {
    const hops = this.mailbox.hopsOf(member);
    // A provider's work stays listed after its end, which ends its subscriptions all the same.
    if (source.record.finishedAt !== undefined)
      return this.change(() => this.#subscriptions.endSource(source, { event, data, hops }));
    const routes = this.database.exists ? this.#subscriptions.ofSource(source) : [];
    if (this.#changed.size > 0 || routes.some(({ events }) => events.includes(event)))
      return this.change(() => this.#subscriptions.publish(source, { event, data, hops }));
  }

  remove(entry: Entry, member: Member, event = ""): Promise<void> {
    return this.change(() => {
      this.#roster.remove(entry, { event, hops: this.mailbox.hopsOf(member) });
      // A follow-up may have started a child again meanwhile, under the same id.
      const next = this.local.get(member.id);
      if (next) this.#roster.save(this.local.entryOf(next));
    });
  }

  /** Records a message that a parent has handed to its child directly, so that its receipt can be asked for. */
  record(id: string, child: Member, { kind, text }: { kind: Delivery; text: string }): Promise<unknown> {
    const { local } = this;
    this.mailbox.noteInput(child);
    const from = local.identityOf(local.get(child.parentId ?? "") ?? local.root);
    const row = { id, recipient: child.id, owner: local.owner, sender_owner: null, state: "taken" } as const;
    const body = { kind, from, text: oneLine(text, LOGGED_CHARS), triggerTurn: false, hops: 0 };
    return this.change(() => this.#mail.post(row, body));
  }

  markDelivered(id: string): Promise<void> {
    return this.change(() => this.#mail.markDelivered(id));
  }

  members({ scope = "project", kinds, includeStale, limit }: MembersInput, caller: Caller): Participant[] {
    const { local } = this;
    const isInScope = (record: Participant): boolean =>
      scope === "project" || (scope === "local" ? record.local : record.rootId === local.root.id);
    return this.#roster
      .visibleTo(local.of(caller), includeStale ? { endedAfter: 0 } : {})
      .filter(({ record }) => isInScope(record) && (kinds?.includes(record.kind) ?? true))
      .slice(0, limit)
      .map((entry) => this.#withPending(entry));
  }

  find(id: string, caller: Caller): Participant {
    return this.#withPending(this.#roster.resolve(this.local.of(caller), id));
  }

  async send(command: Command, caller: Caller, isFromUser?: true): Promise<Receipt | StopOutcome> {
    const from = this.local.of(caller);
    const to = this.#roster.resolve(from, command.id, command.ownerIncarnation);
    await this.join();
    // A parent's words count as a user's, and a child's report to its ancestor adds no hop.
    const { local, mailbox } = this;
    const ownHops = to.record.kind === "root" ? mailbox.hopsOf(local.root) : 0;
    const hops = local.isInLineage(from, to.record) ? ownHops : mailbox.hopsOf(from) + 1;
    return this.#sender.send(command, from, to, { hops: isFromUser ? 0 : hops, isFromUser }, caller.signal);
  }

  originOf(caller: Caller): Origin {
    const member = this.local.of(caller);
    const { id, kind, scope, isRestricted } = member;
    const hops = this.mailbox.hopsOf(member);
    return { id, kind, name: member.state().name, scope, isRestricted, hops, ...member.chain?.() };
  }

  /** Gives this Fabric's root an actor's reply or a durable child's result. */
  async deliver(id: string, body: MailBody): Promise<void> {
    await this.join();
    await this.mailbox.accept(id, body);
  }

  /** Whether a root is at work in the project now. */
  isPresent(id: string): boolean {
    return this.#roster.visibleTo({ ...this.local.root, scope: undefined }, { id }).length > 0;
  }

  /** With `timeoutMs`, it waits while the message is queued. */
  async receipt(messageId: string, timeoutMs: number, signal: AbortSignal): Promise<MessageState> {
    // This Fabric's own records of delivery come first.
    await this.change(() => {}, signal);
    for (const until = Date.now() + timeoutMs; ; signal.throwIfAborted()) {
      const receipt = this.#sender.stateOf(messageId);
      if (receipt.state !== "queued" || Date.now() >= until) return receipt;
      await this.#listen().next(POLL_MS, signal);
    }
  }

  async notice(known: PeerNotice["peers"]): Promise<PeerNotice | undefined> {
    await this.join();
    const { root } = this.local;
    const records = this.#roster.visibleTo(root, { endedAfter: Date.now() - GRACE_MS }).map(({ record }) => record);
    const peers = records.filter(({ id, kind }) => kind === "root" && id !== root.id);
    return peerNotice(peers, known, this.services.home.workspace, this.services.config.executor.kernel);
  }

  /** The latest messages to and from a participant, for a person. */
  log(id: string): string {
    const participant = this.find(id, {});
    const rows = this.database.exists ? this.#mail.exchangedWith(participant.id, LOGGED_MESSAGES) : [];
    const lines = rows.map((row) => {
      const { from, kind, text } = mailOf(row);
      const time = new Date(row.created).toLocaleTimeString("en-GB");
      const state = row.state === "taken" ? "queued" : row.state;
      return `${time} ${from.label ?? from.name} > ${row.recipient} (${kind}, ${state}): ${oneLine(text, LOGGED_CHARS)}`;
    });
    return lines.join("\n");
  }

  async close(): Promise<void> {
    const { local } = this;
    clearTimeout(this.#saveTimer);
    await this.#joining?.catch(() => {});
    this.#stopListening();
    await Promise.all([this.mailbox.close(), this.keys.close()]);
    if (!this.#joining) return;
    await this.change(() => {
      for (const member of local.all.reverse()) this.#roster.remove(local.entryOf(member), { event: "", hops: 0 });
    });
  }

  #listen(): SignalListener {
    this.#listener ??= new SignalListener(this.local.signalFile(this.local.owner), () => {
      try {
        this.mailbox.collect();
        if (Date.now() - this.#checkedAt >= CHECK_MS) this.#check();
      } catch (error) {
        this.services.warn(error);
      }
    });
    return this.#listener;
  }

  #stopListening(): void {
    this.#listener?.close();
    if (this.#listener) removeIfPossible(this.#listener.file);
  }

  #check(): void {
    this.#checkedAt = Date.now();
    this.services.onCheck();
    if (this.#joinedWith === this.#ownerAndFile()) {
      // A source that dies cannot say so. Its subscribers notice, and whoever is first tells them all.
      this.#roster.deadAmong(this.#subscriptions.sourceOwners((id) => this.local.get(id) !== undefined));
      return;
    }
    this.services.warn(new Error("Fabric's home was removed, and with it this session's claims and subscriptions."));
    this.#stopListening();
    this.#listener = this.#joining = undefined;
    this.join().catch(this.services.warn);
  }

  #ownerAndFile(): string {
    return `${this.local.owner} ${statSync(this.database.file, { throwIfNoEntry: false })?.ino}`;
  }

  #withPending({ record }: Entry): Participant {
    const hasMail = this.database.exists && this.#mail.unreadCount(record.id) > 0;
    return { ...record, pendingMessages: record.pendingMessages || hasMail };
  }
}
