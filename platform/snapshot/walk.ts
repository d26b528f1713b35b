// Lists a Git workspace with the state of each path. Paths are named from the workspace, whose own name is "".
import { isUtf8 } from "node:buffer";
import { type Dirent, readlinkSync, type Stats } from "node:fs";
import { join, sep } from "node:path";
import type { PathState } from "../../guest-types/files/tree-change.js";
import { reliableStamp, stampOf } from "../fs/file-version.js";
import { entriesOf, folderEntries } from "../fs/folder-entries.js";
import { gitFoldersOf } from "../fs/git-folders.js";
import { fileTypeOf, linkIdOf, tryLstat } from "../fs/stats.js";
import type { Steps } from "../scheduler/steps.js";
import { tryOr } from "../try-or.js";
import { ignoredPaths, repositoryOf } from "./git.js";

const MAX_ENTRIES = 100_000;
/** How many entries of an ignored folder are looked at, to tell whether it has changed. */
const SAMPLED_ENTRIES = 100;
const ENTRIES_PER_STEP = 128;

export interface Entry {
  name: string;
  /** The stamp differs once the path has changed, unless the entry `isRacy`: too recent for its times to tell. */
  stamp: string;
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

function stampOfAll(paths: readonly string[]): string {
  const all = paths.flatMap((path) => tryLstat(path) ?? []);
  return `${all.length}:${all.reduce((sum, { size }) => sum + size, 0)}:${Math.max(...all.map(({ ctimeMs }) => ctimeMs))}`;
}

/** The index is left out, since `git status` rewrites it. */
function repositoryStamp(top: string): string {
  const { own, common } = gitFoldersOf(top);
  const shared = ["config", "refs/heads", "refs/tags", "refs/stash"].map((name) => join(common, name));
  return stampOfAll([join(own, "HEAD"), join(own, "logs/HEAD"), ...shared]);
}

function ignoredFolderStamp(root: string): string {
  const [paths, folders] = [[root], [root]];
  const sample = (folder: string): void => {
    for (const entry of folderEntries(folder)) {
      if (paths.push(folder + sep + entry.name) > SAMPLED_ENTRIES) return;
      if (entry.isDirectory()) folders.push(folder + sep + entry.name);
    }
  };
  for (const folder of folders) if (paths.length <= SAMPLED_ENTRIES) tryOr(() => sample(folder), undefined);
  return stampOfAll(paths);
}

/** One pass over a workspace. An entry of `earlier` that is certainly unchanged is given again, as the same object. */
export class Walk {
  readonly tree: Tree = new Map();
  /** What each repository that was asked ignores, by its folder. */
  readonly ignored = new Map<string, Set<string>>();
  readonly #earlierFolderIds = new Set<string | undefined>();

  /** With `keepsFolders`, a folder of `earlier` stays ignored or not ignored, whatever the rules now say. */
  constructor(
    private readonly places: { workspace: string; home: string },
    private readonly earlier: Tree,
    private readonly keepsFolders: boolean,
  ) {
    if (keepsFolders) for (const { folderId } of earlier.values()) this.#earlierFolderIds.add(folderId);
  }

  *run(): Steps<Tree> {
    const { workspace } = this.places;
    if (!this.keepsFolders) yield* this.#ignoredIn("");
    yield* this.#enter("", "", yield* entriesOf(workspace));
    this.#add({ name: ".git", stamp: repositoryStamp(repositoryOf(workspace) ?? workspace) });
    return this.tree;
  }

  #add(entry: Entry): void {
    const old = this.earlier.get(entry.name);
    this.tree.set(entry.name, old?.stamp === entry.stamp && !old.isRacy ? old : entry);
  }

  *#ignoredIn(repository: string): Steps<Set<string>> {
    if (!this.ignored.has(repository))
      yield ignoredPaths(this.places.workspace, repository).then((names) => this.ignored.set(repository, names));
    return this.ignored.get(repository) as Set<string>;
  }

  *#enter(folder: string, outerRepository: string, entries: Dirent[]): Steps {
    const repository = entries.some(({ name }) => name === ".git") ? folder : outerRepository;
    for (const { name: base } of entries) {
      const name = folder ? folder + sep + base : base;
      const path = this.places.workspace + sep + name;
      const stats = tryLstat(path);
      if (base === ".git") this.#add({ name, stamp: repositoryStamp(join(path, "..")) });
      // Opening the journal's files would drop this process's locks on them.
      else if (path === this.places.home) this.#add({ name, stamp: "home" });
      else if (!stats) this.#add({ name, stamp: "unreadable" });
      else if (stats.isDirectory()) yield* this.#addFolder(name, path, stats, repository);
      else this.#addFile(name, path, stats);
      if (this.tree.size % ENTRIES_PER_STEP === 0) yield;
      if (this.tree.size > MAX_ENTRIES)
        throw new Error(`the workspace has over ${MAX_ENTRIES.toLocaleString("en")} files and folders`);
    }
  }

  #addFile(name: string, path: string, stats: Stats): void {
    const [old, stamp] = [this.earlier.get(name), stampOf(stats)];
    if (old?.stamp === stamp && !old.isRacy) this.tree.set(name, old);
    else this.tree.set(name, { name, stamp, state: stateOf(path, stats), isRacy: !reliableStamp(stats) || undefined });
  }

  *#addFolder(name: string, path: string, stats: Stats, repository: string): Steps {
    let entries: Dirent[] | undefined;
    try {
      if (!(yield* this.#isIgnored(name, stats, repository))) entries = yield* entriesOf(path);
    } catch {
      // A folder that cannot be read, or whose repository Git cannot read, is left out like an ignored one.
    }
    if (!entries) return yield this.#add({ name, stamp: ignoredFolderStamp(path), folderId: linkIdOf(stats) });
    this.#add({ name, stamp: `folder:${stats.mode}:${stats.uid}:${stats.gid}`, state: stateOf(path, stats) });
    yield* this.#enter(name, repository, entries);
  }

  *#isIgnored(name: string, stats: Stats, repository: string): Steps<boolean> {
    const old = this.keepsFolders ? this.earlier.get(name) : undefined;
    if (old?.state?.type === "directory") return false;
    if (old?.folderId || this.#earlierFolderIds.has(linkIdOf(stats))) return true;
    return (yield* this.#ignoredIn(repository)).has(name);
  }
}
