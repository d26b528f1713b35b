import type { PiHost } from "./pi-host.js";

const SEARCH_TOOLS = ["grep", "find", "ls"];

/**
 * Pi leaves these inactive to keep its prompt short, which is no reason to keep them from programs. But a flag or a
 * setting may have switched them off. Those that `--exclude-tools` or a plain `--tools` list removes are not in Pi at all.
 */
export function searchToolsLeftOn({ pi, agent }: PiHost): Set<string> {
  const { noTools, noBuiltinTools, tools = [] } = agent.parseArgs(process.argv.slice(2));
  const { defaultTools } = pi.getSettings();
  const chosen = Array.isArray(defaultTools) ? defaultTools.map(String) : undefined;
  const replacesDefaults = chosen?.length === 0 || chosen?.some((entry) => !/^[+-]/.test(entry));
  if (noTools || noBuiltinTools || replacesDefaults) return new Set();
  return new Set(SEARCH_TOOLS.filter((name) => ![...(chosen ?? []), ...tools].includes(`-${name}`)));
}
