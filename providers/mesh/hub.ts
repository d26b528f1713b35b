// Joins one Fabric's members to the project's tables. It is loaded when the mesh is first used.
import { FabricError } from "../../guest-types/errors.js";
import { DAY_MS } from "../../guest-types/limits.js";
import type { Caller, Command, EventData, Member } from "../../guest-types/mesh/directory.js";
import type { MessageState, Participant, Receipt, StopOutcome } from "../../guest-types/mesh/participant.js";
import { POLL_MS } from "../../platform/async.js";
import { removeIfPossible } from "../../platform/locks/owners.js";
import { SignalListener } from "../../platform/locks/signals.js";
import type { MeshDependencies } from "./dependencies.js";
import type { Entry, LocalMembers } from "./local-members.js";
import { Mailbox } from "./mail/mailbox.js";
import { type PeerNotice, peerNotice } from "./mail/notice.js";
import { Sender } from "./mail/sender.js";
import type { MembersInput, SubscribeInput, Subscription } from "./schemas.js";
import type { MeshDatabase } from "./tables/database.js";
import { Keys } from "./tables/keys.js";
import { MailTable, mailOf } from "./tables/mail-table.js";
import { Roster } from "./tables/roster.js";
import { Subscriptions } from "./tables/subscriptions.js";
import { Topics } from "./tables/topics.js";

/** Changes of state are gathered for this long, so that a quick series of them is one write. */
const SAVE_DELAY_MS = 25;
/** The least time between two checks that the sources of subscriptions are alive. */
const SOURCE_CHECK_MS = 1000;
const LOGGED_MESSAGES = 20;

export class Hub {
  readonly mailbox: Mailbox;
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
  #sourcesCheckedAt = 0;

