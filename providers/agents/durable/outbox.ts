// What a root is owed: its actors' replies, its durable children's results, and what they have cost. An entry is written
// with the work that it reports, and only that root moves it into its mail, under the same id. So it arrives once,
// whichever process dies.
import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { DAY_MS } from "../../../guest-types/limits.js";
import { subtractUsage, type Usage } from "../../../guest-types/usage.js";
import type { MeshAccess, RootMail } from "../dependencies.js";
import type { ChildRecord } from "../lifecycle/store.js";
import { type AgentSupervisor, lateResultOf } from "../lifecycle/supervisor.js";
import { hasEnded } from "../model/report.js";
import type { ActorDatabase } from "./database.js";

interface Entry {
  mail?: RootMail;
  charge?: { name: string; model: string; usage: Usage };
  /** A durable child whose end is awaited, with what it had spent before this launch. */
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

  /** Call it inside a transaction. */
  add(rootId: string, entry: Entry, id: string = randomUUID()): void {
    this.database.run("REPLACE INTO outbox VALUES (?, ?, ?, ?)", id, rootId, Date.now(), JSON.stringify(entry));
    this.database.notify();
  }

  drain(): Promise<void> {
    return this.#inTurn(() => this.#drain());
  }

  async #drain(): Promise<void> {
    const { services, store } = this.supervisor;
    for (const [id, { mail, charge, child }] of this.#entries()) {
      const record = child && (await store.read(child.id));
      if (record && (!hasEnded(record.report) || services.inbox.isAwaited(child.id))) continue;
      // A later launch has a result of its own.
      const content = record && resultId(record) === id ? this.#resultOf(record) : mail;
      if (content) await this.mesh.deliver(id, content);
      if ((await this.#take(id, record)) && charge) services.session?.addUsage(charge.usage, charge);
    }
  }

  /** The root has read a durable child's result, so it is not sent that again. Gives what the launch has cost, once. */
  acknowledge(record: ChildRecord): Promise<Usage | undefined> {
    return this.#inTurn(async () => {
      const taken = await this.#take(resultId(record), record);
      await this.mesh.mailbox.withdraw(resultId(record));
      return taken?.spent;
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

  /** Removes an entry, and counts a child's cost. Gives undefined if the entry was gone. */
  async #take(id: string, record: ChildRecord | undefined): Promise<{ spent?: Usage } | undefined> {
    const { database, supervisor } = this;
    const sql = "DELETE FROM outbox WHERE id = ? AND root = ? RETURNING body";
    const [row] = await database.change(() => database.all<Row>(sql, id, this.rootId));
    const { child }: Entry = JSON.parse(row?.body ?? "{}");
    if (!child || !record) return row && {};
    const { name, runner, model = runner, usage } = record.report;
    const spent = subtractUsage(usage, child.usage);
    supervisor.services.session?.addUsage(spent, { name, model });
    return { spent };
  }

  #resultOf(record: ChildRecord): RootMail {
    const { id, name, runner } = record.report;
    const { text } = lateResultOf(record, this.supervisor.services.config.executor.maxOutputChars);
    const from = { id, name, runner, kind: "agent", rootId: this.rootId } as const;
    return { kind: "steer", from, text, triggerTurn: true, hops: 0 };
  }
}
