import { existsSync } from "node:fs";
import { FabricError } from "../../guest-types/errors.js";
import { findExecutable } from "./find-executable.js";

export type OutputFilter = (
  output: string,
  source: { command: string; runId: string; signal: AbortSignal },
) => Promise<string>;

export interface ShellSettings {
  /** The shell for `pi.bash`. */
  shellPath?: string;
  /** Runs before each `pi.bash` command. */
  commandPrefix?: string;
  env?(): NodeJS.ProcessEnv;
  /** Rewrites output that is read apart from its command's result: that of a task, or of a command in flight. */
  filterOutput?: OutputFilter;
}

export interface Shell {
  name: string;
  argv(command: string, options?: { args?: string[]; keepsStderr?: boolean }): [string, ...string[]];
  env?: ShellSettings["env"];
}

export function bashShell({ shellPath, commandPrefix, env }: ShellSettings): Shell {
  const path = shellPath ?? (existsSync("/bin/bash") ? "/bin/bash" : (findExecutable("bash") ?? "sh"));
  // One pipe for both streams keeps their lines in order. The redirection shares the first line, so line numbers stay right.
  return {
    name: "bash",
    env,
    argv(command, { args = [], keepsStderr } = {}) {
      const script = `${keepsStderr ? "" : "exec 2>&1; "}${commandPrefix ? `${commandPrefix}\n` : ""}${command}`;
      return [path, "-c", script, path, ...args];
    },
  };
}

export function powerShell({ env }: ShellSettings): Shell | undefined {
  const path = findExecutable("pwsh") ?? findExecutable("powershell");
  if (!path) return undefined;
  const argv: Shell["argv"] = (command, { args = [] } = {}) => {
    // PowerShell would run any further arguments as part of the command.
    if (args.length > 0)
      throw new FabricError("invalid_arguments", "pi.powershell takes no `args`.", { hint: "Use `env`." });
    return [path, "-NoProfile", "-NonInteractive", "-Command", command];
  };
  return { name: "powershell", env, argv };
}
