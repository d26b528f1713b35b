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

/** Lowest first: the defaults, the host's own defaults, the user's file, the project's file, the options. */
export function loadConfig(home: Home, given: { defaults?: ConfigLayer; config?: ConfigLayer }): LoadedConfig {
  const [userFile, projectFile] = [join(home.path, "config.json"), join(home.workspace, PROJECT_CONFIG)];
  let config = overlay(overlay(defaultConfig(), given.defaults), readLayer(userFile)?.layer);
  let cautions = {};
  const notices: string[] = [];
  const project = projectFile === userFile ? undefined : readLayer(projectFile);
  if (project && isTrusted(home, PROJECT_CONFIG, project.bytes)) config = overlay(config, project.layer);
  else if (project) {
    const narrowed = narrowingPart(project.layer, config);
    config = overlay(config, narrowed.layer);
    cautions = narrowed.cautions;
    if (narrowed.ignored.length > 0) {
      notices.push(
        `${projectFile} is not trusted, so these settings are ignored: ${narrowed.ignored.join(", ")}. Read it, then run \`fabric-exec trust\`.`,
      );
    }
  }
  return { config: overlay(config, given.config && checkedLayer(given.config, "the options")), cautions, notices };
}
