// A child's fabric_exec runs in the root's Fabric, so one gate, one journal and one set of slots serve every depth.
import { isRecord } from "../../../guest-types/json-schema.js";
import type { AgentDependencies } from "../dependencies.js";
import { slotOf } from "../handoff/slot.js";
import type { RunningChild } from "../lifecycle/interfaces.js";
import type { HostTool } from "../model/runner.js";
import { ceilingIn } from "../policy/ceiling.js";
import { withOwnAdvice } from "./host-shell.js";

export function fabricTool(child: RunningChild, services: AgentDependencies): HostTool {
  const { name, description, inputSchema } = services.tool(child.kernel);
  const { background: _, ...properties } = inputSchema.properties ?? {};
  const ownRuns = new Set<unknown>();

  function requireOwnForegroundRun(input: Record<string, unknown>): void {
    if (input.background)
      throw new Error("A child agent cannot run a program in the background. Send it without `background`.");
    if (input.resume && !ownRuns.has(input.resume)) throw new Error("A child agent can resume only its own runs.");
  }

  return {
    name,
    description,
    inputSchema: { ...inputSchema, properties, additionalProperties: true },
    ...child.record.presentation,
    async run(input, signal) {
      requireOwnForegroundRun(isRecord(input) ? input : {});
      const { writePolicy, tools, actor } = child.record.terms;
      const mayRunCommands = (!writePolicy || writePolicy.shell === "unconfined") && (!tools || tools.includes("bash"));
      const isNativeAllowed =
        !actor?.requires.length && (ceilingIn(child.record.terms, services)?.allowsNative ?? true);
      const refusal = `${name} runs without a sandbox here, so an agent that may not run unconfined commands cannot use it. Use the other tools.`;
      const nativeRefusal = mayRunCommands && isNativeAllowed ? undefined : refusal;
      const { runId, denials, ...answer } = await services.exec(input, child, { signal, nativeRefusal });
      ownRuns.add(runId);
      for (const denial of denials) child.noteDenial(denial);
      const needsConclusion = slotOf(child).scheduled?.runId === runId;
      return { ...answer, text: withOwnAdvice(child, answer.text), ...(needsConclusion && { needsConclusion }) };
    },
  };
}
