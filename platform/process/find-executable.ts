import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, isAbsolute, join } from "node:path";

const which = (): typeof import("which") => createRequire(import.meta.url)("which");

/** Skips relative folders on PATH, since they would let a workspace supply the program. */
export function findExecutable(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  const file = process.platform === "win32" ? `${name}.exe` : name;
  const paths = isAbsolute(name) ? [name] : folders.map((folder) => join(folder, file));
  // `which` is loaded only for a path that exists. Given a bare name, it would look in the current folder on Windows.
  return paths.find((path) => existsSync(path) && which().sync(path, { nothrow: true }));
}
