import type { ModelInfo } from "../../model/report.js";
import type { Skill, SpawnContext } from "../../model/runner.js";
import { PiRpc } from "./rpc.js";

type PiModel = { provider: string; id: string; name?: string };
type PiCommand = { name: string; source: string; sourceInfo: { path: string } };

export function modelsOf(models: PiModel[]): ModelInfo[] {
  return models.map(({ provider, id, name = id }) => ({ key: `${provider}/${id}`, provider, id, name }));
}

export function skillsOf(commands: PiCommand[]): Skill[] {
  return commands
    .filter(({ source }) => source === "skill")
    .map(({ name, sourceInfo }) => ({ name: name.replace(/^skill:/, ""), path: sourceInfo.path }));
}

export async function piCatalog(context: SpawnContext): Promise<{ models: ModelInfo[]; skills: Skill[] }> {
  const pi = new PiRpc(context, ["--no-session", "--no-mcp"]);
  const [{ models }, { commands }] = await Promise.all([
    pi.command<{ models: PiModel[] }>("get_available_models"),
    pi.command<{ commands: PiCommand[] }>("get_commands"),
  ]);
  return { models: modelsOf(models), skills: skillsOf(commands) };
}
