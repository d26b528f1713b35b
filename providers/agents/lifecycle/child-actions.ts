import { setTimeout as sleep } from "node:timers/promises";
import type { Static } from "@sinclair/typebox";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import type { Command, Delivery } from "../../../guest-types/mesh/directory.js";
import type { Participant, Receipt } from "../../../guest-types/mesh/participant.js";
import { POLL_MS, unlessAborted, within } from "../../../platform/async.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import { clip } from "../../../platform/values/clip.js";
import type { NamedAgents } from "../definitions/index.js";
import type { AgentDependencies } from "../dependencies.js";
import type * as Inputs from "../model/inputs.js";
import { type AgentReport, hasEnded, type Identity, type LogPage, type ModelInfo } from "../model/report.js";
import type { AgentRequest } from "../model/request.js";
import { rootPolicy } from "../policy/policy.js";
import { requireDurable } from "../policy/validate-request.js";
import { requireCapability } from "../runners/runner-table.js";
import { gitWith } from "../worktree/git.js";
import { removeWorktree } from "../worktree/worktree.js";
import { awaitChild, withProgress } from "./await-child.js";
import type { Child } from "./child.js";
import { agentEnded } from "./child-member.js";
import type { DurableChildren } from "./interfaces.js";
import { Launcher } from "./launcher.js";
import { logTail, readLog } from "./log.js";
import type { ChildRecord } from "./store.js";
import { AgentSupervisor, type Requester } from "./supervisor.js";
import { readingOf, requireTokens } from "./usage-account.js";

const LISTED_TEXT_CHARS = 200;

type Sent = AgentReport & Receipt;

function send({ listing, messages, record }: Child, kind: Delivery, text: string): Sent {
  return { ...listing.track({ kind, text }, (onRead) => messages[kind](text, onRead)), ...record.report };
}

/** A child reads its parent's words as they are, with no envelope. */
function textOf({ message, data }: Omit<Static<typeof Inputs.MessageInput>, "id">): string {
  return data === undefined ? message : `${message}\n\n${JSON.stringify(data)}`;
}

/** The handlers of the `agents.*` actions that start, message, inspect and stop children. */
export class ChildActions {
  readonly supervisor: AgentSupervisor;
  readonly launcher: Launcher;

  constructor(
    private readonly services: AgentDependencies,
    named: NamedAgents,
    private readonly persistent: () => Promise<DurableChildren>,
  ) {
    this.supervisor = new AgentSupervisor(services);
    this.launcher = new Launcher(this.supervisor, named);
  }

