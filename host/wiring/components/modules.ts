// Which components a Fabric has, and which code they may run.
import { FabricError, TRUST_ADVICE } from "../../../guest-types/errors.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import type { Bundle } from "../../../providers/components/bundle.js";
import type { ModuleChecks } from "../../../providers/components/load.js";
import { createModuleProvider } from "../../../providers/components/module-provider.js";
import type { Home } from "../../config/home.js";
import type { LoadedConfig } from "../../config/load.js";
import { isModuleTrusted } from "../../config/trust.js";
import { requireValidActions } from "../../registry/provider-entry.js";
import type { ProviderSource } from "./configured.js";

/** Hosts add providers under these names after the config has been read. */
const RESERVED_NAME = /^(?:pi|extensions|mcp|mcp_resources)(?:\.|$)/;

function requireTrust(home: Home, module: string, { code, files }: Bundle): void {
  // Writes to the home are guarded like those to the user's config, except within a workspace that lies there.
  const isGuarded = (file: string): boolean =>
    isAtOrBelow(file, home.path) && !(isAtOrBelow(home.workspace, home.path) && isAtOrBelow(file, home.workspace));
  // `files` are real paths, so `module` counts too: a project's symlink could name any text that the home has stored.
  if ([module, ...files].every(isGuarded) || isModuleTrusted(home, module, code)) return;
  throw new FabricError("untrusted_project", `The code of ${module}, with its imports, is not trusted as it is now.`, {
    hint: `This is for the user: ${TRUST_ADVICE}`,
  });
}

/** It adds its notices to the config's. */
export function moduleSources(home: Home, { config, notices }: LoadedConfig): [string, ProviderSource][] {
  return config.components.flatMap((spec) => {
    const { id, component: module, disabled } = spec;
    if (disabled) return [];
    const checks: ModuleChecks = {
      requireTrust: (bundle) => requireTrust(home, module, bundle),
      requireValid: (actions) => requireValidActions(id, actions),
    };
    if (!RESERVED_NAME.test(id)) return [[id, { spec, module, open: () => createModuleProvider(spec, checks) }]];
    notices.push(`The component ${id} is ignored. Its name is reserved: give it another id.`);
    return [];
  });
}
