import type { Provider } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import type { Scope } from "../../guest-types/scope.js";
import { checkAllowed, checkConfigPatterns } from "../config/check-patterns.js";
import type { ConfigConsumer } from "../config/live-config.js";
import type { Authorizer } from "../gate/approval/authorizer.js";
import type { Modes } from "../gate/approval/modes.js";
import { knownActions } from "../registry/known-actions.js";
import type { Registry } from "../registry/registry.js";
import type { McpServers } from "./mcp-servers.js";

/** Built-in actions that only some hosts have. A config that names them is valid in every host. */
const HOST_SPECIFIC_REFS = ["pi.powershell", "tools.models"];

interface ReloadOptions {
  registry: Registry;
  /** The built-in providers whose actions are the same in every host. */
  fixedProviders: Provider[];
  modes: Modes;
  authorizer: Authorizer;
  servers: McpServers | undefined;
  scope: Scope | undefined;
  allow: readonly string[];
}

/** Validates each version of the config, and applies it to the approval modes, the MCP servers and the grants. */
export function configConsumer(options: ReloadOptions): ConfigConsumer {
  const { registry, fixedProviders, modes, authorizer, servers, scope, allow } = options;
  return (version) => {
    if (scope && version.config.executor.runtime === "native") {
      throw new FabricError("invalid_config", "A scope cannot confine the native runtime.", {
        hint: 'Set executor.runtime to "quickjs".',
      });
    }
    const known = { ...knownActions(registry, fixedProviders), hostSpecificRefs: HOST_SPECIFIC_REFS };
    version.notices.push(...checkConfigPatterns(version.approvalLayers, known), ...checkAllowed(allow, known));
    return () => {
      modes.update(version.approvalLayers);
      servers?.update(version);
      authorizer.revokeGrants((ref) => {
        const action = registry.only(ref);
        return !action || modes.of(action).mode === "deny";
      });
    };
  };
}
