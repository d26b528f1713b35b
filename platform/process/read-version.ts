// Import this module on first use, since execa is slow to load.
import { execa } from "execa";

const TIMEOUT_MS = 30_000;

/** The number that `file --version` prints, or undefined if it fails or prints none. */
export async function readVersion(file: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  // With `cleanup`, execa would install signal handlers in the application that embeds this library.
  const options = {
    env,
    extendEnv: false,
    stdin: "ignore",
    timeout: TIMEOUT_MS,
    reject: false,
    cleanup: false,
  } as const;
  const { failed, stdout } = await execa(file, ["--version"], options);
  return failed ? undefined : /\d+(?:\.\d+)+/.exec(stdout)?.[0];
}
