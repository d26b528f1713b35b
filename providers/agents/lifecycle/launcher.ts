// The two ways in which a child is started: from a request, and again from its record.

import type { CallContext } from "../../../guest-types/action.js";
import { ownTurn } from "../../../platform/scheduler/pace.js";
import type { NamedAgents } from "../definitions/index.js";
import type { AgentRequest } from "../model/request.js";
import { judge } from "../policy/judge.js";
import { requireDepth, requireRoomForMessage } from "../policy/validate-request.js";
import { requireCapability } from "../runners/runner-table.js";
import type { Child } from "./child.js";
import { planChild } from "./plan.js";
import { type ChildRecord, RECORD_VERSION } from "./store.js";
import type { AgentSupervisor, Requester } from "./supervisor.js";
import { Budgets, LAUNCHED } from "./usage-account.js";

const NO_RESULT_YET = {
  status: "queued",
  text: "",
  value: undefined,
  error: undefined,
  outcome: undefined,
  denied: undefined,
  worktreeResult: undefined,
} as const;

export class Launcher {
  readonly #budgets = new Budgets();

  constructor(
    private readonly family: AgentSupervisor,
    private readonly named: () => Promise<NamedAgents>,
  ) {}

  async launch(request: AgentRequest, context: CallContext, asker: Requester): Promise<Child> {
    const { family } = this;
    const { services } = family;
    const parent = asker.child?.record;
    const casting = request.agent === undefined ? { request } : await (await this.named()).cast(request, parent?.terms);
    await ownTurn();
    context.signal.throwIfAborted();
    const { record, prepare } = await planChild({ family, ...casting, parent }, context);
    const { worktreeSetup: command } = casting.request;
    if (command?.trim()) {
      const { signal } = context;
      await judge(services, asker.child ?? asker.run, "pi.bash", { command }, signal);
      await services.session?.vet("pi.bash", { command }, { signal });
    }
    // A crowd of requests may have waited for one answer from their runner.
    await ownTurn();
    this.#charge(context, asker);
    await prepare();
    return family.start(record, asker);
  }

  /** Goes on with the conversation of a child that has ended. */
  resume(record: ChildRecord, message: string, context: CallContext, asker: Requester): Child {
    const { family } = this;
    const { report, terms, unsent } = record;
    family.own(record);
    requireCapability(family.runners.require(report.runner), "resume", "agents.followUp after a child has ended");
    requireDepth(terms.depth, family.services.config.agents.maxDepth);
    // What is unsent may fill the queue, and only a launch can empty it.
    requireRoomForMessage([], message);
    this.#charge(context, asker);
    if (!asker.child) family.members.get(report.id)?.bill.chargeTo(asker.run);
    const next = {
      ...record,
      version: RECORD_VERSION,
      owner: family.services.home.owners.self(),
      unsent: [...unsent, message],
      report: { ...report, ...NO_RESULT_YET },
    };
    const child = family.start(next, asker);
    family.detach(child, asker);
    return child;
  }

  #charge(context: CallContext, asker: Requester): void {
    context.signal.throwIfAborted();
    this.family.requireRoom();
    this.#budgets.charge(asker.programs);
    context.remember(LAUNCHED);
  }
}
