// Finds the work that removing a worktree would lose.
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { counted } from "../../../platform/values/nearest-name.js";
import { type Git, inGitFolder } from "./git.js";
import type { Worktree } from "./worktree.js";

/** Captures the path of a submodule, whose mode is 160000, in the output of `git ls-files --stage -z`. */
const SUBMODULE_ENTRY = /(?:^|\0)160000 [^\t]*\t([^\0]*)/g;

/** A submodule's name may have slashes in it, and its own submodules are in its `modules`. */
async function gitFoldersIn(folder: string): Promise<string[]> {
  if (!existsSync(folder)) return [];
  if (existsSync(join(folder, "HEAD"))) return [folder, ...(await gitFoldersIn(join(folder, "modules")))];
  const entries = (await readdir(folder, { withFileTypes: true })).filter((entry) => entry.isDirectory());
  return (await Promise.all(entries.map(({ name }) => gitFoldersIn(join(folder, name))))).flat();
}

/** Gives the Git folders of a worktree's submodules, which are removed with it. */
export async function submoduleFolders(git: Git, { path, repository }: Worktree): Promise<string[]> {
  const staged = existsSync(path) ? await git(path, ["ls-files", "--stage", "-z"]) : "";
  const embedded = [...staged.matchAll(SUBMODULE_ENTRY)]
    .map(([, name = ""]) => join(path, name, ".git"))
    .filter((folder) => existsSync(join(folder, "HEAD")));
  const modules = join(repository, "worktrees", basename(path), "modules");
  return (await Promise.all([modules, ...embedded].map(gitFoldersIn))).flat();
}

export async function workAtRisk(
  git: Git,
  { path, branch, baseRef, repository }: Worktree,
  tip: string,
  submodules: string[],
): Promise<string[]> {
  // A submodule's work tree may be gone, and is not needed.
  const count = async (folder: string, commits: string[]): Promise<number> =>
    Number(await inGitFolder(git, folder, ["--work-tree=.", "rev-list", "--count", ...commits, "--"]));
  const hasCheckout = existsSync(path);
  const changes = hasCheckout
    ? await git(path, ["status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"])
    : "";
  const tips = [tip, hasCheckout ? await git(path, ["rev-parse", "HEAD"]) : ""].filter(Boolean);
  const elsewhere = [baseRef, `--exclude=${branch}`, "--branches", "--tags", "--remotes"];
  // The main checkout may be on a branch with no commit.
  const head = await inGitFolder(git, repository, ["rev-parse", "--revs-only", "HEAD"]);
  const unmerged = tips.length > 0 ? await count(repository, [...tips, "--not", head || baseRef, ...elsewhere]) : 0;
  let unpushed = 0;
  for (const folder of submodules)
    unpushed += await count(folder, ["--exclude=refs/tags/*", "--all", "--not", "--remotes"]);
  return Object.entries({
    "uncommitted file": changes === "" ? 0 : changes.split("\n").length,
    "unmerged commit": unmerged,
    "unpushed submodule commit": unpushed,
  }).flatMap(([what, amount]) => (amount > 0 ? counted(amount, what) : []));
}
