// What a root is owed: its actors' replies, its durable children's results, and what they have cost. An entry is written
// with the work that it reports, and only that root moves it into its mail, under the same id. So it arrives once,
// whichever process dies.
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { DAY_MS } from "../../../guest-types/limits.js";
import type { Usage } from "../../../guest-types/usage.js";
import { addUsage, subtractUsage } from "../../../platform/values/usage.js";
import type { MeshAccess, RootMail } from "../dependencies.js";
import type { ChildRecord } from "../lifecycle/store.js";
import { type AgentSupervisor, lateResultOf } from "../lifecycle/supervisor.js";
import { hasEnded } from "../model/report.js";
import type { ActorDatabase } from "./database.js";

interface Entry {
  mail?: RootMail;
  charge?: { name: string; model: string; usage: Usage };
  /** A durable child, with what it had spent before this launch. Without `mail`, its record has the result. */
  child?: { id: string; usage: Usage };
}

type Row = { id: string; body: string };

/** A follow-up starts a child again, and each of its launches has a result. */
export function resultId({ report, durable }: ChildRecord): string {
  return `result:${report.id}:${durable?.launches}`;
}

export class Outbox {
  /** A result must not be delivered while it is being acknowledged. */
  readonly #inTurn = pLimit(1);
  /** By durable child whose result has come in this Fabric, the cost that no run has been charged yet. */
  readonly #uncharged = new Map<string, Usage | undefined>();

  constructor(
    private readonly database: ActorDatabase,
    private readonly supervisor: AgentSupervisor,
    private readonly mesh: MeshAccess,
    private readonly rootId: string,
  ) {}

  /** The ids of the durable children whose results this root has not had. */
  get awaitedChildren(): string[] {
    return this.#entries().flatMap(([, { child }]) => child?.id ?? []);
  }

  /** The ids of the durable children whose results have come in this Fabric, and then those still awaited. */
  get children(): string[] {
    return [...this.#uncharged.keys(), ...this.awaitedChildren];
  }

  /** Call it inside a transaction. */
  add(rootId: string, entry: Entry, id: string = randomUUID()): void {
    this.database.run("REPLACE INTO outbox VALUES (?, ?, ?, ?)", id, rootId, Date.now(), JSON.stringify(entry));
    this.database.notify();
  }

  get(id: string): Entry | undefined {
    const [row] = this.database.select<Row>("SELECT body FROM outbox WHERE id = ?", id);
    return row && JSON.parse(row.body);
  }

  drain(): Promise<void> {
    return this.#inTurn(async () => {
      const { services, store } = this.supervisor;
      for (const [id, stored] of this.#entries()) {
        const { child } = stored;
        const record = child && !stored.mail ? await store.read(child.id) : undefined;
        const isOver = record && hasEnded(record.report) && resultId(record) === id;
        const entry = isOver ? this.#withResult(stored, record) : stored;
        if (child && (!entry.mail || services.inbox.isAwaited(child.id))) continue;
        if (entry.mail) await this.mesh.deliver(id, entry.mail);
        await this.#take(id, entry);
      }
    });
  }

  /** Copies an ended child's result into its entry, so that a follow-up or a cleanup cannot lose it. */
  async keepResult(record: ChildRecord): Promise<void> {
    const id = resultId(record);
    await this.database.change(() => {
      const entry = this.get(id);
      if (entry && record.durable) this.add(record.durable.rootId, this.#withResult(entry, record), id);
    });
  }

  /** A result that its own root has read is not sent to it again. Gives the cost that the reading run is to bear. */
  acknowledge(record: ChildRecord): Promise<Usage | undefined> {
    return this.#inTurn(async () => {
      if (record.durable?.rootId !== this.rootId) return void (await this.keepResult(record));
      const id = resultId(record);
      await this.mesh.mailbox.withdraw(id);
      const entry = this.get(id);
      if (entry) await this.#take(id, this.#withResult(entry, record));
      const usage = this.#uncharged.get(record.report.id);
      this.#uncharged.set(record.report.id, undefined);
      return usage;
    });
  }

  /** Removes what was left for roots that never came back. */
  async prune(): Promise<void> {
    const { database, supervisor } = this;
    const before = Date.now() - supervisor.services.config.journal.maxAgeDays * DAY_MS;
    for (const table of ["outbox", "chains"])
      if (database.select(`SELECT 1 FROM ${table} WHERE created < ? LIMIT 1`, before).length > 0)
        await database.change(() => database.run(`DELETE FROM ${table} WHERE created < ?`, before));
  }

  #entries(): [string, Entry][] {
    const rows = this.database.select<Row>("SELECT id, body FROM outbox WHERE root = ? ORDER BY rowid", this.rootId);
    return rows.map(({ id, body }) => [id, JSON.parse(body)]);
  }

  /** Whoever removes an entry counts its cost. */
  async #take(id: string, { charge, child }: Entry): Promise<void> {
    const { database, supervisor } = this;
    if (!(await database.change(() => database.run("DELETE FROM outbox WHERE id = ?", id))) || !charge) return;
    supervisor.services.session?.addUsage(charge.usage, charge);
    if (child) this.#uncharged.set(child.id, addUsage(this.#uncharged.get(child.id), charge.usage));
  }

  #withResult({ child }: Entry, record: ChildRecord): Entry {
    const { id, name, runner, model = runner, usage } = record.report;
    const { text } = lateResultOf(record, this.supervisor.services.config.executor.maxOutputChars);
    const from = { id, name, runner, kind: "agent", rootId: record.durable?.rootId ?? this.rootId } as const;
    const charge = { name, model, usage: subtractUsage(usage, child?.usage ?? addUsage()) };
    return { child, charge, mail: { kind: "steer", from, text, triggerTurn: true, hops: 0, isResult: true } };
  }
}
