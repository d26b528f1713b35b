import { accessSync, constants, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { FabricError } from "../../guest-types/errors.js";
import { listNames } from "../../guest-types/nearest-name.js";
import { inTurn } from "../../providers/pi/file-queue.js";
import { replaceFile } from "../../providers/pi/replace-file.js";
import type { UndoReport } from "../../providers/runs/index.js";
import type { History } from "../journal/history.js";
import { type StoredCall, type StoredChange, UNDOING, UNDONE } from "../journal/records.js";
import { holds, removeDrafts, sameContent } from "./file-state.js";

export function byFile(changes: readonly StoredChange[]): Map<string, StoredChange[]> {
  const files = new Map<string, StoredChange[]>();
  for (const change of changes) files.get(change.path)?.push(change) ?? files.set(change.path, [change]);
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

/** Whether all that happened to a file since the run first changed it is the run's own doing. */
function isUntouched(history: History, id: string, changes: StoredChange[], calls: StoredCall[]): boolean {
  const sides = (change: StoredChange): (Buffer | undefined)[] => {
    const wasMade = calls.some(({ index, outcome }) => index === change.call && outcome === "succeeded");
    return [history.content(id, change, "after"), ...(wasMade ? [] : [history.content(id, change, "before")])];
  };
  const isUnbroken = changes.slice(1).every((change, index) => {
    const previous = changes[index] as StoredChange;
    const before = history.content(id, change, "before");
    // The run's own command, such as a formatter, may come between two of its changes.
    const byOwnCommand = calls.some(
      (call) =>
        call.footprint.unknown && call.risk !== "read" && call.index > previous.call && call.index < change.call,
    );
    return byOwnCommand || sides(previous).some((content) => sameContent(content, before));
  });
  const last = changes.at(-1) as StoredChange;
  return isUnbroken && sides(last).some((content) => holds(last.path, content));
}

function removeEmptyFolders({ path, createsFolder }: StoredChange): void {
  try {
    for (
      let folder = dirname(path);
      createsFolder !== undefined && folder.startsWith(createsFolder);
      folder = dirname(folder)
    )
      rmdirSync(folder);
  } catch {
    // A folder that holds something else stays.
  }
}

/** Puts back every file that a run changed, or none. */
export async function undo(history: History, id: string): Promise<UndoReport> {
  const run = history.require(id);
  if (run.status === "running") throw refusal(`Run ${id} is still running. Stop it first.`);
  if (run.undone === UNDONE) throw refusal(`Run ${id} is undone already.`);
  const calls = history.calls(id);
  const changes = history.changes(id, calls);
  // A file that is as it was needs nothing, which also lets an undo that was cut off be finished.
  const files = [...byFile(changes)].filter(
    ([path, [first]]) => !holds(path, history.content(id, first as StoredChange, "before")),
  );
  const touched = files.filter(([, own]) => !isUntouched(history, id, own, calls)).map(([path]) => path);
  if (touched.length > 0)
    throw refusal(`Nothing was undone: ${listNames(touched)} changed since run ${id}, and that change would be lost.`);
  for (const [path] of files) accessSync(dirname(path), constants.W_OK);

  const report: UndoReport = {
    id,
    restored: [],
    removed: [],
    irreversible: [],
    ...(run.resumes !== null && { resumes: run.resumes }),
  };
  // First, so that a run which is partly undone can never be resumed as if its changes stood.
  await history.journal.write(() => void history.journal.run("UPDATE runs SET undone = ? WHERE id = ?", UNDOING, id));
  for (const [path, [first], replacing] of files.map(([path, own]) => [path, own, statSync(path)] as const)) {
    const before = history.content(id, first as StoredChange, "before");
    await inTurn(path, async () => (before ? replaceFile(path, before, { replacing }) : rmSync(path)));
    (before ? report.restored : report.removed).push(path);
  }
  removeDrafts(run, changes);
  const createdFolders = changes
    .flatMap(({ createsFolder }) => createsFolder ?? [])
    .sort((a, b) => a.length - b.length);
  for (const change of changes)
    removeEmptyFolders({
      ...change,
      createsFolder: createdFolders.find((folder) => change.path.startsWith(`${folder}/`)),
    });
  await history.journal.write(() => void history.journal.run("UPDATE runs SET undone = ? WHERE id = ?", UNDONE, id));
  for (const { ref, summary, risk, started, undoable } of calls) {
    if (started && !undoable && risk !== "read") report.irreversible.push(`${ref} ${summary}`.trim());
  }
  return report;
}
