import { Type } from "@sinclair/typebox";
import { type Actions, type CallContext, defineAction } from "../../../guest-types/action.js";
import { Fields } from "../../../guest-types/fields.js";
import type { AgentServices } from "../../../host/wiring/agents.js";
import { type ChainPlan, fillIn, planChain, planGroup, stepsOf } from "../composition/chain-plan.js";
import { runChain } from "../composition/run-chain.js";
import type { Child } from "../lifecycle/child.js";
import type { NamedControl } from "../model/definitions.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";
import { AgentReport } from "../model/report.js";
import type { AgentRequest } from "../model/request.js";
import type { Composed } from "../model/steps.js";
import type { AgentPolicy } from "../policy/policy.js";
import { invalidRequest } from "../policy/validate-request.js";
import { Definer } from "./define.js";
import { argKeyOf, type Definition, type ResolvedRequest } from "./definition.js";
import { DefinitionStore } from "./definition-store.js";
import { infoOf, listed } from "./listing.js";
import { requireDefinition } from "./look-up.js";
import { requireTrust, resolveRequest } from "./resolve-request.js";
import type { KeyPath } from "./yaml-source.js";

function subagentAction(definition: Definition) {
  const key = argKeyOf(definition);
  const { name, description, promptTemplate = `{${key}}` } = definition;
  return defineAction({
    description: description || `Give a task to the agent "${name}".`,
    risk: "agent",
    positional: [key],
    input: Fields({ [key]: Type.String({ "x-aliases": ["text", "task", "prompt", "input"] }) }),
    output: AgentReport,
    forward: (args) => ({
      ref: "agents.run",
      args: { agent: name, task: fillIn(promptTemplate, new Map([[key, `${args[key]}`]])) },
    }),
  });
}

const badArgument = (keys: KeyPath, complaint: string): Error => invalidRequest(`${keys.join(".")} ${complaint}.`);

/** Definitions, and the actions that use them. */
export class NamedAgents implements NamedControl {
  readonly #library: DefinitionStore;
  readonly #definer: Definer;
  #subagents = { key: "", actions: {} as Actions };

  constructor(private readonly services: AgentServices) {
    this.#library = new DefinitionStore(services);
    this.#definer = new Definer(this.#library, services);
  }

  /** `caller` is absent for the root. */
  async cast(request: AgentRequest, caller: AgentPolicy | undefined): Promise<ResolvedRequest> {
    const all = await this.#library.all();
    const definition = requireDefinition(all, `${request.agent}`, "agent", caller?.delegation?.folder);
    return resolveRequest(request, definition, { all, files: this.#library.files, registry: this.services.registry });
  }

  definitions: NamedControl["definitions"] = async (name) => {
    const all = await this.#library.all();
    return listed(all)
      .filter((one) => name === undefined || one.name === name)
      .map((one) => {
        const prompt = [one.basePrompt, one.request.systemPrompt].filter(Boolean).join("\n\n");
        return { ...infoOf(one, all), systemPrompt: name === undefined ? undefined : prompt };
      });
  };

  define: NamedControl["define"] = async (args, context) => {
    const info = await this.#definer.define(args, context);
    // A call by ref lists a provider anew only if it finds no action.
    await this.services.registry.entries.find(({ path }) => path === "subagent")?.refresh();
    return info;
  };

  previewDefine: NamedControl["previewDefine"] = (args) => this.#definer.preview(args);

  parallel: NamedControl["parallel"] = ({ tasks, ...rest }, context) => this.#perform(planGroup(tasks, rest), context);

  chain: NamedControl["chain"] = (chain, context) => this.#perform(planChain(chain, badArgument), context);

  runChain: NamedControl["runChain"] = async ({ name, input }, context) => {
    const preset = requireDefinition(await this.#library.all(), name, "chain");
    requireTrust(preset);
    return this.chain({ steps: [], ...preset.chain, input }, context);
  };

  async subagents(): Promise<Actions> {
    const all = await this.#library.all();
    // A broken one keeps its action, which then says what is wrong with it.
    const agents = listed(all).filter(({ kind, name, folder }) => kind === "agent" && name !== folder);
    const key = JSON.stringify(agents.map((one) => [one.name, one.description, one.argKey, one.promptTemplate]));
    if (key !== this.#subagents.key) {
      const actions = Object.fromEntries(agents.toReversed().map((one) => [one.name, subagentAction(one)]));
      this.#subagents = { key, actions };
    }
    return this.#subagents.actions;
  }

  async #perform(score: ChainPlan, context: CallContext): Promise<Composed> {
    const all = await this.#library.all();
    const folder = (context.agent as Child | undefined)?.record.terms.delegation?.folder;
    const steps = stepsOf(score);
    requireWithin("The composition", steps.length, "steps", AGENT_LIMITS.children);
    for (const { request, keys } of steps) {
      if (request.agent !== undefined) requireTrust(requireDefinition(all, request.agent, "agent", folder), request);
      else if (request.task === undefined) throw badArgument(keys, "needs an `agent` or a `task`");
    }
    return runChain(score, context);
  }
}
