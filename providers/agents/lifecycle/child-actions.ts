import { setTimeout as sleep } from "node:timers/promises";
import type { CallContext } from "../../../guest-types/action.js";
import { clip } from "../../../guest-types/clip.js";
import { FabricError } from "../../../guest-types/errors.js";
import type { AgentServices } from "../../../host/wiring/agents.js";
import { POLL_MS, unlessAborted, within } from "../../../platform/async.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import type { NamedAgents } from "../definitions/index.js";
import type { AgentControl } from "../model/control.js";
import { type AgentReport, hasEnded } from "../model/report.js";
import { rootPolicy } from "../policy/policy.js";
import { requireCapability } from "../runners/runner-table.js";
import { gitWith } from "../worktree/git.js";
import { removeWorktree } from "../worktree/worktree.js";
import { awaitChild, withProgress } from "./await-child.js";
import type { Child } from "./child.js";
import { Launcher } from "./launcher.js";
import { readLog } from "./log.js";
import type { ChildRecord } from "./store.js";
import { AgentSupervisor, type Requester } from "./supervisor.js";

const LISTED_TEXT_CHARS = 200;

/** The `agents.*` actions. */
export class ChildActions implements AgentControl {
  readonly supervisor: AgentSupervisor;
  readonly #launcher: Launcher;

  constructor(
    private readonly services: AgentServices,
    named: NamedAgents,
  ) {
    this.supervisor = new AgentSupervisor(services);
    this.#launcher = new Launcher(this.supervisor, named);
  }

  run: AgentControl["run"] = async (request, context) => {
    const child = await this.#launcher.launch(request, context, this.#waitingRequester(context));
    await awaitChild(child, context, child.finished);
    return child.record.report;
  };

  spawn: AgentControl["spawn"] = async ({ queue, ...request }, context) => {
    const requester = this.#waitingRequester(context);
    const child = await this.#launcher.launch(request, context, requester);
    if (!queue) await awaitChild(child, context, child.launched);
    this.supervisor.detach(child, requester);
    return child.record.report;
  };

  wait: AgentControl["wait"] = async ({ id, timeoutMs }, context) => {
    const requester = this.#waitingRequester(context);
    const until = Date.now() + (timeoutMs ?? Number.POSITIVE_INFINITY);
    return requester.inbox.whileAwaited(id, async () => {
      for (;;) {
        const { report } = await this.#observe(id, requester);
        if (hasEnded(report) || Date.now() >= until) return report;
        const child = this.supervisor.children.get(id);
        if (!child) await sleep(POLL_MS, undefined, { signal: context.signal });
        else
          await withProgress(
            child,
            context,
            within(unlessAborted(child.finished, context.signal), timeoutMs && until - Date.now()),
          );
      }
    });
  };

