import { join } from "node:path";
import type { Home } from "../home.js";
import { checkedLayer, defaultConfig, overlay, parseJsonFile, readIfPresent } from "./layers.js";
import { narrowingPart } from "./narrowing.js";
import type { Config, ConfigLayer, Mode } from "./schema.js";
import { isTrusted, PROJECT_CONFIG } from "./trust.js";

export interface LoadedConfig {
  config: Config;
  cautions: Record<string, Mode>;
  /** For the user, not the model. */
  notices: string[];
}

function readLayer(file: string): { layer: ConfigLayer; bytes: Buffer } | undefined {
  const bytes = readIfPresent(file);
  return bytes && { bytes, layer: checkedLayer(parseJsonFile(bytes, file), file) };
}

function readLayers(home: Home, defaults?: ConfigLayer) {
  const [userFile, projectFile] = [join(home.path, "config.json"), join(home.workspace, PROJECT_CONFIG)];
  const base = overlay(defaultConfig(), defaults && checkedLayer(defaults, "the defaults"));
  const user = overlay(base, readLayer(userFile)?.layer);
  return { user, projectFile, project: projectFile === userFile ? undefined : readLayer(projectFile) };
}

/** The keys of the project's settings that apply only once it is trusted. */
export function untrustedSettings(home: Home): string[] {
  const { user, project } = readLayers(home);
  return project ? narrowingPart(project.layer, user).ignored : [];
}

/** Lowest first: the defaults, the host's own defaults, the user's file, the project's file, the options. */
export function loadConfig(home: Home, given: { defaults?: ConfigLayer; config?: ConfigLayer }): LoadedConfig {
  const { user, projectFile, project } = readLayers(home, given.defaults);
  const options = given.config && checkedLayer(given.config, "the options");
  const { layer, cautions, ignored } =
    project && !isTrusted(home, PROJECT_CONFIG, project.bytes)
      ? narrowingPart(project.layer, user)
      : { layer: project?.layer, cautions: {}, ignored: [] };
  const notice = `${projectFile} is not trusted, so these settings are ignored: ${ignored.join(", ")}. Read it, then run \`fabric-exec trust\`.`;
  const overridden = options?.approvals?.refs ?? {};
  return {
    config: overlay(overlay(user, layer), options),
    cautions: Object.fromEntries(Object.entries(cautions).filter(([pattern]) => !Object.hasOwn(overridden, pattern))),
    notices: ignored.length > 0 ? [notice] : [],
  };
}
