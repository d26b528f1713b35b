import { accessSync, constants, existsSync, mkdirSync, readFileSync, rmdirSync, type Stats, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import type { CallContext } from "../../guest-types/action.js";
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
    // A folder that holds something else stays.
  }
}

/** The system's own message names the draft, or no file at all. */
export function writeFailure(error: unknown, path: string): unknown {
  if (error instanceof FabricError) return error;
  const [code, lack] = [errorCode(error), outOfSpaceReason(error)];
  const systemError = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0);
  const reason = lack ? `${lack} (${code})` : (systemError?.join(": ") ?? errorMessage(error));
  return new FabricError(code, `${path} could not be written, and is as it was: ${reason}.`, {
    hint: lack && code !== "EFBIG" ? "Make room for the whole of its new content, and try again." : undefined,
    cause: error,
  });
}

type Plan<Result> = { after: Buffer; result: Result } & Pick<ContentChange, "isEdit">;

/** Works out a file's new content from its present one, and applies it in its turn, journaled and atomically. */
export function changeFile<Result>(
  real: string,
  path: string,
  context: CallContext,
  plan: (before: Buffer | undefined) => Plan<Result> | Promise<Plan<Result>>,
): Promise<Result> {
  return queueFileWrite(real, context, async () => {
    context.signal.throwIfAborted();
    const current = await currentFile(real, path);
    // A rename would get round the file's own permissions.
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
    // A draft may be begun as soon as the journal can lead to it. Then the two go to the disk side by side.
    let durable: Promise<void> | undefined;
    await new Promise<void>((onRecorded, reject) => {
      durable = context.beforeChange({ ...change, onRecorded }, result);
      durable.then(onRecorded, reject);
    });
    try {
      // Even if it was there a moment ago: a write that has failed meanwhile may have taken it back.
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