  status: AgentControl["status"] = async ({ id }, context) =>
    (await this.#observe(id, this.#requester(context))).report;

  list: AgentControl["list"] = async ({ scope }, context) => {
    const requester = this.#requester(context);
    const own = [...this.supervisor.children.values()].map(({ record }) => record);
    const stored = scope === "workspace" ? await this.supervisor.store.all() : [];
    return [...new Map([...stored, ...own].map((record) => [record.report.id, record])).values()]
      .filter((record) => this.supervisor.canSee(requester, record))
      .map(({ report }) => ({ ...report, text: clip(report.text, LISTED_TEXT_CHARS), value: undefined }));
  };

  steer: AgentControl["steer"] = async ({ id, message }, context) => {
    const child = await this.#requireRunning(id, this.#requester(context));
    requireCapability(child.runner, "steer", "agents.steer");
    child.messages.steer(message);
    return child.record.report;
  };

  followUp: AgentControl["followUp"] = async ({ id, message }, context) => {
    const requester = this.#waitingRequester(context);
    for (;;) {
      const found = await this.supervisor.find(id, requester);
      const child = this.supervisor.children.get(id);
      if (!child || child.hasEnded)
        return this.#launcher.resume(child?.record ?? found, message, context, requester).record.report;
      if (!child.messages.isOver) {
        child.messages.followUp(message);
        const report = { ...child.record.report };
        // That has saved the whole queue.
        await yieldInOrder();
        return report;
      }
      await unlessAborted(child.finished, context.signal);
    }
  };

  interrupt: AgentControl["interrupt"] = async ({ id, message }, context) => {
    const child = await this.#requireRunning(id, this.#requester(context));
    requireCapability(child.runner, "interrupt", "agents.interrupt");
    if (child.messages.interrupt(message)) return child.record.report;
    if (message === undefined) child.end("stopped", "It was interrupted. agents.followUp lets it go on.");
    else child.messages.steer(message);
    return child.record.report;
  };

  stop: AgentControl["stop"] = async ({ id }, context) => {
    const requester = this.#requester(context);
    return requester.inbox.whileAwaited(id, async () => {
      await this.supervisor.stop(await this.supervisor.find(id, requester));
      return (await this.#observe(id, requester)).report;
    });
  };

  cleanup: AgentControl["cleanup"] = async ({ id, force = false }, context) => {
    const requester = this.#waitingRequester(context);
    const { report, worktree } = await this.supervisor.find(id, requester);
    const inside = (path: string): boolean => `${path}/`.startsWith(`${worktree?.path}/`);
    const busy = hasEnded(report) ? this.supervisor.active.find(({ cwd }) => inside(cwd))?.id : id;
    if (busy !== undefined)
      throw new FabricError("agent_running", `Agent ${busy} is still at work there.`, {
        hint: "Wait for it, or stop it first.",
      });
    if (worktree) await removeWorktree(gitWith(this.supervisor.runners.env), worktree, force || !worktree.isReady);
    await this.#observe(id, requester);
    this.supervisor.children.delete(id);
    await this.supervisor.store.remove(id);
    return { ...report, worktreeResult: report.worktreeResult && { ...report.worktreeResult, kept: false } };
  };

  log: AgentControl["log"] = async ({ id, ...query }, context) => {
    const requester = this.#waitingRequester(context);
    const current = async (): Promise<AgentReport> => (await this.supervisor.find(id, requester)).report;
    return readLog(this.supervisor.store.pathOf(id), query, current, context.signal);
  };

  models: AgentControl["models"] = async ({ runner, model }) => {
    const { models } = await this.supervisor.runners.catalog(this.supervisor.runners.require(runner));
    return models.filter(({ key }) => model === undefined || key === model);
  };

  self: AgentControl["self"] = async (_, { runId, cwd }) => {
    const { child } = this.supervisor.requesterOf(runId);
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
    return this.supervisor.close();
  }

  /** A child whose program deals with children lends them its slot, since it may go on to wait, if only by polling. */
  #requester({ runId }: CallContext): Requester {
    const requester = this.supervisor.requesterOf(runId);
    requester.child?.slot.release();
    return requester;
  }

  #waitingRequester(context: CallContext): Requester {
    context.extendDeadline({ pastMaximum: true });
    return this.#requester(context);
  }

  /** To see a child's end is to have had its result. */
  async #observe(id: string, requester: Requester): Promise<ChildRecord> {
    const record = await this.supervisor.find(id, requester);
    if (!requester.child) this.supervisor.children.get(id)?.usageAccount.chargeTo(requester.run);
    if (hasEnded(record.report)) requester.inbox.withdraw(id);
    return record;
  }

  async #requireRunning(id: string, requester: Requester): Promise<Child> {
    const child = this.supervisor.runningHere(await this.supervisor.find(id, requester));
    if (child && !child.messages.isOver) return child;
    throw new FabricError("agent_ended", `Agent ${id} has ended.`, {
      hint: "agents.followUp continues its conversation.",
    });
  }
}
