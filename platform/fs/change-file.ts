import { accessSync, constants, existsSync, mkdirSync, readFileSync, rmdirSync, type Stats, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import util from "node:util";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { ContentChange } from "../../guest-types/files/seen-files.js";
import { formatBytes, LIMITS } from "../../guest-types/limits.js";
import { sharedEnds } from "../diff/shared-ends.js";
import { inSlices } from "../scheduler/time-slices.js";
import { CommitPoint } from "./commit-point.js";
import { queueFileWrite } from "./file-queue.js";
import { outOfSpaceReason } from "./out-of-space.js";
import { requireRegularFile } from "./paths.js";
import { replaceFile } from "./replace-file.js";
import { SMALL_FILE_BYTES } from "./small-file.js";
import { linkIdOf } from "./stats.js";

export async function currentFile(real: string, path: string): Promise<{ bytes: Buffer; stats: Stats } | undefined> {
  const stats = statSync(real, { throwIfNoEntry: false });
  if (!stats) return undefined;
  requireRegularFile(stats, path);
  if (stats.size > LIMITS.valueBytes) {
    const message = `${path} is ${formatBytes(stats.size)}; the limit for a change that can be undone is ${formatBytes(LIMITS.valueBytes)}.`;
    throw new FabricError("limit_exceeded", message, { hint: "Change it with pi.bash." });
  }
  return { bytes: stats.size <= SMALL_FILE_BYTES ? readFileSync(real) : await readFile(real), stats };
}

export function outermostMissingFolder(file: string): string | undefined {
  const folder = dirname(file);
  return existsSync(folder) ? undefined : (outermostMissingFolder(folder) ?? folder);
}

/** Removes a folder and those above it up to `outermost`, for as long as they are empty. */
export function removeCreatedFolders(innermost: string, outermost: string | undefined): void {
  try {
    for (let folder = innermost; outermost && folder.length >= outermost.length; folder = dirname(folder))
      if (existsSync(folder)) rmdirSync(folder);
  } catch {
    // A folder that is not empty stays.
  }
}

/** Puts `outcome` before a system error's reason. `needed` names what a full disk lacks room for. */
export function changeFailure(error: unknown, outcome: string, needed: string, systemReason?: string): unknown {
  if (error instanceof FabricError) return error;
  const code = errorCode(error);
  const spaceReason = outOfSpaceReason(error);
  const reason = spaceReason ? `${spaceReason} (${code})` : (systemReason ?? errorMessage(error));
  return new FabricError(code, `${outcome}: ${reason}.`, {
    hint: spaceReason && code !== "EFBIG" ? `Make room for ${needed}, and try again.` : undefined,
    cause: error,
  });
}

/** Rewords a failed write, because the system's message names the temp file, or no file at all. */
export function writeFailure(error: unknown, path: string): unknown {
  // Bun 1.3 lacks this function.
  const systemError = util.getSystemErrorMap?.().get((error as NodeJS.ErrnoException).errno ?? 0);
  const outcome = `${path} could not be written, and is as it was`;
  return changeFailure(error, outcome, "the whole of its new content", systemError?.join(": "));
}

type Plan<Result> = { after: Buffer; result: Result } & Pick<ContentChange, "isEdit">;

/** Computes a file's new content from its present content under its lock, journals the change, and applies it atomically. */
export function changeFile<Result>(
  real: string,
  path: string,
  context: BuiltInContext,
  plan: (before: Buffer | undefined) => Plan<Result> | Promise<Plan<Result>>,
): Promise<Result> {
  return queueFileWrite(real, context, async () => {
    context.signal.throwIfAborted();
    const current = await currentFile(real, path);
    // A rename would bypass the file's own permissions.
    if (current) accessSync(real, constants.W_OK);
    const { after, result, isEdit } = await plan(current?.bytes);
    const endWrite = await context.seen.beginWrite({ path: real, before: current?.bytes, after, isEdit });
    if (current?.bytes.equals(after)) {
      endWrite();
      return result;
    }
    const createsFolder = current ? undefined : outermostMissingFolder(real);
    const shared = current && (await inSlices(sharedEnds(current.bytes, after), context.signal));
    const { commit, isMade } = new CommitPoint(context.signal);
    const linkId = current && current.stats.nlink > 1 ? linkIdOf(current.stats) : undefined;
    const change = { path: real, before: current?.bytes, after, linkId, createsFolder, shared, isMade };
    // The temp file is started once the journal has the record, so that both are synced in parallel.
    let durable: Promise<void> | undefined;
    await new Promise<void>((onRecorded, reject) => {
      durable = context.beforeChange({ ...change, onRecorded }, result);
      durable.then(onRecorded, reject);
    });
    try {
      // A concurrent write that failed may have removed the folder since it was checked.
      if (!current) mkdirSync(dirname(real), { recursive: true });
      const { signal, backUp } = context;
      await replaceFile(real, after, { replacing: current?.stats, signal, notBefore: durable, commit, backUp });
    } catch (error) {
      removeCreatedFolders(dirname(real), createsFolder);
      throw writeFailure(error, path);
    }
    endWrite();
    return result;
  });
}
