import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Conversation, Launch } from "../../model/runner.js";
import { PiConversation } from "./conversation.js";
import { GUARD_CONFIG_VARIABLE, type GuardConfig } from "./guard-protocol.js";
import { sessionFile } from "./transcript.js";

function toolFlags({ tools, hostTools }: Launch): string[] {
  // A forked child keeps the tools of the conversation that it copies.
  if (!tools && hostTools.some(({ hides }) => hides)) return [];
  // Pi's defaults lack the search tools, which a child that may not run commands needs.
  if (!tools)
    return ["--tools", ["grep", "find", "ls", ...hostTools.map(({ name }) => name)].map((name) => `+${name}`).join()];
  const own = tools.filter((name) => !name.includes("."));
  const names = [...new Set([...own, ...hostTools.map(({ name }) => name)])];
  const mcp = own.some((name) => name.startsWith("mcp__")) ? [] : ["--no-mcp"];
  return [...(names.length > 0 ? ["--tools", names.join()] : ["--no-tools"]), ...mcp];
}

export async function startPi(launch: Launch, assets: string): Promise<Conversation> {
  const { folder, model, thinking, skills, extensions, systemPrompt, basePrompt, tuning, hostTools, exactModel } =
    launch;
  const configFile = join(folder, "brief.json");
  const config: GuardConfig = {
    systemPrompt,
    basePrompt,
    tuning,
    hostTools,
    shell: launch.shell,
    exactModel: exactModel ? model : undefined,
  };
  await writeFile(configFile, JSON.stringify(config), { mode: 0o600 });
  const args = [
    ...["--extension", join(assets, "guard.js"), "--session", sessionFile(folder)],
    ...(tuning ? ["--extension", join(assets, "tuning.ts")] : []),
    ...(model === undefined ? [] : ["--model", model]),
    ...(thinking === undefined ? [] : ["--thinking", thinking]),
    ...(skills ? ["--no-skills", ...skills.flatMap(({ path }) => ["--skill", path])] : []),
    ...(extensions ? (launch.extensionFlags ?? []) : ["--no-extensions"]),
    ...toolFlags(launch),
  ];
  const conversation = new PiConversation(launch, args, { [GUARD_CONFIG_VARIABLE]: configFile });
  await conversation.open();
  return conversation;
}
