import { isAbsolute, resolve } from "node:path";
import { expandPath } from "../../../../platform/fs/paths.js";
import type { Launch } from "../../model/runner.js";
import type { HookInput } from "./control.js";

/** Claude Code's tools by Pi's names. It has no tool that only lists a folder, so `ls` maps to Glob. */
export const NATIVE_TOOLS: Record<string, string> = {
  read: "Read",
  grep: "Grep",
  find: "Glob",
  ls: "Glob",
  write: "Write",
  edit: "Edit",
  bash: "Bash",
};

/** Translates a file tool's arguments, apart from its path, into those of the equivalent action. */
function otherArguments(tool: string, input: Record<string, unknown>): object {
  const { pattern, glob, content, old_string: oldText, new_string: newText, replace_all: all } = input;
  if (tool === "Write") return { content };
  if (tool === "Edit") return { edits: [{ oldText, newText, all }] };
  return pattern ? { pattern, ...(glob !== undefined && { glob }) } : {};
}

/** Authorizes a call as the equivalent action call. Gives the input to run, with the path that was authorized. */
export async function authorizeToolCall(
  { tool_name: tool, tool_input: input, cwd: shellCwd }: HookInput,
  { cwd, env, tools, judge }: Launch,
  signal: AbortSignal,
): Promise<Record<string, unknown>> {
  const name = Object.keys(NATIVE_TOOLS).find((own) => NATIVE_TOOLS[own] === tool && (tools?.includes(own) ?? true));
  if (name === undefined) throw new Error(`${tool} is not one of this agent's tools.`);
  if (tool === "Bash") {
    await judge("pi.bash", { command: input.command, ...(shellCwd && shellCwd !== cwd && { cwd: shellCwd }) }, signal);
    return input;
  }
  if (tool === "Glob" && (isAbsolute(`${input.pattern}`.trim()) || /^\s*~|\.\.[\\/]/.test(`${input.pattern}`)))
    throw new Error("Give the folder in `path`, and a pattern below it.");
  const field = tool === "Glob" || tool === "Grep" ? "path" : "file_path";
  const given = expandPath(`${input[field] || "."}`.trim(), () => env.HOME ?? env.USERPROFILE ?? "~");
  const path = resolve(cwd, given).trim();
  await judge(`pi.${name}`, { path, ...otherArguments(tool, input) }, signal);
  return { ...input, [field]: path };
}
