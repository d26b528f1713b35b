import { Type } from "@sinclair/typebox";
import type { Action, CallContext } from "../../guest-types/action.js";
import { type BuiltInProvider, defineBuiltInAction } from "../../guest-types/built-in.js";
import { cancellation } from "../../guest-types/errors.js";
import { Fields } from "../../guest-types/fields.js";
import { displayActions, LOCAL, type WorkflowRun } from "./display.js";
import { GUEST_ONLY_ACTIONS } from "./guest-only.js";

const BUDGET_TYPE = "budget: { readonly total: number; spent(): number; remaining(): number }";

/** `agent` is the agents provider's action that runs a child for its answer. */
export function createWorkflowProvider(
  agent: Action,
  findRun: (runId: string) => WorkflowRun | undefined,
): BuiltInProvider {
  function runOf({ runId }: CallContext): WorkflowRun {
    const run = findRun(runId);
    if (!run) throw cancellation();
    return run;
  }
  const budget = defineBuiltInAction({
    ...LOCAL,
    description:
      "The tokenBudget and what agents have spent of it. In TypeScript it is an object, with no await: budget.total, budget.spent(), budget.remaining(). No budget is Infinity.",
    pythonDescription:
      "The tokenBudget and what agents have spent of it. It is an object, with no await: budget.total, budget.spent(), budget.remaining(). No budget is math.inf.",
    helper: { adapter: "budget", isGlobal: true, declare: () => [BUDGET_TYPE] },
    input: Fields({}),
    output: Fields({
      total: Type.Optional(Type.Integer()),
      spent: Type.Integer(),
      remaining: Type.Optional(Type.Integer()),
    }),
    run(_, context) {
      const { budget: total, spent } = runOf(context).tokens;
      return Number.isFinite(total) ? { total, spent, remaining: Math.max(0, total - spent) } : { spent };
    },
  });
  return {
    name: "workflow",
    description: "Short forms for work with many agents, and its progress.",
    actions: { agent, ...GUEST_ONLY_ACTIONS, ...displayActions(runOf), budget },
  };
}
