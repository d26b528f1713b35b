// `workflow.agent` and `council.run`. Each child is an agents.run call of its own, which the gate approves and journals.
import { setMaxListeners } from "node:events";
import { type Static, Type } from "@sinclair/typebox";
import { type BuiltInContext, type BuiltInProvider, defineBuiltInAction } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { Fields, Flag } from "../../../guest-types/fields.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { AgentReport, failureOf } from "../model/report.js";
import { type AgentRequest, REQUEST_FIELDS } from "../model/request.js";

const LAUNCHING = { risk: "agent", positional: ["task"], footprint: () => ({}), transient: () => true } as const;
const NAME_CHARS = 100;

const CouncilInput = Fields({
  ...REQUEST_FIELDS,
  roles: Type.Array(Type.String({ pattern: "\\S" }), { minItems: 1, maxItems: AGENT_LIMITS.children }),
  synthesize: Flag("false gives each role's result, with no merge."),
});

const runChild = (request: AgentRequest, context: BuiltInContext): Promise<AgentReport> =>
  context.call("agents.run", request) as Promise<AgentReport>;

export const workflowAgent = defineBuiltInAction({
  ...LAUNCHING,
  description:
    "agent(task, {label, schema, …}) runs a child agent, and gives its text, or its value with a `schema`. It throws unless the child completes.",
  helper: {
    isGlobal: true,
    declare: (input) => [
      `agent<T = any>(task: string, options: Partial<${input}> & { schema: object }): Promise<T>`,
      `agent(task: string, options?: Partial<${input}> & { schema?: undefined }): Promise<string>`,
      `agent<T = any>(task: string | ${input}, options?: Partial<${input}>): Promise<T>`,
    ],
  },
  input: Fields({ ...REQUEST_FIELDS, label: Type.Optional(Type.String({ description: "Another name for `name`." })) }),
  async run({ label, ...request }, context) {
    const report = await runChild({ name: label?.slice(0, NAME_CHARS), ...request }, context);
    const { id, status, text, value } = report;
    if (status === "completed") return value === undefined ? text : value;
    throw new FabricError("agent_failed", `${failureOf(report)}`, { details: { id, status } });
  },
});

async function runCouncil(
  { task, roles, synthesize = true, ...request }: Static<typeof CouncilInput>,
  context: BuiltInContext,
): Promise<AgentReport | AgentReport[]> {
  // Each member adds a listener to the signal.
  setMaxListeners(0, context.signal);
  const ask = (role: string): Promise<AgentReport> => {
    const brief = `You are one member of a council. Answer on your own, in this role: ${role}\n\n${task}`;
    return runChild({ ...request, name: role.slice(0, NAME_CHARS), task: brief }, context);
  };
  const asked = roles.map(ask);
  // A member that is refused must not cut off the others, whose answers a resumed run replays.
  await Promise.allSettled(asked);
  const reports = await Promise.all(asked);
  if (!synthesize) return reports;
  const failed = reports.find(failureOf);
  if (failed) return failed;
  const answers = reports.map(
    ({ text, value }, at) => `## ${roles[at]}\n\n${value === undefined ? text : JSON.stringify(value)}`,
  );
  const brief = "Merge the council's answers below into one answer to its task. Say where they disagree.";
  const merge = [brief, "# Task", task, "# Answers", ...answers].join("\n\n");
  return runChild({ name: "council", ...request, task: merge }, context);
}

const councilRun = defineBuiltInAction({
  ...LAUNCHING,
  description:
    "Give a task to a child agent for each role, then have one merge their answers. It gives the merge's result, or that of a member that failed: check `status`.",
  helper: {
    declare: (input, output) => [
      // Arguments of type `any` fit the first form, and must not make the result a list.
      `run<A extends ${input} & { synthesize: false }>(args: A): Promise<0 extends 1 & A ? any : Extract<${output}, unknown[]>>`,
      `run(args: ${input} & { synthesize?: true }): Promise<Exclude<${output}, unknown[]>>`,
      `run(args: string | ${input}, options?: Partial<${input}>): Promise<any>`,
    ],
  },
  input: CouncilInput,
  output: Type.Union([AgentReport, Type.Array(AgentReport)]),
  failure: (result: AgentReport | AgentReport[]) => [result].flat().map(failureOf).find(Boolean),
  run: runCouncil,
});

export const COUNCIL: BuiltInProvider = {
  name: "council",
  description: "Several agents' views of one task.",
  actions: { run: councilRun },
};
