// Tells whether a program has changed a file.
import { createHash } from "node:crypto";
import { join, relative } from "node:path";
import { folderEntries } from "../../../platform/fs/folder-entries.js";
import { repositoryOf } from "../../../platform/fs/git-folders.js";
import { tryLstat } from "../../../platform/fs/stats.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { ignoredPaths } from "../../../platform/snapshot/git.js";
import { tryOr } from "../../../platform/try-or.js";
import type { Outcome } from "../../model/outcome.js";
import type { Fabric } from "../../wiring/fabric-types.js";

const COMMIT = "schema.commit";
const CHANGING_REFS = ["pi.edit", "pi.write", "pi.move", "pi.copy", "pi.remove", COMMIT];
const MAX_SCANNED_ENTRIES = 200_000;
/** Outside Git these stand in for the ignored folders. Tools write there while they only test or search. */
const SKIPPED_FOLDERS = /^(?:\..*|node_modules|__pycache__)$/;

/** A digest of each file's path, size and time, or undefined if there are too many. */
function* digestOf(root: string, skipped: string[]): Steps<string | undefined> {
  const digest = createHash("sha1");
  const folders = [root];
  let count = 0;
  for (const folder of folders) {
    for (const entry of tryOr(() => [...folderEntries(folder)], [])) {
      if (++count > MAX_SCANNED_ENTRIES) return undefined;
      const path = join(folder, entry.name);
      const stats = entry.isDirectory() ? undefined : tryLstat(path);
      if (stats) digest.update(`${path}\0${stats.size} ${stats.mtimeMs}\0`);
      else if (!SKIPPED_FOLDERS.test(entry.name) && !skipped.includes(path)) folders.push(path);
      yield;
    }
  }
  return digest.digest("hex");
}

/** In Git, the journal has what commands changed. It includes ignored files, which do not count here. */
async function hasRecordedChange(fabric: Fabric, runId: string): Promise<boolean> {
  const { changedFiles } = await fabric.runs.show(runId);
  const ignored = changedFiles.length > 0 ? await ignoredPaths(fabric.cwd, "") : undefined;
  return changedFiles.some((path) => !ignored?.has(relative(fabric.cwd, path)) && !tryLstat(path)?.isDirectory());
}

/** Call it before a program, and the function that it gives after. `ownFolders` hold Pi's and Fabric's own files. */
export async function watchChanges(fabric: Fabric, ownFolders: string[]) {
  const { detectShellWrites } = fabric.config.prewalk;
  const scan = () => inSlices(digestOf(fabric.cwd, ownFolders)).catch(() => undefined);
  const isInGit = repositoryOf(fabric.cwd) !== undefined;
  const before = detectShellWrites && !isInGit ? await scan() : undefined;
  return async ({ runId, calls }: Outcome): Promise<boolean> => {
    // A commit's own writes succeed even if it is then rolled back.
    const commits = new Set<unknown>(calls.filter(({ ref }) => ref === COMMIT).map(({ index }) => index));
    const lasting = calls.filter(({ outcome, parent }) => outcome === "succeeded" && !commits.has(parent));
    if (lasting.some(({ ref }) => CHANGING_REFS.includes(ref))) return true;
    if (!detectShellWrites || !calls.some(({ risk, ref }) => risk === "execute" && !ref.startsWith("schema.")))
      return false;
    if (isInGit) return hasRecordedChange(fabric, runId).catch(() => false);
    return before !== undefined && before !== (await scan());
  };
}
