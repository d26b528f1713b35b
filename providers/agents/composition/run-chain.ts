// Runs a plan. Each step is its own agents.run call, so the gate approves, limits, journals and cancels it.
import { setMaxListeners } from "node:events";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorCode, errorMessage } from "../../../guest-types/errors.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import { addUsage } from "../../../platform/values/usage.js";
import type { AgentReport } from "../model/report.js";
import type { CompositionResult } from "../model/steps.js";
import { type ChainPlan, fillTemplate, type PlannedStep } from "./chain-plan.js";

/** An error with one of these codes concerns the whole run, so it is rethrown and not reported as a failed step. */
const RUN_ERROR_CODES = ["cancelled", "indeterminate", "resume_failed"];

function sections(reports: AgentReport[]): string {
  return reports.map(({ name, text }, at) => `## ${at + 1}. ${name}\n\n${text}`).join("\n\n");
}

function neverLaunched({ request, keys }: PlannedStep, error: unknown, cwd: string): AgentReport {
  const { agent, name = agent ?? keys.join("."), runner = "" } = request;
  const empty = { id: "", text: "", usage: addUsage(), turns: 0, toolCalls: 0, depth: 0 };
  return { ...empty, name, agent, runner, cwd, status: "failed", error: errorMessage(error) };
}

export async function runChain(
  { stages, synthesis, input }: ChainPlan,
  context: BuiltInContext,
): Promise<CompositionResult> {
  // Each step of a group adds a listener to the signal.
  setMaxListeners(0, context.signal);
  const results: AgentReport[] = [];
  const values = new Map(input === undefined ? [] : ["input", "previous"].map((name) => [name, input]));

  /** Runs steps concurrently, and waits for all of them even if one fails. */
  async function runSteps(
    steps: PlannedStep[],
    appended?: string,
  ): Promise<{ reports: AgentReport[]; error?: string }> {
    // A synthesis that names only the input still needs the outputs.
    const ignoredName = steps[0] === synthesis ? "input" : undefined;
    const settled = await Promise.allSettled(
      // These yields are queued before any launch, so a resume replays all steps before one ends and makes them stale.
      steps.map(async ({ request }) => {
        await yieldInOrder();
        return context.call("agents.run", {
          ...request,
          task: fillTemplate(request.task ?? "", values, appended, ignoredName),
        });
      }),
    );
    const errors = settled.flatMap((one) => (one.status === "rejected" ? [one.reason] : []));
    const runError = errors.find((error) => RUN_ERROR_CODES.includes(errorCode(error)));
    // If no step has a result to keep, the composition rejects as agents.run does.
    if (runError || (results.length === 0 && errors.length === steps.length)) throw runError ?? errors[0];
    const reports = settled.map((one, at) =>
      one.status === "fulfilled"
        ? (one.value as AgentReport)
        : neverLaunched(steps[at] as PlannedStep, one.reason, context.cwd),
    );
    const at = reports.findIndex(({ status }) => status !== "completed");
    const failed = reports[at];
    const error = failed && `${steps[at]?.keys.join(".")} (${failed.name}) ended as ${failed.status}: ${failed.error}`;
    return { reports, error };
  }

  for (const { steps, isGroup, as } of stages) {
    const { reports, error } = await runSteps(steps, values.get("previous"));
    results.push(...reports);
    if (error) return { status: "failed", error, results };
    const output = isGroup ? sections(reports) : (reports[0] as AgentReport).text;
    values.set("previous", output);
    if (as !== undefined) values.set(as, output);
  }
  if (!synthesis) return { status: "completed", final: values.get("previous"), results };
  const { reports, error } = await runSteps([synthesis], sections(results));
  if (error) return { status: "failed", error, results, synthesis: reports[0] };
  return { status: "completed", final: reports[0]?.text, results, synthesis: reports[0] };
}
