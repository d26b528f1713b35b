import type { Provider } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import type { McpHost } from "./connection.js";
import type { McpServer } from "./server.js";
import type { ServerSettings } from "./settings.js";

/** One server's tools. Nothing is loaded or started until they are asked for. */
export function createMcpProvider(name: string, settings: ServerSettings, host: McpHost): Provider {
  let server: Promise<McpServer> | undefined;
  let closed = false;
  return {
    name,
    description: settings.description ?? "",
    async actions() {
      if (closed) throw new FabricError("closed", "This Fabric is closed.");
      server ??= import("./server.js").then(({ McpServer }) => new McpServer(name, settings, host));
      return (await server).actions();
    },
    async close() {
      closed = true;
      await (await server)?.close();
    },
  };
}
