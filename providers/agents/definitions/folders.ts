import { homedir } from "node:os";
import { join } from "node:path";
import type { Footprint } from "../../../guest-types/action.js";
import { fileResource, treeResource } from "../../../guest-types/resources.js";
import { absolutePath, realLocation } from "../../../platform/fs/paths.js";
import type { AgentDependencies } from "../dependencies.js";
import type { FileScope } from "../model/definitions.js";
import { CLAUDE_PROJECT_AGENTS, PROJECT_AGENTS } from "../settings.js";

/** An `agents` folder. `SYSTEM.md` and `skills` are beside it. */
export interface DefinitionFolder {
  scope: FileScope | "recipe";
  folder: string;
  isClaude?: boolean;
}

function programHome({ home, env = process.env }: AgentDependencies, variable: string, usual: string): string {
  return absolutePath(env[variable] || join(env.HOME || homedir(), usual), { cwd: home.workspace });
}

export function piHomeOf(services: AgentDependencies): string {
  return programHome(services, "PI_CODING_AGENT_DIR", ".pi/agent");
}

export function folderOf(services: AgentDependencies, scope: FileScope): string {
  return scope === "project" ? join(services.home.workspace, PROJECT_AGENTS) : join(piHomeOf(services), "agents");
}

function claudeFolderOf(services: AgentDependencies, scope: FileScope): string {
  if (scope === "project") return join(services.home.workspace, CLAUDE_PROJECT_AGENTS);
  return join(programHome(services, "CLAUDE_CONFIG_DIR", ".claude"), "agents");
}

/** Gives the folders, highest priority first. */
export function definitionFolders(services: AgentDependencies): DefinitionFolder[] {
  const recipes = [...services.config.agents.recipes, ...(services.recipes ?? [])].reverse();
  const recipeFolder = (recipe: string) => join(absolutePath(recipe, { cwd: services.home.workspace }), "agents");
  const sources: DefinitionFolder[] = [
    ...recipes.map((recipe) => ({ scope: "recipe" as const, folder: recipeFolder(recipe) })),
    ...(["project", "user"] as const).flatMap((scope) => [
      { scope, folder: folderOf(services, scope) },
      { scope, folder: claudeFolderOf(services, scope), isClaude: true },
    ]),
  ];
  // A folder that is named twice is read once, at its lower priority.
  return sources.filter(({ folder }, at) => sources.findLastIndex((other) => other.folder === folder) === at);
}

/** A new definition goes to `<name>.md`, but an old one may be in any file of the folder. */
export function writesDefinition(services: AgentDependencies, scope: FileScope, name: string): Footprint {
  const folder = folderOf(services, scope);
  return { writes: [fileResource(realLocation(join(folder, `${name}.md`))), treeResource(realLocation(folder))] };
}
