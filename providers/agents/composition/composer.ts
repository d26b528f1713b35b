import type { BuiltInContext } from "../../../guest-types/built-in.js";
import type { Definition } from "../definitions/definition.js";
import { requireDefinition } from "../definitions/look-up.js";
import { requireTrust } from "../definitions/resolve-request.js";
import type { KeyPath } from "../definitions/yaml-source.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";
import type { Chain, CompositionResult } from "../model/steps.js";
import { invalidRequest } from "../policy/validate-request.js";
import { type ChainPlan, planChain, planGroup, stepsOf } from "./chain-plan.js";
import type { PolicyLookup } from "./index.js";
import { runChain } from "./run-chain.js";

const badArgument = (keys: KeyPath, problem: string): Error => invalidRequest(`${keys.join(".")} ${problem}.`);

/** Plans a composition and checks every step against the definitions, before any step is launched. */
export class Composer {
  constructor(
    private readonly definitions: () => Promise<Definition[]>,
    private readonly policyOf: PolicyLookup,
  ) {}

  parallel(group: Chain, context: BuiltInContext): Promise<CompositionResult> {
    return this.#run(planGroup(group), context);
  }

  chain(chain: Chain, context: BuiltInContext): Promise<CompositionResult> {
    return this.#run(planChain(chain, badArgument), context);
  }

  async savedChain(name: string, input: string | undefined, context: BuiltInContext): Promise<CompositionResult> {
    const saved = requireDefinition(await this.definitions(), name, "chain");
    requireTrust(saved);
    return this.chain({ steps: [], ...saved.chain, input }, context);
  }

  async #run(plan: ChainPlan, context: BuiltInContext): Promise<CompositionResult> {
    const folder = this.policyOf(context)?.delegation?.folder;
    const all = await this.definitions();
    const steps = stepsOf(plan);
    requireWithin("The composition", steps.length, "steps", AGENT_LIMITS.children);
    for (const { request, keys } of steps) {
      if (request.agent !== undefined) requireTrust(requireDefinition(all, request.agent, "agent", folder), request);
      else if (request.task === undefined) throw badArgument(keys, "needs an `agent` or a `task`");
    }
    return runChain(plan, context);
  }
}