  async run(request: AgentRequest, context: BuiltInContext): Promise<AgentReport> {
    const child = await this.launcher.launch(request, context, this.#requester(context));
    await awaitChild(child, context, child.finished);
    context.remember(readingOf(child.record.report, "ended"));
    return child.record.report;
  }

  async spawn(input: Static<typeof Inputs.SpawnInput>, context: BuiltInContext): Promise<AgentReport> {
    const { queue, residency, ...request } = input;
    const requester = this.#requester(context);
    if (residency === "durable") {
      const record = await this.launcher.plan(request, context, requester, (whole) =>
        requireDurable({ ...whole, queue }),
      );
      await (await this.persistent()).launch(record, requester.run, context.signal);
      return (await this.supervisor.find(record.report.id, requester)).report;
    }
    const child = await this.launcher.launch(request, context, requester);
    if (!queue) await awaitChild(child, context, child.launched);
    this.supervisor.detach(child, requester);
    return child.record.report;
  }

  async wait({ id, timeoutMs }: Static<typeof Inputs.WaitInput>, context: BuiltInContext): Promise<AgentReport> {
    const requester = this.#requester(context);
    const until = Date.now() + (timeoutMs ?? Number.POSITIVE_INFINITY);
    return requester.inbox.whileAwaited(id, async () => {
      for (;;) {
        const { report } = await this.#observe(id, requester, context);
        if (hasEnded(report) || Date.now() >= until) return report;
        const child = this.supervisor.children.get(id);
        if (child) {
          const finished = within(unlessAborted(child.finished, context.signal), timeoutMs && until - Date.now());
          await withProgress(child, context, finished);
        } else await sleep(POLL_MS, undefined, { signal: context.signal });
      }
    });
  }

  async status({ id }: Static<typeof Inputs.IdInput>, context: BuiltInContext): Promise<AgentReport> {
    return (await this.#observe(id, this.#requester(context), context)).report;
  }

  async list(
    { scope }: Static<typeof Inputs.ListInput>,
    context: BuiltInContext,
    durableIds: string[],
  ): Promise<(AgentReport | Participant)[]> {
    const requester = this.#requester(context);
    const own = [...this.supervisor.children.values()].map(({ record }) => record);
    const { store } = this.supervisor;
    const durable = (await Promise.all(durableIds.map((id) => store.read(id)))).flatMap((record) => record ?? []);
    const stored = scope === "workspace" ? await store.all() : durable;
    const byId = new Map([...stored, ...own].map((record) => [record.report.id, record]));
    const reports = [...byId.values()]
      .filter((record) => this.supervisor.canSee(requester, record))
      .map(({ report }) => ({ ...report, text: clip(report.text, LISTED_TEXT_CHARS), value: undefined }));
    if (scope !== "lineage" && scope !== "project") return reports;
    const reported = new Set(reports.map(({ id }) => id));
    const members = await this.services.directory.members({ scope, kinds: ["agent"] }, context);
    return [...reports, ...members.filter(({ id }) => !reported.has(id))];
  }

  /** Whether the caller itself can act on this child. Otherwise a call goes through the directory, to its owner. */
  async canServe(id: string, kind: "status" | Command["kind"], context: BuiltInContext): Promise<boolean> {
    const record = await this.supervisor.tryFind(id, this.supervisor.requesterOf(context.runId));
    if (!record || kind === "status" || kind === "stop") return record !== undefined;
    return hasEnded(record.report) || this.supervisor.children.has(id);
  }

  async requireTokens(context: BuiltInContext): Promise<void> {
    const requester = this.#requester(context);
    await this.supervisor.countTokens(requester);
    requireTokens(requester.runs);
  }

  async steer({ id, ...input }: Static<typeof Inputs.MessageInput>, context: BuiltInContext): Promise<Sent> {
    const child = await this.#requireRunning(id, this.#requester(context));
    requireCapability(child.runner, "steer", "agents.steer");
    return send(child, "steer", textOf(input));
  }

  async followUp({ id, ...input }: Static<typeof Inputs.MessageInput>, context: BuiltInContext): Promise<Sent> {
    const requester = this.#requester(context);
    const message = textOf(input);
    await this.supervisor.countTokens(requester);
    for (;;) {
      const found = await this.supervisor.find(id, requester);
      const child = this.supervisor.children.get(id);
      if (!child || child.hasEnded) {
        const record = this.launcher.planFollowUp(child?.record ?? found, message, context, requester);
        if (record.durable && !child)
          return {
            ...(await (await this.persistent()).launch(record, requester.run, context.signal)),
            ...record.report,
          };
        const next = this.supervisor.start(record, requester);
        this.supervisor.detach(next, requester);
        const { listing, messages } = next;
        if (child) messages.takeOver(child.messages);
        const receipt = listing.track({ kind: "followUp", text: message }, (onRead) => messages.track(message, onRead));
        return { ...receipt, ...record.report };
      }
      if (!child.messages.isOver) {
        requireTokens(requester.runs);
        context.remember(readingOf(child.record.report, "started"));
        const sent = send(child, "followUp", message);
        // Queueing rewrote the whole record, so yield before the next follow-up does so again.
        await yieldInOrder();
        return sent;
      }
      await unlessAborted(child.finished, context.signal);
    }
  }

  async interrupt(
    { id, message }: Static<typeof Inputs.InterruptInput>,
    context: BuiltInContext,
  ): Promise<AgentReport> {
    const child = await this.#requireRunning(id, this.#requester(context));
    requireCapability(child.runner, "interrupt", "agents.interrupt");
    if (child.messages.interrupt(message)) return child.record.report;
    if (message === undefined) child.end("stopped", "It was interrupted. agents.followUp lets it go on.");
    else child.messages.steer(message);
    return child.record.report;
  }

  async compact(id: string, instructions: string, context: BuiltInContext): Promise<{ id: string; requested: true }> {
    const child = await this.#requireRunning(id, this.#requester(context));
    requireCapability(child.runner, "compact", "agents.compact");
    const onFailure = (error: unknown): void => child.log(`Its compaction failed: ${errorMessage(error)}`);
    child.messages.compaction = { instructions, onFailure };
    return { id, requested: true };
  }

  async setSleeping(
    id: string,
    isSleeping: boolean,
    context: BuiltInContext,
  ): Promise<{ id: string; requested: true }> {
    const child = await this.#requireRunning(id, this.#requester(context));
    requireCapability(child.runner, "sleep", "agents.sleep and agents.wake");
    const request = child.messages.answering?.setSleeping?.(isSleeping);
    if (!request)
      throw new FabricError("unsupported", `Agent ${id} has not started yet.`, {
        hint: "Try again once it is at work.",
      });
    await unlessAborted(request, context.signal);
    return { id, requested: true };
  }

  async stop({ id }: Static<typeof Inputs.IdInput>, context: BuiltInContext): Promise<AgentReport> {
    const requester = this.#requester(context);
    return requester.inbox.whileAwaited(id, async () => {
      await this.supervisor.stop(await this.supervisor.find(id, requester));
      return (await this.#observe(id, requester, context)).report;
    });
  }

  async cleanup(
    { id, force = false }: Static<typeof Inputs.CleanupInput>,
    context: BuiltInContext,
  ): Promise<AgentReport> {
    const requester = this.#requester(context);
    const { report, worktree } = await this.supervisor.find(id, requester);
    const isInWorktree = (path: string): boolean => worktree !== undefined && isAtOrBelow(path, worktree.path);
    const busyId = hasEnded(report) ? this.supervisor.active.find(({ cwd }) => isInWorktree(cwd))?.id : id;
    if (busyId !== undefined)
      throw new FabricError("agent_running", `Agent ${busyId} is still at work there.`, {
        hint: "Wait for it, or stop it first.",
      });
    if (worktree) await removeWorktree(gitWith(this.supervisor.runners.env), worktree, force || !worktree.isReady);
    await this.#observe(id, requester, context);
    this.supervisor.children.delete(id);
    await this.supervisor.store.remove(id);
    return { ...report, worktreeResult: report.worktreeResult && { ...report.worktreeResult, kept: false } };
  }

  async log({ id, ...query }: Inputs.LogInput, context: BuiltInContext): Promise<LogPage> {
    const requester = this.#requester(context);
    const current = async (): Promise<AgentReport> => (await this.supervisor.find(id, requester)).report;
    return readLog(this.supervisor.store.pathOf(id), query, current, context.signal);
  }

  async logTail(id: string): Promise<string | undefined> {
    const { store } = this.supervisor;
    return (await store.read(id)) && logTail(store.pathOf(id));
  }

  async models({ runner, model }: Static<typeof Inputs.ModelsInput>): Promise<ModelInfo[]> {
    const { models } = await this.supervisor.runners.catalog(this.supervisor.runners.require(runner));
    return models.filter(({ key }) => model === undefined || key === model);
  }

  async self(context: BuiltInContext): Promise<Participant & Identity> {
    const { child } = this.supervisor.requesterOf(context.runId);
    const { depth, lineage } = child?.record.terms ?? rootPolicy(this.services);
    const { directory, config } = this.services;
    return { ...directory.self(context), depth, maxDepth: config.agents.maxDepth, lineage, cwd: context.cwd };
  }

  /** A child that calls `agents.*` releases its slot, since it may go on to wait for its children, if only by polling. */
  #requester({ runId }: BuiltInContext): Requester {
    const requester = this.supervisor.requesterOf(runId);
    requester.child?.slot.release();
    return requester;
  }

  /** Reading a finished child's record consumes its pending notification, and charges its usage to the reader. */
  async #observe(id: string, requester: Requester, context: BuiltInContext): Promise<ChildRecord> {
    const record = await this.supervisor.find(id, requester);
    context.remember(readingOf(record.report, hasEnded(record.report) ? "ended" : undefined));
    if (!requester.child) this.supervisor.children.get(id)?.usageAccount.chargeTo(requester.run);
    if (!hasEnded(record.report)) return record;
    requester.inbox.withdraw(id);
    if (record.durable && !requester.child) await (await this.persistent()).acknowledge(record, requester.run);
    return record;
  }

  async #requireRunning(id: string, requester: Requester): Promise<Child> {
    const child = this.supervisor.runningHere(await this.supervisor.find(id, requester));
    if (child && !child.messages.isOver) return child;
    throw agentEnded(id);
  }
}
