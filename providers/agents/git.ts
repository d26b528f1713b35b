import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { MiB } from "../../guest-types/limits.js";

/** Nobody approved the commands that a repository's hooks would run. */
const NO_COMMANDS = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
/** Inside a Git hook these are set, and would point every command at another repository. */
const REDIRECTING = /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/;

export type Git = (cwd: string, args: string[], env?: NodeJS.ProcessEnv) => Promise<string>;

export function gitWith(environment: NodeJS.ProcessEnv): Git {
  const base = Object.fromEntries(Object.entries(environment).filter(([name]) => !REDIRECTING.test(name)));
  return async (cwd, args, env) => {
    try {
      const options = { env: { ...base, ...env }, maxBuffer: 256 * MiB };
      const { stdout } = await promisify(execFile)("git", ["-C", cwd, ...NO_COMMANDS, ...args], options);
      return stdout.replace(/\n$/, "");
    } catch (error) {
      const reason =
        errorCode(error) === "ENOENT"
          ? "Git is not installed"
          : (error as { stderr?: string }).stderr?.trim() || errorMessage(error);
      throw new FabricError("worktree_failed", `git ${args[0]} failed in ${cwd}: ${reason}.`);
    }
  };
}
