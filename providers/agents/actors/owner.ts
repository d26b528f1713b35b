// Decides which actors this Fabric runs. Taking one is a conditional write, so exactly one process wins.
import { coversScope } from "../../../guest-types/scope.js";
import { tryOr } from "../../../platform/try-or.js";
import { Slots } from "../lifecycle/slots.js";
import type { ActorRecord } from "./actor-table.js";
import { endCutOff } from "./conclude.js";
import { hasTopicEvents, queueTopicEvents } from "./intake.js";
import type { ActorContext } from "./interfaces.js";
import { dropped } from "./message-table.js";
import { OwnedActor } from "./owned-actor.js";

export class ActorOwner {
  /** The key of the resident host that this Fabric is, if it is one. */
  hostKey: string | undefined;
  readonly #owned = new Map<string, OwnedActor>();
  readonly #releasing = new Map<string, Promise<void>>();
  /** Actors have slots of their own, so that a supervisor does not wait behind the children that it watches. */
  readonly #pool: ConstructorParameters<typeof OwnedActor>[2];

  constructor(private readonly context: ActorContext) {
    const most = (): number => context.services.config.agents.maxConcurrent;
    const mayStayWarm = (): boolean => [...this.#owned.values()].filter(({ process }) => process).length <= most();
    this.#pool = { slots: new Slots(most), mayStayWarm };
  }

  /** The work of each actor that is answering now. */
  get working(): Promise<void>[] {
    return [...this.#owned.values()].flatMap(({ working }) => working ?? []);
  }

  /** Why this Fabric cannot run an actor of a session, if it cannot. */
  obstacleTo({ info, creator }: ActorRecord): string | undefined {
    const { services, supervisor } = this.context;
    if (creator.workspace !== services.home.workspace) return `it works in ${creator.workspace}`;
    if (!coversScope(services.scope, creator.scope)) return "it has rights beyond this scope";
    if (services.deniesAgents()) return "the settings here allow no agents";
    return tryOr(() => void supervisor.runners.require(info.runner), `the runner "${info.runner}" is not available`);
  }

  /** `wanted` are the actors that a caller here has just written to. */
  async check(records: ActorRecord[], wanted: ReadonlySet<string>): Promise<void> {
    const { context } = this;
    const ids = new Set(records.map(({ info }) => info.id));
    for (const id of this.#owned.keys()) if (!ids.has(id)) this.#release(id);
    const busy = context.messages.busyActors();
    const { latestSequence } = context.mesh.topics;
    for (const record of records) {
      const { id } = record.info;
      const actor = this.#owned.get(id) ?? (this.#wants(record, wanted.has(id)) ? await this.#adopt(id) : undefined);
      if (!actor) continue;
      const isBusy = busy.has(id) || actor.working !== undefined;
      // An actor that is still idle costs no query, since every message to any actor leads to a check.
      const isIdle = !isBusy && actor.idleAt === latestSequence;
      const hasEvents = !isIdle && hasTopicEvents(context, record);
      if (hasEvents) await context.database.change(() => queueTopicEvents(context, id));
      actor.idleAt = isBusy || hasEvents ? undefined : latestSequence;
      const now = isIdle ? record : context.actors.get(id);
      const isOurs = now !== undefined && !now.isStopped && this.#isOwner(now);
      if (isOurs && isIdle) actor.setRecord(now);
      else if (isOurs) actor.sync(now);
      if (!isOurs || (!actor.working && this.#isCreatorBack(now))) this.#release(id);
    }
  }

  async close(): Promise<void> {
    for (const id of this.#owned.keys()) this.#release(id);
    await Promise.all(this.#releasing.values());
  }

  #isOwner({ owner }: ActorRecord): boolean {
    return owner === this.context.services.home.owners.self();
  }

  #isCreatorBack({ creator, host }: ActorRecord): boolean {
    return host === undefined && creator.rootId !== this.context.rootId && this.context.mesh.isPresent(creator.rootId);
  }

  #wants(record: ActorRecord, isWanted: boolean): boolean {
    const { services, actors, rootId } = this.context;
    const { info, host, isStopped } = record;
    if (this.#releasing.has(info.id)) return false;
    if (isWanted && this.#isOwner(record)) return true;
    if (isStopped) return false;
    if (host !== undefined) return host === this.hostKey && !actors.hasOwner(record);
    if (!(isWanted || services.directory.isJoined) || (info.scope === "session" && record.rootId !== rootId))
      return false;
    return !actors.hasOwner(record) && !this.obstacleTo(record) && (isWanted || !this.#isCreatorBack(record));
  }

  async #adopt(id: string): Promise<OwnedActor | undefined> {
    const { context } = this;
    const { actors, messages, database, services, rootId } = context;
    const record = await database.change(() => {
      const found = actors.get(id);
      if (!found || (!this.#isOwner(found) && (found.isStopped || actors.hasOwner(found)))) return undefined;
      return actors.update(id, (adopted) => {
        adopted.owner = services.home.owners.self();
        endCutOff(context, adopted);
        if (adopted.host !== undefined || adopted.rootId === rootId) return;
        const isEvent = (source: string): boolean => source.startsWith("host:");
        messages.finishAll(adopted, ({ message }) => isEvent(message.source) && dropped("Its session has ended."));
        Object.assign(adopted, { rootId, quietedBy: undefined });
      });
    });
    const actor = record && new OwnedActor(context, record, this.#pool);
    if (actor) this.#owned.set(id, actor);
    return actor;
  }

  /** The actor keeps its owner until its process has ended, so that no two processes write to its conversation. */
  #release(id: string): void {
    const { context } = this;
    const { actors, database, services } = context;
    const disown = (record: ActorRecord): void => {
      if (!this.#isOwner(record)) return;
      endCutOff(context, record);
      record.owner = undefined;
    };
    const released = (this.#owned.get(id) as OwnedActor).release().then(async () => {
      if (database.exists) await database.change(() => actors.update(id, disown));
    });
    this.#owned.delete(id);
    this.#releasing.set(
      id,
      released.catch(services.warn).finally(() => this.#releasing.delete(id)),
    );
  }
}
