import { setTimeout as sleep } from "node:timers/promises";
import { cancellation, FabricError } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";
import { coversScope } from "../../../guest-types/scope.js";
import type { Usage } from "../../../guest-types/usage.js";
import { POLL_MS } from "../../../platform/async.js";
import type { Inbox, LateResult } from "../../../platform/inbox.js";
import { clip } from "../../../platform/values/clip.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { AgentDependencies } from "../dependencies.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { CHILD_ID, hasEnded, lateResultText } from "../model/report.js";
import { RunnerTable } from "../runners/runner-table.js";
import { attachOnce } from "./attach-hosted.js";
import { Child } from "./child.js";
import { STOPPED } from "./child-member.js";
import type { SharedResources } from "./interfaces.js";
import { Slots } from "./slots.js";
import { type ChildRecord, isAttachable, Store } from "./store.js";
import { readingOf } from "./usage-account.js";

const STOP_TIMEOUT_MS = 10_000;

/** The maker of an `agents.*` call: the root, or a child through its host tools. */
export interface Requester {
  run: RunHandle;
  child: Child | undefined;
  inbox: Inbox;
  /** This run, then the runs that started the child and its ancestors. */
  runs: [RunHandle, ...RunHandle[]];
}

function isNewer(stored: ChildRecord, own: ChildRecord): boolean {
  if (stored.report.turns === own.report.turns) return stored.owner !== own.owner;
  return stored.report.turns > own.report.turns;
}

export function lateResultOf({ report }: ChildRecord, maxChars: number): LateResult {
  const whole = lateResultText(report);
  const notice = whole.length > maxChars ? "\n[agents.status gives all of it.]" : "";
  return { id: report.id, text: clip(whole, maxChars - notice.length).toWellFormed() + notice, images: [] };
}

/** Starts, finds and stops every child of one Fabric, at any depth. */
export class AgentSupervisor implements SharedResources {
  readonly runners: RunnerTable;
  readonly store: Store;
  /** By id, the latest launch of each child, also if it has ended. */
  readonly children = new Map<string, Child>();
  /** Gives what an actor's reply to a message has used. It is set once a message is sent. */
  usageOfMessage: ((id: string) => Usage | undefined) | undefined;
  /** The processes of actors, which are no children of anyone's. */
  readonly #actors = new Map<string, Child>();
  readonly #slots: Slots;
  readonly #active = new Set<Child>();
  readonly #pruned: Promise<void>;
  #isClosed = false;

  constructor(readonly services: AgentDependencies) {
    this.runners = new RunnerTable(services);
    this.store = new Store(services.home);
    this.#slots = new Slots(() => services.config.agents.maxConcurrent);
    // Pruning can fail if another process prunes too. The next start prunes what is left.
    this.#pruned = this.store.prune(services.config.journal.maxAgeDays).catch(() => {});
  }

