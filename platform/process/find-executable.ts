import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import which from "which";

/** Skips relative folders on PATH, since they would let a workspace supply the program. */
export function findExecutable(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  const file = process.platform === "win32" ? `${name}.exe` : name;
  const paths = isAbsolute(name) ? [name] : folders.map((folder) => join(folder, file));
  // `which` gets only whole paths that exist: on Windows it seeks a bare name in the current folder first, and each miss
  // costs it an exception, which shows at start-up.
  return paths.find((path) => existsSync(path) && which.sync(path, { nothrow: true }));
}
