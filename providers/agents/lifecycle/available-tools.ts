// Leaves out the tools that a definition lists and its runner lacks, as when it was written for another program.
import { join } from "node:path";
import { FabricError } from "../../../guest-types/errors.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { readSmallFile } from "../../../platform/fs/small-file.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import { piHomeOf } from "../definitions/folders.js";
import type { AgentDependencies } from "../dependencies.js";
import { AGENT_LIMITS } from "../model/limits.js";
import { CORE_TOOLS } from "../model/request.js";
import type { Runner } from "../model/runner.js";
import { DELEGATION_TOOL } from "../policy/policy.js";
import { mcpPattern } from "../runners/pi/inventory.js";
import type { Planning } from "./interfaces.js";

const MCP_TOOL = /^mcp__(.+?)__./;

/** Pi tells no extension of the servers in its own files. */
function piMcpPatterns(services: AgentDependencies): string[] {
  return [piHomeOf(services), join(services.home.workspace, ".pi")].flatMap((folder) => {
    try {
      const text = new TextDecoder().decode(readSmallFile(join(folder, "mcp.json"), AGENT_LIMITS.fileBytes));
      const servers = Object.entries<{ enabled?: boolean }>(JSON.parse(text).mcpServers);
      return servers.flatMap(([name, { enabled }]) => (enabled === false ? [] : mcpPattern(name)));
    } catch {
      // A file that is missing or broken gives Pi no servers either.
      return [];
    }
  });
}

async function missingTools({ services, runners, request, extras }: Planning, runner: Runner): Promise<string[]> {
  const { tools = [], recursive } = request;
  const hasPrograms = recursive || tools.includes(TOOL_NAME);
  const ofHost = [TOOL_NAME, ...(extras?.delegation ? [DELEGATION_TOOL] : [])];
  const doubtful = tools.filter((name) => !name.includes(".") && !ofHost.includes(name));
  if (runner.tools) return doubtful.filter((name) => !runner.tools?.includes(name));
  const others = doubtful.filter((name) => !CORE_TOOLS.includes(name));
  // Fetching the catalog may start a process.
  const installed = others.length > 0 ? (await runners.catalog(runner)).tools : undefined;
  if (!installed) return [];
  const known = new Set([...installed, ...piMcpPatterns(services)]);
  // A program reaches the host's own servers by such a name too.
  for (const { name } of hasPrograms ? services.catalog.providers() : [])
    if (name.startsWith("mcp.")) known.add(mcpPattern(name.slice("mcp.".length)));
  return others.filter((name) => {
    const [, server] = MCP_TOOL.exec(name) ?? [];
    return !known.has(name) && !(server && known.has(mcpPattern(server)));
  });
}

/** The list only gets shorter. One that the caller gave is left as it is, so that a mistake in it is an error. */
export async function withAvailableTools(
  planning: Planning,
  runner: Runner,
): Promise<{ planning: Planning; warnings?: string[] }> {
  const { request, extras } = planning;
  if (!extras?.ownsTools || !request.tools) return { planning };
  const { toolPatterns = [] } = extras;
  const missing = await missingTools(planning, runner);
  const reasons = [
    missing.length > 0 &&
      `${listNames(missing, 50)}, which the runner "${runner.name}" lacks here. Install such a tool, or list an action's ref such as mcp.github.get_issue.`,
    toolPatterns.length > 0 &&
      `${listNames(toolPatterns, 50)}, since a pattern grants nothing. List whole tools, and limit commands with the setting approvals.refs.`,
  ].filter((reason) => reason !== false);
  if (reasons.length === 0) return { planning };
  const warnings = reasons.map((reason) => `The agent "${request.agent}" is not given ${reason}`);
  const tools = request.tools.filter((name) => !missing.includes(name));
  if (tools.length === 0 && !extras.delegation?.agents.length)
    throw new FabricError("unsupported", `None of the tools of "${request.agent}" is available.`, {
      hint: warnings.join(" "),
    });
  return { planning: { ...planning, request: { ...request, tools } }, warnings };
}
