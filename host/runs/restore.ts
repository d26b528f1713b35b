// Carries out an undo's plan on the disk. After any step, each path is as the run left it, absent, or as it was before.
import { accessSync, chmodSync, constants, lstatSync, mkdirSync, renameSync, rmdirSync, symlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode } from "../../guest-types/errors.js";
import { type Steps, sorted } from "../../guest-types/steps.js";
import { removeCreatedFolders, writeFailure } from "../../providers/pi/change-file.js";
import { deleteTree, makeWritable, setOwnerAndMode, syncFiles } from "../../providers/pi/files/disk.js";
import { areSpellingsOfOne, statsAt } from "../../providers/pi/files/locations.js";
import { changedMeanwhile } from "../../providers/pi/files/scan.js";
import { replaceFile } from "../../providers/pi/replace-file.js";
import type { Restoration, UndoPlan } from "./undo-plan.js";

/** Throws unless each path's folder can be changed. One that the plan itself restores is made writable when it must be. */
export function* requireAccess({ restorations, disk }: UndoPlan): Steps {
  const folders = new Set<string>();
  for (const { path, isImplicit, isOnlyMode } of restorations.values())
    if (!isImplicit && !isOnlyMode) yield folders.add(disk.nearestAbove(path));
  for (const folder of folders) if (!restorations.has(folder)) yield accessSync(folder, constants.W_OK);
}

/** What frees room comes first, and then what needs least, so that a run which filled the disk can be undone. */
function byRoomNeeded(a: Restoration, b: Restoration): number {
  const grows = ({ size, stats }: Restoration): number => Number(size > (stats?.size ?? 0));
  return grows(a) - grows(b) || a.size - b.size;
}

export class Restorer {
  /** The paths that are as they were again. */
  readonly done = new Set<Restoration>();
  /** The paths that had something, and have nothing now. */
  readonly #cleared = new Set<Restoration>();
  /** The files that were written from the journal, and are not on the disk yet. */
  readonly #unsynced: string[] = [];

  constructor(private readonly plan: UndoPlan) {}

  *restoreAll(): Steps {
    const all = [...this.plan.restorations.values()];
    const deepestFirst = yield* sorted([...all], (a, b) => b.path.length - a.path.length);
    yield* this.#each(all, this.#unlock);
    yield* this.#each(all, this.#moveBack);
    yield* this.#each(deepestFirst, this.#clear);
    yield* this.#each(yield* sorted(all, byRoomNeeded), this.#fill);
    // Before the modes, which may forbid opening the files.
    yield syncFiles(this.#unsynced);
    yield* this.#each(deepestFirst, this.#setMode);
  }

  *#each(restorations: readonly Restoration[], step: (this: Restorer, one: Restoration) => Steps): Steps {
    for (const one of restorations) {
      try {
        if (!this.done.has(one)) yield* step.call(this, one);
        yield;
      } catch (error) {
        throw writeFailure(error, one.path);
      }
    }
  }

  *#unlock({ path, stats, isImplicit }: Restoration): Steps {
    if (stats?.isDirectory() && !isImplicit) yield makeWritable(path, stats.mode);
  }

  /** A folder whose mode is known stays private until it gets that mode. */
  #makeFolder(path: string): void {
    if (statsAt(path)?.isDirectory()) return;
    this.#makeFolder(dirname(path));
    mkdirSync(path, this.plan.restorations.get(path)?.state ? 0o700 : 0o777);
  }

  #requireUnchanged({ path, stats }: Restoration): void {
    const now = lstatSync(path);
    if (now.size !== stats?.size || now.mtimeMs !== stats.mtimeMs) throw changedMeanwhile(path);
  }

  /** A rename keeps what the journal does not have, such as hard links and extended attributes. */
  *#moveBack(one: Restoration): Steps {
    const { restorations, disk } = this.plan;
    const moved = restorations.get(one.movedTo ?? "");
    if (one.stats || !moved?.stats || moved.isOnlyMode) return;
    if (!disk.at(disk.nearestAbove(one.path))?.isDirectory()) return;
    if (statsAt(one.path) && areSpellingsOfOne(one.path, moved.path)) {
      // The file system ignores case. The contents of a folder get their spelling back with it.
      if (basename(one.path) !== basename(moved.path)) renameSync(moved.path, one.path);
      return yield this.done.add(one).add(moved);
    }
    if (one.wanted?.type === "directory") return;
    this.#requireUnchanged(moved);
    try {
      this.#makeFolder(dirname(one.path));
      if (statsAt(one.path)) throw changedMeanwhile(one.path);
      renameSync(moved.path, one.path);
    } catch (error) {
      // Then it is written from the journal, once other paths have made room.
      if (["EXDEV", "ENOSPC", "EDQUOT"].includes(errorCode(error))) return;
      throw error;
    }
    this.done.add(one);
    (moved.wanted ? this.#cleared : this.done).add(moved);
    yield;
  }

  *#clear(one: Restoration): Steps {
    const { path, stats, wanted } = one;
    if (!stats || one.isOnlyMode || this.#cleared.has(one) || (stats.isFile() && wanted?.type === "file")) return;
    if (one.isImplicit) removeCreatedFolders(path, path);
    else if (stats.isDirectory()) rmdirSync(path);
    else {
      this.#requireUnchanged(one);
      yield* deleteTree(path);
    }
    (wanted ? this.#cleared : this.done).add(one);
  }

  *#fill(one: Restoration): Steps {
    const { path, wanted, state } = one;
    if (one.isOnlyMode || !wanted) return;
    if (wanted.type === "directory") return this.#makeFolder(path);
    this.#makeFolder(dirname(path));
    if (wanted.content) {
      const replacing = this.#cleared.has(one) ? undefined : one.stats;
      const prepare = state && ((draft: string): void => setOwnerAndMode(draft, state));
      yield replaceFile(path, yield* wanted.content(), { replacing, prepare });
      if (!replacing) this.#unsynced.push(path);
    } else if (state) {
      symlinkSync(state.target as string, path);
      setOwnerAndMode(path, state);
    }
    this.done.add(one);
  }

  *#setMode(one: Restoration): Steps {
    if (one.state) yield one.isOnlyMode ? chmodSync(one.path, one.state.mode) : setOwnerAndMode(one.path, one.state);
    this.done.add(one);
  }
}
