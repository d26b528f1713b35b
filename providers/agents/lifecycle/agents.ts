import { setTimeout as sleep } from "node:timers/promises";
import type { CallContext } from "../../../guest-types/action.js";
import { clip } from "../../../guest-types/clip.js";
import { FabricError } from "../../../guest-types/errors.js";
import type { AgentServices } from "../../../host/wiring/agents.js";
import { POLL_MS, unlessAborted, within } from "../../../platform/async.js";
import { ownTurn } from "../../../platform/scheduler/pace.js";
import type { NamedAgents } from "../definitions/index.js";
import type { AgentControl } from "../model/control.js";
import { type AgentReport, hasEnded } from "../model/report.js";
import { rootPolicy } from "../policy/policy.js";
import { requireCapability } from "../runners/runner-table.js";
import { gitWith } from "../worktree/git.js";
import { removeWorktree } from "../worktree/worktree.js";
import { awaitChild, watching } from "./await-child.js";
import type { Child } from "./child.js";
import { Launcher } from "./launcher.js";
import { readLog } from "./log.js";
import type { ChildRecord } from "./store.js";
import { AgentSupervisor, type Requester } from "./supervisor.js";

const LISTED_TEXT_CHARS = 200;

/** The `agents.*` actions. */
export class Agents implements AgentControl {
  readonly family: AgentSupervisor;
  readonly #launcher: Launcher;

  constructor(
    private readonly services: AgentServices,
    named: () => Promise<NamedAgents>,
  ) {
    this.family = new AgentSupervisor(services);
    this.#launcher = new Launcher(this.family, named);
  }

  run: AgentControl["run"] = async (request, context) => {
    const child = await this.#launcher.launch(request, context, this.#waiter(context));
    await awaitChild(child, context, child.finished);
    return child.record.report;
  };

  spawn: AgentControl["spawn"] = async ({ queue, ...request }, context) => {
    const asker = this.#waiter(context);
    const child = await this.#launcher.launch(request, context, asker);
    if (!queue) await awaitChild(child, context, child.launched);
    this.family.detach(child, asker);
    return child.record.report;
  };

  wait: AgentControl["wait"] = async ({ id, timeoutMs }, context) => {
    const asker = this.#waiter(context);
    const until = Date.now() + (timeoutMs ?? Number.POSITIVE_INFINITY);
    return asker.inbox.whileAwaited(id, async () => {
      for (;;) {
        const { report } = await this.#look(id, asker);
        if (hasEnded(report) || Date.now() >= until) return report;
        const child = this.family.members.get(id);
        if (!child) await sleep(POLL_MS, undefined, { signal: context.signal });
        else
          await watching(
            child,
            context,
            within(unlessAborted(child.finished, context.signal), timeoutMs && until - Date.now()),
          );
      }
    });
  };

