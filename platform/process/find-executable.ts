import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, isAbsolute, join } from "node:path";
import { findWindowsCommand, foldersOnPath } from "./windows/programs.js";

const which = (): typeof import("which") => createRequire(import.meta.url)("which");

/** Skips relative folders on PATH, since they would let a workspace supply the program. */
export function findExecutable(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const isWindows = process.platform === "win32";
  const folders = isWindows ? foldersOnPath(env) : (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  const file = isWindows ? `${name}.exe` : name;
  const paths = isAbsolute(name) ? [name] : folders.map((folder) => join(folder, file));
  // `which` is loaded only for a path that exists. Given a bare name, it would look in the current folder on Windows.
  return paths.find((path) => existsSync(path) && which().sync(path, { nothrow: true }));
}

/** Like `findExecutable`, but on Windows it also finds a batch file, which is how npm installs a command there. */
export function findCommand(name: string, env: NodeJS.ProcessEnv): string | undefined {
  return process.platform === "win32" ? findWindowsCommand(name, env) : findExecutable(name, env);
}
