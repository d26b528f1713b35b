// Each step is an agents.run of its own through the gate, so it is approved, bounded, journaled and cancelled as one.

import { setMaxListeners } from "node:events";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorCode, errorMessage } from "../../../guest-types/errors.js";
import { addUsage } from "../../../guest-types/usage.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import type { AgentReport } from "../model/report.js";
import type { CompositionResult } from "../model/steps.js";
import { type ChainPlan, fillTemplate, type PlannedStep } from "./chain-plan.js";

/** These are about the run, not about one step. */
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
  // Each step of a group listens to it.
  setMaxListeners(0, context.signal);
  const results: AgentReport[] = [];
  const values = new Map(input === undefined ? [] : ["input", "previous"].map((name) => [name, input]));

  /** All of them end before it does, either way. */
  async function runSteps(
    steps: PlannedStep[],
    appended?: string,
  ): Promise<{ reports: AgentReport[]; error?: string }> {
    // A synthesis that names only the input still needs the outputs.
    const ignoredName = steps[0] === synthesis ? "input" : undefined;
    const settled = await Promise.allSettled(
      // Their turns come before those of their launches, so on resume all are replayed before one can end and make them stale.
      steps.map(async ({ request }) => {
        await yieldInOrder();
        return context.call("agents.run", {
          ...request,
          task: fillTemplate(request.task ?? "", values, appended, ignoredName),
        });
      }),
    );
    const errors = settled.flatMap((one) => (one.status === "rejected" ? [one.reason] : []));
    const ending = errors.find((error) => RUN_ERROR_CODES.includes(errorCode(error)));
    // With no result to keep, it rejects as agents.run does.
    if (ending || (results.length === 0 && errors.length === steps.length)) throw ending ?? errors[0];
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
  const ending = error
    ? { status: "failed" as const, error }
    : { status: "completed" as const, final: reports[0]?.text };
  return { ...ending, results, synthesis: reports[0] };
}
