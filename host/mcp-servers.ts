// Which MCP servers a Fabric has, and which of them it may start.
import type { Provider } from "../guest-types/action.js";
import { FabricError } from "../guest-types/errors.js";
import { propertyPath } from "../guest-types/property-name.js";
import { killWithHost } from "../kernel/orphans.js";
import { createMcpProvider } from "../providers/mcp/index.js";
import { faultOfSettings, NESTED_VARIABLE } from "../providers/mcp/settings.js";
import { readMcpFile, type ServerEntry } from "./config/mcp-file.js";
import type { Config } from "./config/schema.js";
import { MCP_FILE } from "./config/trust.js";
import type { Modes } from "./gate/modes.js";
import type { Scope } from "./gate/scope.js";
import type { Home } from "./home.js";
import { Entry } from "./registry/entry.js";
import { version } from "./version.js";

interface Surroundings {
  home: Home;
  config: Config;
  modes: Modes;
  scope: Scope | undefined;
  assets: string;
  onNotice(message: string): void;
}

function unavailable(name: string, reason: string): Provider {
  return {
    name,
    description: "unavailable",
    actions: () => Promise.reject(new FabricError("mcp_unavailable", reason)),
  };
}

/** Why no call to a server could ever be allowed. Then not even a listing of its tools may start it or reach it. */
function barrier(provider: Provider, { config, modes, scope }: Surroundings): string | undefined {
  const { name } = provider;
  if (scope?.grants.every(({ resource, actions }) => !(actions.includes("network") && resource.startsWith(`${name}:`))))
    return `the scope does not grant "network" on ${name}:*.`;
  const anyTool = new Entry(provider, "$", { description: "", risk: "network", input: true, run() {} });
  const { mode, key } = modes.of(anyTool);
  if (mode !== "deny") return undefined;
  const mayMatch = (pattern: string): boolean => {
    const [head = ""] = pattern.split("*");
    return [`${name}.`, `${propertyPath(name)}.`].some((start) => head.startsWith(start) || start.startsWith(head));
  };
  const hasException =
    key === "approvals.network" &&
    Object.entries(config.approvals.refs).some(([pattern, refMode]) => refMode !== "deny" && mayMatch(pattern));
  return hasException ? undefined : `${key} is "deny".`;
}

/** A provider for each server in the config and in a trusted project's `.mcp.json`. */
export function mcpProviders(surroundings: Surroundings): Provider[] {
  const { home, config, assets, onNotice } = surroundings;
  const { servers, startTimeoutMs } = config.mcp;
  const configured = Object.entries(servers).map(([key, settings]): [string, ServerEntry] => {
    const fault = faultOfSettings(settings);
    if (fault) throw new FabricError("invalid_config", `Invalid config: mcp.servers.${key} ${fault}.`);
    return [key, { settings }];
  });
  if (process.env[NESTED_VARIABLE]) return [];

  const host = { workspace: home.workspace, version, startTimeoutMs, killWithHost, onNotice };
  const providers = new Map<string, Provider>();
  for (const [key, entry] of [...configured, ...readMcpFile(home, { assets, configured: servers }, onNotice)]) {
    // A dot would nest the server inside another.
    const name = `mcp.${key.replaceAll(".", "_")}`;
    if ("settings" in entry && entry.settings.disabled) continue;
    if (providers.has(name)) onNotice(`The MCP server "${key}" is ignored: another is ${name} already. Rename one.`);
    else if ("fault" in entry) {
      onNotice(`The server "${key}" in ${MCP_FILE} ${entry.fault}.`);
      providers.set(name, unavailable(name, `Its entry in ${MCP_FILE} ${entry.fault}.`));
    } else {
      const provider = createMcpProvider(name, entry.settings, host);
      const reason = barrier(provider, surroundings);
      providers.set(name, reason ? unavailable(name, `Its calls are denied: ${reason}`) : provider);
    }
  }
  return [...providers.values()];
}
