// Lists a Git workspace with the state of each path. Paths are named from the workspace, whose own name is "".
import { isUtf8 } from "node:buffer";
import { readdirSync, readlinkSync, type Stats, statSync } from "node:fs";
import { join, sep } from "node:path";
import type { PathState } from "../../guest-types/files/tree-change.js";
import { reliableStamp } from "../fs/file-version.js";
import { entriesOf, folderEntries, LARGE_FOLDER_BYTES } from "../fs/folder-entries.js";
import { gitFoldersOf, repositoryOf } from "../fs/git-folders.js";
import { fileTypeOf, linkIdOf, tryLstat } from "../fs/stats.js";
import { each, type Steps } from "../scheduler/steps.js";
import { tryOr } from "../try-or.js";
import { ignoredPaths } from "./git.js";

const MAX_ENTRIES = 100_000;
/** How many entries of an ignored folder are looked at, to tell whether it has changed. */
const SAMPLED_ENTRIES = 100;
const ENTRIES_PER_STEP = 128;

export interface Entry {
  name: string;
  /** The stamp differs once the path has changed, unless the entry `isRacy`: too recent for its times to tell. */
  stamp: number[];
  isRacy?: true;
  /** Absent for what cannot be restored, such as an ignored folder, `.git` or a socket. */
  state?: PathState;
  /** Identifies an ignored folder after a rename. */
  folderId?: string;
  /** The id that Git gives a file's content. It is set if a snapshot can give that content back. */
  hash?: string;
  /** Where the content is in the snapshot's pack. Without it, the content is in the repository. */
  offset?: number;
}

export type Tree = Map<string, Entry>;

/** Git's index has an entry of its own. It lies below `.git`, so it is never reported as a change. */
export const INDEX = join(".git", "index");

/** A stamp is made of numbers, since formatting them would take a third as long as the `lstat`. */
export function fileStamp({ size, mtimeMs, ino, ctimeMs }: Stats): number[] {
  return [size, mtimeMs, ino, ctimeMs];
}

export function hasStamp(entry: Entry | undefined, stamp: readonly number[] | undefined): boolean {
  return entry?.stamp.length === stamp?.length && (entry?.stamp.every((part, at) => part === stamp?.[at]) ?? true);
}

/** Gives undefined for a special file, and for a symlink whose text is not UTF-8. */
export function stateOf(path: string, stats: Stats): PathState | undefined {
  const type = fileTypeOf(stats);
  if (!type) return undefined;
  const { mode, uid, gid, size, nlink } = stats;
  const state: PathState = { type, mode: mode & 0o7777, uid, gid, size: type === "file" ? size : 0 };
  if (type === "file" && nlink > 1) state.linkId = linkIdOf(stats);
  if (type !== "symlink") return state;
  const target = tryOr(() => readlinkSync(path, "buffer"), undefined);
  return target && isUtf8(target) ? { ...state, target: target.toString() } : undefined;
}

function stampOfAll(paths: readonly string[]): number[] {
  const all = paths.flatMap((path) => tryLstat(path) ?? []);
  return [all.length, all.reduce((sum, { size }) => sum + size, 0), Math.max(0, ...all.map(({ ctimeMs }) => ctimeMs))];
}

/** The index is left out, since `git status` rewrites it. */
function repositoryStamp(top: string): number[] {
  const { own, common } = gitFoldersOf(top);
  const shared = ["config", "refs/heads", "refs/tags", "refs/stash"].map((name) => join(common, name));
  return stampOfAll([join(own, "HEAD"), join(own, "logs/HEAD"), ...shared]);
}

function firstPathsIn(root: string): string[] {
  const [paths, folders] = [[root], [root]];
  const sample = (folder: string): void => {
    for (const entry of folderEntries(folder)) {
      if (paths.push(folder + sep + entry.name) > SAMPLED_ENTRIES) return;
      if (entry.isDirectory()) folders.push(folder + sep + entry.name);
    }
  };
  for (const folder of folders) if (paths.length <= SAMPLED_ENTRIES) tryOr(() => sample(folder), undefined);
  return paths;
}

function* namesIn(folder: string, { size }: Stats): Steps<string[]> {
  return size > LARGE_FOLDER_BYTES ? (yield* entriesOf(folder)).map(({ name }) => name) : readdirSync(folder);
}

/** One pass over a workspace. An entry of `earlier` that is certainly unchanged is given again, as the same object. */
export class Walk {
  readonly tree: Tree = new Map();
  /** The names that are new, gone, or not certainly unchanged. */
  readonly changed: string[] = [];
  /** The ignored folders that are too large for their stamps to show every change. */
  readonly sampled: string[] = [];
  /** What each repository that was asked ignores, by its folder. */
  readonly ignored = new Map<string, Set<string>>();
  #earlierFolderIds: Set<string | undefined> | undefined;
  #foundAgain = 0;

