import { clip } from "../../guest-types/clip.js";
import { FabricError } from "../../guest-types/errors.js";
import { listNames } from "../../guest-types/nearest-name.js";
import { lateResultText } from "../../providers/agents/report.js";
import { cancellation } from "../runs/call.js";
import type { Inbox } from "../runs/inbox.js";
import type { Run } from "../runs/run.js";
import { Child } from "./child.js";
import { RunnerTable } from "./runner-table.js";
import { Slots } from "./slots.js";
import { type ChildRecord, Store } from "./store.js";
import { grantBeyond } from "./terms.js";
import type { AgentServices } from "./wiring.js";

/** Whoever makes a call: the root, or a child through its own fabric_exec. */
export interface Asker {
  run: Run;
  child: Child | undefined;
  inbox: Inbox;
  /** This run and those above it. */
  programs: [Run, ...Run[]];
}

/** Every child of one Fabric, at any depth. */
export class Family {
  readonly runners: RunnerTable;
  readonly store: Store;
  readonly slots: Slots;
  readonly members = new Map<string, Child>();
  readonly #pruned: Promise<void>;
  #isClosed = false;

  constructor(readonly services: AgentServices) {
    this.runners = new RunnerTable(services);
    this.store = new Store(services.home);
    this.slots = new Slots(services.config.agents.maxConcurrent);
    // Another process may be pruning too; what is missed now goes next time.
    this.#pruned = this.store.prune(services.config.journal.maxAgeDays).catch(() => {});
  }

  get active(): Child[] {
    return [...this.members.values()].filter((child) => !child.hasEnded);
  }

  childrenOf(parent: Child): Child[] {
    return this.active.filter((child) => child.parent === parent);
  }

  askerOf(runId: string): Asker {
    const run = this.services.executor.active.get(runId)?.run;
    if (!run || run.ending) throw cancellation();
    const child = run.caller as Child | undefined;
    return { run, child, inbox: child?.inbox ?? this.services.inbox, programs: [run, ...(child?.programs ?? [])] };
  }

  /** An agent sees only its descendants, and a scoped Fabric only children within its scope: others may know or do more. */
  canSee({ child }: Asker, { terms }: ChildRecord): boolean {
    const { scope } = this.services;
    if (scope && (!terms.scope || grantBeyond(scope, terms.scope))) return false;
    return !child || terms.lineage.slice(0, -1).includes(child.id);
  }

  /** Also finds the children of earlier and other processes. */
  async find(id: string, asker: Asker): Promise<ChildRecord> {
    const stored = this.members.has(id) ? undefined : await this.store.read(id);
    const record = this.members.get(id)?.record ?? stored;
    if (record && this.canSee(asker, record)) {
      if (record.worktree) this.services.authority.standIns.add(record.worktree.path, record.worktree.origin);
      return record;
    }
    const known = [...this.members.values()].filter((child) => this.canSee(asker, child.record));
    const names = known.toReversed().map((child) => `${child.id} (${child.name})`);
    throw new FabricError("unknown_agent", `No child has the id ${JSON.stringify(clip(id, 100))}.`, {
      hint: names.length > 0 ? `There are ${listNames(names, 5)}.` : "Use the `id` that agents.spawn gave.",
    });
  }

  start(record: ChildRecord, asker: Asker): Child {
    if (this.#isClosed || asker.run.ending) throw cancellation();
    const runner = this.runners.require(record.report.runner);
    this.store.save(record);
    const child = new Child(this, record, runner, asker.child, asker.programs);
    this.members.set(child.id, child);
    return child;
  }

  /** Has the result delivered late, unless somebody takes it. The program that starts a child has the first chance. */
  detach(child: Child, { run, inbox }: Asker): void {
    void inbox.whileAwaited(child.id, () => run.ended);
    const post = (): void => {
      if (!child.hasEnded || !child.watchers.delete(post) || this.#isClosed) return;
      session?.setWorking(child.id, false);
      const { maxOutputChars } = this.services.config.executor;
      const whole = lateResultText(child.record.report);
      const rest = whole.length > maxOutputChars ? "\n[agents.status gives all of it.]" : "";
      const result = {
        id: child.id,
        text: clip(whole, maxOutputChars - rest.length).toWellFormed() + rest,
        images: [],
      };
      inbox.post(result, run.listener && (() => run.emit({ type: "agent_result", runId: run.id, result })));
    };
    const { session } = this.services;
    if (!child.parent) session?.setWorking(child.id, true);
    child.watchers.add(post);
    post();
  }

  async settled(): Promise<void> {
    while (this.active.length > 0) await Promise.all(this.active.map(({ finished }) => finished));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const child of this.active) child.end("stopped", "Its Fabric was closed. agents.followUp lets it go on.");
    await Promise.all([this.settled(), this.runners.close(), this.#pruned]);
  }
}
