import { cp, mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { FabricError } from "../../guest-types/errors.js";
import { git } from "./git.js";
import { isGitUrl, withoutCredentials } from "./source.js";

export interface GitSource {
  git: string;
  commit: string;
}

export function requireValidSource({ git: url, commit }: GitSource): void {
  if (!isGitUrl(url))
    throw new FabricError("worktree_failed", `${JSON.stringify(withoutCredentials(url))} is not a usable Git URL.`, {
      hint: 'Give an https, http, ssh, git or file URL, user@host:path or an absolute path, with no ".." in it.',
    });
  if (!/^(?![-+])[^\p{Cc} :~^?*[\\]+$/u.test(commit))
    throw new FabricError("worktree_failed", `${JSON.stringify(commit)} cannot name a commit.`, {
      hint: "Give a commit's id, a branch or a tag.",
    });
}

async function resolveCommit(tree: string, { git: url, commit }: GitSource, signal: AbortSignal): Promise<string> {
  const find = (name: string): Promise<string> =>
    git(tree, ["rev-parse", "--verify", `${name}^{commit}`], { signal }).catch(() => "");
  // A clone lacks a commit that no branch or tag leads to, such as a pull request's.
  const fetch = (): Promise<string> =>
    git(tree, ["fetch", "--quiet", "--keep", "--no-auto-gc", "--", "origin", commit], { signal, isOnline: true });
  const id =
    (await find(commit)) ||
    (await find(`refs/remotes/origin/${commit}`)) ||
    (await fetch().then(
      () => find("FETCH_HEAD"),
      () => "",
    ));
  signal.throwIfAborted();
  if (id) return id.trim();
  throw new FabricError("worktree_failed", `${withoutCredentials(url)} has no commit, branch or tag "${commit}".`, {
    hint: "Push it first, or give the commit's full id.",
  });
}

/** Checks the commit out in `tree`, keeps a private copy of its `.git` in `gitDir`, and gives the commit's full id. */
export async function clone(source: GitSource, tree: string, gitDir: string, signal: AbortSignal): Promise<string> {
  const flags = ["--quiet", "--no-local", "--no-checkout", "--template=", "--origin=origin"];
  await git("/", ["clone", ...flags, "--", source.git, tree], { signal, isOnline: true });
  const commit = await resolveCommit(tree, source, signal);
  await git(tree, ["checkout", "--quiet", "--detach", commit], { signal });
  // The index is moved and not copied, since Git relies on its time to notice a change within the same second.
  await rename(join(tree, ".git"), gitDir);
  // A local branch would be at another commit in a later clone.
  for (const name of ["refs/heads", "logs"]) await rm(join(gitDir, name), { recursive: true, force: true });
  for (const name of ["refs/heads", "refs/remotes/origin", "info", "hooks"])
    await mkdir(join(gitDir, name), { recursive: true });
  // `git gc` leaves a kept pack alone, so the repository's history never becomes part of a delta.
  for (const name of await readdir(join(gitDir, "objects/pack")))
    if (name.endsWith(".pack")) await writeFile(join(gitDir, "objects/pack", name.replace(/pack$/, "keep")), "");
  await cp(gitDir, join(tree, ".git"), { recursive: true, preserveTimestamps: true });
  await writeFile(join(gitDir, "info/attributes"), "* !diff\n");
  return commit;
}
