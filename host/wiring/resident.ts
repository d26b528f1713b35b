// Starts the resident host, which is the CLI in a detached process.

import { join, resolve } from "node:path";
import { FabricError } from "../../guest-types/errors.js";
import { forkScript } from "../../platform/process/spawn.js";
import { startReport } from "../../platform/process/start-report.js";
import { jsonDigest } from "../../platform/values/json-digest.js";
import type { AgentDependencies, ResidentGrant } from "../../providers/agents/dependencies.js";
import type { Home } from "../config/home.js";
import type { Config, ConfigLayer } from "../config/schema.js";
import { isProjectTrusted } from "../config/trust.js";
import type { FabricOptions } from "./fabric-types.js";

export const RESIDENT_COMMAND = "resident";
const START_TIMEOUT_MS = 20_000;

function refuseIfEnforced({ schema }: Config): void {
  if (schema.mode === "enforce")
    throw new FabricError("unsupported", 'No durable work starts while schema.mode is "enforce".');
}

export function requireDurableWork(home: Home, config: Config): void {
  refuseIfEnforced(config);
  if (!config.mesh.enabled) throw new FabricError("unsupported", "Durable work needs the setting `mesh.enabled`.");
  if (!isProjectTrusted(home))
    throw new FabricError("untrusted_project", "Durable work needs a trusted project.", {
      hint: "The user can run `fabric-exec trust` (in Pi, `/fabric trust`).",
    });
}

function privatePart({ mcp, components }: ConfigLayer = {}): ConfigLayer {
  return { mcp, components };
}

/**
 * The settings are fixed as they are now. Approvals and servers follow their files, and a ceiling keeps them from widening.
 * The servers and components that the options define may hold tokens, so they count for the key but are left out.
 */
function grantOf(home: Home, config: Config, given: FabricOptions, rootId: string): ResidentGrant {
  const { defaults, allow, scope, protectedPaths, mcpServers, shell, agents } = given;
  const options: FabricOptions = {
    ...{ cwd: home.workspace, home: home.path, allow, scope, protectedPaths, mcpServers },
    defaults: { ...defaults, ...privatePart() },
    config: { ...config, approvals: given.config?.approvals, ...privatePart() },
    shell: { shellPath: shell?.shellPath, commandPrefix: shell?.commandPrefix },
    agents: { recipes: agents?.recipes?.map((folder) => resolve(folder)) },
  };
  const json = JSON.stringify({ rootId, options });
  const digest = jsonDigest([json, privatePart(defaults), privatePart(given.config)]);
  return { key: digest.slice(0, 12), ...JSON.parse(json) };
}

function withServers(grant: ResidentGrant, given: FabricOptions): ResidentGrant {
  const { defaults, config }: FabricOptions = grant.options;
  const layers = {
    defaults: { ...defaults, ...privatePart(given.defaults) },
    config: { ...config, ...privatePart(given.config) },
  };
  return { ...grant, options: { ...grant.options, ...layers } };
}

/** Resolves once the process is the host, or has found that another one is. */
function start(assets: string, grant: ResidentGrant, env: NodeJS.ProcessEnv): Promise<void> {
  const child = forkScript("The resident host", join(assets, "cli.js"), [RESIDENT_COMMAND], { detached: true, env });
  const timer = setTimeout(() => child.kill("SIGKILL"), START_TIMEOUT_MS);
  child.send(grant);
  return startReport(child, "The resident host ended before it had started.").finally(() => {
    clearTimeout(timer);
    if (child.connected) child.disconnect();
  });
}

export function residency(
  assets: string,
  home: Home,
  config: Config,
  options: FabricOptions,
): AgentDependencies["residency"] {
  return {
    grant(rootId) {
      requireDurableWork(home, config);
      // A Pi session's `adapt` is no obstacle: the ceiling holds durable work to the same actions.
      if (options.adapt && !options.agents?.session)
        throw new FabricError("unsupported", "Durable work runs in another process, where `adapt` would not apply.");
      return grantOf(home, config, options, rootId);
    },
    async start(grant, env) {
      refuseIfEnforced(config);
      const isOwn = grantOf(home, config, options, grant.rootId).key === grant.key;
      return start(assets, isOwn ? withServers(grant, options) : grant, env);
    },
  };
}
