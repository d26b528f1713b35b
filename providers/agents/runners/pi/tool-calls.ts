import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expandPath } from "../../../../platform/fs/paths.js";

const FILE_TOOLS = ["read", "write", "edit", "grep", "find", "ls"];
const SHELLS = ["bash", "powershell"];
/** For a missing path with such characters, Pi opens a look-alike file, which the gate would not have checked. */
const HAS_LOOK_ALIKES = /[^ -~]|'| [AP]M\./i;

/** Translates one of Pi's tool calls into the equivalent action call, and resolves its path as Pi does. */
export function asFabricCall(
  tool: string,
  input: Record<string, unknown>,
  cwd: string,
  isOverridden: boolean,
): { name: string; input: unknown } {
  if (SHELLS.includes(tool)) {
    // Pi's own shell ignores other fields, so a `cwd` or `args` must not change how a rule reads the command.
    return { name: `pi.${tool}`, input: isOverridden ? input : { command: input.command, timeout: input.timeout } };
  }
  if (!FILE_TOOLS.includes(tool)) {
    const [, server, name] = /^mcp__(.+?)__(.+)$/.exec(tool) ?? [];
    return { name: server ? `mcp.${server}.${name}` : `extensions.${tool}`, input };
  }
  const given = `${input.path || "."}`;
  const spelled = given.startsWith("file://") ? fileURLToPath(given) : expandPath(given);
  const path = resolve(cwd, spelled);
  if (tool !== "write" && HAS_LOOK_ALIKES.test(spelled) && !existsSync(path))
    throw new Error(`Path not found: ${path}. Spell it exactly as ls does.`);
  return { name: `pi.${tool}`, input: { ...input, path } };
}
