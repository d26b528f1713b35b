import { dirname, relative } from "node:path";
import pLimit from "p-limit";
import { errorMessage, FabricError } from "../../guest-types/errors.js";
import { covers, fileResource, pathOfResource } from "../../guest-types/resources.js";
import type { UndoReport } from "../../guest-types/run-control.js";
import { queueTreeWork } from "../../platform/fs/file-queue.js";
import { isAtOrBelow } from "../../platform/fs/paths.js";
import { isHardLinked } from "../../platform/locks/path-keys.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { listNames } from "../../platform/values/nearest-name.js";
import { backUp } from "../journal/backups.js";
import type { History } from "../journal/history.js";
import { type StoredRun, UNDOING, UNDONE, type UndoMarks } from "../journal/records.js";
import { hadCheckout } from "../journal/remote/copied-run.js";
import { RunRows } from "../journal/run-rows.js";
import { newRunId } from "../model/run.js";
import { beyondUndo } from "./beyond-undo.js";
import { ignoredConflicts } from "./commands/ignored-conflicts.js";
import { keepReplaced } from "./keep-replaced.js";
import { Restorer, requireAccess } from "./restore.js";
import { planUndo, type Restoration, readChangesByPath, type UndoPlan } from "./undo-plan.js";

const MAX_OUTSIDE_LOCKS = 100;

interface PreparedUndo {
  runs: StoredRun[];
  plan: UndoPlan;
  /** The restorations that the report lists. */
  files: Restoration[];
  report: UndoReport;
}

function refusal(message: string, hint?: string): FabricError {
  return new FabricError("undo_failed", message, { hint });
}

/** Returns the runs that the undo reverts. */
function requireUndoable(history: History, id: string, callerId: string | undefined): StoredRun[] {
  const runs = history.notUndone(id);
  if (runs.length === 0) throw refusal(`Run ${id} is undone already.`);
  if (runs.some((run) => run.id === callerId))
    throw refusal("A run cannot undo itself, or a run that it resumes.", `Undo run ${callerId} from a later program.`);
  const running = runs.find(({ status }) => status === "running");
  if (running) throw refusal(`Run ${running.id} is still running. Stop it first.`);
  if (hadCheckout(history.journal, id))
    throw refusal(
      `Run ${id} had a checkout of its own, so it changed no file here.`,
      "If you have applied its patch, `git apply -R` takes that back.",
    );
  return runs;
}

/** Refuses if the calling run has changed any of these paths. */
function refuseOwnChanges(history: History, id: string, callerId: string, paths: string[]): void {
  const written = history.writtenApartFromUndos(callerId);
  const exact = new Set(written);
  const trees = written.filter((resource) => resource.endsWith("*"));
  const isOwn = (resource: string): boolean => exact.has(resource) || trees.some((tree) => covers(tree, resource));
  const own = paths.filter((path) => isOwn(fileResource(path)));
  if (own.length === 0) return;
  throw refusal(
    `Nothing was undone: this program has itself changed ${listNames(own)} since run ${id}.`,
    `In a later program, undo run ${callerId} and then run ${id}.`,
  );
}

function commonFolder(paths: readonly string[]): string[] {
  let [common] = paths;
  if (common === undefined) return [];
  for (const path of paths) while (!isAtOrBelow(path, common) && common !== dirname(common)) common = dirname(common);
  return [common];
}

/** Returns a few paths that cover these. Their common folder could be the root, which would lock every project. */
function* pathsToLock(paths: readonly string[], workspace: string): Steps<string[]> {
  const [inside, outside, linked]: [string[], string[], string[]] = [[], [], []];
  yield* each(paths, (path) => {
    (isAtOrBelow(path, workspace) ? inside : outside).push(path);
    if (isHardLinked(path)) linked.push(path);
  });
  return [
    ...commonFolder(inside),
    ...(outside.length > MAX_OUTSIDE_LOCKS ? commonFolder(outside) : outside),
    ...linked,
  ];
}

/** A report lists files, symlinks and empty folders. */
function reportedFiles({ restorations }: UndoPlan): Restoration[] {
  const parents = new Set([...restorations.keys()].map((path) => dirname(path)));
  return [...restorations.values()].filter(({ path, wanted, stats, isImplicit }) => {
    const isFolder = wanted ? wanted.type === "directory" : stats?.isDirectory();
    return !isImplicit && !(isFolder && parents.has(path));
  });
}

/** An undo plans from the current state of the files, so one that began during another would fail halfway. */
const oneAtATime = pLimit(1);

