// Finds a runner's program, and checks its version.
import { FabricError } from "../../../guest-types/errors.js";
import { findCommand } from "../../../platform/process/find-executable.js";
import type { Runner } from "../model/runner.js";

export function findProgram({ name: runner, program }: Runner, env: NodeJS.ProcessEnv): string | undefined {
  if (!program) return undefined;
  const { name, install } = program;
  const found = findCommand(name, env);
  if (found) return found;
  const message = `The runner "${runner}" needs the program \`${name}\`, which is not on PATH.`;
  throw new FabricError("runner_unavailable", message, { hint: `The user can install it with: ${install}` });
}

/** A program that prints no version passes here, since its failure at launch gives a better message. */
export async function requireVersion(runner: Runner, env: NodeJS.ProcessEnv): Promise<void> {
  const { name, install, minimumVersion } = runner.program ?? {};
  if (minimumVersion === undefined) return;
  const { readVersion } = await import("../../../platform/process/read-version.js");
  const version = await readVersion(findProgram(runner, env) as string, env);
  if (version === undefined || version.localeCompare(minimumVersion, "en", { numeric: true }) >= 0) return;
  const message = `The runner "${runner.name}" needs \`${name}\` ${minimumVersion} or later, and this is ${version}.`;
  throw new FabricError("runner_unavailable", message, { hint: `The user can update it with: ${install}` });
}
