// Which MCP servers a Fabric has, and which of them it may start.
import { isDeepStrictEqual } from "node:util";
import type { Provider } from "../../guest-types/action.js";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Scope } from "../../guest-types/scope.js";
import { createMcpProvider } from "../../providers/mcp/index.js";
import { NESTED_VARIABLE, type ServerSettings } from "../../providers/mcp/settings.js";
import type { Home } from "../config/home.js";
import type { ConfigVersion } from "../config/live-config.js";
import { readMcpFile, type ServerEntry } from "../config/mcp-file.js";
import type { Config } from "../config/schema.js";
import { MCP_FILE } from "../config/trust.js";
import { version as packageVersion } from "../config/version.js";
import type { Modes } from "../gate/approval/modes.js";
import type { Registry } from "../registry/registry.js";

interface McpServersOptions {
  home: Home;
  /** The live config, which is updated in place. */
  config: Config;
  modes: Modes;
  scope: Scope | undefined;
  assets: string;
  onNotice(message: string): void;
  registry: Registry;
  adapt(provider: Provider): Provider | undefined;
  /** Resolves when the runs that are active now have ended. */
  runsEnded(): Promise<unknown>;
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

/** Keeps one provider registered for each configured server. */
export class McpServers {
  readonly #installed = new Map<string, { spec: ServerSpec; remove(): void }>();
  readonly #removals = new Set<Promise<unknown>>();

  constructor(private readonly options: McpServersOptions) {}

  update(version: ConfigVersion): void {
    if (process.env[NESTED_VARIABLE]) return;
    const specs = serversOf(version, this.options);
    for (const [name, { spec, remove }] of this.#installed) {
      if (isDeepStrictEqual(spec, specs.get(name))) continue;
      this.#installed.delete(name);
      remove();
    }
    for (const [name, spec] of specs) {
      if (this.#installed.has(name)) continue;
      try {
        this.#installed.set(name, { spec, remove: this.#install(this.#providerFor(name, spec)) });
      } catch (error) {
        version.notices.push(`The MCP server ${name} is ignored. ${errorMessage(error)}`);
      }
    }
  }

  /** Resolves when the servers that were removed so far have closed. */
  removed(): Promise<unknown> {
    return Promise.allSettled(this.#removals);
  }

  /** Returns the function that removes the server. It then takes no new calls, and closes after the active runs. */
  #install(server: Provider): () => void {
    const { registry, adapt, runsEnded, onNotice } = this.options;
    const provider = adapt(server);
    if (!provider) return () => {};
    registry.add(provider, true);
    return () => {
      registry.remove(provider);
      const removal: Promise<unknown> = runsEnded()
        .then(() => provider.close?.())
        .catch((error) => onNotice(errorMessage(error)))
        .finally(() => this.#removals.delete(removal));
      this.#removals.add(removal);
    };
  }

  #providerFor(name: string, spec: ServerSpec): Provider {
    if ("unavailable" in spec) return unavailable(name, spec.unavailable);
    const { config, onNotice } = this.options;
    return createMcpProvider(name, spec.settings, {
      workspace: spec.folder,
      version: packageVersion,
      get startTimeoutMs() {
        return config.mcp.startTimeoutMs;
      },
      onNotice,
    });
  }
}
