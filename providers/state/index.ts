import { type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { Fields } from "../../guest-types/fields.js";
import type { StateHandlers } from "./handlers.js";
import type { StateHome } from "./log.js";
import * as Schemas from "./schemas.js";

const LOG = ["state:log"];

/** The output of a command that has confirmed its claim is of no use to the model. */
function verificationView({ results, failures, certificate, ...rest }: Schemas.Verification): unknown {
  const shown = results.map(({ output, ...result }) =>
    result.status === "confirmed" ? result : { ...result, output },
  );
  return { ...rest, results: shown, failures, certificate };
}

export interface StateProvider extends BuiltInProvider {
  head(): Promise<Schemas.Transition | undefined>;
}

/** Only the actions' definitions load at start. Their handlers load on the first call. */
export function createStateProvider(home: StateHome, warn: (error: unknown) => void): StateProvider {
  let loading: Promise<StateHandlers> | undefined;
  const load = (): Promise<StateHandlers> =>
    (loading ??= import("./handlers.js").then(({ StateHandlers }) => new StateHandlers(home, warn)));
  const reading = { risk: "read", footprint: () => ({ reads: LOG }) } as const;
  const writing = { risk: "write", footprint: () => ({ writes: LOG }) } as const;
  const executing = { risk: "execute", isApprovedByNestedCalls: true } as const;
  return {
    name: "state",
    description: "A log of claims about the work, each with commands that check it.",
    head: async () => (await load()).log.latest("transition", 1)[0],
    close: async () => (await loading)?.log.close(),
    actions: {
      transition: defineBuiltInAction({
        ...writing,
        description: "Record a claim, which becomes the head. Its evidence is not run until state.verify.",
        input: Schemas.TransitionInput,
        output: Fields({ event: Schemas.Transition, head: Schemas.Transition }),
        run: async (args, context) => (await load()).transition(args, context),
      }),
      get: defineBuiltInAction({
        ...reading,
        description: "Give the head, the goal, the recorded complexity, and the head's certificate if it has one.",
        input: Fields({}),
        output: Schemas.Summary,
        run: async () => (await load()).get(),
      }),
      history: defineBuiltInAction({
        ...reading,
        description: "Give the latest transitions, oldest first, with their certifications.",
        input: Schemas.HistoryInput,
        output: Schemas.History,
        run: async (args) => (await load()).history(args),
      }),
      verify: defineBuiltInAction({
        ...executing,
        description: "Run the head's evidence, in order. A claim with no evidence is not certified.",
        input: Schemas.VerifyInput,
        output: Schemas.Verification,
        footprint: () => ({ writes: LOG, unknown: true }),
        view: verificationView,
        run: async (args, context) => (await load()).verify(args, context),
      }),
      goal: defineBuiltInAction({
        ...writing,
        description: "Set the goal: a command that exits with 0 once the work is done.",
        positional: ["check"],
        input: Schemas.GoalInput,
        output: Schemas.Goal,
        run: async (args, context) => (await load()).setGoal(args, context),
      }),
      checkGoal: defineBuiltInAction({
        ...executing,
        description: "Run the goal's command.",
        input: Schemas.CheckGoalInput,
        output: Schemas.GoalResult,
        footprint: () => ({ reads: LOG, unknown: true }),
        run: async ({ timeoutMs }, context) => (await load()).checkGoal(timeoutMs, context),
      }),
      complexity: defineBuiltInAction({
        ...reading,
        description:
          "Count the files' decision points, against what transitions have recorded. By default, all that have been.",
        positional: ["files"],
        input: Schemas.ComplexityInput,
        output: Schemas.Complexity,
        run: async ({ files }, context) => (await load()).complexity(files, context),
      }),
    },
  };
}
