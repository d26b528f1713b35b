// `prewalk.plan`. The executor does not see the first model's reasoning, so the plan must be written down.
import { type Static, Type } from "@sinclair/typebox";
import { type BuiltInProvider, defineBuiltInAction } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { Fields } from "../../../guest-types/fields.js";

const Item = Type.String({ pattern: "\\S", maxLength: 4000 });
const Items = Type.Union([Type.Array(Item, { minItems: 1, maxItems: 100 }), Item]);
const Plan = Fields({
  outcome: Item,
  steps: Items,
  verification: Items,
  risks: Type.Optional(Type.Union([Type.Array(Item, { maxItems: 100 }), Type.String({ maxLength: 4000 })])),
});

export const PLAN_CALL =
  "call prewalk.plan({outcome, steps, verification, risks}) in a program: `outcome` is a text, and the others are lists of texts. Name the files of each step, and the commands that verify the work.";

function planText({ outcome, steps, verification, risks = [] }: Static<typeof Plan>): string {
  const sections = Object.entries({ Steps: steps, Verification: verification, Risks: risks })
    .filter(([, items]) => items.length > 0)
    .map(([title, items]) => [`${title}:`, items].flat().join("\n- "));
  return [`Outcome: ${outcome}`, ...sections].join("\n\n");
}

export function planProvider(record: (plan: string) => void): BuiltInProvider {
  const plan = defineBuiltInAction({
    description: "Write down the plan for the model that finishes the work. It replaces an earlier plan.",
    risk: "read",
    input: Plan,
    output: Fields({ recorded: Type.Literal(true) }),
    footprint: () => ({}),
    isNeverReplayed: true,
    run(given, { agent }) {
      if (agent) throw new FabricError("unsupported", "Only the root's model can give prewalk's plan.");
      record(planText(given));
      return { recorded: true };
    },
  });
  return { name: "prewalk", description: "The plan for prewalk's executor.", actions: { plan } };
}
