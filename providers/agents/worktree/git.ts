import { FabricError } from "../../../guest-types/errors.js";
import { onFirstUse } from "../../../platform/async.js";
import { findExecutable } from "../../../platform/process/find-executable.js";
import { OWN_GROUP } from "../../../platform/process/spawn.js";

const loadCapture = onFirstUse(() => import("../../../platform/process/capture-output.js"));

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
    const { captureOutput } = await loadCapture();
    // Given a bare name, Windows would look in the current folder first.
    const program = (process.platform === "win32" && findExecutable("git", environment)) || "git";
    const running = captureOutput(program, ["-C", cwd, ...SETTINGS, ...args], {
      env: { ...environment, ...NO_REPOSITORY, ...env },
      detached: supervise !== undefined && OWN_GROUP,
    });
    const done = running.pid === undefined ? undefined : supervise?.(running.pid);
    const { failed, stdout, stderr = "", code, exitCode, signal, originalMessage } = await running.finally(done);
    if (!failed) return stdout.replace(/\n$/, "");
    const complaint = originalMessage || stderr.trim().replace(/\.$/, "") || `it ended with ${exitCode ?? signal}`;
    const reason = code === "ENOENT" ? "Git is not installed" : complaint;
    const command = args.find((arg) => /^[a-z][a-z-]+$/.test(arg));
    throw new FabricError("worktree_failed", `git ${command} failed in ${cwd}: ${reason}.`);
  };
}

/** Runs a command on a Git folder, named by --git-dir since `safe.bareRepository` may forbid discovering it. */
export function inGitFolder(git: Git, folder: string, args: string[]): Promise<string> {
  return git(folder, [`--git-dir=${folder}`, ...args]);
}
