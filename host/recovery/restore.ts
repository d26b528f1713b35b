// Carries out an undo's plan on the disk. After any step, each path is as the run left it, absent, or as it was before.
import { accessSync, chmodSync, constants, linkSync, lstatSync, mkdirSync, rmdirSync, symlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode } from "../../guest-types/errors.js";
import type { BackUp } from "../../guest-types/files/overwrite.js";
import { removeCreatedFolders, writeFailure } from "../../platform/fs/change-file.js";
import { renameSync } from "../../platform/fs/rename.js";
import { replaceFile } from "../../platform/fs/replace-file.js";
import { isSameEntry } from "../../platform/fs/spellings.js";
import { lstatIfExists } from "../../platform/fs/stats.js";
import { deleteTree, makeWritable, setMetadata, syncFiles } from "../../platform/fs/tree/operations.js";
import { concurrentChangeError } from "../../platform/fs/tree/scan.js";
import { type Steps, sorted } from "../../platform/scheduler/steps.js";
import { DiskState } from "./disk-state.js";
import { findLinks, hasLinkId } from "./hard-links.js";
import type { Restoration, UndoPlan } from "./undo-plan.js";

/** Whether the file at the path is the one that was there before, so that only its content must change. */
function isSameFile({ stats, wanted, state }: Restoration): boolean {
  return hasLinkId(stats, wanted) || (stats?.isFile() === true && wanted?.type === "file" && !state);
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Throws unless each path, or its folder, is writable. Folders that the plan restores become writable when needed. */
export function* requireAccess({ restorations, disk }: UndoPlan): Steps {
  const folders = new Set<string>();
  for (const item of restorations.values()) {
    const needsFolder = !item.isImplicit && !item.isOnlyMode && !(isSameFile(item) && isWritable(item.path));
    if (needsFolder) folders.add(disk.nearestAbove(item.path));
    yield;
  }
  for (const folder of folders) if (!restorations.has(folder)) yield accessSync(folder, constants.W_OK);
}

/** Files that free space come first, then the smallest, so that a run which filled the disk can be undone. */
function bySpaceNeeded(a: Restoration, b: Restoration): number {
  const grows = ({ size, stats }: Restoration): number => Number(size > (stats?.size ?? 0));
  return grows(a) - grows(b) || a.size - b.size;
}

export class Restorer {
  /** The restorations that are complete. */
  readonly done = new Set<Restoration>();
  /** The paths that have been emptied and still have to be recreated. */
  readonly #cleared = new Set<Restoration>();
  /** The files that were written from the journal, and are not on the disk yet. */
  readonly #unsynced: string[] = [];
  /** For each file with other hard links that must be restored, one path that it still has. */
  #links = new Map<string, string>();

  /** Other hard links to a removed file are looked for below `workspace`. */
  constructor(
    private readonly plan: UndoPlan,
    private readonly workspace: string,
    private readonly backUp: BackUp,
  ) {}

  *restoreAll(): Steps {
    const all = [...this.plan.restorations.values()];
    const deepestFirst = yield* sorted([...all], (a, b) => b.path.length - a.path.length);
    yield* this.#each(all, this.#makeFolderWritable);
    yield* this.#each(all, this.#moveBack);
    yield* this.#each(deepestFirst, this.#clear);
    const unlinked = all.filter(
      (item) => item.linked && !this.done.has(item) && !hasLinkId(lstatIfExists(item.path), item.wanted),
    );
    this.#links = yield* findLinks(this.workspace, new Set(unlinked.flatMap(({ wanted }) => wanted?.linkId ?? [])));
    yield* this.#each(yield* sorted(all, bySpaceNeeded), this.#recreate);
    // Files are synced before they get their modes, which may forbid opening them.
    yield syncFiles(this.#unsynced);
    yield* this.#each(deepestFirst, this.#setMode);
  }

  *#each(restorations: readonly Restoration[], step: (this: Restorer, item: Restoration) => Steps | undefined): Steps {
    for (const item of restorations) {
      try {
        if (!this.done.has(item)) yield* step.call(this, item) ?? [];
        yield;
      } catch (error) {
        throw writeFailure(error, item.path);
      }
    }
  }

  #makeFolderWritable({ path, stats }: Restoration): undefined {
    if (stats?.isDirectory()) makeWritable(path, stats.mode);
  }

  /** A folder whose mode is known stays private until it gets that mode. */
  #makeFolder(path: string): void {
    if (lstatIfExists(path)?.isDirectory()) return;
    this.#makeFolder(dirname(path));
    mkdirSync(path, this.plan.restorations.get(path)?.state ? 0o700 : 0o777);
  }

  #requireUnchanged({ path, stats }: Restoration): void {
    const now = lstatSync(path);
    if (now.size !== stats?.size || now.mtimeMs !== stats.mtimeMs) throw concurrentChangeError(path);
  }

  /** A rename keeps what the journal does not have, such as hard links and extended attributes. */
  *#moveBack(item: Restoration): Steps {
    const { restorations, disk } = this.plan;
    const moved = restorations.get(item.movedTo ?? "");
    if (item.stats || !moved?.stats || moved.isOnlyMode || this.done.has(moved) || this.#cleared.has(moved)) return;
    if (!disk.at(disk.nearestAbove(item.path))?.isDirectory()) return;
    if (lstatIfExists(item.path) && isSameEntry(item.path, moved.path)) {
      // The file system ignores case. The contents of a folder get their spelling back with it.
      if (basename(item.path) !== basename(moved.path)) renameSync(moved.path, item.path);
      this.done.add(item).add(moved);
      return;
    }
    if (item.wanted?.type === "directory") return;
    this.#requireUnchanged(moved);
    try {
      this.#makeFolder(dirname(item.path));
      if (lstatIfExists(item.path)) throw concurrentChangeError(item.path);
      renameSync(moved.path, item.path);
    } catch (error) {
      // The file is then written from the journal, once other paths have freed space.
      if (["EXDEV", "ENOSPC", "EDQUOT"].includes(errorCode(error))) return;
      throw error;
    }
    // A linked file may have been written under another name, which `#recreate` reverts.
    if (!item.linked || !hasLinkId(moved.stats, item.wanted)) this.done.add(item);
    (moved.wanted ? this.#cleared : this.done).add(moved);
    yield;
  }

  *#clear(item: Restoration): Steps {
    const { path, stats, wanted } = item;
    if (!stats || item.isOnlyMode || this.#cleared.has(item) || (stats.isFile() && wanted?.type === "file")) return;
    if (item.isImplicit) {
      removeCreatedFolders(path, path);
      // A folder that stays gets back the mode that it had before it was made writable.
      if ((lstatIfExists(path) ?? stats).mode !== stats.mode) chmodSync(path, stats.mode);
    } else if (stats.isDirectory()) rmdirSync(path);
    else {
      this.#requireUnchanged(item);
      yield* deleteTree(path);
    }
    (wanted ? this.#cleared : this.done).add(item);
  }

  *#recreate(item: Restoration): Steps {
    const { path, wanted, state } = item;
    if (item.isOnlyMode || !wanted) return;
    if (wanted.type === "directory") return this.#makeFolder(path);
    this.#makeFolder(dirname(path));
    if (wanted.content) {
      // A command's change is recorded under each name of a file, and the first one restores them all.
      const isRestoredLink = hasLinkId(item.stats, wanted) && this.#links.has(wanted.linkId ?? "");
      if (isRestoredLink || (yield* this.#relink(item))) yield* this.#restoreLinked(item, yield* wanted.content());
      else yield* this.#restoreContent(item, yield* wanted.content());
    } else if (state) {
      symlinkSync(state.target as string, path);
      setMetadata(path, state);
    }
    this.done.add(item);
  }

  *#restoreContent(item: Restoration, content: Buffer): Steps {
    const { path, state, wanted } = item;
    const replacing = this.#cleared.has(item) ? undefined : item.stats;
    const prepare = state && ((draft: string): void => setMetadata(draft, state));
    yield replaceFile(path, content, { replacing, prepare, backUp: isSameFile(item) ? this.backUp : undefined });
    if (!replacing) this.#unsynced.push(path);
    // If all its links were removed, the others become links to this one.
    if (wanted?.linkId) this.#links.set(wanted.linkId, path);
  }

  /** Makes the path a link to the file that it was, unless that is gone or someone else has changed it. */
  *#relink(item: Restoration): Steps<boolean> {
    const { path, wanted, linked } = item;
    if (!linked || !wanted?.linkId || isSameFile(item)) return false;
    if (hasLinkId(lstatIfExists(path), wanted)) return true;
    const link = this.#links.get(wanted.linkId);
    const disk = new DiskState([]);
    if (!link || !((yield* disk.matches(link, wanted)) || (yield* disk.matches(link, linked)))) return false;
    if (item.stats && !this.#cleared.has(item)) {
      this.#requireUnchanged(item);
      yield* deleteTree(path);
      this.#cleared.add(item);
    }
    try {
      linkSync(link, path);
      return true;
    } catch {
      // Linux may forbid a link to another user's file. Then it is written from the journal.
      return false;
    }
  }

  *#restoreLinked({ path, wanted }: Restoration, content: Buffer): Steps {
    const disk = new DiskState([]);
    if (!(yield* disk.matches(path, wanted)))
      yield replaceFile(path, content, { replacing: disk.at(path), backUp: this.backUp });
  }

  #setMode(item: Restoration): undefined {
    if (item.state && item.isOnlyMode) chmodSync(item.path, item.state.mode);
    else if (item.state) setMetadata(item.path, item.state);
    this.done.add(item);
  }
}
