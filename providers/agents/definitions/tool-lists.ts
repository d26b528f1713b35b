// Reads `tools` and `disallowedTools` of a Markdown agent, which may be written for another program.
import { foldName, nearestName } from "../../../platform/values/nearest-name.js";
import { CORE_TOOLS, coreToolNamed } from "../model/request.js";
import type { YamlSource } from "./yaml-source.js";

/** One tool in a list, which may have spaces and commas inside parentheses, as in `Bash(git log, ls)`. */
const TOOL_ENTRY = /(?:\([^()]*\)|[^\s,])+/g;
const TOOL_PATTERN = /^\w[\w.:-]*(?:\([^()]*\)|\*)$/;
const ALL_TOOLS = "*";

/** Anything but text, or a list of texts, is left for validation to refuse. */
export function toolEntries(value: unknown): unknown {
  const items = [value ?? []].flat();
  if (!items.every((item) => typeof item === "string")) return value;
  // YAML splits `[Bash(git, ls)]` at the comma, so the items are joined again first.
  return (items.join().match(TOOL_ENTRY) ?? []).map((name) => coreToolNamed(name) ?? name);
}

/** Sets the patterns aside. `*` alone is the same as no list, and beside other names it is the core tools. */
export function splitToolList(entries: unknown): { tools: unknown; patterns: string[] } {
  if (!Array.isArray(entries)) return { tools: entries, patterns: [] };
  const patterns = entries.filter((entry) => TOOL_PATTERN.test(entry));
  const names = entries.filter((entry) => !TOOL_PATTERN.test(entry));
  if (names.length === 1 && names[0] === ALL_TOOLS) return { tools: undefined, patterns };
  return { tools: [...new Set(names.flatMap((name) => (name === ALL_TOOLS ? CORE_TOOLS : [name])))], patterns };
}

/** An MCP tool has two spellings, and the name of its server stands for it too. */
function isCoveredBy(tool: string, name: string): boolean {
  const spelled = (text: string): string => `${text.replaceAll(".", "__").replaceAll("-", "_")}__`;
  return tool === name || (/^mcp(?:__|\.)/.test(name) && spelled(tool).startsWith(spelled(name)));
}

/** Another program's tool name is ignored, but a typo or a pattern for one of `tools` is an error. */
export function removeDisallowed(tools: string[], disallowed: string[], yaml: YamlSource): string[] {
  const kept = tools.filter((tool) => !disallowed.some((name) => isCoveredBy(tool, name)));
  for (const [at, name] of disallowed.entries()) {
    const folded = foldName(name);
    const stem = folded.replace(/[(*].*/, "");
    // Comparing first letters keeps Claude Code's `Task` from counting as a typo for `bash`.
    const alike = CORE_TOOLS.filter((tool) => tool[0] === folded[0] && kept.includes(tool));
    const meant = stem === folded ? nearestName(name, alike) : kept.find((tool) => foldName(tool).startsWith(stem));
    if (meant) throw yaml.errorAt(["disallowedTools", at], `takes nothing away. Name a whole tool, such as "${meant}"`);
  }
  return kept;
}
