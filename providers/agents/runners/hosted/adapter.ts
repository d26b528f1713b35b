import type { HostedRunner } from "../../model/hosted-runner.js";
import type { Runner } from "../../model/runner.js";

/** Presents a hosted runner as an ordinary one, so that the rest of the host knows one kind. */
export function adaptHosted(hosted: HostedRunner): Runner {
  const { name, tools, capabilities = [] } = hosted;
  const offered = { steer: hosted.steer, followUp: hosted.followUp, sleep: hosted.sleep && hosted.wake };
  return {
    name,
    tools,
    capabilities: [...capabilities, ...(["steer", "followUp", "sleep"] as const).filter((key) => offered[key])],
    answersOnce: true,
    catalog: hosted.catalog?.bind(hosted),
    start: async (launch) => new (await import("./conversation.js")).HostedConversation(hosted, launch),
  };
}
