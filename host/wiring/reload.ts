import type { Provider } from "../../guest-types/action.js";
import type { BuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import type { Scope } from "../../guest-types/scope.js";
import { checkAllowed, checkConfigPatterns } from "../config/check-patterns.js";
import type { Home } from "../config/home.js";
import type { ConfigConsumer, ConfigVersion } from "../config/live-config.js";
import type { KnownActions } from "../config/ref-patterns.js";
import type { Config } from "../config/schema.js";
import type { Authorizer } from "../gate/approval/authorizer.js";
import type { Modes } from "../gate/approval/modes.js";
import type { Registry } from "../registry/registry.js";
import type { ConfiguredProviders } from "./components/configured.js";
import { moduleSources } from "./components/modules.js";
import { type McpServersOptions, serverSources } from "./mcp-servers.js";

/** Built-in actions that only some hosts have. A config that names them is valid in every host. */
const HOST_SPECIFIC_REFS = ["pi.powershell", "tools.models"];

interface ReloadOptions {
  registry: Registry;
  /** The built-in providers whose actions are the same in every host. */
  fixedProviders: Provider[];
  modes: Modes;
  authorizer: Authorizer;
  home: Home;
  configured: ConfiguredProviders;
  /** Undefined if the host runs the MCP servers. */
  servers: McpServersOptions | undefined;
  scope: Scope | undefined;
  allow: readonly string[];
}

/** Lists the names that approval patterns are checked against. `builtIn` has the providers before a host adapted or removed any. */
function knownActions({ entries }: Registry, builtIn: readonly Provider[]): KnownActions {
  const fixed = builtIn.filter(({ actions }) => typeof actions !== "function");
  const listed = entries.filter(({ lazy }) => !lazy).flatMap(({ byName }) => [...byName.values()]);
  const actions = [
    ...fixed.flatMap(({ name, actions }) =>
      Object.entries(actions).map(([key, given]) => ({ ref: `${name}.${key}`, given: given as BuiltInAction })),
    ),
    ...listed,
  ];
  const refs = [...actions.map(({ ref }) => ref), ...listed.map(({ path }) => path)];
  // Reading `definition` instead would check the schemas of every action, at each start.
  const testable = actions.filter(({ given }) => given.ruleTargets);
  const providers = [...builtIn, ...entries.map(({ provider }) => provider)].map(({ name }) => name);
  // A host may nest a provider of its own under a built-in one.
  const isExtended = (name: string): boolean =>
    entries.some(({ lazy, provider }) => lazy && `${provider.name}.`.startsWith(`${name}.`));
  return {
    refs: [...new Set(refs)],
    fixedProviders: fixed.map(({ name }) => name).filter((name) => !isExtended(name)),
    testable: new Map(testable.map(({ ref, given }) => [ref, given])),
    hostSpecificRefs: HOST_SPECIFIC_REFS,
    providers: [...new Set(providers)],
  };
}

/** A session keeps the mode that it began with, since the model has been told of it. */
function keepSchemaMode({ config, notices }: ConfigVersion, mode: Config["schema"]["mode"]): void {
  if (config.schema.mode !== mode)
    notices.push(`schema.mode stays "${mode}" in this session. Start a new one for "${config.schema.mode}".`);
  config.schema.mode = mode;
  if (mode === "off" || config.executor.runtime === "quickjs") return;
  const fault = `schema.mode "${mode}" does not cover the native runtime, whose programs reach files without the gate.`;
  const hint = 'Set executor.runtime to "quickjs".';
  if (mode === "enforce") throw new FabricError("invalid_config", fault, { hint });
  notices.push(`${fault} ${hint}`);
}

/** Validates each version of the config, and applies it to the approval modes, the providers that it defines and the grants. */
export function configConsumer(options: ReloadOptions): ConfigConsumer {
  const { registry, fixedProviders, modes, authorizer, home, configured, servers, scope, allow } = options;
  let firstMode: Config["schema"]["mode"] | undefined;
  return (version) => {
    firstMode ??= version.config.schema.mode;
    keepSchemaMode(version, firstMode);
    if (scope && version.config.executor.runtime !== "quickjs") {
      throw new FabricError("invalid_config", "A scope cannot confine the native runtime.", {
        hint: 'Set executor.runtime to "quickjs".',
      });
    }
    const known = knownActions(registry, fixedProviders);
    version.notices.push(...checkConfigPatterns(version.approvalLayers, known), ...checkAllowed(allow, known));
    return () => {
      modes.update(version.approvalLayers, version.savedRules);
      const sources = [...(servers ? serverSources(version, servers) : []), ...moduleSources(home, version)];
      configured.update(new Map(sources), version.notices);
      authorizer.revokeGrants((ref) => {
        const action = registry.only(ref);
        return !action || modes.of(action).mode === "deny";
      });
    };
  };
}
