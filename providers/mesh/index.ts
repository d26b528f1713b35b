// Only the definitions, this Fabric's own members and the check of claims load at start. The rest loads on first use.
import { randomUUID } from "node:crypto";
import { type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { cancellation, errorCode, FabricError } from "../../guest-types/errors.js";
import type {
  Caller,
  Coordination,
  Directory,
  EventData,
  Listing,
  Member,
  MemberState,
} from "../../guest-types/mesh/directory.js";
import type { Participant } from "../../guest-types/mesh/participant.js";
import { onFirstUse } from "../../platform/async.js";
import type { LateResult } from "../../platform/inbox.js";
import type { DatabaseFolder } from "../../platform/sqlite/database.js";
import { oneLine } from "../../platform/values/clip.js";
import { defineAgentActions } from "./actions/agent-actions.js";
import { claimResumeRules, defineClaimActions } from "./actions/claim-actions.js";
import { authorOf, defineMeshActions } from "./actions/mesh-actions.js";
import type { MeshDependencies } from "./dependencies.js";
import type { Hub } from "./hub.js";
import { type Entry, LocalMembers } from "./local-members.js";
import type { MailQuery, WaitingMail } from "./mail/mailbox.js";
import type { PeerNotice } from "./mail/notice.js";
import type { Observer } from "./observer.js";
import { ProviderWork } from "./provider-work.js";
import type { PublishInput } from "./schemas.js";
import { Claims } from "./tables/claims.js";
import { MeshDatabase } from "./tables/database.js";

const NAME_CHARS = 120;

/** A Fabric's root, as its host sees it. */
export interface RootParticipant {
  readonly id: string;
  /** The mail that has not been taken, in order. */
  readonly waiting: WaitingMail[];
  /** Changes what the directory says of this root. */
  update(
    state: Partial<
      Pick<
        MemberState,
        "name" | "status" | "runner" | "canWake" | "model" | "thinking" | "currentTool" | "pendingMessages" | "usage"
      >
    >,
  ): void;
  /** Reports a lifecycle event to the subscribers. `pi.input` also resets the caps on hops and wake-ups. */
  emit(event: string, data?: EventData): void;
  takeMail(query?: MailQuery): LateResult[];
  /** The notice for a model that knows these peers, if they have changed. */
  notice(known: PeerNotice["peers"]): Promise<PeerNotice | undefined>;
  /** Everyone at work in the project. */
  members(): Promise<Participant[]>;
  /** Finds one of them by its id, label or name. */
  find(id: string): Promise<Participant>;
  /** The latest messages to and from a participant, as text. */
  log(id: string): Promise<string>;
  /** For a view that the user operates. */
  observe(): Promise<Observer>;
}

export class Mesh implements Directory, Coordination {
  readonly provider: BuiltInProvider;
  readonly agentActions: ReturnType<typeof defineAgentActions>;
  readonly root: RootParticipant;
  readonly #local: LocalMembers;
  readonly #work = new ProviderWork((member) => this.add(member));
  #tables: { database: MeshDatabase; claims: Claims } | undefined;
  #hub: Hub | undefined;
  /** What has been started without a caller to wait for it. */
  #background: Promise<unknown> = Promise.resolve();
  #isClosed = false;
  readonly #load = async (): Promise<Hub> => {
    const hub = this.#isClosed ? undefined : await this.#createHub();
    if (!hub || this.#isClosed) throw cancellation();
    return hub;
  };
  readonly #createHub = onFirstUse(async () => {
    const { Hub } = await import("./hub.js");
    this.#hub = new Hub(this.#open().database, this.#local, this.services);
    return this.#hub;
  });

  constructor(private readonly services: MeshDependencies) {
    const { name = "main", sessionId = "any" } = services.participant ?? {};
    if (typeof name !== "string" || !/^[\w.:-]{1,200}$/.test(sessionId))
      throw new FabricError(
        "invalid_config",
        "A participant's `name` is a text, and its `sessionId` has letters, digits and ._:-.",
      );
    this.#local = new LocalMembers(services);
    this.agentActions = defineAgentActions(this.#load);
    const { members } = this.agentActions;
    this.provider = {
      name: "mesh",
      description: "Topics, versioned keys and claims on files, which the agents of a project share.",
      actions: {
        ...defineMeshActions(this.#load, this.#local, services.checkPublish),
        ...defineClaimActions(this.#load, this.#local, () => this.#open().claims),
        members: defineBuiltInAction({ ...members, description: "Another name for agents.members." }),
      },
      loadResumeRules: async () => claimResumeRules,
    };
    this.root = this.#rootParticipant();
    this.#local.rootState.name = oneLine(name, NAME_CHARS);
  }

  get isJoined(): boolean {
    return this.#local.isJoined;
  }

  /** The folder of the project's tables. */
  get folder(): DatabaseFolder {
    return this.#open().database.home;
  }

  connect(): Promise<Hub> {
    return this.#load();
  }

  /** Resolves once others can see the root. A failure is only reported, since the rest of the Fabric works without. */
  async join(): Promise<void> {
    if (this.#local.isJoined) await this.#inBackground((hub) => hub.join());
  }

  add(member: Member): Listing {
    const listing = this.#listingOf(member);
    this.#local.add(member);
    void this.#inBackground((hub) => hub.save(member, true));
    return listing;
  }

  self(caller: Caller): Participant {
    return this.#local.recordOf(this.#local.of(caller));
  }

  async find(id: string, caller: Caller): Promise<Participant> {
    return (await this.#load()).find(id, caller);
  }

  async members(...query: Parameters<Directory["members"]>): Promise<Participant[]> {
    return (await this.#load()).members(...query);
  }

  async send(...command: Parameters<Directory["send"]>): ReturnType<Directory["send"]> {
    return (await this.#load()).send(...command);
  }

  register(...[work, provider, caller]: Parameters<Coordination["register"]>): ReturnType<Coordination["register"]> {
    return this.#work.register(work, provider, this.#local.of(caller), this.services.run(caller.runId));
  }

  requireUnclaimed(paths: readonly string[], caller: Caller): void {
    this.#checkClaims((claims) => claims.requireFree(this.#local.of(caller), paths));
  }

  claimedAgainst(caller: Caller): string[] {
    return this.#checkClaims((claims) => claims.against(this.#local.of(caller)))?.map(({ path }) => path) ?? [];
  }

  /** Publishes an event of the host's own about a caller, on any topic. */
  announce(event: PublishInput, caller: Caller): void {
    void this.#inBackground((hub) => hub.topics.append(event, authorOf(this.#local, caller), hub.originOf(caller)));
  }

  /** The mail for a host that does not take it by itself. */
  takeResults(): LateResult[] {
    return this.services.participant?.onMail ? [] : this.root.takeMail();
  }

  /** Call it before the providers close, since it calls their `stop`. */
  stopWork(): Promise<void> {
    return this.#work.stopAll();
  }

  async close(): Promise<void> {
    let awaited: unknown;
    while (awaited !== this.#background) {
      awaited = this.#background;
      await awaited;
    }
    this.#isClosed = true;
    await this.#hub?.close().catch(this.services.warn);
    await this.#tables?.database.close();
  }

  #open(): { database: MeshDatabase; claims: Claims } {
    const database = this.#tables?.database ?? new MeshDatabase(this.services);
    this.#tables ??= { database, claims: new Claims(database, this.#local) };
    return this.#tables;
  }

  /** A damaged table is reported. It must not keep every file of the project from being written. */
  #checkClaims<Result>(check: (claims: Claims) => Result): Result | undefined {
    try {
      return check(this.#open().claims);
    } catch (error) {
      if (errorCode(error) !== "journal_unavailable") throw error;
      return void this.services.warn(error);
    }
  }

  /** Starts `work` in the order of the calls, and never rejects. */
  #inBackground(work: (hub: Hub) => unknown): Promise<unknown> {
    if (this.#isClosed) return this.#background;
    const started = this.#load().then(work).catch(this.services.warn);
    this.#background = Promise.all([this.#background, started]).then(() => {});
    return started;
  }

  #listingOf(member: Member): Listing {
    const local = this.#local;
    /** The entry is made at once, since the member's state may have moved on by the time that it is written. */
    const withEntry = (work: (hub: Hub, entry: Entry) => unknown): void => {
      const record = local.recordOf(member);
      void this.#inBackground((hub) => work(hub, local.entryOf(member, record)));
    };
    return {
      changed: () => {
        local.touch(member);
        void this.#inBackground((hub) => hub.save(member, false));
      },
      emit: (event, data) => withEntry((hub, entry) => hub.emit(entry, member, event, data)),
      track: (message, send) => {
        const messageId = randomUUID();
        // A runner may report the read at once, and the mark must come after the record.
        send(() => queueMicrotask(() => void this.#inBackground((hub) => hub.markDelivered(messageId))));
        void this.#inBackground((hub) => hub.record(messageId, member, message));
        return { queued: true, messageId, state: "queued", routed: "local", acknowledged: true };
      },
      remove: (lastEvent) => {
        if (local.remove(member)) withEntry((hub, entry) => hub.remove(entry, member, lastEvent));
      },
    };
  }

  #rootParticipant(): RootParticipant {
    const local = this.#local;
    const { onRootEvent } = this.services;
    const listing = this.#listingOf(local.root);
    const mailbox = (): Hub["mailbox"] | undefined => (this.#isClosed ? undefined : this.#hub?.mailbox);
    return {
      id: local.root.id,
      get waiting() {
        return mailbox()?.waiting ?? [];
      },
      update(state) {
        const next = { ...state, ...(state.name && { name: oneLine(state.name, NAME_CHARS) }) };
        if (Object.entries(next).every(([key, value]) => local.rootState[key as keyof MemberState] === value)) return;
        Object.assign(local.rootState, next);
        if (local.isJoined) listing.changed();
      },
      emit(event, data) {
        if (event === "pi.input" && data?.source !== "extension") mailbox()?.noteInput(local.root);
        if (local.isJoined) listing.emit(event, data);
        onRootEvent(event, data);
      },
      takeMail: (query) => mailbox()?.take(query) ?? [],
      notice: async (known) => {
        if (!local.isJoined || !this.services.config.mesh.peerNotices) return undefined;
        return (await this.#inBackground((hub) => hub.notice(known))) as PeerNotice | undefined;
      },
      members: async () => (await this.#load()).members({}, {}),
      find: (id) => this.find(id, {}),
      log: async (id) => (await this.#load()).log(id),
      observe: async () => new (await import("./observer.js")).Observer(await this.#load(), local, this.#open().claims),
    };
  }
}
