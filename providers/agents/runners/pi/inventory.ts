// The extension that tells which tools Pi has, since Pi's RPC mode has no command for that.

export const INVENTORY_CHANNEL = "fabric-exec/inventory";

export interface ToolSource {
  getAllTools(): { name: string }[];
  getMcpServers(): { name: string }[];
}

interface Pi extends ToolSource {
  on(
    name: "resources_discover",
    handler: (event: unknown, context: { ui: { notify(text: string): void } }) => void,
  ): void;
}

/** A server's tools are unknown until it has connected, so a pattern stands for them. */
export function mcpPattern(server: string): string {
  return `mcp__${server.replace(/\W/g, "_")}__*`;
}

export function toolsOf(pi: ToolSource): string[] {
  return [...pi.getAllTools().map(({ name }) => name), ...pi.getMcpServers().map(({ name }) => mcpPattern(name))];
}

export default function inventory(pi: Pi): void {
  pi.on("resources_discover", (_, { ui }) => ui.notify(INVENTORY_CHANNEL + JSON.stringify(toolsOf(pi))));
}
