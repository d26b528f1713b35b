// A root's side of durable residency: it starts the resident host, and hands children over to it.
import { cancellation, type ErrorData, errorMessage, FabricError } from "../../../guest-types/errors.js";
import type { Receipt } from "../../../guest-types/mesh/participant.js";
import type { ActorRecord } from "../actors/actor-table.js";
import type { ActorContext } from "../actors/interfaces.js";
import type { ResidentGrant } from "../dependencies.js";
import type { ChildRecord } from "../lifecycle/store.js";
import { resultId } from "./outbox.js";

const HANDOVER_TIMEOUT_MS = 30_000;
/** A host that has failed to start is not tried again unasked for this long. */
const RETRY_MS = 30_000;

export type LaunchAnswer = { receipt: Receipt } | { error: ErrorData };

export class Residents {
  /** The grant of the resident host that this Fabric is. Durable work that starts in a host stays there. */
  own: ResidentGrant | undefined;
  readonly #starting = new Map<string, Promise<void>>();
  readonly #failures = new Map<string, { message: string; at: number }>();

  constructor(private readonly context: ActorContext) {}

  /** Gives what a resident host for this child would hold, or throws if the child cannot be durable. */
  grantFor({ report, terms }: ChildRecord): ResidentGrant {
    const { residency, runners } = this.context.services;
    const refuse = (cause: string): FabricError => new FabricError("unsupported", `\`residency: "durable"\` ${cause}.`);
    if (terms.writePolicy) throw refuse("cannot be used under a write policy");
    if (runners?.some(({ name }) => name === report.runner))
      throw refuse(`runs in another process, which lacks this host's own runner "${report.runner}"`);
    const grant = residency.grant(this.context.rootId);
    return this.own ?? grant;
  }

  isRunning(key: string): boolean {
    const { database, services } = this.context;
    const [row] = database.select<{ owner: string }>("SELECT owner FROM hosts WHERE key = ?", key);
    return row !== undefined && services.home.owners.isAlive(row.owner);
  }

  /** Resolves once a host for this grant runs. */
  async start(grant: ResidentGrant): Promise<void> {
    const { key } = grant;
    const { services, supervisor } = this.context;
    if (!this.#starting.has(key) && !this.isRunning(key)) {
      const starting = services.residency
        .start(grant, supervisor.runners.env)
        .finally(() => this.#starting.delete(key));
      this.#starting.set(key, starting);
      this.#failures.delete(key);
      starting.catch((error) => this.#failures.set(key, { message: errorMessage(error), at: Date.now() }));
    }
    await this.#starting.get(key);
  }

  /** Why the last attempt to start an actor's host failed, if that was a moment ago. */
  failureOf({ host = "" }: ActorRecord): string | undefined {
    const { message, at = 0 } = this.#failures.get(host) ?? {};
    return Date.now() - at < RETRY_MS ? `its resident host cannot start: ${message?.replace(/\.$/, "")}` : undefined;
  }

  /** Starts the host of a durable actor again, if it has died. */
  revive(record: ActorRecord): void {
    const { actors, services } = this.context;
    const { host, isStopped, info } = record;
    if (host === undefined || isStopped || this.#starting.has(host) || this.failureOf(record) || this.isRunning(host))
      return;
    const { grant } = actors.definitionOf(info.id) ?? {};
    if (grant) this.start(grant).catch(services.warn);
  }

  /** Resolves once the host has the child. If this rejects, the child has not started, and never will. */
  async launch(record: ChildRecord, signal: AbortSignal): Promise<Receipt> {
    const { database, services, outbox } = this.context;
    const grant = this.grantFor(record);
    const { id } = record.report;
    record.durable = { rootId: grant.rootId, launches: (record.durable?.launches ?? 0) + 1 };
    record.report.residency = "durable";
    await database.change(() => {
      const values = [id, grant.key, services.home.owners.self(), JSON.stringify(record)];
      database.removeDead(services.home.owners);
      const sql = "INSERT OR IGNORE INTO launches VALUES (?, ?, ?, ?, NULL)";
      if (outbox.get(resultId(record)) || database.run(sql, ...values) === 0)
        throw new FabricError("agent_running", `Agent ${id} is being started already.`, { hint: "Send it again." });
      database.notify();
    }, signal);
    const failure = await this.#awaitAnswer(id, grant, signal).catch((error: unknown) => error);
    const sql = "DELETE FROM launches WHERE child = ? RETURNING answer";
    const [row] = await database.change(() => database.all<{ answer: string | null }>(sql, id));
    if (!row?.answer) throw failure;
    const answer: LaunchAnswer = JSON.parse(row.answer);
    if ("error" in answer) throw new FabricError(answer.error.code, answer.error.message);
    return answer.receipt;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#starting.values());
  }

  async #awaitAnswer(id: string, grant: ResidentGrant, signal: AbortSignal): Promise<void> {
    const { database } = this.context;
    const until = Date.now() + HANDOVER_TIMEOUT_MS;
    while (database.select("SELECT 1 FROM launches WHERE child = ? AND answer IS NULL", id).length > 0) {
      if (signal.aborted) throw cancellation();
      if (Date.now() > until)
        throw new FabricError("not_delivered", "The resident host did not take the child in time.");
      await (this.isRunning(grant.key) ? this.context.changed(signal) : this.start(grant));
    }
  }
}
