// The common form of every kind of agent file, and of agents.define's input.
import type { AgentAttributes, DefinitionInfo } from "../model/definitions.js";
import { type AgentRequest, coreToolNamed } from "../model/request.js";
import type { Skill } from "../model/runner.js";
import type { Chain } from "../model/steps.js";
import type { Tuning } from "../model/tuning.js";
import type { Delegation } from "../policy/policy.js";
import type { YamlSource } from "./yaml-source.js";

/** The patterns of the MCP tools that an agent gets, by server. */
export type McpToolFilters = Record<string, { include: string[]; exclude?: string[] }>;

export interface Definition extends Pick<AgentAttributes, "subagents" | "argKey" | "promptTemplate"> {
  name: string;
  kind: DefinitionInfo["kind"];
  scope: DefinitionInfo["scope"];
  description: string;
  path?: string;
  /** The `agents` folder that contains the file. */
  folder?: string;
  /** The folder is Claude Code's. */
  isClaude?: boolean;
  warnings: string[];
  /** Why the definition cannot be used, with the path, line and key. */
  error?: string;
  /** The defaults of a request. */
  request: Partial<AgentRequest>;
  /** The fields that the definition may not set until its project is trusted. */
  untrusted: string[];
  /** The other agents that the definition needs, each with the location that names it. */
  uses: { name: string; location: string }[];
  /** The entries of `tools` that name a part of a tool or many tools, such as `Bash(git:*)`. They grant nothing. */
  toolPatterns?: string[];
  confirm?: string[];
  basePrompt?: string;
  tuning?: Tuning;
  mcp?: McpToolFilters;
  chain?: Chain;
}

/** The settings of a child that only a definition can give, and a request cannot. */
export interface DefinitionExtras extends Pick<Definition, "toolPatterns" | "confirm" | "basePrompt" | "tuning"> {
  delegation?: Delegation;
  /** True if the definition chose the child's tools, and false if the caller did. */
  ownsTools: boolean;
  /** The skills that are stored beside the definition. */
  skills: Skill[];
}

/** A request with its definition filled in. */
export interface ResolvedRequest {
  request: AgentRequest;
  extras?: DefinitionExtras;
}

export function blankDefinition(known: Pick<Definition, "name" | "scope"> & Partial<Definition>): Definition {
  return { kind: "agent", description: "", warnings: [], request: {}, untrusted: [], uses: [], ...known };
}

export function withAttributes(definition: Definition, attributes: AgentAttributes): Definition {
  const {
    description = definition.description,
    permissions,
    subagents,
    argKey,
    promptTemplate,
    ...request
  } = attributes;
  return {
    ...definition,
    description,
    request: { ...definition.request, ...request },
    toolPatterns: request.tools ? undefined : definition.toolPatterns,
    subagents: subagents ?? definition.subagents,
    uses: subagents ? [] : definition.uses,
    argKey: argKey ?? definition.argKey,
    promptTemplate: promptTemplate ?? definition.promptTemplate,
    confirm:
      permissions?.flatMap((item) =>
        typeof item === "object" && item.requiresConfirmation ? (coreToolNamed(item.tool) ?? item.tool) : [],
      ) ?? definition.confirm,
  };
}

export function subagentUses(yaml: YamlSource, names: string[] = []): Definition["uses"] {
  return names.map((name, at) => ({ name, location: yaml.locationOf(["subagents", at]) }));
}

export function argKeyOf({ argKey = "text" }: Definition): string {
  return argKey;
}

/** A template without its placeholder would drop the caller's text. */
export function templateProblem(definition: Definition): string | undefined {
  const placeholder = `{${argKeyOf(definition)}}`;
  return definition.promptTemplate?.includes(placeholder) === false ? `must have ${placeholder} in it` : undefined;
}

/** The fields that start a command, or give a child more than it has by default. */
export function wideningFields(
  request: Partial<AgentRequest>,
  { mcp = {}, confirm = [] }: Pick<Definition, "mcp" | "confirm"> = {},
): string[] {
  const isMcp = (ref: string): boolean => ref.startsWith("mcp.");
  const { worktree, worktreeSetup, extensions, shell, recursive, timeoutMs, cwd } = request;
  const { runner = "pi", seed = "task" } = request;
  const widens = {
    // A worktree runs the configured setup command without approval.
    worktree,
    worktreeSetup: worktreeSetup?.trim(),
    // One of the user's extensions may be a guard.
    extensions: extensions === false,
    shell: shell === "unconfined",
    runner: runner !== "pi",
    recursive,
    timeoutMs,
    cwd,
    seed: seed !== "task",
    // Listing a server's tools starts it, in the project's folder and with the user's credentials.
    mcp: Object.values(mcp).some(({ include }) => include.length > 0),
    tools: request.tools?.some(isMcp),
    permissions: confirm.some(isMcp),
  };
  return Object.entries(widens).flatMap(([field, isWider]) => (isWider ? field : []));
}
