// Summarizes how a worktree differs from its base commit, whether the changes are committed or not.
import { randomUUID } from "node:crypto";
import { copyFile, rm, stat, utimes } from "node:fs/promises";
import { resolve } from "node:path";
import { errorMessage } from "../../../guest-types/errors.js";
import type { WorktreeResult } from "../model/report.js";
import type { Git } from "./git.js";
import { requireSameRepository, type Worktree } from "./worktree.js";

const MAX_CHANGED_FILES = 500;
const ADD_NEW_FILES = ["-c", "core.sparseCheckout=false", "add", "--all", "--intent-to-add", "--ignore-errors"];
const COUNT_LINES = ["diff", "--numstat", "-z", "--no-renames", "--no-ext-diff", "--no-textconv"];

/** New files are counted through a copy of the index. `onError` receives the error if some cannot be added. */
async function changesIn(git: Git, worktree: Worktree, onError: (error: unknown) => void): Promise<string[][]> {
  const { path, baseRef } = worktree;
  await requireSameRepository(git, worktree);
  const index = resolve(path, await git(path, ["rev-parse", "--git-path", "index"]));
  const env = { GIT_INDEX_FILE: `${index}.${randomUUID()}` };
  try {
    const written = Math.floor((await stat(index)).mtimeMs / 1000);
    await copyFile(index, env.GIT_INDEX_FILE);
    // The copy keeps the index's time, since Git rereads only files as new as the index (see racy-git in Git's docs).
    await utimes(env.GIT_INDEX_FILE, written, written);
    await git(path, ADD_NEW_FILES, { env }).catch(onError);
    return (await git(path, [...COUNT_LINES, baseRef, "--"], { env }))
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
  const onError = (error: unknown): [] => {
    diffError = errorMessage(error);
    return [];
  };
  const rows = await changesIn(git, worktree, onError).catch(onError);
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
