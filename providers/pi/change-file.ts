import { accessSync, constants, existsSync, readFileSync, type Stats, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { formatBytes, KiB, LIMITS } from "../../guest-types/limits.js";
import { inTurn } from "./file-queue.js";
import { requireRegularFile } from "./paths.js";
import { replaceFile } from "./replace-file.js";

export async function currentFile(real: string, path: string): Promise<{ bytes: Buffer; stats: Stats } | undefined> {
  const stats = statSync(real, { throwIfNoEntry: false });
  if (!stats) return undefined;
  requireRegularFile(stats, path);
  if (stats.size > LIMITS.valueBytes) {
    const message = `${path} is ${formatBytes(stats.size)}; the limit for a change that can be undone is ${formatBytes(LIMITS.valueBytes)}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Change it with pi.bash." });
  }
  return { bytes: stats.size <= 256 * KiB ? readFileSync(real) : await readFile(real), stats };
}

function outermostMissingFolder(file: string): string | undefined {
  const folder = dirname(file);
  return existsSync(folder) ? undefined : (outermostMissingFolder(folder) ?? folder);
}

type Plan<Result> = { after: Buffer; result: Result };

/** Works out a file's new content from its present one, and applies it in its turn, journaled and atomically. */
export function changeFile<Result>(
  real: string,
  path: string,
  context: CallContext,
  plan: (before: Buffer | undefined) => Plan<Result> | Promise<Plan<Result>>,
): Promise<Result> {
  return inTurn(real, async () => {
    context.signal.throwIfAborted();
    const current = await currentFile(real, path);
    // A rename would get round the file's own permissions.
    if (current) accessSync(real, constants.W_OK);
    const { after, result } = await plan(current?.bytes);
    if (current?.bytes.equals(after)) return result;
    const createsFolder = current ? undefined : outermostMissingFolder(real);
    await replaceFile(real, after, {
      replacing: current?.stats,
      signal: context.signal,
      prepare: () => context.beforeChange({ path: real, before: current?.bytes, after, createsFolder }, result),
    });
    return result;
  });
}