  status: AgentControl["status"] = async ({ id }, context) => (await this.#look(id, this.#asker(context))).report;

  list: AgentControl["list"] = async ({ scope }, context) => {
    const asker = this.#asker(context);
    const own = [...this.family.members.values()].map(({ record }) => record);
    const stored = scope === "workspace" ? await this.family.store.all() : [];
    return [...new Map([...stored, ...own].map((record) => [record.report.id, record])).values()]
      .filter((record) => this.family.canSee(asker, record))
      .map(({ report }) => ({ ...report, text: clip(report.text, LISTED_TEXT_CHARS), value: undefined }));
  };

  steer: AgentControl["steer"] = async ({ id, message }, context) => {
    const child = await this.#listening(id, this.#asker(context));
    requireCapability(child.runner, "steer", "agents.steer");
    child.dialogue.steer(message);
    return child.record.report;
  };

  followUp: AgentControl["followUp"] = async ({ id, message }, context) => {
    const asker = this.#waiter(context);
    for (;;) {
      const found = await this.family.find(id, asker);
      const child = this.family.members.get(id);
      if (!child || child.hasEnded)
        return this.#launcher.resume(child?.record ?? found, message, context, asker).record.report;
      if (!child.dialogue.isOver) {
        child.dialogue.followUp(message);
        const report = { ...child.record.report };
        // That has saved the whole queue.
        await ownTurn();
        return report;
      }
      await unlessAborted(child.finished, context.signal);
    }
  };

  interrupt: AgentControl["interrupt"] = async ({ id, message }, context) => {
    const child = await this.#listening(id, this.#asker(context));
    requireCapability(child.runner, "interrupt", "agents.interrupt");
    if (child.dialogue.interrupt(message)) return child.record.report;
    if (message === undefined) child.end("stopped", "It was interrupted. agents.followUp lets it go on.");
    else child.dialogue.steer(message);
    return child.record.report;
  };

  stop: AgentControl["stop"] = async ({ id }, context) => {
    const asker = this.#asker(context);
    return asker.inbox.whileAwaited(id, async () => {
      await this.family.stop(await this.family.find(id, asker));
      return (await this.#look(id, asker)).report;
    });
  };

  cleanup: AgentControl["cleanup"] = async ({ id, force = false }, context) => {
    const asker = this.#waiter(context);
    const { report, worktree } = await this.family.find(id, asker);
    const inside = (path: string): boolean => `${path}/`.startsWith(`${worktree?.path}/`);
    const busy = hasEnded(report) ? this.family.active.find(({ cwd }) => inside(cwd))?.id : id;
    if (busy !== undefined)
      throw new FabricError("agent_running", `Agent ${busy} is still at work there.`, {
        hint: "Wait for it, or stop it first.",
      });
    if (worktree) await removeWorktree(gitWith(this.family.runners.env), worktree, force || !worktree.isReady);
    await this.#look(id, asker);
    this.family.members.delete(id);
    await this.family.store.remove(id);
    return { ...report, worktreeResult: report.worktreeResult && { ...report.worktreeResult, kept: false } };
  };

  log: AgentControl["log"] = async ({ id, ...query }, context) => {
    const asker = this.#waiter(context);
    const current = async (): Promise<AgentReport> => (await this.family.find(id, asker)).report;
    return readLog(this.family.store.pathOf(id), query, current, context.signal);
  };

  models: AgentControl["models"] = async ({ runner, model }) => {
    const { models } = await this.family.runners.catalog(this.family.runners.require(runner));
    return models.filter(({ key }) => model === undefined || key === model);
  };

  self: AgentControl["self"] = async (_, { runId, cwd }) => {
    const { child } = this.family.askerOf(runId);
    const { depth, lineage } = child?.record.terms ?? rootPolicy(this.services);
    const { maxDepth } = this.services.config.agents;
    return {
      id: child?.id ?? "main",
      name: child?.name ?? "main",
      kind: child ? "agent" : "root",
      depth,
      maxDepth,
      lineage,
      cwd,
    };
  };

  close(): Promise<void> {
    return this.family.close();
  }

  /** A child whose program deals with children lends them its slot, since it may go on to wait, if only by polling. */
  #asker({ runId }: CallContext): Requester {
    const asker = this.family.askerOf(runId);
    asker.child?.slot.lend();
    return asker;
  }

  #waiter(context: CallContext): Requester {
    context.extendDeadline({ pastMaximum: true });
    return this.#asker(context);
  }

  /** To see a child's end is to have had its result. */
  async #look(id: string, asker: Requester): Promise<ChildRecord> {
    const record = await this.family.find(id, asker);
    if (!asker.child) this.family.members.get(id)?.bill.chargeTo(asker.run);
    if (hasEnded(record.report)) asker.inbox.withdraw(id);
    return record;
  }

  async #listening(id: string, asker: Requester): Promise<Child> {
    const child = this.family.own(await this.family.find(id, asker));
    if (child && !child.dialogue.isOver) return child;
    throw new FabricError("agent_ended", `Agent ${id} has ended.`, {
      hint: "agents.followUp continues its conversation.",
    });
  }
}