/** Restores every file that a run's chain changed, or none. `callerId` is the run that asks for the undo, if any. */
export function undo(history: History, id: string, callerId?: string, signal?: AbortSignal): Promise<UndoReport> {
  return oneAtATime(() => {
    const written = requireUndoable(history, id, callerId).flatMap((run) => history.writtenResources(run.id));
    const paths = written.flatMap((resource) => pathOfResource(resource) ?? []);
    return queueTreeWork(commonFolder(paths), async () => {
      const locked = await inSlices(pathsToLock(paths, history.require(id).workspace));
      return history.journal.home.locks.whileLocked(locked, signal, () => undoNow(history, id, callerId, signal));
    });
  });
}

/** Works out what an undo would do now, and throws if it would be refused. It restores nothing. */
export async function prepareUndo(history: History, id: string, callerId?: string): Promise<PreparedUndo> {
  const runs = requireUndoable(history, id, callerId);
  const { workspace } = history.require(id);
  let plan: UndoPlan;
  let spared: string[];
  try {
    const paths = await inSlices(readChangesByPath(history, runs));
    const isRetry = runs.some(({ undone }) => undone === UNDOING);
    plan = await inSlices(planUndo(paths, isRetry));
    spared = await ignoredConflicts(plan, paths, workspace);
    for (const path of spared) paths.delete(path);
    if (spared.length > 0) plan = await inSlices(planUndo(paths, isRetry));
    const { restorations, conflicts } = plan;
    // A path that only looks undone, because the caller has moved or removed it, counts too.
    const skipped = [...paths].filter(([path, changes]) => !restorations.has(path) && !changes[0].isImplicit);
    if (callerId)
      refuseOwnChanges(history, id, callerId, [...new Set([...conflicts, ...skipped.map(([path]) => path)])]);
    if (conflicts.length > 0)
      throw refusal(
        `Nothing was undone: ${listNames(conflicts)} changed since run ${id}, and that change would be lost.`,
      );
    await inSlices(requireAccess(plan));
  } catch (error) {
    throw error instanceof FabricError ? error : refusal(`Nothing was undone: ${errorMessage(error)}.`);
  }

  const files = reportedFiles(plan);
  const report: UndoReport = {
    id,
    runs: runs.map((run) => run.id),
    restored: [],
    removed: [],
    ...(await inSlices(beyondUndo(history, runs))),
  };
  for (const path of spared) report.uncovered.push(`${relative(workspace, path)} (ignored, and changed since)`);
  for (const { path, wanted } of files) (wanted ? report.restored : report.removed).push(path);
  return { runs, plan, files, report };
}

async function undoNow(history: History, id: string, callerId?: string, signal?: AbortSignal): Promise<UndoReport> {
  // Another process may have undone it during the wait for the lock.
  const { runs, plan, report } = await prepareUndo(history, id, callerId);
  signal?.throwIfAborted();
  // An undo that no program asked for is a run of its own.
  const { journal } = history;
  const rows = callerId
    ? RunRows.of(journal, callerId)
    : new RunRows(journal, { id: newRunId(Date.now()), input: { code: `undo ${id}` } });
  let status: "completed" | "failed" = "failed";
  try {
    await carryOut(history, runs, plan, rows, () => {
      if (requireUndoable(history, id, callerId).length !== runs.length)
        throw refusal(`Nothing was undone: another process has just resumed run ${id}.`);
    });
    status = "completed";
  } finally {
    if (!callerId && rows.isOpen)
      await rows.write(() => rows.close(status, Date.now(), { text: "", logs: [], conflicts: [] }));
  }
  return plan.restorations.size > 0 ? { ...report, keptIn: rows.run.id } : report;
}

/** `rows` gets what the undo replaces. `precondition` throws to prevent the undo at the last moment. */
async function carryOut(
  history: History,
  runs: StoredRun[],
  plan: UndoPlan,
  rows: RunRows,
  precondition: () => void,
): Promise<void> {
  const { journal } = history;
  const marked = (state: number): UndoMarks => Object.fromEntries(runs.map(({ id }) => [id, state]));
  // The runs that these runs had undone or brought back return to their earlier state.
  const marks: UndoMarks = Object.assign({}, ...runs.toReversed().map(({ id }) => history.marks(id)), marked(UNDONE));
  const earlier = Object.keys(marks).map((id) => [id, history.find(id)?.undone === UNDONE ? UNDONE : 0]);
  await inSlices(keepReplaced(rows, plan, Object.fromEntries(earlier)));
  // The runs are marked first, so that a partly undone run can never be resumed as if its changes stood.
  await journal.markUndone(marked(UNDOING), precondition);
  await journal.confirm();
  const restorer = new Restorer(plan, journal.home.workspace, (overwrite) => backUp(journal.home, overwrite));
  await inSlices(restorer.restoreAll()).catch((error) => {
    const files = reportedFiles(plan);
    const count = files.filter((one) => restorer.done.has(one)).length;
    throw refusal(
      `Run ${runs.at(-1)?.id} is only partly undone (${count} of ${files.length} files); undo it again to finish. ${errorMessage(error)}`,
    );
  });
  await journal.markUndone(marks);
}
