// Finds programs on Windows.
import { accessSync } from "node:fs";
import { win32 } from "node:path";
import { tryOr } from "../../try-or.js";
import { variableOf } from "./variables.js";

const EXTENSIONS = [".com", ".exe", ".bat", ".cmd"];

/** `existsSync` is false for a Store app's alias, which can be run. See https://github.com/nodejs/node/issues/36790. */
export function isPresent(path: string): boolean {
  return tryOr(() => accessSync(path) === undefined, false);
}

export function systemProgram(name: string): string {
  return win32.join(process.env.SystemRoot || "C:\\Windows", "System32", name);
}

/** Skips relative folders, since they would let a workspace supply the program. */
export function foldersOnPath(env: NodeJS.ProcessEnv): string[] {
  return (variableOf(env, "PATH") ?? "").replaceAll('"', "").split(";").filter(win32.isAbsolute);
}

export function allOnPath(file: string, env: NodeJS.ProcessEnv): string[] {
  return foldersOnPath(env)
    .map((folder) => win32.join(folder, file))
    .filter(isPresent);
}

/** Finds a program or a batch file. Unlike Windows itself, this does not look for a bare name in the current folder. */
export function findWindowsCommand(name: string, env: NodeJS.ProcessEnv, cwd = "."): string | undefined {
  const extensions = EXTENSIONS.includes(win32.extname(name).toLowerCase()) ? [""] : EXTENSIONS;
  const stems = /[\\/]/.test(name)
    ? [win32.resolve(cwd, name)]
    : foldersOnPath(env).map((folder) => win32.join(folder, name));
  return stems.flatMap((stem) => extensions.map((extension) => stem + extension)).find(isPresent);
}
