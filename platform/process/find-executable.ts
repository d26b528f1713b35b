import { delimiter, isAbsolute, join } from "node:path";
import which from "which";

/** Skips relative folders on PATH, since they would let a workspace supply the program. */
export function findExecutable(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  // `which` is given whole paths, because on Windows it looks for a bare name in the current folder first.
  for (const path of isAbsolute(name) ? [name] : folders.map((folder) => join(folder, name))) {
    const found = which.sync(path, { nothrow: true, pathExt: ".EXE" });
    if (found) return found;
  }
  return undefined;
}
