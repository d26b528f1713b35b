// Finds bash and PowerShell on Windows, and hands them a command.
import { win32 } from "node:path";
import { allOnPath, isPresent, systemProgram } from "./programs.js";
import { variableOf } from "./variables.js";

export interface Invocation {
  argv: [string, ...string[]];
  /** Variables that the shell needs on top of the command's own. */
  env?: NodeJS.ProcessEnv;
}

const SCRIPT = "FABRIC_BASH_SCRIPT";
const WSL_LAUNCHER = /[\\/](?:System32|Sysnative|WindowsApps(?:[\\/].+)?)[\\/]bash\.exe$/i;
/** Where Git's top folder is from a `git.exe` on PATH: one in `cmd`, one in `mingw64\bin`, and Scoop's shim. */
const GIT_ROOTS = ["..\\..", "..\\..\\..", "..\\..\\apps\\git\\current"];
/** Without this, output is in the console's code page. It shares the first line, so line numbers stay right. */
const USE_UTF8 = "try { $OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}; ";

function below(env: NodeJS.ProcessEnv, variable: string, path: string): string[] {
  const folder = variableOf(env, variable);
  return folder ? [win32.join(folder, path)] : [];
}

/** The first bash on PATH is usually WSL's launcher, whose programs and paths are another system's. It comes last. */
export function findWindowsBash(env: NodeJS.ProcessEnv): string | undefined {
  const gitFolders = [
    ...below(env, "ProgramFiles", "Git"),
    ...below(env, "ProgramFiles(x86)", "Git"),
    ...below(env, "LOCALAPPDATA", "Programs\\Git"),
    ...allOnPath("git.exe", env).flatMap((git) => GIT_ROOTS.map((root) => win32.join(git, root))),
  ];
  const onPath = allOnPath("bash.exe", env);
  // Unlike `usr\bin\bash.exe`, this one puts Git's own tools on PATH.
  const gitBash = gitFolders.map((folder) => win32.join(folder, "bin\\bash.exe")).find(isPresent);
  return gitBash ?? onPath.find((path) => !WSL_LAUNCHER.test(path)) ?? onPath[0];
}

export function findWindowsPowerShell(env: NodeJS.ProcessEnv): string | undefined {
  return [
    ...allOnPath("pwsh.exe", env),
    ...below(env, "ProgramFiles", "PowerShell\\7\\pwsh.exe"),
    ...allOnPath("powershell.exe", env),
    systemProgram("WindowsPowerShell\\v1.0\\powershell.exe"),
  ].find(isPresent);
}

/** Quotes a text for bash on one line. */
function quoted(text: string): string {
  return `$'${text.replace(/[\\']/g, "\\$&").replaceAll("\n", "\\n").replaceAll("\r", "\\r")}'`;
}

/**
 * Git Bash cuts an argument at about 8 KB without an error, and expands wildcards in one that has no space. So the
 * script and its arguments go in a variable. `variables` names those that the script must see, even in WSL.
 */
export function windowsBash(path: string, script: string, args: string[], variables: string[]): Invocation {
  const env = { [SCRIPT]: `unset ${SCRIPT}; set -- ${args.map(quoted).join(" ")}; ${script}` };
  if (!WSL_LAUNCHER.test(path)) return { argv: [path, "-c", `eval "\${${SCRIPT}?}"`], env };
  // The launcher expands any `$` in its arguments, and passes on only the variables that WSLENV lists.
  const WSLENV = [process.env.WSLENV, SCRIPT, ...variables].filter(Boolean).join(":");
  return { argv: [path, "-c", `source <(printenv ${SCRIPT})`], env: { ...env, WSLENV } };
}

/** Under the default policy, even `npm` fails, since PowerShell finds it as the script `npm.ps1`. */
export function windowsPowerShellArguments(command: string): string[] {
  return ["-ExecutionPolicy", "Bypass", "-Command", USE_UTF8 + command];
}
