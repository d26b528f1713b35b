// The tools that a child's model sees and the host runs. Each call passes the gate as the child's.
import type { AgentDependencies } from "../dependencies.js";
import type { RunningChild } from "../lifecycle/interfaces.js";
import type { HostTool } from "../model/runner.js";
import { delegationTool } from "./delegation-tool.js";
import { fabricTool } from "./fabric-tool.js";
import { forwardedTool } from "./forwarded-actions.js";

export function hostToolsOf(child: RunningChild, services: AgentDependencies): HostTool[] {
  const { offersFabric, lent: forwarded = [], terms } = child.record;
  const tools = [
    ...(offersFabric ? [fabricTool(child, services)] : []),
    ...(terms.delegation?.agents.length ? [delegationTool(child, terms.delegation, services)] : []),
    ...forwarded.map((action) => forwardedTool(child, action, services)),
  ];
  let runningCalls = 0;
  return tools.map((tool) => ({
    ...tool,
    async run(input, signal) {
      runningCalls++;
      try {
        return await child.notingDenial(tool.run(input, AbortSignal.any([signal, child.signal])));
      } finally {
        // The call may have released the child's slot, and its model may continue only with one.
        if (--runningCalls === 0) await child.slot.acquire();
      }
    },
  }));
}