  constructor(
    private readonly database: MeshDatabase,
    private readonly local: LocalMembers,
    private readonly services: MeshDependencies,
  ) {
    this.#mail = new MailTable(database, local);
    this.#subscriptions = new Subscriptions(database, this.#mail);
    this.#roster = new Roster(database, local, this.#subscriptions);
    this.#sender = new Sender(database, this.#mail, local, () => this.#listen());
    this.mailbox = new Mailbox(database, this.#mail, local, services);
    this.topics = new Topics(database, services.config.journal);
    this.keys = new Keys(services);
  }

  /** Writes the root's entry, and starts to take mail. A root that has not joined gets a hidden entry. */
  join(): Promise<void> {
    const { database, local } = this;
    const enter = (): void => {
      if (local.isJoined) {
        local.label = this.#roster.assignLabel(this.services.project());
        this.#removeExpired();
        this.#mail.adopt(local.root.id);
        this.mailbox.restore();
      }
      this.#roster.save(local.entryOf(local.root));
      this.#listen();
    };
    this.#joining ??= database.change(enter).then(
      () => {
        this.mailbox.announce();
        this.#listen().wake();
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
  async emit(source: Entry, event: string, data: EventData | undefined): Promise<void> {
    const { hops } = this.mailbox;
    await this.join();
    if (this.#changed.size > 0 || this.#subscriptions.ofSource(source).some(({ events }) => events.includes(event)))
      await this.change(() => this.#subscriptions.publish(source, { event, data, hops }));
  }

  remove(entry: Entry, event = ""): Promise<void> {
    return this.change(() => {
      this.#roster.remove(entry, { event, hops: this.mailbox.hops });
      // A follow-up may have started a child again meanwhile, under the same id.
      const next = this.local.get(entry.record.id);
      if (next) this.#roster.save(this.local.entryOf(next));
    });
  }

  /** Records a message that a parent has handed to its child directly, so that its receipt can be asked for. */
  record(id: string, { id: recipient, parentId = "" }: Member): Promise<unknown> {
    const { local } = this;
    const from = local.identityOf(local.get(parentId) ?? local.root);
    const row = { id, recipient, owner: local.owner, sender_owner: null, state: "taken" } as const;
    return this.change(() => this.#mail.post(row, { kind: "steer", from, text: "", triggerTurn: false, hops: 0 }));
  }

  members({ scope = "project", kinds, includeStale, limit }: MembersInput, caller: Caller): Participant[] {
    const { local } = this;
    const isInScope = (record: Participant): boolean =>
      scope === "project" || (scope === "local" ? record.local : record.rootId === local.root.id);
    return this.#roster
      .visibleTo(local.of(caller), { includeStale })
      .filter(({ record }) => isInScope(record) && (kinds?.includes(record.kind) ?? true))
      .slice(0, limit)
      .map((entry) => this.#withPending(entry));
  }

  find(id: string, caller: Caller): Participant {
    return this.#withPending(this.#roster.resolve(this.local.of(caller), id));
  }

  async send(command: Command, caller: Caller): Promise<Receipt | StopOutcome> {
    const from = this.local.of(caller);
    const to = this.#roster.resolve(from, command.id, command.ownerIncarnation);
    await this.join();
    return this.#sender.send(command, from, to, this.mailbox.hops, caller.signal);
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

  subscribe(input: SubscribeInput, caller: Caller): Promise<Subscription & { sourceStatus: string }> {
    const creator = this.local.of(caller);
    return this.change(() => {
      const source = this.#roster.resolve(creator, input.from);
      const { record: target } = this.#roster.resolve(creator, input.to ?? "main");
      if (target.id === source.record.id)
        throw new FabricError("invalid_arguments", "`from` and `to` are the same participant.");
      if (!target.capabilities.includes(input.delivery))
        throw new FabricError("unsupported", `${target.id} does not take "${input.delivery}".`);
      return { ...this.#subscriptions.add(source, target.id, creator.id, input), sourceStatus: source.record.status };
    }, caller.signal);
  }

  /** The subscriptions whose two ends the caller may see. */
  subscriptions(filter: { from?: string; to?: string }, caller: Caller): Subscription[] {
    if (!this.database.exists) return [];
    const records = this.members({ includeStale: true }, caller);
    const isVisible = (id: string, wanted: string | undefined, isLive: boolean): boolean =>
      records.some(
        (record) =>
          record.id === id &&
          !(isLive && record.stale) &&
          [undefined, id, record.label, record.local && record.kind === "root" && "main"].includes(wanted),
      );
    return this.#subscriptions
      .all()
      .filter(({ from, to }) => isVisible(from, filter.from, true) && isVisible(to, filter.to, false));
  }

  async unsubscribe(id: string, caller: Caller): Promise<boolean> {
    const isVisible = this.subscriptions({}, caller).some((route) => route.id === id);
    return isVisible && this.change(() => this.#subscriptions.remove(id), caller.signal);
  }

  async notice(known: PeerNotice["peers"]): Promise<PeerNotice | undefined> {
    await this.join();
    const roots = this.members({ kinds: ["root"], includeStale: true }, {});
    return peerNotice(
      roots.filter(({ id }) => id !== this.local.root.id),
      known,
      this.services.home.workspace,
    );
  }

  /** The latest messages to and from a participant, for a person. */
  log(id: string): string {
    const rows = this.database.exists ? this.#mail.exchangedWith(this.find(id, {}).id, LOGGED_MESSAGES) : [];
    const lines = rows.map((row) => {
      const { from, kind, text } = mailOf(row);
      const time = new Date(row.created).toLocaleTimeString("en-GB");
      const state = row.state === "taken" ? "queued" : row.state;
      return `${time} ${from.label ?? from.name} > ${row.recipient} (${kind}, ${state}): ${text}`;
    });
    return lines.join("\n");
  }

  async close(): Promise<void> {
    const { local } = this;
    clearTimeout(this.#saveTimer);
    await this.#joining?.catch(() => {});
    this.#listener?.close();
    await Promise.all([this.mailbox.settled(), this.keys.close()]);
    if (!this.#joining) return;
    await this.change(() => {
      for (const member of local.all.reverse()) this.#roster.remove(local.entryOf(member), { event: "", hops: 0 });
    });
    removeIfPossible(local.signalFile(local.owner));
  }

  #listen(): SignalListener {
    this.#listener ??= new SignalListener(this.local.signalFile(this.local.owner), () => {
      try {
        this.mailbox.collect();
        if (Date.now() - this.#sourcesCheckedAt < SOURCE_CHECK_MS) return;
        this.#sourcesCheckedAt = Date.now();
        // A source that dies cannot say so. Its subscribers notice, and whoever is first tells them all.
        this.#roster.deadAmong(this.#subscriptions.sourceOwners((id) => this.local.get(id) !== undefined));
      } catch (error) {
        this.services.warn(error);
      }
    });
    return this.#listener;
  }

  #withPending({ record }: Entry): Participant {
    const hasMail = this.database.exists && this.#mail.unreadCount(record.id) > 0;
    return { ...record, pendingMessages: record.pendingMessages || hasMail };
  }

  /** Removes the roots that were not resumed for as long as runs are kept, with their mail and subscriptions. */
  #removeExpired(): void {
    const { database } = this;
    const before = Date.now() - this.services.config.journal.maxAgeDays * DAY_MS;
    if (database.run("DELETE FROM members WHERE ended < ?", before) === 0) return;
    const isGone = "recipient != ? AND recipient NOT IN (SELECT id FROM members)";
    database.run(`DELETE FROM subscriptions WHERE ${isGone}`, this.local.root.id);
    database.run(`DELETE FROM mail WHERE ${isGone} AND created < ?`, this.local.root.id, before);
  }
}
