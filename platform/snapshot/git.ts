// Asks Git what a workspace ignores and which contents it already stores. No command here writes anything.
import { hash } from "node:crypto";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { isAtOrBelow } from "../fs/paths.js";
import { concatBuffers } from "../fs/text-bytes.js";
import { findExecutable } from "../process/find-executable.js";
import { spawnProcess } from "../process/spawn.js";
import { each, type Steps } from "../scheduler/steps.js";
import { inSlices } from "../scheduler/time-slices.js";
import { oneLine } from "../values/clip.js";

const TIMEOUT_MS = 10_000;

/** Of the programs that a config can name, these commands could run only a file system monitor or a partial clone's fetch. */
async function git(workspace: string, folder: string, args: string[], input = ""): Promise<Buffer> {
  // A confined command may write in the workspace, so no program is taken from there.
  const folders = (process.env.PATH ?? "").split(delimiter).filter((one) => !isAtOrBelow(one, workspace));
  const program = findExecutable("git", { PATH: folders.join(delimiter) });
  if (!program) throw new Error("git is not on PATH");
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("GIT_"));
  const child = spawnProcess(program, ["-c", "core.fsmonitor=false", ...args], {
    cwd: join(workspace, folder),
    env: { ...Object.fromEntries(inherited), GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const exit = new Promise((resolve, reject) => child.on("error", reject).on("close", resolve));
  child.stdin?.on("error", () => {}).end(input);
  const [code, chunks, errors] = await Promise.all([exit, child.stdout?.toArray(), child.stderr && text(child.stderr)]);
  if (code !== 0) throw new Error(`git ${args[0]} failed: ${oneLine(errors ?? "", 200)}`);
  return inSlices(concatBuffers(chunks ?? []));
}

/** The ignored files and folders below `folder`, as paths from the workspace. Nested repositories are not entered. */
export async function ignoredPaths(workspace: string, folder: string): Promise<Set<string>> {
  const args = ["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"];
  const listed = (await git(workspace, folder, args)).toString().split("\0").slice(0, -1);
  const names = new Set<string>();
  // Git also lists a folder that is not ignored if all its contents are, and then lists those contents after it.
  await inSlices(
    each(listed, (name) => names.add(join(folder, name.replace(/\/$/, ""))).delete(dirname(join(folder, name)))),
  );
  return names;
}

/** The ids of the blobs in the index. */
export async function indexedBlobs(workspace: string): Promise<Set<string>> {
  const listing = (await git(workspace, "", ["ls-files", "--stage"])).toString("latin1");
  const ids = new Set<string>();
  await inSlices(each(listing.matchAll(/^100\d+ (\w+)/gm), ([, id]) => ids.add(id as string)));
  return ids;
}

/** A hash of HEAD's commit and of what is staged. The index's own bytes would not do, since `git status` rewrites them. */
export async function repositoryDigest(workspace: string): Promise<string> {
  const head = git(workspace, "", ["rev-parse", "--revs-only", "HEAD"]);
  return hash("sha256", Buffer.concat(await Promise.all([head, git(workspace, "", ["ls-files", "--stage"])])));
}

function* parseBlobs(output: Buffer): Steps<Map<string, Buffer>> {
  const blobs = new Map<string, Buffer>();
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf("\n", at) + 1 || output.length;
    const [id = "", type, size] = output.toString("latin1", at, start).split(" ");
    const end = start + Number(size);
    if (type === "blob") blobs.set(id, output.subarray(start, end));
    at = type === "blob" ? end + 1 : start;
    yield;
  }
  return blobs;
}

/** Reads blobs as they are stored, without filters. A missing one is left out. */
export async function readBlobs(workspace: string, ids: readonly string[]): Promise<Map<string, Buffer>> {
  if (ids.length === 0) return new Map();
  return inSlices(parseBlobs(await git(workspace, "", ["cat-file", "--batch"], `${ids.join("\n")}\n`)));
}
