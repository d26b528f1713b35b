// Makes and removes a child's worktree.

import { existsSync } from "node:fs";
import { realpath, rm } from "node:fs/promises";
import { resolve } from "node:path";
import pLimit from "p-limit";
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { inEach, spell } from "../../../platform/declarations/wording.js";
import { type Git, type GitOptions, inGitFolder } from "./git.js";
import { submoduleFolders, workAtRisk } from "./work-at-risk.js";

const BRANCH_PREFIX = "fabric";
/** Worktree commands are serialized, since Git fails on a worktree that another process has half created. */
const oneAtATime = pLimit(1);

export interface Worktree {
  path: string;
  branch: string;
  baseRef: string;
  /** The checkout that the worktree was made from. */
  origin: string;
  /** The repository's identity: its common Git folder. */
  repository: string;
}

async function repositoryOf(git: Git, folder: string): Promise<string> {
  return realpath(resolve(folder, await git(folder, ["rev-parse", "--git-common-dir"])));
}

export async function requireSameRepository(git: Git, { path, repository }: Worktree): Promise<void> {
  if ((await repositoryOf(git, path)) !== repository)
    throw new FabricError("worktree_failed", `${path} is no longer a worktree of ${repository}, so it was left alone.`);
}

/** Gives a branch's commit, or an empty string if there is no such branch. */
function tipOf(git: Git, repository: string, branch: string): Promise<string> {
  return inGitFolder(git, repository, ["rev-parse", "--revs-only", `refs/heads/${branch}`]);
}

export async function planWorktree(git: Git, cwd: string, path: string, id: string): Promise<Worktree> {
  const top = await git(cwd, ["rev-parse", "--show-toplevel"]).catch((error) => {
    throw new FabricError("worktree_failed", `\`worktree\` needs a Git checkout. ${errorMessage(error)}`);
  });
  const origin = await realpath(top);
  const baseRef = await git(cwd, ["rev-parse", "--verify", "HEAD"]).catch(() => {
    throw new FabricError("worktree_failed", `${origin} has no commit to make a worktree of.`, {
      hint: "Commit first.",
    });
  });
  const repository = await repositoryOf(git, cwd);
  // A name cannot be both a branch and a folder of branches.
  const separator = (await tipOf(git, repository, BRANCH_PREFIX)) === "" ? "/" : "-";
  return { path, branch: BRANCH_PREFIX + separator + id, baseRef, origin, repository };
}

/** The checkout may take long, so it is a separate command, which runs outside the queue and can be killed. */
export async function addWorktree(git: Git, worktree: Worktree, supervise: GitOptions["supervise"]): Promise<void> {
  const { path, branch, baseRef, repository } = worktree;
  const addArgs = ["worktree", "add", "--quiet", "--no-checkout", "-b", branch, path, baseRef];
  await oneAtATime(() => inGitFolder(git, repository, addArgs));
  await git(path, ["reset", "--quiet", "--hard", "--no-recurse-submodules"], { supervise });
}

function workAtRiskError(what: string, advice: string): FabricError {
  return new FabricError("work_at_risk", `The worktree ${what}, so nothing was removed.`, {
    hint: inEach((kernel) => `${advice} first, or pass ${spell(kernel, "`force: true`")} to discard that work.`),
  });
}

export function removeWorktree(git: Git, worktree: Worktree, force: boolean): Promise<void> {
  const { path, branch, repository } = worktree;
  const inRepository = (args: string[]): Promise<string> => inGitFolder(git, repository, args);
  return oneAtATime(async () => {
    if (!existsSync(repository)) {
      if (!force && existsSync(path)) throw workAtRiskError(`${path} has lost ${repository}`, "Copy what you need");
      return rm(path, { recursive: true, force: true });
    }
    if (existsSync(path)) await requireSameRepository(git, worktree);
    const tip = await tipOf(git, repository, branch);
    const submodules = force ? [] : await submoduleFolders(git, worktree);
    const atRisk = force ? [] : await workAtRisk(git, worktree, tip, submodules);
    if (atRisk.length > 0) throw workAtRiskError(`${path} has ${atRisk.join(" and ")}`, `Commit and merge ${branch}`);
    // Git needs one --force for a worktree with submodules, and two for a locked one.
    const forceFlags = force ? ["--force", "--force"] : [];
    if (submodules.length > 0) forceFlags.push("--force");
    if (existsSync(path) || (await inRepository(["worktree", "list", "--porcelain"])).includes(`worktree ${path}\n`))
      await inRepository(["worktree", "remove", ...forceFlags, path]);
    if (tip !== "") await inRepository(["branch", "--delete", "--force", branch]);
  });
}
