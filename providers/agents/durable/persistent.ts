// Joins one Fabric to its project's actors and durable work. It is loaded on first use, or at start if the project has any.
// All coordination is one check of the tables, which runs after each signal and every two seconds.
import type { RunHandle } from "../../../guest-types/host-services.js";
import type { Receipt } from "../../../guest-types/mesh/participant.js";
import { coversScope } from "../../../guest-types/scope.js";
import { SignalListener } from "../../../platform/locks/signals.js";
import { type ActorRecord, ActorTable } from "../actors/actor-table.js";
import { ActorCalls } from "../actors/calls.js";
import { ActorEditor } from "../actors/editor.js";
import { HostEvents } from "../actors/host-events.js";
import type { ActorContext } from "../actors/interfaces.js";
import { MessageTable } from "../actors/message-table.js";
import { ActorOwner } from "../actors/owner.js";
import type { AgentDependencies, MeshAccess, Residence, ResidentGrant } from "../dependencies.js";
import type { DurableChildren } from "../lifecycle/interfaces.js";
import { shareBudgets } from "../lifecycle/launch-budget.js";
import type { ChildRecord } from "../lifecycle/store.js";
import type { AgentSupervisor } from "../lifecycle/supervisor.js";
import { hasEnded } from "../model/report.js";
import { withCeiling } from "../policy/ceiling.js";
import { ActorDatabase } from "./database.js";
import { Outbox } from "./outbox.js";
import { ResidentHost } from "./resident-host.js";
import { Residents } from "./residents.js";

/** An owner that dies sends no signal, so whoever waits looks this often. */
const WAIT_MS = 100;

export class Persistent implements ActorContext, DurableChildren {
  readonly services: AgentDependencies;
  readonly rootId: string;
  readonly database: ActorDatabase;
  readonly actors: ActorTable;
  readonly messages: MessageTable;
  readonly outbox: Outbox;
  readonly residents = new Residents(this);
  readonly events = new HostEvents(this);
  readonly calls = new ActorCalls(this, (record) => this.#obstacleTo(record));
  readonly editor = new ActorEditor(this, this.residents);
  readonly #owner: ActorOwner;
  readonly #listeners: [SignalListener, SignalListener];
  readonly #pruned: Promise<unknown>;
  readonly #wanted = new Set<string>();
  #host: ResidentHost | undefined;
  #lastCheck: Promise<void> = Promise.resolve();
  /** The check that is waiting for the one before it. Callers share it. */
  #nextCheck: Promise<void> | undefined;
  #isClosed = false;
  isClosing = false;

  constructor(
    readonly supervisor: AgentSupervisor,
    readonly mesh: MeshAccess,
  ) {
    const { services } = supervisor;
    this.services = services;
    this.rootId = services.directory.root.id;
    this.database = new ActorDatabase(services.directory.folder, services.warn);
    this.actors = new ActorTable(this.database, services.home.owners, this.rootId);
    this.messages = new MessageTable(this.database);
    this.outbox = new Outbox(this.database, supervisor, mesh, this.rootId);
    this.#owner = new ActorOwner(this);
    this.database.home.folder();
    const listen = (file: string): SignalListener => new SignalListener(file, () => void this.check());
    this.#listeners = [listen(this.database.signalFile), listen(mesh.topics.signalFile)];
    this.#pruned = Promise.all([this.editor.prune(), this.outbox.prune()]).catch(services.warn);
  }

  /** The number of actors that are answering in this Fabric. */
  get active(): number {
    return this.#owner.working.length;
  }

  check(wanted?: string): Promise<void> {
    if (wanted) this.#wanted.add(wanted);
    this.#nextCheck ??= this.#lastCheck.then(() => {
      this.#nextCheck = undefined;
      return this.#isClosed ? undefined : this.#check().catch(this.services.warn);
    });
    this.#lastCheck = this.#nextCheck;
    return this.#nextCheck;
  }

  changed(signal?: AbortSignal): Promise<void> {
    return this.#listeners[0].next(WAIT_MS, signal);
  }

  async launch(record: ChildRecord, run: RunHandle, signal: AbortSignal): Promise<Receipt> {
    const { supervisor } = this;
    record.launchBudgets = shareBudgets(supervisor.requesterOf(run.id).runs, (name) => supervisor.store.pathOf(name));
    // The program may yet wait for the result, so that is held back until the program has ended.
    void this.services.inbox.whileAwaited(record.report.id, () => run.ended).then(() => this.check());
    const ended = record.durable && (await supervisor.store.read(record.report.id));
    if (ended && hasEnded(ended.report)) await this.outbox.keepResult(ended);
    record.runId = run.principal?.runId ?? run.id;
    return this.residents.launch(await withCeiling(record, this.services), signal);
  }

  async acknowledge(record: ChildRecord, run: RunHandle): Promise<void> {
    const spent = await this.outbox.acknowledge(record);
    if (spent) run.addUsage(spent);
  }

  /** Makes this Fabric a resident host, until `finished`. Gives undefined if another process is that host already. */
  async reside(grant: ResidentGrant): Promise<Residence | undefined> {
    const host = new ResidentHost(this, grant);
    if (!(await host.claim())) return undefined;
    this.#host = host;
    this.residents.own = grant;
    this.#owner.hostKey = grant.key;
    void host.finished.then(() => (this.#owner.hostKey = undefined));
    await this.check();
    return { finished: host.finished };
  }

  async settled(): Promise<void> {
    await this.events.written;
    await this.check();
    while (this.active > 0) await Promise.all(this.#owner.working);
  }

  /** Call it before the supervisor closes, and `database.close` after. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const listener of this.#listeners) listener.close();
    await Promise.all([this.events.close(), this.#lastCheck, this.#pruned]);
    await Promise.all([this.#owner.close(), this.residents.close()]);
    await this.#host?.close();
  }

  #obstacleTo(record: ActorRecord): string | undefined {
    if (record.host === undefined) return this.#owner.obstacleTo(record);
    if (this.residents.isRunning(record.host)) return undefined;
    if (!coversScope(this.services.scope, record.creator.scope)) return "it has rights beyond this scope";
    return this.residents.failureOf(record);
  }

  async #check(): Promise<void> {
    const { directory, home } = this.services;
    const wanted = new Set(this.#wanted);
    this.#wanted.clear();
    const records = this.actors.all();
    await this.#owner.check(records, wanted);
    for (const record of records.filter(({ host }) => host !== undefined)) {
      const isVisible = record.info.scope === "project" || record.rootId === this.rootId;
      const isLookedAfter = directory.isJoined && isVisible && record.creator.workspace === home.workspace;
      if ((isLookedAfter || wanted.has(record.info.id)) && !this.#obstacleTo(record)) this.residents.revive(record);
    }
    // An adoption has changed whose events an actor is sent.
    this.events.check(this.actors.all());
    await this.outbox.drain();
    await this.#host?.check();
  }
}
