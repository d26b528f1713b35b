import { accessSync, constants, rmdirSync, rmSync, type Stats, statSync } from "node:fs";
import { dirname, sep } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { listNames } from "../../guest-types/nearest-name.js";
import { inTurn } from "../../providers/pi/file-queue.js";
import { replaceFile } from "../../providers/pi/replace-file.js";
import type { UndoReport } from "../../providers/runs/index.js";
import type { History } from "../journal/history.js";
import { type StoredCall, type StoredChange, type StoredRun, UNDOING, UNDONE } from "../journal/records.js";
import { holds, removeDrafts, sameContent } from "./file-state.js";

interface Change extends StoredChange {
  run: string;
  /** All of its run's. */
  calls: StoredCall[];
}

/** One file's changes, in order. */
type Changes = [Change, ...Change[]];

/** The runs that an undo of this one takes back: itself and those that it resumed, since their effects became its own. */
export function undoneWith(history: History, id: string): StoredRun[] {
  return history.lineage(id).filter(({ undone }) => undone !== UNDONE);
}

export function changesByFile(history: History, runs: readonly { id: string }[]): Map<string, Changes> {
  const files = new Map<string, Changes>();
  for (const { id: run } of runs) {
    const calls = history.calls(run);
    for (const stored of history.changes(run, calls)) {
      const change = { ...stored, run, calls };
      if (!files.get(change.path)?.push(change)) files.set(change.path, [change]);
    }
  }
  return files;
}

function refusal(message: string): FabricError {
  return new FabricError("undo_failed", message);
}

/** The id of this workspace's last run that changed a file and is not undone. */
export function lastChanger(history: History): string {
  for (const { id } of history.changers()) if (history.changes(id).length > 0) return id;
  throw refusal("No run in this workspace has a change to undo.");
}

/** Whether all that happened to a file since the first of these changes is the runs' own doing. */
function isUntouched(history: History, changes: Changes): boolean {
  // A change that was cut off may or may not have been made.
  const leftBy = (change: Change): (Buffer | undefined)[] => {
    const wasMade = change.calls.some(({ index, outcome }) => index === change.call && outcome === "succeeded");
    const sides = wasMade ? (["after"] as const) : (["after", "before"] as const);
    return sides.map((side) => history.content(change.run, change, side));
  };
  return changes.every((change, position) => {
    const next = changes[position + 1];
    if (!next) return leftBy(change).some((content) => holds(change.path, content));
    // The run's own command, such as a formatter, may come between two of its changes.
    const isBetween = ({ footprint, risk, started, index }: StoredCall): boolean =>
      footprint.unknown === true && risk !== "read" && started && index > change.call && index < next.call;
    if (next.run === change.run && change.calls.some(isBetween)) return true;
    const found = history.content(next.run, next, "before");
    return leftBy(change).some((content) => sameContent(content, found));
  });
}

function requireUndoable(history: History, id: string): void {
  if (history.require(id).undone === UNDONE) throw refusal(`Run ${id} is undone already.`);
  const running = history.chain(id).find(({ status }) => status === "running");
  if (running) throw refusal(`Run ${running.id} is still running. Stop it first.`);
}

/** The files to put back, each as it is now. It refuses if one of them cannot be. */
async function plan(history: History, id: string, files: Map<string, Changes>): Promise<[Change, Stats][]> {
  const steps: [Change, Stats][] = [];
  const touched: string[] = [];
  for (const [path, changes] of files) {
    await nextTick();
    const [first] = changes;
    // A file that is as it was needs nothing, which also lets an undo that was cut off be finished.
    if (holds(path, history.content(first.run, first, "before"))) continue;
    if (isUntouched(history, changes)) steps.push([first, statSync(path)]);
    else touched.push(path);
  }
  if (touched.length > 0)
    throw refusal(`Nothing was undone: ${listNames(touched)} changed since run ${id}, and that change would be lost.`);
  try {
    for (const [{ path }] of steps) accessSync(dirname(path), constants.W_OK);
  } catch (error) {
    throw refusal(`Nothing was undone: ${errorMessage(error)}.`);
  }
  return steps;
}

async function putBack(path: string, before: Buffer | undefined, replacing: Stats): Promise<void> {
  if (before) return replaceFile(path, before, { replacing });
  if (statSync(path).mtimeMs !== replacing.mtimeMs) throw new Error(`Something else has just changed ${path}.`);
  rmSync(path);
}

function removeCreatedFolders(changes: readonly Change[]): void {
  const created = [...new Set(changes.flatMap(({ createsFolder }) => createsFolder ?? []))];
  const isCreated = (folder: string): boolean => created.some((top) => (folder + sep).startsWith(top + sep));
  for (const start of new Set(changes.map(({ path }) => dirname(path)))) {
    try {
      for (let folder = start; isCreated(folder); folder = dirname(folder)) rmdirSync(folder);
    } catch {
      // A folder that holds something else stays.
    }
  }
}

/** Puts back every file that a run changed, or none. */
export async function undo(history: History, id: string): Promise<UndoReport> {
  const { journal } = history;
  requireUndoable(history, id);
  const runs = undoneWith(history, id);
  const files = changesByFile(history, runs);
  const steps = await plan(history, id, files);

  const mark = (state: number): Promise<void> | undefined =>
    journal.write(() => {
      // Another process may have resumed or undone it meanwhile.
      if (state === UNDOING) requireUndoable(history, id);
      for (const run of runs) journal.run("UPDATE runs SET undone = ? WHERE id = ?", state, run.id);
    });
  // First, so that a run which is partly undone can never be resumed as if its changes stood.
  await mark(UNDOING);
  for (const run of runs) removeDrafts(run, [...files.keys()]);
  const report: UndoReport = { id, runs: runs.map((run) => run.id), restored: [], removed: [], irreversible: [] };
  for (const [first, stats] of steps) {
    await nextTick();
    const before = history.content(first.run, first, "before");
    await inTurn(first.path, () => putBack(first.path, before, stats)).catch((error) => {
      throw refusal(`Run ${id} is only partly undone; undo it again to finish. ${errorMessage(error)}`);
    });
    (before ? report.restored : report.removed).push(first.path);
  }
  removeCreatedFolders([...files.values()].flat());
  await mark(UNDONE);
  for (const { ref, summary, risk, started, undoable } of runs.flatMap((run) => history.calls(run.id)))
    if (started && !undoable && risk !== "read") report.irreversible.push(`${ref} ${summary}`.trim());
  return report;
}
