import { escapeControls } from "../../../platform/terminal.js";
import { oneLine } from "../../../platform/values/clip.js";
import type { Approve } from "../../model/approval.js";
import { createFabric } from "../../wiring/fabric.js";
import { type FabricFlags, fabricOptions, withFabric } from "../options.js";
import { printErr } from "../terminal.js";

export async function mcpCommand(flags: FabricFlags): Promise<void> {
  const cwd = flags.cwd ?? (process.env.CLAUDE_PROJECT_DIR || undefined);
  let ask: Approve | undefined;
  const approve: Approve = (request, options) => ask?.(request, options) ?? "nobody";
  // Mail is taken when a result is built, since no server can start a turn of its client's model.
  const participant = { name: "MCP client", onMail() {} };
  const options = {
    ...fabricOptions({ ...flags, cwd }),
    approve,
    participant,
    runsAskApart: true,
    onResultWaiting() {},
  };
  await withFabric(options, async (initial, signal) => {
    const { ToolServer, Workspaces } = await import("../../mcp-server/server.js");
    const workspaces = new Workspaces({
      initial,
      isExplicit: flags.cwd !== undefined,
      followsRoots: cwd === undefined,
      open: (folder) => createFabric({ ...options, cwd: folder }),
    });
    const server = new ToolServer(workspaces);
    ask = server.approve;
    if (process.stdin.isTTY)
      printErr("Serving MCP on standard input and output. An MCP client should start this command.");
    await server
      .serve(signal, (error) => printErr(`fabric-exec: ${escapeControls(oneLine(error.message, 300))}`))
      .finally(() => workspaces.close());
    // A client that only lists the tools never sees this error, so it also goes to the client's log.
    workspaces.requireUsable();
  });
}
