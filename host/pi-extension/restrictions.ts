// What the config restricts, read without a Fabric. It imports little, so that it loads even when the Fabric does not.
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { tryOr } from "../../platform/try-or.js";
import { Home } from "../config/home.js";
import { readIfPresent } from "../config/layers.js";
import { loadConfig } from "../config/load.js";

/** An invalid config counts if it has a `schema` section, since the mode may be what is misspelt. */
export function hasSchemaMode({ cwd }: ExtensionContext): boolean {
  let hasSection = false;
  const read = (file: string): Buffer | undefined => {
    const bytes = readIfPresent(file);
    hasSection ||= bytes?.includes('"schema"') === true;
    return bytes;
  };
  return tryOr(() => loadConfig(new Home({ cwd }), {}, read).config.schema.mode !== "off", undefined) ?? hasSection;
}

/** Whether a config file limits any call. It throws if one cannot be read. */
export function restrictsTools({ cwd }: ExtensionContext): boolean {
  const { config, approvalLayers } = loadConfig(new Home({ cwd }), {});
  const modes = approvalLayers
    .filter(({ kind }) => kind !== "defaults")
    .flatMap(({ approvals: { refs, ...byRisk } }) => Object.values({ ...byRisk }).concat(Object.values(refs ?? {})));
  return config.schema.mode !== "off" || modes.some((mode) => mode !== "allow");
}
