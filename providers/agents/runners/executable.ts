// Finds a runner's program, and sees that it is new enough.
import { execFile } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { FabricError } from "../../../guest-types/errors.js";
import type { Runner } from "../model/runner.js";

const VERSION_TIMEOUT_MS = 30_000;

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Relative folders on PATH are passed over: they would let a workspace supply the program. */
export function locate({ name: runner, program }: Runner, env: NodeJS.ProcessEnv): string | undefined {
  if (!program) return undefined;
  const { name, install } = program;
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  const names = process.platform === "win32" ? [`${name}.exe`] : [name];
  const found = (isAbsolute(name) ? [name] : folders.flatMap((folder) => names.map((file) => join(folder, file)))).find(
    isExecutable,
  );
  if (found) return found;
  throw new FabricError(
    "runner_unavailable",
    `The runner "${runner}" needs the program \`${name}\`, which is not on PATH.`,
    {
      hint: `The user can install it with: ${install}`,
    },
  );
}

/** A program that does not tell its version is left to fail at launch, which says more. */
export async function requireVersion(runner: Runner, env: NodeJS.ProcessEnv): Promise<void> {
  const { name, install, minimumVersion } = runner.program ?? {};
  if (minimumVersion === undefined) return;
  const asking = promisify(execFile)(locate(runner, env) as string, ["--version"], {
    env,
    timeout: VERSION_TIMEOUT_MS,
  });
  asking.child.stdin?.end();
  const version = /\d+(?:\.\d+)+/.exec((await asking.catch(() => undefined))?.stdout ?? "")?.[0];
  if (version === undefined || version.localeCompare(minimumVersion, "en", { numeric: true }) >= 0) return;
  const message = `The runner "${runner.name}" needs \`${name}\` ${minimumVersion} or later, and this is ${version}.`;
  throw new FabricError("runner_unavailable", message, { hint: `The user can update it with: ${install}` });
}
