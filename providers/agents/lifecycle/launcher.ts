import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import type { NamedAgents } from "../definitions/index.js";
import type { AgentRequest } from "../model/request.js";
import { requireDepth, requireRoomForMessage } from "../policy/validate-request.js";
import { requireCapability } from "../runners/runner-table.js";
import type { Child } from "./child.js";
import { LAUNCHED } from "./launch-budget.js";
import { planChild } from "./plan.js";
import { type ChildRecord, RECORD_VERSION } from "./store.js";
import type { AgentSupervisor, Requester } from "./supervisor.js";
import { chargeBudgets, readingOf, requireTokens } from "./usage-account.js";

const NO_RESULT_YET = {
  status: "queued",
  text: "",
  value: undefined,
  error: undefined,
  outcome: undefined,
  denied: undefined,
  worktreeResult: undefined,
} as const;

/** Starts a child: from a request (resolve, plan, approve, charge, start), or again from its record. */
export class Launcher {
  constructor(
    private readonly supervisor: AgentSupervisor,
    private readonly named: NamedAgents,
  ) {}

  async launch(request: AgentRequest, context: BuiltInContext, requester: Requester): Promise<Child> {
    return this.supervisor.start(await this.plan(request, context, requester), requester);
  }

  /** Does all but the start. `vet` may refuse the request, once its named agent has filled it in. */
  async plan(
    request: AgentRequest,
    context: BuiltInContext,
    requester: Requester,
    vet?: (request: AgentRequest) => void,
  ): Promise<ChildRecord> {
    const { services, runners, store } = this.supervisor;
    const parent = requester.child?.record;
    const resolved = request.agent === undefined ? { request } : await this.named.resolve(request, parent?.terms);
    vet?.(resolved.request);
    await yieldInOrder();
    context.signal.throwIfAborted();
    const { record, prepare } = await planChild({ services, runners, store, ...resolved, parent }, context);
    // Many requests may have waited for the same reply from their runner, so yield between them.
    await Promise.all([yieldInOrder(), this.supervisor.countTokens(requester)]);
    record.tokenBudget = this.#countLaunch(record, context, requester);
    await prepare();
    return record;
  }

  /** Gives the record with which a child that has ended continues its conversation. */
  planFollowUp(record: ChildRecord, message: string, context: BuiltInContext, requester: Requester): ChildRecord {
    const { supervisor } = this;
    const { report, terms, unsent } = record;
    // This throws if another Fabric is running the child.
    supervisor.runningHere(record);
    requireCapability(supervisor.runners.require(report.runner), "resume", "agents.followUp after a child has ended");
    requireDepth(terms.depth, supervisor.services.config.agents.maxDepth);
    // Unsent messages do not count here: they may fill the queue, and only a launch can empty it.
    requireRoomForMessage([], message);
    const tokenBudget = this.#countLaunch(record, context, requester);
    if (!requester.child) supervisor.children.get(report.id)?.usageAccount.chargeTo(requester.run);
    return {
      ...record,
      tokenBudget,
      version: RECORD_VERSION,
      owner: supervisor.services.home.owners.self(),
      unsent: [...unsent, message],
      report: { ...report, ...NO_RESULT_YET },
    };
  }

  /** Gives the tokens that are left, if there is a budget. */
  #countLaunch({ report }: ChildRecord, context: BuiltInContext, requester: Requester): number | undefined {
    context.signal.throwIfAborted();
    this.supervisor.requireRoom();
    chargeBudgets(requester.runs);
    context.remember(LAUNCHED);
    context.remember(readingOf(report, "started"));
    return requireTokens(requester.runs);
  }
}
