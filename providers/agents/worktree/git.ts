import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { errorCode, errorMessage, FabricError } from "../../../guest-types/errors.js";
import { OWN_GROUP, spawnProcess } from "../../../platform/process/spawn.js";

const SETTINGS = [
  // Nobody approved the commands that a repository's hooks would run.
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  // A checkout made with core.ignoreStat hides every later change.
  "core.ignoreStat=false",
].flatMap((setting) => ["-c", setting]);

/**
 * Unsets the variables by which a Git hook or alias points every command at its own repository. They are those of
 * `git rev-parse --local-env-vars`, less the ones that carry settings.
 */
export const NO_REPOSITORY: NodeJS.ProcessEnv = {
  GIT_DIR: undefined,
  GIT_COMMON_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_IMPLICIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_OBJECT_DIRECTORY: undefined,
  GIT_ALTERNATE_OBJECT_DIRECTORIES: undefined,
  GIT_GRAFT_FILE: undefined,
  GIT_SHALLOW_FILE: undefined,
  GIT_PREFIX: undefined,
};

export interface GitOptions {
  env?: NodeJS.ProcessEnv;
  /** If set, the command gets its own process group. This receives its id, and returns a clean-up function. */
  supervise?(groupId: number): () => void;
}

export type Git = (cwd: string, args: string[], options?: GitOptions) => Promise<string>;

export function gitWith(environment: NodeJS.ProcessEnv): Git {
  return async (cwd, args, { env, supervise } = {}) => {
    // Git is spawned directly, since execa makes a short command a quarter slower.
    const child = spawnProcess("git", ["-C", cwd, ...SETTINGS, ...args], {
      env: { ...environment, ...NO_REPOSITORY, ...env },
      stdio: ["ignore", "pipe", "pipe"],
      detached: supervise !== undefined && OWN_GROUP,
    });
    const done = child.pid === undefined ? undefined : supervise?.(child.pid);
    try {
      const output = [text(child.stdout as Readable), text(child.stderr as Readable)] as const;
      const [[code], stdout, stderr] = await Promise.all([once(child, "close"), ...output]);
      if (code !== 0) throw new Error(stderr.trim().replace(/\.$/, "") || `it ended with ${code ?? child.signalCode}`);
      return stdout.replace(/\n$/, "");
    } catch (error) {
      const reason = errorCode(error) === "ENOENT" ? "Git is not installed" : errorMessage(error);
      const command = args.find((arg) => /^[a-z][a-z-]+$/.test(arg));
      throw new FabricError("worktree_failed", `git ${command} failed in ${cwd}: ${reason}.`);
    } finally {
      done?.();
    }
  };
}

/** Runs a command on a Git folder, named by --git-dir since `safe.bareRepository` may forbid discovering it. */
export function inGitFolder(git: Git, folder: string, args: string[]): Promise<string> {
  return git(folder, [`--git-dir=${folder}`, ...args]);
}
