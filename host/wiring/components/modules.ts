// Which components a Fabric has, and which code they may run.
import { FabricError, TRUST_ADVICE } from "../../../guest-types/errors.js";
import { isAtOrBelow } from "../../../platform/fs/paths.js";
import type { Bundle } from "../../../providers/components/bundle.js";
import { createModuleProvider } from "../../../providers/components/module-provider.js";
import type { Home } from "../../config/home.js";
import type { LoadedConfig } from "../../config/load.js";
import { isModuleTrusted } from "../../config/trust.js";
import type { ProviderSource } from "./configured.js";

/** Hosts add providers under these names after the config has been read. */
const RESERVED_NAME = /^(?:pi|extensions|mcp|mcp_resources)(?:\.|$)/;

function requireTrust(home: Home, module: string, { code, files }: Bundle): void {
  // A program that may write in the home could as well change the user's config.
  if (files.every((file) => isAtOrBelow(file, home.path)) || isModuleTrusted(home, module, code)) return;
  throw new FabricError("untrusted_project", `The code of ${module}, with its imports, is not trusted as it is now.`, {
    hint: `This is for the user: ${TRUST_ADVICE}`,
  });
}

/** It adds its notices to the config's. */
export function moduleSources(home: Home, { config, notices }: LoadedConfig): [string, ProviderSource][] {
  return config.components.flatMap((spec) => {
    const { id, component: module, disabled } = spec;
    if (disabled) return [];
    if (!RESERVED_NAME.test(id))
      return [[id, { spec, module, open: () => createModuleProvider(spec, requireTrust.bind(null, home, module)) }]];
    notices.push(`The component ${id} is ignored. Its name is reserved: give it another id.`);
    return [];
  });
}
