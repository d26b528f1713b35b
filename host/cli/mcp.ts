import { oneLine } from "../../guest-types/clip.js";
import type { Approve } from "../gate/authority.js";
import { type FabricFlags, fabricOptions, withFabric } from "./options.js";
import { inert, tell } from "./terminal.js";

export async function mcpCommand(flags: FabricFlags): Promise<void> {
  let ask: Approve | undefined;
  const approve: Approve = (request, options) => ask?.(request, options) ?? "nobody";
  const options = { ...fabricOptions(flags), approve, runsAskApart: true, onResultWaiting() {} };
  await withFabric(options, async (fabric, signal) => {
    // The checker and the sandbox start while the SDK loads.
    fabric.warm();
    const { ToolServer } = await import("../mcp-server/server.js");
    const server = new ToolServer(fabric);
    ask = server.approve;
    if (process.stdin.isTTY) tell("Serving MCP on standard input and output. An MCP client should start this command.");
    await server.serve(signal, (error) => tell(`fabric-exec: ${inert(oneLine(error.message, 300))}`));
  });
}
