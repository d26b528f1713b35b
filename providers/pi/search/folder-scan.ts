// Scans a tree while ripgrep searches it, for secret files, large binaries and ignore files that ripgrep must not open.
import { lstatSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { MiB } from "../../../guest-types/limits.js";
import { cachedByFolder } from "../../../platform/fs/folder-cache.js";
import { entriesOf } from "../../../platform/fs/folder-entries.js";
import { gitFoldersOf } from "../../../platform/fs/git-folders.js";
import { type IgnoreRules, isIgnored, REPOSITORY_MARKERS, rulesIn } from "../../../platform/fs/glob/ignore-rules.js";
import { foldersUpFrom } from "../../../platform/fs/paths.js";
import { secrecyOf } from "../../../platform/fs/protected-names.js";
import { readTextOrEmpty } from "../../../platform/fs/small-file.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import { isBinaryFile, mayBeLargeBinary } from "./binary-files.js";
import { pathKey } from "./search-race.js";

/** ripgrep needs many times an ignore file's size in memory. */
const MAX_IGNORE_FILE_BYTES = MiB;
const ENTRIES_IN_STEP = 64;
const RULE_NAMES = [".gitignore", ...REPOSITORY_MARKERS];
/** ripgrep parses rules with these characters differently from git, and may then enter a folder that git ignores. */
const READ_DIFFERENTLY = /[{\t\ufffd]|\[\[:/;

/** Whether an ignore file is safe for ripgrep, which opens it whatever its type and reads it to the end. */
function isSafeToRead(path: string): boolean {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats || stats.isDirectory()) return true;
    // A file in /proc has the size 0, and may have no end.
    return stats.isFile() && stats.size <= MAX_IGNORE_FILE_BYTES && (stats.size > 0 || lstatSync(path).isFile());
  } catch {
    return true;
  }
}

/** ripgrep reads a relative `gitdir:` from the folder that it runs in, which is `root`. */
function ruleFilesOf(folder: string, root: string, hasGit: boolean): string[] {
  const gitFolders = hasGit ? [gitFoldersOf(folder), gitFoldersOf(folder, root)] : [];
  const gitFiles = gitFolders.flatMap(({ own, common }) => [join(own, "commondir"), join(common, "info/exclude")]);
  return [join(folder, ".gitignore"), ...(hasGit ? [join(folder, ".git")] : []), ...new Set(gitFiles)];
}

interface Listing {
  /** The subfolders, in reverse name order. */
  folders: string[];
  ruleNames: string[];
  secretNames: string[];
  largeFiles: string[];
}

function* listingOf(folder: string): Steps<Listing> {
  const listing: Listing = { folders: [], ruleNames: [], secretNames: [], largeFiles: [] };
  let count = 0;
  for (const entry of yield* entriesOf(folder)) {
    const { name } = entry;
    if (RULE_NAMES.includes(name)) listing.ruleNames.push(name);
    else if (entry.isDirectory()) listing.folders.push(name);
    else if (secrecyOf(folder + sep + name)) listing.secretNames.push(name);
    else if (entry.isFile() && mayBeLargeBinary(folder + sep + name)) listing.largeFiles.push(name);
    if (++count % ENTRIES_IN_STEP === 0) yield;
  }
  listing.folders.sort().reverse();
  return listing;
}

/** Each folder has a cache slot, which the first scan to finish listing the folder fills. */
const slotOf = cachedByFolder((): { listing?: Listing } => ({}));

interface PendingFolder {
  /** The folder's path from the root, with a final slash unless it is empty. */
  base: string;
  rules: IgnoreRules;
  isReadDifferently: boolean;
}

/** The paths that a scan reports are relative to its root. */
export class FolderScan {
  /** Some ignore file is one that ripgrep must not open. */
  isUnsafe = false;
  /** The files that have a secret file's name, and are not ignored. */
  readonly secretNames: string[] = [];
  readonly largeBinaries: { file: string; size: number }[] = [];
  readonly #pending: PendingFolder[];
  /** ripgrep may enter these folders although git ignores them. They matter only while it runs. */
  readonly #ignoredPending: PendingFolder[] = [];
  #isSearchOver = false;
  #lastKey: string | undefined;

  /** The root and its ancestors are checked synchronously, since ripgrep reads their ignore files first. */
  constructor(
    private readonly root: string,
    above: IgnoreRules,
    private readonly excluded: ReadonlySet<string>,
  ) {
    const hasGit = (folder: string): boolean =>
      lstatSync(join(folder, ".git"), { throwIfNoEntry: false }) !== undefined;
    const files = foldersUpFrom(root).flatMap((folder) => ruleFilesOf(folder, root, hasGit(folder)));
    this.#pending = [{ base: "", rules: above, isReadDifferently: this.#inspect(files) }];
  }

  /** Notes that the search has ended. If it stopped early, at `lastFile`, later paths are not scanned. */
  endAt(lastFile: string | undefined): void {
    this.#isSearchOver = true;
    this.#lastKey = lastFile === undefined ? undefined : pathKey(lastFile);
  }

  *run(): Steps {
    while (!this.isUnsafe) {
      const isIgnoredByGit = this.#pending.length === 0;
      const next = isIgnoredByGit && !this.#isSearchOver ? this.#ignoredPending.pop() : this.#pending.pop();
      if (!next) return;
      if (this.#lastKey === undefined || pathKey(next.base) <= this.#lastKey) yield* this.#visit(next, isIgnoredByGit);
      yield;
    }
  }

  /** Sets `isUnsafe` if any of these ignore files is unsafe, and returns whether ripgrep parses any differently from git. */
  #inspect(ruleFiles: string[]): boolean {
    this.isUnsafe ||= !ruleFiles.every(isSafeToRead);
    return !this.isUnsafe && ruleFiles.some((file) => READ_DIFFERENTLY.test(readTextOrEmpty(file)));
  }

  *#visit(next: PendingFolder, isIgnoredByGit: boolean): Steps {
    const { root, excluded } = this;
    const { base } = next;
    const folder = base === "" ? root : root + sep + base.slice(0, -1);
    let listing: Listing;
    try {
      const slot = slotOf(folder) ?? {};
      slot.listing ??= yield* listingOf(folder);
      listing = slot.listing;
    } catch {
      // ripgrep reports a folder that cannot be read.
      return;
    }
    const has = (name: string): boolean => listing.ruleNames.includes(name);
    const hasRules = base !== "" && listing.ruleNames.length > 0;
    const isReadDifferently =
      (hasRules && this.#inspect(ruleFilesOf(folder, root, has(".git")))) || next.isReadDifferently;
    if (this.isUnsafe) return;
    const rules = yield* rulesIn(folder, next.rules, has);
    for (const name of listing.folders) {
      if (excluded.has(base + name)) continue;
      const inner = { base: `${base}${name}/`, rules, isReadDifferently };
      if (!isIgnoredByGit && !isIgnored(rules, name, true)) this.#pending.push(inner);
      else if (isReadDifferently) this.#ignoredPending.push(inner);
      yield;
    }
    if (isIgnoredByGit) return;
    for (const name of listing.secretNames) if (!isIgnored(rules, name, false)) this.secretNames.push(base + name);
    for (const name of listing.largeFiles) {
      const path = join(folder, name);
      const stats = isIgnored(rules, name, false) ? undefined : lstatSync(path, { throwIfNoEntry: false });
      if (stats?.isFile() && isBinaryFile(path)) this.largeBinaries.push({ file: base + name, size: stats.size });
      yield;
    }
  }
}
