// A child as other participants see and reach it.
import { FabricError } from "../../../guest-types/errors.js";
import type { Member } from "../../../guest-types/mesh/directory.js";
import { isRestricted } from "../policy/policy.js";
import type { RunningChild } from "./interfaces.js";
import type { MessageLoop } from "./message-loop.js";

export const STOPPED = "It was stopped.";

export function agentEnded(id: string): FabricError {
  return new FabricError("agent_ended", `Agent ${id} has ended.`, {
    hint: "agents.followUp continues its conversation.",
  });
}

export function memberOf(child: RunningChild, messages: MessageLoop, finished: () => Promise<void>): Member {
  const { report, terms, offersFabric } = child.record;
  const { answersOnce, capabilities: declared } = child.runner;
  const followUp = !answersOnce || declared.includes("followUp");
  const offered = { steer: declared.includes("steer"), followUp, stop: true, fabric: offersFabric };
  const capabilities = Object.entries(offered).flatMap(([name, isOffered]) => (isOffered ? name : []));
  return {
    id: child.id,
    kind: "agent",
    parentId: report.parentId,
    scope: terms.scope,
    isRestricted: isRestricted(terms),
    // A restricted child could otherwise have an agent with more rights do its work.
    keepsToLineage: isRestricted(terms) || !terms.recursive,
    state() {
      const { name, status, runner, cwd, model, thinking, currentTool, turns, toolCalls, usage } = report;
      const activity = { currentTool, turns, toolCalls, usage };
      return {
        name,
        status,
        capabilities,
        runner,
        transport: report.transport ?? "process",
        cwd,
        model,
        thinking,
        sessionId: report.runnerSessionId,
        ...activity,
      };
    },
    receive({ delivery, envelope }, onRead) {
      if (messages.isOver) throw agentEnded(child.id);
      messages[delivery](envelope, onRead);
    },
    async stop() {
      child.end("stopped", STOPPED);
      await finished();
      return undefined;
    },
  };
}
