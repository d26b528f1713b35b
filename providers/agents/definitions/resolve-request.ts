// Fills a request in from its definition.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { propertyPath } from "../../../guest-types/declarations/property-name.js";
import { FabricError, TRUST_ADVICE } from "../../../guest-types/errors.js";
import type { HostServices } from "../../../guest-types/host-services.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { listNames, suggestName } from "../../../platform/values/nearest-name.js";
import { type AgentRequest, CORE_TOOLS } from "../model/request.js";
import type { Skill } from "../model/runner.js";
import { type AgentPolicy, DELEGATION_TOOL } from "../policy/policy.js";
import { invalidRequest } from "../policy/validate-request.js";
import type { Definition, McpToolFilters, ResolvedRequest } from "./definition.js";
import type { DefinitionStore } from "./definition-store.js";
import type { FileCache } from "./file-cache.js";
import { lookUp, requireDefinition } from "./look-up.js";
import { preloadedNames } from "./skills.js";

const SUBAGENT_REF = "subagent.";

export function untrustedMessage(fields: string[], { path }: Definition): string {
  const named = fields.map((field) => (field === "tools" || field === "permissions" ? `MCP ${field}` : field));
  return `${path} sets ${listNames(named)}, which needs a trusted project. ${TRUST_ADVICE}`;
}

/** Throws if an untrusted definition widens a field. A field that the caller sets in `given` needs no trust. */
export function requireTrust(definition: Definition, given: object = {}): void {
  const isChosen = (field: string): boolean => Reflect.get(given, field === "mcp" ? "tools" : field) !== undefined;
  const fields = definition.untrusted.filter((field) => !isChosen(field));
  if (fields.length > 0) throw new FabricError("untrusted_definition", untrustedMessage(fields, definition));
}

async function mcpRefs(filters: McpToolFilters, { name: agent }: Definition, host: HostServices): Promise<string[]> {
  const refs: string[] = [];
  const refuse = (message: string, hint?: string) =>
    new FabricError("mcp_unavailable", `The agent "${agent}" needs ${message}`, { hint });
  for (const [server, { include, exclude = [] }] of Object.entries(filters)) {
    if (include.length === 0) continue;
    const servers = host.catalog.providers().flatMap(({ name }) => (name.startsWith("mcp.") ? [name] : []));
    const provider = servers.find((name) => propertyPath(name) === propertyPath(`mcp.${server.replaceAll(".", "_")}`));
    if (!provider) {
      const names = servers.map((name) => name.slice("mcp.".length));
      throw refuse(`the MCP server "${server}", and there is none.`, suggestName(server, names, "The servers are"));
    }
    const { names, error } = await host.refreshActions(provider);
    if (error !== undefined) throw refuse(`the MCP server "${server}": ${error}`);
    const matching = (pattern: string): string[] => {
      const found = names.filter((name) =>
        pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern,
      );
      // A pattern must match, since a typo in `exclude` would let the tool through.
      if (found.length > 0 || pattern === "*") return found;
      throw refuse(`"${server}" to have a tool "${pattern}".`, suggestName(pattern, names, "It has"));
    };
    const excluded = exclude.flatMap(matching);
    for (const name of include.flatMap(matching)) if (!excluded.includes(name)) refs.push(`${provider}.${name}`);
  }
  return refs;
}

/** Finds the requested skills in the `skills` folder beside the definition's folder. */
function bundledSkills({ folder }: Definition, wanted: AgentRequest["skills"], files: FileCache): Skill[] {
  if (folder === undefined) return [];
  return preloadedNames(wanted)
    .filter((name) => /^\w[\w.-]*$/.test(name))
    .map((name) => ({ name, path: join(dirname(folder), "skills", name, "SKILL.md") }))
    .filter(({ path }) => existsSync(path) && !files.linksOutside(folder, path));
}

export async function resolveRequest(
  given: AgentRequest,
  parent: AgentPolicy | undefined,
  store: Pick<DefinitionStore, "all" | "files">,
  host: HostServices,
): Promise<ResolvedRequest> {
  const all = await store.all();
  const definition = requireDefinition(all, `${given.agent}`, "agent", parent?.delegation?.folder);
  requireTrust(definition, given);
  const { name, folder, mcp = {}, toolPatterns, confirm, basePrompt, tuning } = definition;
  const confirmable = [...CORE_TOOLS, DELEGATION_TOOL, ...(definition.request.tools ?? [])];
  // A typo in `confirm` would let the tool run without confirmation.
  for (const tool of confirm ?? []) {
    if (tool.includes(".")) await host.catalog.describe(tool);
    else if (tool === TOOL_NAME || !confirmable.includes(tool))
      throw invalidRequest(
        `The agent "${name}" wants "${tool}" confirmed, which is no core tool, ref or other tool that it lists.`,
      );
  }
  const chosen = Object.entries(given).filter(([, value]) => value !== undefined);
  const request: AgentRequest = { name, task: given.task, ...definition.request, ...Object.fromEntries(chosen) };
  if (given.worktree === false) request.worktreeSetup = given.worktreeSetup;

  const ownsTools = given.tools === undefined;
  const subagentRefs = ownsTools ? (request.tools?.filter((tool) => tool.startsWith(SUBAGENT_REF)) ?? []) : [];
  if (ownsTools && request.tools)
    request.tools = [
      ...request.tools.filter((tool) => !subagentRefs.includes(tool)),
      ...(await mcpRefs(mcp, definition, host)),
    ];
  const names = [...(definition.subagents ?? []), ...subagentRefs.map((ref) => ref.slice(SUBAGENT_REF.length))];
  const agents = [...new Set(names)].map((name) => ({
    name,
    description: lookUp(all, name, "agent", folder)?.description ?? "",
  }));
  const delegation = definition.subagents || subagentRefs.length > 0 ? { agents, folder } : undefined;
  const skills = bundledSkills(definition, request.skills, store.files);
  return { request, extras: { ownsTools, delegation, skills, toolPatterns, confirm, basePrompt, tuning } };
}
