// Compares a checkout, `.git` included, with its state at the last capture. Names are those of `Change`.
import { createHash } from "node:crypto";
import { closeSync, constants, openSync, readdirSync, readlinkSync, readSync, realpathSync, type Stats } from "node:fs";
import { join } from "node:path";
import { errorCode, FabricError } from "../../guest-types/errors.js";
import { MiB } from "../../guest-types/limits.js";
import { reliableStamp, stampOf } from "../fs/file-version.js";
import { type IgnoreRules, isIgnored, rulesIn } from "../fs/glob/ignore-rules.js";
import { fileTypeOf, lstatIfExists } from "../fs/stats.js";
import { STEP_BYTES, type Steps } from "../scheduler/steps.js";
import { type Change, MAX_BYTES, parentsOf, pathOf, tooLarge, toText } from "./delta.js";

const MAX_IGNORED_FILE_BYTES = MiB;
const IN_GIT = /(?:^|\/)\.git(?:\/|$)/;
/** Git's locks and temporary files, its caches that describe one clone's packs, and our own temporary files. */
const TRANSIENT =
  /(?:^|\/)(?:\.git\/(?:.*\.lock|objects\/(?:.*\/)?(?:\.?tmp[_-].*|commit-graphs?|multi-pack-index.*|packs))|\.fabric-[^/]*\.tmp)$/;
/** An object's file never changes, though Git touches it. Once saved it stays, since the next clone may lack the object. */
const OBJECT = /^\.git\/objects\/(?:\w\w$|(?:\w\w|pack)\/)/;
/** What the system says of a path that was removed or replaced after it was listed. */
const REPLACED = /^(?:ENOENT|ENOTDIR|EISDIR|ELOOP|EINVAL|ENXIO|EAGAIN)$/;

export interface PathRecord {
  /** Equal for paths of the same kind, mode and content. */
  version: string;
  /** Absent if the file was too recent for its times to show a further change. */
  stamp?: string;
  children?: Map<string, PathRecord>;
}

export interface ScanOptions {
  /** What Git tracks and the folders above it, which no ignore rule leaves out. */
  tracked: Set<string>;
  /** If set, only these paths, what is below them and the folders above them are looked at. */
  only?: string[];
  collectsChanges?: boolean;
}

/** The earlier records are never modified, so a scan that fails loses nothing. */
export class Scan {
  readonly changes: Change[] = [];
  /** The files and symlinks that belong in a patch. */
  readonly files: string[] = [];
  #bytes = 0;

  constructor(
    private readonly root: string,
    private readonly options: ScanOptions,
  ) {}

  *run(old: PathRecord | undefined): Steps<PathRecord> {
    const rules = { folders: [], files: [], inRepository: false };
    return { version: "", children: yield* this.#children("", old, rules, this.options.only) };
  }

  #record(change: Change, old: PathRecord | undefined, content = ""): PathRecord {
    const version = `${change.kind} ${change.mode} ${content}`;
    if (this.options.collectsChanges && version !== old?.version) {
      this.#bytes += change.bytes?.length ?? (change.kind === "file" ? Number.POSITIVE_INFINITY : 0);
      if (this.#bytes > MAX_BYTES)
        throw tooLarge(`What one step changed in the checkout, with ${toText(change.name)},`);
      this.changes.push(change);
    }
    return { version };
  }

  /** Without `above`, the folder is ignored. */
  *#children(folder: string, old: PathRecord | undefined, above: IgnoreRules | undefined, wanted?: string[]) {
    const prefix = folder && `${folder}/`;
    const only = wanted?.includes(folder) ? undefined : wanted?.filter((name) => name.startsWith(prefix));
    const children = new Map(old?.children);
    const names = new Set(
      only?.map((name) => name.slice(prefix.length).split("/")[0] as string) ?? [
        ...readdirSync(pathOf(this.root, folder), "latin1"),
        ...children.keys(),
      ],
    );
    // Objects are read after the refs and the index, so that a commit in progress leaves no ref without its objects.
    if (folder === ".git" && names.delete("objects")) names.add("objects");
    const has = (name: string): boolean => only !== undefined || names.has(name);
    const rules = above && (yield* rulesIn(join(this.root, toText(folder)), above, has));
    for (const base of names) {
      const [name, before] = [prefix + base, children.get(base)];
      if (TRANSIENT.test(name) || (before && !before.children && OBJECT.test(name))) continue;
      const now = yield* this.#visit(name, base, before, rules, only);
      if (now) children.set(base, now);
      else if (!OBJECT.test(name) && children.delete(base)) this.#record({ name, kind: "removed" }, before);
      yield;
    }
    return children;
  }

