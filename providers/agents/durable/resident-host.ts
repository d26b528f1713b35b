// The resident host's own side: a Fabric in a detached process, which runs one root's durable children and actors.
import { toErrorData } from "../../../guest-types/errors.js";
import type { Listing } from "../../../guest-types/mesh/directory.js";
import type { ActorRecord } from "../actors/actor-table.js";
import { markStopped } from "../actors/conclude.js";
import type { ActorContext } from "../actors/interfaces.js";
import type { ResidentGrant, RootMail } from "../dependencies.js";
import { inheritBudgets } from "../lifecycle/launch-budget.js";
import type { ChildRecord } from "../lifecycle/store.js";
import { endedRun, readingOf } from "../lifecycle/usage-account.js";
import { resultId } from "./outbox.js";
import type { LaunchAnswer } from "./residents.js";

type Launch = { child: string; record: string };

export class ResidentHost {
  /** Resolves when the host has no more work, or has been stopped. */
  readonly finished: Promise<void>;
  #finish = (): void => {};
  #listing: Listing | undefined;
  #busyAt = Date.now();

  constructor(
    private readonly context: ActorContext,
    readonly grant: ResidentGrant,
  ) {
    this.finished = new Promise((resolve) => (this.#finish = resolve));
  }

  /** Returns false if another process is this host already. */
  async claim(): Promise<boolean> {
    const { database, services, mesh, outbox } = this.context;
    const { key, rootId } = this.grant;
    const { owners, workspace } = services.home;
    const isClaimed = await database.change(() => {
      database.removeDead(owners);
      return database.run("INSERT OR IGNORE INTO hosts VALUES (?, ?)", key, owners.self()) > 0;
    });
    if (!isClaimed) return false;
    // A child that writes to "main" means the root that it works for.
    mesh.mailbox.forwardTo(({ id, ...mail }) =>
      database.change(() => outbox.add(rootId, { mail: mail as RootMail }, `forwarded:${id}`)),
    );
    const id = `resident:${key}`;
    const state = {
      name: "resident host",
      status: "running",
      capabilities: ["stop"],
      provider: "agents",
      cwd: workspace,
    };
    this.#listing = services.directory.add({
      ...{ id, kind: "provider", scope: services.scope },
      state: () => ({ ...state, residency: "durable", ownerIdentityId: rootId }),
      stop: () => this.#stop().then(() => ({ ref: id, outcome: "confirmed" })),
    });
    return true;
  }

  async check(): Promise<void> {
    const { database, supervisor, services } = this.context;
    if (!this.#listing) return;
    // Without its tables nobody could reach or stop this host.
    if (!database.exists) return this.#finish();
    if (this.#offered().length > 0) await database.change(() => this.#listing && this.#takeLaunches());
    const isBusy = (): boolean => supervisor.active.length + this.#actors().length + this.#offered().length > 0;
    if (isBusy()) this.#busyAt = Date.now();
    else if (Date.now() - this.#busyAt >= services.config.agents.idleMs)
      await database.change(() => isBusy() || this.#leave());
  }

  async close(): Promise<void> {
    const { database } = this.context;
    if (this.#listing && database.exists) await database.change(() => this.#leave());
  }

  #actors(): ActorRecord[] {
    return this.context.actors.all().filter(({ host, isStopped }) => host === this.grant.key && !isStopped);
  }

  #offered(): Launch[] {
    return this.context.database.select("SELECT * FROM launches WHERE host = ? AND answer IS NULL", this.grant.key);
  }

  /** A launch whose sender has died is dropped, since its program never learned of the child. */
  #takeLaunches(): void {
    const { database, services } = this.context;
    database.removeDead(services.home.owners);
    for (const { child, record } of this.#offered()) {
      const answer = this.#start(JSON.parse(record));
      database.run("UPDATE launches SET answer = ? WHERE child = ?", JSON.stringify(answer), child);
    }
    database.notify();
  }

  #start(given: ChildRecord): LaunchAnswer {
    const { database, supervisor, services, outbox } = this.context;
    const record = { ...given, owner: services.home.owners.self() };
    const { report, unsent, worktree } = record;
    const text = unsent.at(-1) as string;
    try {
      if (worktree) services.aliases.add(worktree.path, worktree.origin);
      const run = endedRun(record.runId, record.tokenBudget);
      inheritBudgets(run, record.launchBudgets);
      run.tokens.note(readingOf(report, "started"));
      const child = supervisor.start(record, { runs: [run], child: undefined });
      outbox.add(this.grant.rootId, { child: { id: report.id, usage: report.usage } }, resultId(record));
      // Its record is all that others see of its progress, and all that tells its cost if this process dies.
      child.watchers.add(() => child.save());
      child.finished.then(() => database.change(() => database.notify())).catch(services.warn);
      const receipt = child.listing.track({ kind: "followUp", text }, (onRead) => child.messages.track(text, onRead));
      return { receipt: { ...receipt, routed: "mesh" } };
    } catch (error) {
      return { error: toErrorData(error) };
    }
  }

  /** Its actors are stopped too, or the next session would start the host again for them. */
  async #stop(): Promise<void> {
    const { context } = this;
    await context.database.change(() => {
      for (const { info } of this.#actors()) context.actors.update(info.id, (record) => markStopped(context, record));
    });
    await Promise.all([context.check(), context.supervisor.stopChildrenOf(undefined)]);
    await context.database.change(() => this.#leave());
  }

  #leave(): void {
    const { database, services } = this.context;
    database.run("DELETE FROM hosts WHERE owner = ?", services.home.owners.self());
    database.removeDead(services.home.owners);
    this.#listing?.remove("run.completed");
    this.#listing = undefined;
    this.#finish();
  }
}
