// The inputs and the result of agents.parallel, agents.chain and agents.runChain.
import { type Static, Type } from "@sinclair/typebox";
import { Choice, Fields } from "../../../guest-types/fields.js";
import { AgentReport } from "./report.js";
import { REQUEST_FIELDS, Text } from "./request.js";

const STEP_COUNT = { minItems: 1, maxItems: 1000 };

const Pair = Type.Array(Type.String(), { minItems: 2, maxItems: 2, description: "[agent, task]" });
const STEP_FIELDS = {
  ...REQUEST_FIELDS,
  task: Type.Optional(
    Type.String({
      ...REQUEST_FIELDS.task,
      description: "May use {input}, {previous} and {<as>}. With none of them, the previous output is appended.",
    }),
  ),
};
const StepForms = Type.Union([Pair, Fields(STEP_FIELDS)]);
/** A schema that contains steps needs these options, which declare a step's many fields once. */
export const WITH_STEP = { $defs: { Step: StepForms } };
const Step = Type.Unsafe<Static<typeof StepForms>>({ $ref: "#/$defs/Step" });
const Steps = Type.Array(Step, STEP_COUNT);
const Stage = Type.Union([
  Pair,
  Fields({
    ...STEP_FIELDS,
    parallel: Type.Optional(Steps),
    as: Type.Optional(Type.String({ pattern: "^[\\p{L}_][\\p{L}\\d_-]*$", description: "Names its output." })),
  }),
]);

const input = Text("The text for {input}.");
const synthesize = Type.Optional(
  Type.Union([Type.String(), Step], { description: "An agent that gets all outputs, and gives `final`." }),
);

export const ParallelInput = Fields(
  {
    tasks: Type.Array(Step, { ...STEP_COUNT, "x-aliases": ["steps"] }),
    input,
    synthesize,
  },
  WITH_STEP,
);
export const Chain = Fields(
  { steps: Type.Array(Stage, { ...STEP_COUNT, "x-aliases": ["tasks"] }), input, synthesize },
  WITH_STEP,
);
export const SavedChainInput = Fields({ name: Type.String({ "x-aliases": ["chain", "preset"] }), input });

export const CompositionResult = Fields({
  status: Choice(["completed", "failed"]),
  results: Type.Array(AgentReport, { description: "One for each step that was tried, in order." }),
  final: Text("The synthesis, or else the last output. Absent after a failure."),
  synthesis: Type.Optional(AgentReport),
  error: Type.Optional(Type.String()),
});

export type Stage = Static<typeof Stage>;
export type Chain = Static<typeof Chain>;
export type CompositionResult = Static<typeof CompositionResult>;
