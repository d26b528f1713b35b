// The tool by which an agent with `subagents` directs them. It only makes `agents.*` calls, which pass through the gate.
import type { Static } from "@sinclair/typebox";
import { Choice, Fields } from "../../../guest-types/fields.js";
import type { AgentDependencies } from "../dependencies.js";
import type { RunningChild } from "../lifecycle/interfaces.js";
import { type AgentReport, hasEnded, lateResultText } from "../model/report.js";
import { Text } from "../model/request.js";
import type { HostTool } from "../model/runner.js";
import { DELEGATION_TOOL, type Delegation } from "../policy/policy.js";

const Input = Fields({
  action: Choice(["start", "status", "wait", "message", "interrupt", "close"]),
  agent: Text("For start: the subagent's name."),
  task: Text("For start: all that it needs to know."),
  id: Text("For every other action: the id that start gave."),
  message: Text("For message, and for interrupt if it is to go on."),
});

const DESCRIPTION = [
  "Delegate to a subagent. start gives a run's id at once, and wait its result. status does not wait.",
  "message tells a run more, also after it has ended. interrupt cuts its turn short. close stops it. The subagents:",
].join(" ");

export function delegationTool(child: RunningChild, { agents }: Delegation, services: AgentDependencies): HostTool {
  async function runAction({ action, agent, task, id, message }: Static<typeof Input>, signal: AbortSignal) {
    const call = async <Result = AgentReport>(name: string, args: object) =>
      (await services.call(`agents.${name}`, args, child, { signal })).value as Result;
    if (action === "start") return call("spawn", { agent, task, queue: true });
    if (action === "interrupt") return call(action, { id, message });
    if (action !== "message") return call(action === "close" ? "stop" : action, { id });
    // `agents.list` is used because `agents.status` would consume the pending result of a child that has ended.
    const children = await call<AgentReport[]>("list", {});
    const isRunning = children.some((report) => report.id === id && !hasEnded(report));
    return call(isRunning ? "steer" : "followUp", { id, message });
  }

  const subagentLines = agents.map(({ name, description }) => `- ${name}${description && `: ${description}`}`);
  return {
    name: DELEGATION_TOOL,
    description: [DESCRIPTION, ...subagentLines].join("\n"),
    inputSchema: Input,
    async run(input, signal) {
      const report = await runAction(input as Static<typeof Input>, signal);
      const { id, name, status } = report;
      const text = hasEnded(report) ? lateResultText(report) : JSON.stringify({ id, name, status });
      return { text, images: [], isError: false };
    },
  };
}
