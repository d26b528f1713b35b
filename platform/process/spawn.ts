// Starts helper processes whose owner stops them itself. A process that may start others belongs in supervise.ts.

import { type ChildProcess, fork, type SpawnOptions, spawn } from "node:child_process";
import { nodeFor } from "./runtime/node.js";
import { windowsCommand } from "./windows/command.js";

/** The value of `detached` that gives a process its own group. On Windows the option would open a console instead. */
export const OWN_GROUP = process.platform !== "win32";

export function spawnProcess(file: string, args: readonly string[], options: SpawnOptions): ChildProcess {
  if (process.platform !== "win32") return spawn(file, args, options);
  return spawn(...windowsCommand(file, args, { windowsHide: true, ...options }));
}

/**
 * Runs the script of a named feature in Node, with an IPC channel and no other streams. The host's own Node flags, such as
 * `--inspect`, are not passed on.
 */
export function forkScript(
  feature: string,
  script: string,
  args: readonly string[],
  options: Pick<SpawnOptions, "detached" | "env"> = {},
): ChildProcess {
  const execPath = nodeFor(feature).path;
  return fork(script, args, { ...options, execPath, execArgv: [], stdio: ["ignore", "ignore", "ignore", "ipc"] });
}
