// Full code mode: the model sees `fabric_exec`, and besides it only the tools that a program cannot call.
import type { ExtensionAPI, ExtensionContext, ToolLoadout } from "@earendil-works/pi-coding-agent";
import { TOOL_NAME } from "../../guest-types/tool-name.js";

/** Pi enables these tools for its MCP servers. Programs replace them, and they would bypass the gate. */
export const SUPERSEDED_TOOLS = ["codemode", "tool_search"];
const SUPERSEDED_SECTIONS = ["codemode", "mcp_servers"];

function isHidden(name: string, exposure: string): boolean {
  return exposure !== "model-only" || SUPERSEDED_TOOLS.includes(name);
}

export function hiddenTools(loadout: ToolLoadout): string[] {
  return loadout.declared.map(({ name }) => name).filter((name) => isHidden(name, loadout.getExposure(name)));
}

export function enforceCodeMode(pi: ExtensionAPI, isOn: () => boolean): void {
  pi.on("before_agent_start", ({ systemPromptOptions: { sections } }) => {
    // Pi's handlers that write these sections may run after this one, so deleting them would not do.
    for (const name of isOn() ? SUPERSEDED_SECTIONS : [])
      Object.defineProperty(sections, name, { enumerable: false, writable: true, configurable: true });
  });
  // Pi would still run a hidden tool if the model called it.
  pi.on("tool_call", ({ toolName, parentToolCallId }) => {
    if (parentToolCallId !== undefined || toolName === TOOL_NAME || !isOn()) return undefined;
    const tool = pi.getAllTools().find(({ name }) => name === toolName);
    if (!tool || !isHidden(toolName, tool.exposure)) return undefined;
    return { block: true, reason: `${toolName} cannot be called directly. Write a ${TOOL_NAME} program instead.` };
  });
}

/** Applies `schema.mode` to the model's calls of other tools. `refusalOf` gives the reason to block one, if there is any. */
export function guardDirectCalls(
  pi: ExtensionAPI,
  refusalOf: (tool: string, ctx: ExtensionContext) => Promise<string | undefined>,
): void {
  pi.on("tool_call", async ({ toolName, parentToolCallId }, ctx) => {
    if (parentToolCallId !== undefined || toolName === TOOL_NAME) return undefined;
    const reason = await refusalOf(toolName, ctx);
    return reason === undefined ? undefined : { block: true, reason };
  });
}
