import { captureOutput } from "./capture-output.js";

const TIMEOUT_MS = 30_000;

/** The number that `file --version` prints, or undefined if it fails or prints none. */
export async function readVersion(file: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const { failed, stdout } = await captureOutput(file, ["--version"], { env, timeout: TIMEOUT_MS });
  return failed ? undefined : /\d+(?:\.\d+)+/.exec(stdout)?.[0];
}
