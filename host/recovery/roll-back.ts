// An undo of only those changes that one call made through its nested calls.
import { queueTreeWork } from "../../platform/fs/file-queue.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { backUp } from "../journal/backups.js";
import type { History } from "../journal/history.js";
import { changedPaths, isAnnounced, type StoredChange, UNDOING } from "../journal/records.js";
import { Restorer } from "./restore.js";
import { planUndo, readChangesByPath } from "./undo-plan.js";

/** Restores each path that nothing else has changed since, and gives the others. It can be repeated after a crash. */
export async function rollBack(history: History, runId: string, parent: number): Promise<string[]> {
  const { journal } = history;
  await history.refresh();
  const run = history.require(runId);
  const calls = await inSlices(history.readCalls(runId));
  const nested = new Set(calls.filter((call) => call.parent === parent).map(({ index }) => index));
  const isOwn = (change: StoredChange): boolean => isAnnounced(change) && nested.has(change.call);
  const changes = (await inSlices(history.announced(runId))).filter(isOwn);
  const paths = [...new Set(changes.flatMap((change) => [...changedPaths(change)]))];
  if (paths.length === 0) return [];

  async function restore(): Promise<string[]> {
    // Marking the run `UNDOING` makes the undo also remove temporary files that a killed rollback left.
    const byPath = await inSlices(readChangesByPath(history, [{ ...run, undone: UNDOING }], isOwn));
    let plan = await inSlices(planUndo(byPath, false));
    const { conflicts } = plan;
    for (const path of conflicts) byPath.delete(path);
    if (conflicts.length > 0) plan = await inSlices(planUndo(byPath, false));
    const restorer = new Restorer(plan, journal.home.workspace, (overwrite) => backUp(journal.home, overwrite));
    await inSlices(restorer.restoreAll());
    const restored = changes.filter((change) => ![...changedPaths(change)].some((path) => conflicts.includes(path)));
    const indexes = restored.map(({ call }) => call);
    await journal.markUnmade(runId, indexes);
    return conflicts;
  }
  return queueTreeWork(paths, () => journal.home.locks.whileLocked(paths, undefined, restore));
}
