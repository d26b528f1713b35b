import { existsSync } from "node:fs";
import { FabricError } from "../../guest-types/errors.js";
import { findExecutable } from "./find-executable.js";
import {
  findWindowsBash,
  findWindowsPowerShell,
  type Invocation,
  windowsBash,
  windowsPowerShellArguments,
} from "./windows/shells.js";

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
  /** `variables` names those that the call itself sets. */
  invocation(command: string, options?: { args?: string[]; variables?: string[]; keepsStderr?: boolean }): Invocation;
  env?: ShellSettings["env"];
}

function findBash(): string | undefined {
  if (process.platform === "win32") return findWindowsBash(process.env);
  return existsSync("/bin/bash") ? "/bin/bash" : (findExecutable("bash") ?? "sh");
}

export function bashShell({ shellPath, commandPrefix, env }: ShellSettings): Shell {
  let path = shellPath ?? findBash();
  // One pipe for both streams keeps their lines in order. The redirection shares the first line, so line numbers stay right.
  return {
    name: "bash",
    env,
    invocation(command, { args = [], variables = [], keepsStderr } = {}) {
      path ??= findBash();
      if (path === undefined) {
        const hint = "The user can install Git for Windows, which has one. Until then, use pi.powershell.";
        throw new FabricError("unavailable", "No bash was found, in Git's folders or on PATH.", { hint });
      }
      const script = `${keepsStderr ? "" : "exec 2>&1; "}${commandPrefix ? `${commandPrefix}\n` : ""}${command}`;
      if (process.platform === "win32") return windowsBash(path, script, args, variables);
      return { argv: [path, "-c", script, path, ...args] };
    },
  };
}

export function powerShell({ env }: ShellSettings): Shell | undefined {
  const isWindows = process.platform === "win32";
  const path = isWindows
    ? findWindowsPowerShell(process.env)
    : (findExecutable("pwsh") ?? findExecutable("powershell"));
  if (!path) return undefined;
  const invocation: Shell["invocation"] = (command, { args = [] } = {}) => {
    // PowerShell would run any further arguments as part of the command.
    if (args.length > 0)
      throw new FabricError("invalid_arguments", "pi.powershell takes no `args`.", { hint: "Use `env`." });
    const rest = isWindows ? windowsPowerShellArguments(command) : ["-Command", command];
    return { argv: [path, "-NoProfile", "-NonInteractive", ...rest] };
  };
  return { name: "powershell", env, invocation };
}
