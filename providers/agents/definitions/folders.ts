import { homedir } from "node:os";
import { join } from "node:path";
import type { Footprint } from "../../../guest-types/action.js";
import { fileResource, treeResource } from "../../../guest-types/resources.js";
import { absolutePath, realLocation } from "../../../platform/fs/paths.js";
import type { AgentDependencies } from "../dependencies.js";
import type { FileScope } from "../model/definitions.js";
import { PROJECT_AGENTS } from "../settings.js";

/** An `agents` folder. `SYSTEM.md` and `skills` are beside it. */
export interface DefinitionFolder {
  scope: FileScope | "recipe";
  folder: string;
}

export function folderOf({ home, env = process.env }: AgentDependencies, scope: FileScope): string {
  if (scope === "project") return join(home.workspace, PROJECT_AGENTS);
  const piHome = env.PI_CODING_AGENT_DIR || join(env.HOME || homedir(), ".pi/agent");
  return join(absolutePath(piHome, { cwd: home.workspace }), "agents");
}

/** Gives the folders, highest priority first. */
export function definitionFolders(services: AgentDependencies): DefinitionFolder[] {
  const recipes = [...services.config.agents.recipes, ...(services.recipes ?? [])].reverse();
  const recipeFolder = (recipe: string) => join(absolutePath(recipe, { cwd: services.home.workspace }), "agents");
  const sources: DefinitionFolder[] = [
    ...recipes.map((recipe) => ({ scope: "recipe" as const, folder: recipeFolder(recipe) })),
    ...(["project", "user"] as const).map((scope) => ({ scope, folder: folderOf(services, scope) })),
  ];
  // A folder that is named twice is read once, at its lower priority.
  return sources.filter(({ folder }, at) => sources.findLastIndex((other) => other.folder === folder) === at);
}

/** A new definition goes to `<name>.md`, but an old one may be in any file of the folder. */
export function writesDefinition(services: AgentDependencies, scope: FileScope, name: string): Footprint {
  const folder = folderOf(services, scope);
  return { writes: [fileResource(realLocation(join(folder, `${name}.md`))), treeResource(realLocation(folder))] };
}