  /** With `keepsFolders`, a folder of `earlier` stays ignored or not ignored, whatever the rules now say. */
  constructor(
    private readonly places: { workspace: string; home: string },
    private readonly earlier: Tree,
    private readonly keepsFolders: boolean,
  ) {}

  *run(): Steps<this> {
    const { workspace } = this.places;
    yield* this.#enter("", "", yield* namesIn(workspace, statSync(workspace)));
    const top = repositoryOf(workspace) ?? workspace;
    if (!this.tree.has(".git")) this.#add({ name: ".git", stamp: repositoryStamp(top) });
    this.#add({ name: INDEX, stamp: stampOfAll([join(gitFoldersOf(top).own, "index")]) });
    if (this.#foundAgain < this.earlier.size)
      yield* each(this.earlier.keys(), (name) => !this.tree.has(name) && this.changed.push(name));
    return this;
  }

  /** With `stats`, an entry that is new gets its state from those. */
  #add(entry: Entry, stats?: Stats): void {
    const old = this.earlier.get(entry.name);
    if (old) this.#foundAgain++;
    if (old && !old.isRacy && hasStamp(old, entry.stamp)) return void this.tree.set(old.name, old);
    if (stats) entry.state = stateOf(join(this.places.workspace, entry.name), stats);
    if (stats && !stats.isDirectory() && !reliableStamp(stats)) entry.isRacy = true;
    this.tree.set(entry.name, entry);
    this.changed.push(entry.name);
  }

  *#ignoredIn(repository: string): Steps<Set<string>> {
    if (!this.ignored.has(repository))
      yield ignoredPaths(this.places.workspace, repository).then((names) => this.ignored.set(repository, names));
    return this.ignored.get(repository) as Set<string>;
  }

  *#enter(folder: string, outerRepository: string, names: string[]): Steps {
    const repository = names.includes(".git") ? folder : outerRepository;
    for (const base of names) {
      // Another run may be in the middle of a write.
      if (base.startsWith(".fabric-") && base.endsWith(".tmp")) continue;
      const name = folder ? folder + sep + base : base;
      const path = this.places.workspace + sep + name;
      const stats = tryLstat(path);
      if (base === ".git") {
        // A submodule's `.git` is a file that names its repository, and is restored like any other.
        const isPointer = folder !== "" && stats?.isFile() === true;
        if (isPointer) this.#add({ name, stamp: fileStamp(stats) }, stats);
        this.#add({ name: isPointer ? name + sep : name, stamp: repositoryStamp(join(path, "..")) });
      }
      // Opening the journal's files would drop this process's locks on them.
      else if (path === this.places.home) this.#add({ name, stamp: [] });
      else if (!stats) this.#add({ name, stamp: [] });
      else if (stats.isDirectory()) yield* this.#addFolder(name, path, stats, repository);
      else this.#add({ name, stamp: fileStamp(stats) }, stats);
      if (this.tree.size % ENTRIES_PER_STEP === 0) yield;
      if (this.tree.size > MAX_ENTRIES)
        throw new Error(`the workspace has over ${MAX_ENTRIES.toLocaleString("en")} files and folders`);
    }
  }

  *#addFolder(name: string, path: string, stats: Stats, repository: string): Steps {
    let entries: string[] | undefined;
    try {
      if (!(yield* this.#isIgnored(name, stats, repository))) entries = yield* namesIn(path, stats);
    } catch {
      // A folder that cannot be read, or whose repository Git cannot read, is left out like an ignored one.
    }
    if (!entries) {
      const paths = firstPathsIn(path);
      if (paths.length > SAMPLED_ENTRIES) this.sampled.push(name + sep);
      return yield this.#add({ name, stamp: stampOfAll(paths), folderId: linkIdOf(stats) });
    }
    this.#add({ name, stamp: [stats.mode] }, stats);
    yield* this.#enter(name, repository, entries);
  }

  *#isIgnored(name: string, stats: Stats, repository: string): Steps<boolean> {
    if (this.keepsFolders) {
      const old = this.earlier.get(name);
      if (old?.state?.type === "directory" || old?.folderId) return !old.state;
      this.#earlierFolderIds ??= new Set(Array.from(this.earlier.values(), ({ folderId }) => folderId));
      if (this.#earlierFolderIds.has(linkIdOf(stats))) return true;
    }
    return (yield* this.#ignoredIn(repository)).has(name);
  }
}
