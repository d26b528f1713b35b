import { Type } from "@sinclair/typebox";
import { Fields } from "../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { ServerSettings } from "../../providers/mcp/settings.js";

export const McpSection = Fields({
  servers: Type.Record(Type.String(), ServerSettings, {
    default: {},
    description: "MCP servers by name: `{command, args, env}` or `{url, headers}`.",
  }),
  startTimeoutMs: Type.Integer({
    minimum: 1,
    maximum: MAX_TIMER_MS,
    default: 30_000,
    description: "The time that an MCP server has to start, and then to list its tools.",
    "x-narrows": true,
  }),
});
