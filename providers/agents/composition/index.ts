// The actions that combine agents. Their handlers load on first use.
import type { Actions } from "../../../guest-types/action.js";
import { type BuiltInContext, defineBuiltInAction } from "../../../guest-types/built-in.js";
import { onFirstUse } from "../../../platform/async.js";
import type { Definition } from "../definitions/definition.js";
import { Chain, CompositionResult, ParallelInput, SavedChainInput } from "../model/steps.js";
import type { AgentPolicy } from "../policy/policy.js";

/** Gives the policy of the child that makes a call, or undefined for the root. */
export type PolicyLookup = (context: BuiltInContext) => AgentPolicy | undefined;

const COMMON = {
  risk: "agent",
  output: CompositionResult,
  footprint: () => ({}),
  transient: () => true,
  failure: ({ error }: CompositionResult) => error,
} as const;

export function compositionActions(definitions: () => Promise<Definition[]>, policyOf: PolicyLookup): Actions {
  const load = onFirstUse(async () => new (await import("./composer.js")).Composer(definitions, policyOf));
  /** A composition waits for its steps, so the run's deadline pauses at once, as it does for agents.run. */
  function composer(context: BuiltInContext) {
    context.extendDeadline({ pastMaximum: true });
    return load();
  }
  return {
    parallel: defineBuiltInAction({
      ...COMMON,
      description: "Run agents side by side, and have another merge their answers. A failure resolves: check `status`.",
      positional: ["tasks"],
      input: ParallelInput,
      run: async ({ tasks, ...rest }, context) =>
        (await composer(context)).parallel({ ...rest, steps: tasks }, context),
    }),
    chain: defineBuiltInAction({
      ...COMMON,
      description:
        "Run agents in turn, each on the output of the last. A failure stops it and resolves: check `status`.",
      positional: ["steps"],
      input: Chain,
      run: async (chain, context) => (await composer(context)).chain(chain, context),
    }),
    runChain: defineBuiltInAction({
      ...COMMON,
      description: "Run a saved chain from agents.definitions.",
      positional: ["name", "input"],
      input: SavedChainInput,
      run: async ({ name, input }, context) => (await composer(context)).savedChain(name, input, context),
    }),
  };
}
