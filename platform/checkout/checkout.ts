// A run's Git checkout on a worker. Its changes are captured as deltas, from which another machine can rebuild it.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import pLimit from "p-limit";
import { FabricError } from "../../guest-types/errors.js";
import { reliableStamp, stampOf } from "../fs/file-version.js";
import { isAtOrBelow, lenientLocation } from "../fs/paths.js";
import { readBytesOrEmpty } from "../fs/small-file.js";
import { tryLstat } from "../fs/stats.js";
import { inSlices } from "../scheduler/time-slices.js";
import { tryOr } from "../try-or.js";
import { clone, type GitSource, requireValidSource } from "./clone.js";
import { applyChanges, type Change, decodeDeltas, encodeDelta } from "./delta.js";
import { type Git, git } from "./git.js";
import { makePatch, namesIn } from "./patch.js";
import { type PathRecord, Scan, withParents } from "./scan.js";
import { repositoryName } from "./source.js";

const PACKED_REF = /^(\w+) refs\/(?:remotes|tags)\/.*\n(?:\^.*\n)?/gm;
const packedRefs = (bytes: Buffer): Change => ({ name: ".git/packed-refs", kind: "file", mode: 0o644, bytes });

/** The folder is renamed at once, so that a process that still writes in it cannot affect its successor. */
async function discard(folder: string): Promise<void> {
  if (!tryLstat(folder)) return;
  const renamed = `${folder}.${randomUUID()}`;
  renameSync(folder, renamed);
  const remove = (): Promise<void> => rm(renamed, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(async () => {
    // Some tools leave read-only folders. If a process keeps adding files, the rest is left to the system's clean-up.
    const { captureOutput } = await import("../process/capture-output.js");
    await captureOutput("/bin/chmod", ["-R", "u+rwX", renamed]);
    await remove().catch(() => {});
  });
}

export class Checkout {
  /** The full id of the commit that the changes start from. */
  commit = "";
  /** What an earlier attempt had and this one lacks, such as "node_modules/". */
  missing: string[] = [];
  /** A folder beside the checkout, named for this attempt alone. No confined command can write there. */
  readonly #private: string;
  readonly #inTurn = pLimit(1);
  #captured: PathRecord | undefined;
  /** The first delta carries the clone's refs, so that `origin/main` does not move between attempts. */
  #unsaved: Change[] = [];
  #committed: string[] = [];
  #tracked = new Set<string>();
  #indexStamp: string | undefined;

  private constructor(readonly path: string) {
    this.#private = join(dirname(path), randomUUID());
  }

  /** The path is the same on every machine, since recorded results hold absolute paths. */
  static async open(
    source: GitSource,
    runId: string,
    deltas: Iterable<Buffer>,
    signal: AbortSignal,
  ): Promise<Checkout> {
    requireValidSource(source);
    if (!/^[\w.-]{1,150}$/.test(runId))
      throw new FabricError("worktree_failed", `${JSON.stringify(runId)} is not a run's id.`);
    signal.throwIfAborted();
    const folder = join(realpathSync("/tmp"), `fabric-exec-checkout-${runId}`);
    const checkout = new Checkout(join(folder, repositoryName(source.git)));
    const discarded = discard(folder);
    // If the leftover could not be renamed, this reports why.
    if (tryLstat(folder)) await discarded;
    for (const path of [folder, checkout.#private]) mkdirSync(path, { mode: 0o700 });
    writeFileSync(join(checkout.#private, "owner"), "");
    try {
      await Promise.all([checkout.#build(source, deltas, signal), discarded]);
      return checkout;
    } catch (error) {
      await checkout.remove();
      throw error;
    }
  }

  /** The tree is built in the private folder, so an attempt that is frozen meanwhile cannot write into a later one's. */
  async #build(source: GitSource, deltas: Iterable<Buffer>, signal: AbortSignal): Promise<void> {
    const tree = join(this.#private, "tree");
    this.commit = await clone(source, tree, join(this.#private, "git"), signal);
    const stored = [...deltas];
    this.missing = await inSlices(applyChanges(tree, decodeDeltas(stored)), signal);
    if (stored.length > 0) await this.#dropLostRefs(tree);
    else this.#unsaved = [packedRefs(readBytesOrEmpty(join(tree, ".git/packed-refs")))];
    this.#requireCurrent();
    renameSync(tree, this.path);
    this.#committed = namesIn(await this.#git(["ls-files", "-z"]));
    await this.#readIndex();
    this.#captured = await inSlices(new Scan(this.path, { tracked: this.#tracked }).run(undefined), signal);
  }

  /** A branch or tag that the remote has since deleted may have no commit here, which would make `git fetch` fail. */
  async #dropLostRefs(tree: string): Promise<void> {
    const refs = readBytesOrEmpty(join(tree, ".git/packed-refs")).toString("latin1");
    const input = Array.from(refs.matchAll(PACKED_REF), ([, id]) => `${id}\n`).join("");
    const env = { GIT_DIR: "git", GIT_ALTERNATE_OBJECT_DIRECTORIES: join(tree, ".git/objects") };
    const lost = new Set(
      (await git(this.#private, ["cat-file", "--batch-check"], { input, env })).match(/^\w+(?= missing)/gm),
    );
    const kept = refs.replace(PACKED_REF, (lines, id) => (lost.has(id) ? "" : lines));
    if (lost.size > 0) await inSlices(applyChanges(tree, [packedRefs(Buffer.from(kept, "latin1"))]));
  }

  /** Runs Git with the private folder, and so never under the checkout's own config or hooks. */
  readonly #git: Git = (args, options) =>
    git(this.path, args, {
      ...options,
      env: { GIT_DIR: join(this.#private, "git"), GIT_WORK_TREE: this.path, ...options?.env },
    });

  /** A file that was added with `git add --force` is not ignored. An index that Git cannot read adds nothing. */
  async #readIndex(): Promise<void> {
    const env = { GIT_INDEX_FILE: join(this.path, ".git/index") };
    const stats = tryLstat(env.GIT_INDEX_FILE);
    if (stats && this.#indexStamp === stampOf(stats)) return;
    this.#indexStamp = stats && reliableStamp(stats);
    const listing = stats?.isFile() ? await this.#git(["ls-files", "-z"], { env }).catch(() => "") : "";
    this.#tracked = withParents([...new Set([...this.#committed, ...namesIn(listing)])]);
  }

  #isCurrent(): boolean {
    return existsSync(join(this.#private, "owner"));
  }

  #requireCurrent(): void {
    if (!this.#isCurrent())
      throw new FabricError("worktree_failed", `${this.path} was removed, or a later attempt has replaced it.`);
  }

  #whileCurrent<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#inTurn(work).finally(() => this.#requireCurrent());
  }

  /** What has changed since the last capture. With `paths`, which are absolute, only those are looked at. */
  capture(paths?: string[]): Promise<Buffer | undefined> {
    return this.#whileCurrent(async () => {
      // A tool may have changed a symlink itself, or what it leads to.
      const real = (path: string): string => tryOr(() => lenientLocation(path), path);
      const only = paths
        ?.flatMap((path) => [join(real(dirname(path)), basename(path)), real(path)])
        .filter((path) => isAtOrBelow(path, this.path))
        .map((path) => Buffer.from(relative(this.path, path)).toString("latin1"));
      if (!only) await this.#readIndex();
      const scan = new Scan(this.path, { tracked: this.#tracked, only, collectsChanges: true });
      const captured = await inSlices(scan.run(this.#captured));
      const delta = scan.changes.length > 0 ? encodeDelta([...this.#unsaved, ...scan.changes]) : undefined;
      this.#captured = captured;
      if (delta) this.#unsaved = [];
      return delta;
    });
  }

  /** All changes since `commit`, committed or not, as a text for `git apply`, and the changed paths. */
  patch(): Promise<{ patch: string; files: string[] }> {
    return this.#whileCurrent(async () => {
      await this.#readIndex();
      const scan = new Scan(this.path, { tracked: this.#tracked });
      await inSlices(scan.run(this.#captured));
      return makePatch(this.#git, this.commit, scan.files);
    });
  }

  /** Removes the checkout, unless a later attempt has put its own there. */
  async remove(): Promise<void> {
    if (this.#isCurrent()) await discard(dirname(this.path));
  }
}
