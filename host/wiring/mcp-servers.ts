// Which MCP servers a Fabric has, and which of them it may start.
import type { Provider } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import type { Scope } from "../../guest-types/scope.js";
import { createMcpProvider } from "../../providers/mcp/index.js";
import { NESTED_VARIABLE, type ServerSettings } from "../../providers/mcp/settings.js";
import { credentialsFolder, type Home } from "../config/home.js";
import type { ConfigVersion } from "../config/live-config.js";
import { readMcpFile, type ServerEntry } from "../config/mcp-file.js";
import type { Config } from "../config/schema.js";
import { MCP_FILE } from "../config/trust.js";
import { version as packageVersion } from "../config/version.js";
import type { Modes } from "../gate/approval/modes.js";
import type { ProviderSource } from "./components/configured.js";

export interface McpServersOptions {
  home: Home;
  /** The live config, which is updated in place. */
  config: Config;
  modes: Modes;
  scope: Scope | undefined;
  assets: string;
  onNotice(message: string): void;
}

/** All that a server's provider depends on. A server keeps running for as long as this stays the same. */
type ServerSpec = { settings: ServerSettings; folder: string } | { unavailable: string };

function unavailable(name: string, reason: string): Provider {
  return {
    name,
    description: "unavailable",
    actions: () => Promise.reject(new FabricError("mcp_unavailable", reason)),
  };
}

/** Why every call to a server would be denied. Such a server is never started or contacted, even to list its tools. */
function denialOfServer(name: string, { modes, scope }: McpServersOptions): string | undefined {
  if (scope?.grants.every(({ resource, actions }) => !(actions.includes("network") && resource.startsWith(`${name}:`))))
    return `the scope does not grant "network" on ${name}:*.`;
  const key = modes.denialOfProvider(name, "network");
  return key && `${key} is "deny".`;
}

/** The servers in the config and in a trusted project's `.mcp.json`. It adds its notices to the version's. */
function serversOf(version: ConfigVersion, options: McpServersOptions): Map<string, ServerSpec> {
  const { home, assets } = options;
  const { config, serverFolders, read, notices } = version;
  const { servers } = config.mcp;
  const configured = Object.entries(servers).map(([key, settings]): [string, ServerEntry] => [key, { settings }]);
  const inFile = readMcpFile(home, { assets, configured: servers, read }, (notice) => notices.push(notice));
  const specs = new Map<string, ServerSpec>();
  for (const [key, entry] of [...configured, ...inFile]) {
    // A dot would nest the server inside another.
    const name = `mcp.${key.replaceAll(".", "_")}`;
    if ("settings" in entry && entry.settings.disabled) continue;
    if (specs.has(name)) notices.push(`The MCP server "${key}" is ignored: another is ${name} already. Rename one.`);
    else if ("fault" in entry) {
      notices.push(`The server "${key}" in ${MCP_FILE} ${entry.fault}.`);
      specs.set(name, { unavailable: `Its entry in ${MCP_FILE} ${entry.fault}.` });
    } else {
      const reason = denialOfServer(name, options);
      const folder = serverFolders.get(key) ?? home.workspace;
      specs.set(name, reason ? { unavailable: `Its calls are denied: ${reason}` } : { ...entry, folder });
    }
  }
  return specs;
}

function providerFor(name: string, spec: ServerSpec, { home, config, onNotice }: McpServersOptions): Provider {
  if ("unavailable" in spec) return unavailable(name, spec.unavailable);
  return createMcpProvider(name, spec.settings, {
    workspace: spec.folder,
    credentialsFolder: credentialsFolder(home.path),
    version: packageVersion,
    get startTimeoutMs() {
      return config.mcp.startTimeoutMs;
    },
    onNotice,
  });
}

export function serverSources(version: ConfigVersion, options: McpServersOptions): [string, ProviderSource][] {
  if (process.env[NESTED_VARIABLE]) return [];
  const specs = [...serversOf(version, options)];
  return specs.map(([name, spec]) => [name, { spec, open: () => providerFor(name, spec, options) }]);
}
