import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { copyFile, realpath, rm } from "node:fs/promises";
import { resolve } from "node:path";
import pLimit from "p-limit";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { counted } from "../../guest-types/nearest-name.js";
import type { Git } from "./git.js";
import type { WorktreeResult } from "./report.js";

const MAX_CHANGED_FILES = 500;
/** Git trips over a worktree that another of its processes has half made. */
const inTurn = pLimit(1);

export interface Worktree {
  path: string;
  branch: string;
  baseRef: string;
  /** The checkout that it is a copy of. */
  origin: string;
  /** The repository's identity: its common Git folder. */
  repository: string;
}

async function repositoryOf(git: Git, folder: string): Promise<string> {
  return realpath(resolve(folder, await git(folder, ["rev-parse", "--git-common-dir"])));
}

async function requireSameRepository(git: Git, { path, repository }: Worktree): Promise<void> {
  if ((await repositoryOf(git, path)) !== repository)
    throw new FabricError("worktree_failed", `${path} is no longer a worktree of ${repository}, so it was left alone.`);
}

export async function planWorktree(git: Git, cwd: string, path: string, branch: string): Promise<Worktree> {
  const origin = await realpath(await git(cwd, ["rev-parse", "--show-toplevel"]));
  const baseRef = await git(cwd, ["rev-parse", "--verify", "HEAD"]).catch(() => {
    throw new FabricError("worktree_failed", `${origin} has no commit to make a worktree of.`, {
      hint: "Commit first.",
    });
  });
  return { path, branch, baseRef, origin, repository: await repositoryOf(git, cwd) };
}

export async function addWorktree(git: Git, { path, branch, baseRef, repository }: Worktree): Promise<void> {
  await inTurn(() => git(repository, ["worktree", "add", "--quiet", "-b", branch, path, baseRef]));
}

/** All that differs from the base, committed or not. New files are counted through a copy of the index. */
async function changesIn(git: Git, worktree: Worktree): Promise<string[][]> {
  const { path, baseRef } = worktree;
  await requireSameRepository(git, worktree);
  const index = resolve(path, await git(path, ["rev-parse", "--git-path", "index"]));
  const env = { GIT_INDEX_FILE: `${index}.${randomUUID()}` };
  try {
    await copyFile(index, env.GIT_INDEX_FILE);
    await git(path, ["add", "--all", "--intent-to-add"], env);
    const rows = await git(
      path,
      ["diff", "--numstat", "-z", "--no-renames", "--no-ext-diff", "--no-textconv", baseRef, "--"],
      env,
    );
    return rows
      .split("\0")
      .filter(Boolean)
      .map((row) => row.split("\t"));
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }
}

export async function describeWorktree(git: Git, worktree: Worktree): Promise<WorktreeResult> {
  const { path, branch, baseRef } = worktree;
  let diffError: string | undefined;
  const rows = await changesIn(git, worktree).catch((error) => {
    diffError = errorMessage(error);
    return [];
  });
  const sum = (column: number): number => rows.reduce((total, row) => total + (Number(row[column]) || 0), 0);
  return {
    path,
    branch,
    baseRef,
    changedFiles: rows
      .map((row) => row.slice(2).join("\t"))
      .sort()
      .slice(0, MAX_CHANGED_FILES),
    diffstat: { files: rows.length, insertions: sum(0), deletions: sum(1) },
    kept: true,
    ...(diffError !== undefined && { diffError }),
  };
}

async function workAtRisk(git: Git, { path, branch, baseRef, repository }: Worktree, tip: string): Promise<string[]> {
  const isThere = existsSync(path);
  const changes = isThere
    ? await git(path, ["status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"])
    : "";
  const tips = [tip, isThere ? await git(path, ["rev-parse", "HEAD"]) : ""].filter(Boolean);
  const elsewhere = [baseRef, "HEAD", `--exclude=${branch}`, "--branches", "--tags", "--remotes"];
  const commits =
    tips.length > 0 ? Number(await git(repository, ["rev-list", "--count", ...tips, "--not", ...elsewhere, "--"])) : 0;
  return [
    ...(changes === "" ? [] : [counted(changes.split("\n").length, "uncommitted file")]),
    ...(commits === 0 ? [] : [counted(commits, "unmerged commit")]),
  ];
}

export function removeWorktree(git: Git, worktree: Worktree, force: boolean): Promise<void> {
  const { path, branch, repository } = worktree;
  return inTurn(async () => {
    if (existsSync(path)) await requireSameRepository(git, worktree);
    const tip = await git(repository, ["for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`]);
    const atRisk = force ? [] : await workAtRisk(git, worktree, tip);
    if (atRisk.length > 0) {
      throw new FabricError(
        "work_at_risk",
        `The worktree ${path} has ${atRisk.join(" and ")}, so nothing was removed.`,
        {
          hint: `Commit and merge ${branch} first, or pass \`force: true\` to discard that work.`,
        },
      );
    }
    const listed = await git(repository, ["worktree", "list", "--porcelain"]);
    if (existsSync(path) || listed.includes(`worktree ${path}\n`))
      await git(repository, ["worktree", "remove", ...(force ? ["--force"] : []), path]);
    if (tip !== "") await git(repository, ["branch", "--delete", "--force", branch]);
  });
}
