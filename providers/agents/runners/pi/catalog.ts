import { join } from "node:path";
import type { ModelInfo } from "../../model/report.js";
import type { RunnerCatalog, Skill, SpawnContext } from "../../model/runner.js";
import { INVENTORY_CHANNEL } from "./inventory.js";
import { PiRpc } from "./rpc.js";

type PiModel = { provider: string; id: string; name?: string; rank?: number };
type PiCommand = { name: string; source: string; sourceInfo: { path: string } };

export function modelsOf(models: PiModel[]): ModelInfo[] {
  return models.map(({ provider, id, name = id, rank }) => ({
    key: `${provider}/${id}`,
    provider,
    id,
    name,
    ...(rank && { rank }),
  }));
}

export function skillsOf(commands: PiCommand[]): Skill[] {
  return commands
    .filter(({ source }) => source === "skill")
    .map(({ name, sourceInfo }) => ({ name: name.replace(/^skill:/, ""), path: sourceInfo.path }));
}

export async function piCatalog(context: SpawnContext, assets: string): Promise<RunnerCatalog> {
  let tools: string[] | undefined;
  const pi = new PiRpc(context, ["--no-session", "--no-mcp", "--extension", join(assets, "inventory.js")], (event) => {
    if (event.type === "extension_ui_request" && event.message?.startsWith(INVENTORY_CHANNEL))
      tools = JSON.parse(event.message.slice(INVENTORY_CHANNEL.length));
  });
  const [{ models }, { commands }] = await Promise.all([
    pi.command<{ models: PiModel[] }>("get_available_models"),
    pi.command<{ commands: PiCommand[] }>("get_commands"),
  ]);
  return { models: modelsOf(models), skills: skillsOf(commands), tools };
}
