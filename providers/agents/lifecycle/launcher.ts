import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import type { NamedAgents } from "../definitions/index.js";
import type { AgentRequest } from "../model/request.js";
import { requireDepth, requireRoomForMessage } from "../policy/validate-request.js";
import { requireCapability } from "../runners/runner-table.js";
import type { Child } from "./child.js";
import { planChild } from "./plan.js";
import { type ChildRecord, RECORD_VERSION } from "./store.js";
import type { AgentSupervisor, Requester } from "./supervisor.js";
import { chargeBudgets, LAUNCHED } from "./usage-account.js";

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
    const { supervisor } = this;
    const { services, runners, store } = supervisor;
    const parent = requester.child?.record;
    const resolved = request.agent === undefined ? { request } : await this.named.resolve(request, parent?.terms);
    await yieldInOrder();
    context.signal.throwIfAborted();
    const { record, prepare } = await planChild({ services, runners, store, ...resolved, parent }, context);
    // Many requests may have waited for the same reply from their runner, so yield between them.
    await yieldInOrder();
    this.#countLaunch(context, requester);
    await prepare();
    return supervisor.start(record, requester);
  }

  /** Continues the conversation of a child that has ended. */
  resume(record: ChildRecord, message: string, context: BuiltInContext, requester: Requester): Child {
    const { supervisor } = this;
    const { report, terms, unsent } = record;
    // This throws if another Fabric is running the child.
    supervisor.runningHere(record);
    requireCapability(supervisor.runners.require(report.runner), "resume", "agents.followUp after a child has ended");
    requireDepth(terms.depth, supervisor.services.config.agents.maxDepth);
    // Unsent messages do not count here: they may fill the queue, and only a launch can empty it.
    requireRoomForMessage([], message);
    this.#countLaunch(context, requester);
    if (!requester.child) supervisor.children.get(report.id)?.usageAccount.chargeTo(requester.run);
    const relaunched = {
      ...record,
      version: RECORD_VERSION,
      owner: supervisor.services.home.owners.self(),
      unsent: [...unsent, message],
      report: { ...report, ...NO_RESULT_YET },
    };
    const child = supervisor.start(relaunched, requester);
    supervisor.detach(child, requester);
    return child;
  }

  #countLaunch(context: BuiltInContext, requester: Requester): void {
    context.signal.throwIfAborted();
    this.supervisor.requireRoom();
    chargeBudgets(requester.runs);
    context.remember(LAUNCHED);
  }
}
