import { existsSync } from "node:fs";
import { findExecutable } from "./find-executable.js";

export interface ShellSettings {
  /** The shell for `pi.bash`. */
  shellPath?: string;
  /** Runs before each `pi.bash` command. */
  commandPrefix?: string;
  env?(): NodeJS.ProcessEnv;
}

export interface Shell {
  name: string;
  argv(command: string): [string, ...string[]];
  env?: ShellSettings["env"];
}

export function bashShell({ shellPath, commandPrefix, env }: ShellSettings): Shell {
  const path = shellPath ?? (existsSync("/bin/bash") ? "/bin/bash" : (findExecutable("bash") ?? "sh"));
  // One pipe for both streams keeps their lines in order. The redirection shares the first line, so line numbers stay right.
  return {
    name: "bash",
    env,
    argv: (command) => [path, "-c", `exec 2>&1; ${commandPrefix ? `${commandPrefix}\n` : ""}${command}`],
  };
}

export function powerShell({ env }: ShellSettings): Shell | undefined {
  const path = findExecutable("pwsh") ?? findExecutable("powershell");
  return path
    ? { name: "powershell", env, argv: (command) => [path, "-NoProfile", "-NonInteractive", "-Command", command] }
    : undefined;
}
