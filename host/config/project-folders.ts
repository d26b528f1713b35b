import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { realLocation } from "../../platform/fs/paths.js";
import { readSmallFile } from "../../platform/fs/small-file.js";
import { tryStat } from "../../platform/fs/stats.js";

export const PROJECT_CONFIG = ".fabric-exec/config.json";

/** The mode bits of a shared folder such as /tmp: sticky and writable by all. */
const SHARED_MODE = 0o1002;

interface ProjectFolder {
  path: string;
  /**
   * Whether trust in its config counts in this workspace. It does not beyond the nearest config, which marks a project of
   * its own, nor in a linked worktree's main checkout, which any folder can name in a `.git` file.
   */
  mayWiden: boolean;
}

/** The Git folder that a linked worktree shares. A submodule also has a `.git` file, but no `commondir`. */
function commonGitFolder(top: string): string | undefined {
  const named = /^gitdir: (.*)/.exec(readSmallFile(join(top, ".git"))?.toString() ?? "")?.[1];
  if (named === undefined) return undefined;
  const common = readSmallFile(resolve(top, named, "commondir"));
  return common && resolve(top, named, common.toString().trim());
}

/**
 * The folders whose config applies in a workspace, outermost first. The search goes up to the top of the repository,
 * and never enters the user's home, a shared folder or the root.
 */
export function projectFolders(workspace: string): ProjectFolder[] {
  const userHome = tryStat(homedir());
  const isBoundary = (path: string): boolean => {
    const stats = tryStat(path);
    if (!stats || path === dirname(path) || (stats.mode & SHARED_MODE) === SHARED_MODE) return true;
    return stats.ino === userHome?.ino && stats.dev === userHome.dev;
  };
  const folders: ProjectFolder[] = [];
  for (let path = workspace, mayWiden = true; ; path = dirname(path)) {
    folders.unshift({ path, mayWiden });
    mayWiden &&= !tryStat(join(path, PROJECT_CONFIG));
    const git = tryStat(join(path, ".git"));
    const common = git?.isFile() ? commonGitFolder(path) : undefined;
    if (common && basename(common) === ".git" && !isBoundary(dirname(common)))
      folders.unshift({ path: realLocation(dirname(common)), mayWiden: false });
    if (common || git?.isDirectory() || isBoundary(path) || isBoundary(dirname(path))) return folders;
  }
}
