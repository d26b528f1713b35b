import { isAbsolute, resolve } from "node:path";
import type { Launch } from "../../model/runner.js";
import type { HookInput } from "./control.js";

/** Claude Code has no tool that only lists a folder. */
export const NATIVE_TOOLS: Record<string, string> = {
  read: "Read",
  grep: "Grep",
  find: "Glob",
  ls: "Glob",
  write: "Write",
  edit: "Edit",
  bash: "Bash",
};

/** Has a call judged as the one that a program would make. Gives the input to run, with its path pinned to the one judged. */
export async function authorizeToolCall(
  { tool_name: tool, tool_input: input }: HookInput,
  { cwd, env, tools, judge }: Launch,
  signal: AbortSignal,
): Promise<Record<string, unknown>> {
  const name = Object.keys(NATIVE_TOOLS).find((own) => NATIVE_TOOLS[own] === tool && (tools?.includes(own) ?? true));
  if (name === undefined) throw new Error(`${tool} is not one of this agent's tools.`);
  if (tool === "Bash") {
    await judge("pi.bash", { command: input.command }, signal);
    return input;
  }
  if (tool === "Glob" && (isAbsolute(`${input.pattern}`.trim()) || /^\s*~|\.\.[\\/]/.test(`${input.pattern}`)))
    throw new Error("Give the folder in `path`, and a pattern below it.");
  const field = tool === "Glob" || tool === "Grep" ? "path" : "file_path";
  const path = resolve(
    cwd,
    `${input[field] || "."}`.trim().replace(/^~(?=$|\/)/, () => env.HOME ?? "~"),
  ).trim();
  const { pattern, glob, content, old_string: oldText, new_string: newText, replace_all: all } = input;
  const rest =
    tool === "Write"
      ? { content }
      : tool === "Edit"
        ? { edits: [{ oldText, newText, all }] }
        : pattern
          ? { pattern, ...(glob !== undefined && { glob }) }
          : {};
  await judge(`pi.${name}`, { path, ...rest }, signal);
  return { ...input, [field]: path };
}