  *#visit(
    name: string,
    base: string,
    old: PathRecord | undefined,
    rules: IgnoreRules | undefined,
    only: string[] | undefined,
  ): Steps<PathRecord | undefined> {
    const [path, count] = [pathOf(this.root, name), this.changes.length];
    let isFolder = false;
    const omit = (): PathRecord => this.#record({ name, kind: isFolder ? "omittedFolder" : "omittedFile" }, old);
    try {
      const stats = lstatIfExists(path);
      if (!stats || !fileTypeOf(stats)) return undefined;
      isFolder = stats.isDirectory();
      const inGit = IN_GIT.test(name);
      const matchesRule = inGit || !rules || isIgnored(rules, toText(base), isFolder);
      const isIgnoredPath = !inGit && matchesRule && !this.options.tracked.has(name);
      if (isIgnoredPath && (isFolder || stats.size > MAX_IGNORED_FILE_BYTES)) return omit();
      if (isFolder) {
        const record = this.#record({ name, kind: "folder", mode: stats.mode & 0o777 }, old);
        return { ...record, children: yield* this.#children(name, old, matchesRule ? undefined : rules, only) };
      }
      if (!inGit && !isIgnoredPath) this.files.push(name);
      if (old?.stamp === stampOf(stats)) return old;
      const stamp = reliableStamp(stats);
      return { ...(yield* this.#read(name, stats, old)), stamp };
    } catch (error) {
      if (errorCode(error) !== "EACCES" && !REPLACED.test(errorCode(error))) throw error;
      if (errorCode(error) === "EACCES" && this.options.tracked.has(name))
        throw new FabricError("worktree_failed", `${toText(name)} in the checkout cannot be read.`, {
          hint: "Leave what Git tracks readable by its owner.",
        });
      this.changes.length = count;
      // The next capture sees what became of a path that was replaced.
      return errorCode(error) === "EACCES" ? omit() : old;
    }
  }

  *#read(name: string, stats: Stats, old: PathRecord | undefined): Steps<PathRecord> {
    const path = pathOf(this.root, name);
    if (stats.isSymbolicLink()) {
      const bytes = readlinkSync(path, "buffer");
      return this.#record({ name, kind: "symlink", bytes }, old, bytes.toString("latin1"));
    }
    const file: Change = { name, kind: "file", mode: stats.mode & 0o777 };
    if (OBJECT.test(name) && !this.options.collectsChanges) return this.#record(file, old);
    if (stats.size > MAX_BYTES) return this.#record(file, old, stampOf(stats));
    const [bytes, hasher] = [Buffer.allocUnsafe(stats.size), createHash("sha256")];
    const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    let size = 0;
    try {
      // A running command may have replaced a folder above the file with a symlink that leads outside.
      if (this.options.collectsChanges && realpathSync.native(path, "latin1") !== `${this.root}/${name}`)
        throw Object.assign(new Error(`${name} has moved`), { code: "ELOOP" });
      for (let count = 1; count > 0 && size < bytes.length; size += count) {
        count = readSync(fd, bytes, size, Math.min(STEP_BYTES, bytes.length - size), size);
        yield hasher.update(bytes.subarray(size, size + count));
      }
    } finally {
      closeSync(fd);
    }
    return this.#record({ ...file, bytes: bytes.subarray(0, size) }, old, hasher.digest("base64"));
  }
}

export const withParents = (names: string[]): Set<string> =>
  new Set(names.flatMap((name) => [name, ...parentsOf(name)]));
