import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Conversation, Launch } from "../runner.js";
import { PiConversation } from "./conversation.js";
import { BRIEF_VARIABLE, type Brief } from "./guard-protocol.js";
import { sessionFile } from "./transcript.js";

function toolFlags({ tools, hostTools }: Launch): string[] {
  // A fork goes on with the tools of the conversation that it copies.
  if (!tools && hostTools.some(({ hides }) => hides)) return [];
  // Without these, a child that may not run commands could not search.
  if (!tools)
    return ["--tools", ["grep", "find", "ls", ...hostTools.map(({ name }) => name)].map((name) => `+${name}`).join()];
  const names = [...new Set([...tools, ...hostTools.map(({ name }) => name)])];
  const mcp = names.some((name) => name.startsWith("mcp__")) ? [] : ["--no-mcp"];
  return [...(names.length > 0 ? ["--tools", names.join()] : ["--no-tools"]), ...mcp];
}

export async function startPi(launch: Launch, guardFile: string): Promise<Conversation> {
  const { folder, model, thinking, skills, extensions, systemPrompt, hostTools, exactModel } = launch;
  const briefFile = join(folder, "brief.json");
  const brief: Brief = { systemPrompt, hostTools, exactModel: exactModel ? model : undefined };
  await writeFile(briefFile, JSON.stringify(brief), { mode: 0o600 });
  const args = [
    ...["--extension", guardFile, "--session", sessionFile(folder)],
    ...(model === undefined ? [] : ["--model", model]),
    ...(thinking === undefined ? [] : ["--thinking", thinking]),
    ...(skills ? ["--no-skills", ...skills.flatMap(({ path }) => ["--skill", path])] : []),
    ...(extensions ? (launch.extensionFlags ?? []) : ["--no-extensions"]),
    ...toolFlags(launch),
  ];
  const conversation = new PiConversation(launch, args, { [BRIEF_VARIABLE]: briefFile });
  await conversation.open();
  return conversation;
}
