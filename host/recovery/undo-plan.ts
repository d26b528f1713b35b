// Decides, from the journal and the disk, what an undo must restore and which paths conflict with it.
import { readdirSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import type { PathState } from "../../guest-types/files/tree-change.js";
import { linkIdOf } from "../../platform/fs/stats.js";
import { each, type Steps, sorted } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import { isAnnounced, type StoredChange, type StoredRun } from "../journal/records.js";
import { DiskState } from "./disk-state.js";
import { hasLinkId, type LinkedChange, mergeLinkedChanges } from "./hard-links.js";
import { clearLeftovers } from "./leftovers.js";
import { areSame, createdFolders, pathChangesOf, type Snapshot } from "./path-changes.js";

interface Change extends LinkedChange {
  /** False for an interrupted change, which may or may not have been made. */
  wasMade: boolean;
  /** How many calls that may change any file, such as commands, its run had made before it. */
  commandsBefore: number;
}

/** Each path's changes, in order. */
export type ChangesByPath = Map<string, [Change, ...Change[]]>;

/** A path that must be restored. */
export interface Restoration {
  path: string;
  /** What is there now. */
  stats: Stats | undefined;
  /** What must be there, and its owner and mode if those are known. */
  wanted: Snapshot | undefined;
  state: PathState | undefined;
  size: number;
  /** Only the mode differs. */
  isOnlyMode?: boolean;
  /** The path is an implicitly created folder. It stays if it now holds something else. */
  isImplicit?: boolean;
  /** The same file is at this path, where a move took it. */
  movedTo?: string;
  /** For a file with other hard links: its content as the runs left it, under whatever name. */
  linked?: Snapshot;
}

export interface UndoPlan {
  /** The restorations are in the order of each path's first change. */
  restorations: Map<string, Restoration>;
  /** The paths where an undo would destroy something that the runs did not do. */
  conflicts: string[];
  disk: DiskState;
}

export function* readChangesByPath(
  history: History,
  runs: readonly StoredRun[],
  isWanted = (_: StoredChange) => true,
): Steps<ChangesByPath> {
  const all: Change[] = [];
  for (const run of runs) {
    const facts = new Map<number, Pick<Change, "wasMade" | "commandsBefore">>();
    let commandsBefore = 0;
    for (const { index, outcome, footprint, risk, started } of yield* history.readCalls(run.id)) {
      facts.set(index, { wasMade: outcome === "succeeded", commandsBefore });
      if (footprint.unknown === true && risk !== "read" && started) commandsBefore++;
    }
    const announced = (yield* history.announced(run.id)).filter(isWanted);
    const unmade = history.unmade(run.id);
    yield* clearLeftovers(history.journal.home.owners, run, announced);
    // For each path, the range of this run's changes that a command's change of it replaces.
    const superseded = new Map<string, [from: number, to: number][]>();
    // A call that was cut off before its change, and ran again after a takeover, has announced it twice.
    const latest = new Map(announced.filter(isAnnounced).map((change) => [change.call, change]));
    const numbered: [number, Change][] = [];
    for (const [number, stored] of announced.entries()) {
      if ("paths" in stored && stored.supersedes !== undefined)
        for (const { path } of stored.paths)
          superseded.set(path, [...(superseded.get(path) ?? []), [stored.supersedes, number]]);
      // A change that was not made may still have created the folder that another one used.
      const own = unmade.has(stored.call) ? [] : pathChangesOf(history, run.id, stored);
      for (const changes of [createdFolders(run.id, stored), own]) {
        for (const found of changes) {
          const change = { ...found, wasMade: false, commandsBefore, ...facts.get(stored.call) };
          if (isAnnounced(stored) && latest.get(stored.call) !== stored) change.wasMade = false;
          yield numbered.push([number, found.isByCommand ? { ...change, wasMade: true } : change]);
        }
      }
    }
    yield* each(numbered, ([number, change]) => {
      if (!superseded.get(change.path)?.some(([from, to]) => from <= number && number < to)) all.push(change);
    });
  }
  yield* mergeLinkedChanges(all);
  const paths: ChangesByPath = new Map();
  yield* each(all, (change) => {
    const earlier = paths.get(change.path);
    if (earlier) earlier.push(change);
    else paths.set(change.path, [change]);
  });
  return paths;
}

/** Whether only the runs have changed a path since the first of these changes. */
function* isOnlyChangedByRuns(changes: readonly Change[], disk: DiskState, isRetry: boolean): Steps<boolean> {
  for (const [position, change] of changes.entries()) {
    const next = changes[position + 1];
    if (next && (change.isImplicit || next.isImplicit)) continue;
    // The run's own command, such as a formatter, may come between two of its changes.
    const hasCommandBetween = next?.run === change.run && next.commandsBefore > change.commandsBefore;
    if (hasCommandBetween && !change.isByCommand) continue;
    // An interrupted undo may have cleared the path, and not yet filled it.
    if (!next && isRetry && (yield* disk.matches(change.path, undefined))) continue;
    const leftAs = (snapshot: Snapshot | undefined): Steps<boolean> =>
      next ? areSame(snapshot, next.before) : disk.matches(change.path, snapshot);
    if (!(yield* leftAs(change.after)) && (change.wasMade || !(yield* leftAs(change.before)))) return false;
    yield;
  }
  return true;
}

/** Whether the folders above a path are, or will again be, real folders. */
function hasParentFolders(path: string, paths: ChangesByPath, disk: DiskState): boolean {
  const nearest = disk.nearestAbove(path);
  if (!disk.at(nearest)?.isDirectory() && !paths.get(nearest)?.some(({ isImplicit }) => !isImplicit)) return false;
  if (!paths.get(path)?.[0].before) return true;
  for (let above = dirname(path); above !== dirname(above); above = dirname(above)) {
    const first = paths.get(above)?.[0];
    if (first && !first.isImplicit && first.before?.type !== "directory") return false;
  }
  return true;
}

/** A mode that someone else has changed since the runs is left alone. */
function needsModeRestored({ stats, state }: Restoration, last: Change, isRetry: boolean): boolean {
  if (!stats || !state || state.type === "symlink" || (stats.mode & 0o7777) === state.mode) return false;
  const left = last.after && (last.after.state?.mode ?? stats.mode);
  return isRetry || (left !== undefined && (left & 0o777) === (stats.mode & 0o777));
}

/** Returns a path's restoration, undefined if it needs none, or "conflict" if one would lose others' changes. */
function* planPath(path: string, paths: ChangesByPath, disk: DiskState, isRetry: boolean) {
  const changes = paths.get(path) as [Change, ...Change[]];
  const [first, last] = [changes[0], changes.at(-1) as Change];
  const stats = disk.at(path);
  const wanted = first.before;
  // A write records no mode, but a move or removal after it does.
  const state = wanted && changes.find(({ before }) => before?.state)?.before?.state;
  const restoration: Restoration = { path, stats, wanted, state, size: 0, linked: first.linked };
  if (!wanted && stats?.isDirectory() && (first.isImplicit || last.isImplicit))
    return { ...restoration, isImplicit: true };
  if (changes.every(({ isImplicit }) => isImplicit)) return undefined;
  if (!hasParentFolders(path, paths, disk)) return "conflict";
  // A path that is already restored needs nothing, which also lets an interrupted undo be finished.
  if (yield* disk.matches(path, wanted))
    return needsModeRestored(restoration, last, isRetry) ? { ...restoration, isOnlyMode: true } : undefined;
  // An interrupted undo may have put a linked file back, and not yet its content.
  const isRelinked = isRetry && hasLinkId(stats, wanted) && (yield* disk.matches(path, first.linked));
  if (!isRelinked && !(yield* isOnlyChangedByRuns(changes, disk, isRetry))) return "conflict";
  const atTarget = first.movedTo === undefined ? undefined : paths.get(first.movedTo)?.at(-1);
  const isStillThere = first.wasMade && atTarget?.run === first.run && atTarget.call === first.call;
  const size = wanted?.state?.size ?? (wanted?.content ? (yield* wanted.content()).length : 0);
  return { ...restoration, size, movedTo: isStillThere ? first.movedTo : undefined };
}

/** Returns what others have added to the folders that the undo must remove. */
function* addedByOthers(restorations: UndoPlan["restorations"], paths: ChangesByPath): Steps<string[]> {
  const mustGo = new Set<string>();
  const found: string[] = [];
  for (const path of yield* sorted([...restorations.keys()], (a, b) => a.length - b.length)) {
    const { stats, isOnlyMode, isImplicit } = restorations.get(path) as Restoration;
    if (!stats?.isDirectory() || isOnlyMode || (isImplicit && !mustGo.has(dirname(path)))) continue;
    mustGo.add(path);
    for (const name of readdirSync(path)) if (!paths.has(join(path, name))) found.push(join(path, name));
    yield;
  }
  return found;
}

/** A file with other hard links is restored by a rename even if it was written or moved again, to keep its links. */
function followLinkedFiles(restorations: UndoPlan["restorations"]): void {
  const displaced = new Map<string, string>();
  for (const { path, stats, wanted } of restorations.values())
    if (stats?.isFile() && !hasLinkId(stats, wanted)) displaced.set(linkIdOf(stats), path);
  for (const one of restorations.values()) if (one.linked) one.movedTo ??= displaced.get(one.wanted?.linkId ?? "");
}

/** `isRetry` says that an earlier undo of these runs was interrupted. */
export function* planUndo(paths: ChangesByPath, isRetry: boolean): Steps<UndoPlan> {
  const disk = new DiskState([...paths.values()].flat());
  const plan: UndoPlan = { restorations: new Map(), conflicts: [], disk };
  for (const path of paths.keys()) {
    const verdict = yield* planPath(path, paths, disk, isRetry);
    if (verdict === "conflict") plan.conflicts.push(path);
    else if (verdict) plan.restorations.set(path, verdict);
    yield;
  }
  followLinkedFiles(plan.restorations);
  plan.conflicts = plan.conflicts.concat(yield* addedByOthers(plan.restorations, paths));
  return plan;
}