  get active(): Child[] {
    return [...this.#active];
  }

  requesterOf(runId: string): Requester {
    const run = this.services.run(runId);
    if (!run || run.hasEnded) throw cancellation();
    const child = run.principal && (this.children.get(run.principal.id) ?? this.#actors.get(run.principal.id));
    // A principal that is no longer known must not get the root's rights.
    if (run.principal && !child) throw cancellation();
    return { run, child, inbox: child?.inbox ?? this.services.inbox, runs: [run, ...(child?.runs ?? [])] };
  }

  /** An agent sees only its descendants, and a scoped Fabric only children within its scope, since others may have more rights. */
  canSee({ child }: Requester, { terms }: ChildRecord): boolean {
    const { scope } = this.services;
    if (!coversScope(scope, terms.scope)) return false;
    return !child || terms.lineage.slice(0, -1).includes(child.id);
  }

  /** Finds a child in memory or in the store, which also has the children of other processes. It attaches to a hosted run whose host died. */
  async tryFind(id: string, requester: Requester): Promise<ChildRecord | undefined> {
    const known = this.children.get(id);
    const stored = known?.hasEnded === false ? undefined : await this.#stored(id, known !== undefined);
    // A newer stored record means that another process has continued the child.
    if (stored && known && known === this.children.get(id) && isNewer(stored, known.record)) this.children.delete(id);
    const record = this.children.get(id)?.record ?? stored;
    if (!record || !this.canSee(requester, record)) return undefined;
    if (record.worktree) this.services.aliases.add(record.worktree.path, record.worktree.origin);
    if (!isAttachable(record) || !this.runners.isHosted(record.report.runner)) return record;
    await attachOnce(id, this, (taken) => {
      const child = this.start(taken, requester);
      this.detach(child, requester);
      return child;
    });
    return this.children.get(id)?.record ?? this.store.read(id);
  }

  async find(id: string, requester: Requester): Promise<ChildRecord> {
    const record = await this.tryFind(id, requester);
    if (record) return record;
    const visible = [...this.children.values()].filter((child) => this.canSee(requester, child.record));
    const names = visible.toReversed().map((child) => `${child.id} (${child.name})`);
    throw new FabricError("unknown_agent", `No child has the id ${JSON.stringify(clip(id, 100))}.`, {
      hint: names.length > 0 ? `There are ${listNames(names, 5)}.` : "Use the `id` that agents.spawn gave.",
    });
  }

  /** An unreadable record must not hide the result that is in memory. */
  #stored(id: string, isInMemory: boolean): Promise<ChildRecord | undefined> {
    const reading = this.store.read(id);
    return isInMemory ? reading.catch(() => undefined) : reading;
  }

  /** Gives undefined for a child that has ended, and throws for one that another Fabric runs. */
  runningHere({ report }: ChildRecord): Child | undefined {
    if (hasEnded(report)) return undefined;
    const child = this.children.get(report.id);
    if (child) return child;
    const message = `Agent ${report.id} is being run by another Fabric, and only that one can interrupt, park or wake it.`;
    throw new FabricError("agent_running", message, {
      hint: "agents.wait, log, steer, followUp and stop work from here.",
    });
  }

  /** Updates each budget with the work that does not report to its run: that of other processes, actors and resumed runs. */
  async countTokens({ runs }: Requester): Promise<void> {
    for (const { tokens } of runs.filter((run) => Number.isFinite(run.tokens.budget))) {
      for (const id of [...tokens.unfinished]) {
        const record = this.children.get(id)?.record ?? (CHILD_ID.test(id) ? await this.store.read(id) : undefined);
        tokens.note(readingOf({ id, usage: record?.report.usage ?? this.usageOfMessage?.(id) }));
      }
    }
  }

  requireRoom(): void {
    if (this.#active.size < AGENT_LIMITS.children) return;
    const message = `${AGENT_LIMITS.children.toLocaleString("en")} children are queued or running, which is the limit.`;
    throw new FabricError("limit_exceeded", message, { hint: "Wait for some of them first." });
  }

  addActor(process: Child): void {
    this.#actors.set(process.id, process);
    void process.finished.then(() => this.#actors.get(process.id) === process && this.#actors.delete(process.id));
  }

  /** A resident host has no `run`: the one that asked for the child is in another process. */
  start(record: ChildRecord, requester: Pick<Requester, "child" | "runs"> & { run?: RunHandle }): Child {
    if (this.#isClosed || requester.run?.hasEnded) throw cancellation();
    const runner = this.runners.require(record.report.runner);
    record.runId = (requester.runs.at(-1) as RunHandle).id;
    record.startedBy ??= requester.runs[0].id;
    this.store.save(record);
    const slot = this.#slots.claim(record.terms.depth);
    const child = new Child(this, record, runner, slot, requester.child, requester.runs);
    this.children.set(child.id, child);
    this.#active.add(child);
    requester.child?.children.add(child);
    child.watchers.add(() => {
      if (!child.hasEnded) return;
      this.#active.delete(child);
      requester.child?.children.delete(child);
    });
    return child;
  }

  /** Resolves once the child has ended, whichever process runs it. */
  async stop({ report }: ChildRecord): Promise<void> {
    const { id } = report;
    const child = this.children.get(id);
    child?.end("stopped", STOPPED);
    if (child || hasEnded(report)) return child?.finished;
    for (const until = Date.now() + STOP_TIMEOUT_MS; Date.now() < until; await sleep(POLL_MS)) {
      const record = await this.store.read(id);
      if (!record || hasEnded(record.report)) return;
      // The child may not be in the directory yet, or may have just left it. Its record tells the outcome either way.
      await this.services.directory.send({ kind: "stop", id }, {}).catch(() => {});
    }
    throw new FabricError("stop_failed", `Agent ${id} was told to stop, and its process has not answered yet.`);
  }

  async stopChildrenOf(runId: string | undefined): Promise<number> {
    const records =
      runId === undefined ? this.active.map(({ record }) => record) : await this.#runningChildrenOf(runId);
    await Promise.all(records.map((record) => this.stop(record)));
    return records.length;
  }

  /** A resumed run also owns the children of the runs that it resumes. */
  async #runningChildrenOf(runId: string): Promise<ChildRecord[]> {
    const runs: unknown[] = await this.services.lineage(runId);
    return (await this.store.all()).filter((record) => runs.includes(record.runId) && !hasEnded(record.report));
  }

  /** Posts the child's result to the requester's inbox, which holds it back until the requesting run has ended. */
  detach(child: Child, { run, inbox }: Requester): void {
    const { session } = this.services;
    void inbox.whileAwaited(child.id, () => run.ended);
    const post = (): void => {
      if (!child.hasEnded || !child.watchers.delete(post) || this.#isClosed) return;
      session?.setWorking(child.id, false);
      const result = lateResultOf(child.record, this.services.config.executor.maxOutputChars);
      inbox.post(result, run.announce && (() => run.announce?.(result)));
    };
    if (!child.parent) session?.setWorking(child.id, true);
    child.watchers.add(post);
    post();
  }

  async settled(): Promise<void> {
    while (this.active.length > 0) await Promise.all(this.active.map(({ finished }) => finished));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    // A Fabric that has only looked at another's hosted run must not stop it by closing.
    const attached = this.active.filter(({ isAttached }) => isAttached);
    for (const child of attached) {
      child.leaveRunning();
      this.#active.delete(child);
      this.children.delete(child.id);
    }
    for (const child of this.active) child.end("stopped", "Its Fabric was closed. agents.followUp lets it go on.");
    await Promise.all([
      ...attached.map(({ finished }) => finished),
      this.settled(),
      this.runners.close(),
      this.#pruned,
    ]);
  }
}
