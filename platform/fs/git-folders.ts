import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { foldersUpFrom } from "./paths.js";
import { readTextOrEmpty } from "./small-file.js";

/** The top folder of the repository that holds this folder, if any. */
export function repositoryOf(folder: string): string | undefined {
  return foldersUpFrom(folder).find((above) => existsSync(join(above, ".git")));
}

/** In a linked worktree or a submodule, `.git` is a file that names the real folder. A relative name starts from `base`. */
export function gitFoldersOf(top: string, base = top): { own: string; common: string } {
  const named = /^gitdir: (.*)/.exec(readTextOrEmpty(join(top, ".git")))?.[1];
  const own = named ? resolve(base, named) : join(top, ".git");
  return { own, common: named ? resolve(own, readTextOrEmpty(join(own, "commondir")).trim()) : own };
}
