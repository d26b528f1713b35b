// Tells what an undo of these runs leaves as it is.
import { relative, sep } from "node:path";
import { hasEffect } from "../../guest-types/resources.js";
import type { UndoReport } from "../../guest-types/run-control.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { StoredRun, Uncovered } from "../journal/records.js";
import { isCommand } from "./commands/snapshots.js";

export type BeyondUndo = Pick<UndoReport, "irreversible" | "uncovered">;

export function* beyondUndo(history: History, runs: readonly StoredRun[]): Steps<BeyondUndo> {
  const irreversible: string[] = [];
  const uncovered = new Set<string>();
  for (const { id, workspace } of runs) {
    const snapshots = yield* history.entries(id, "snapshot");
    const isCovered = snapshots.length > 0 && !snapshots.some(({ hasFailed }) => hasFailed);
    const textOf = ({ path, why }: Uncovered): string =>
      path ? `${relative(workspace, path)}${path.endsWith(sep) ? sep : ""} (${why})` : why;
    for (const one of snapshots.flatMap((snapshot) => snapshot.uncovered)) uncovered.add(textOf(one));
    const undoneHere = new Set(Object.keys(history.marks(id)).map((run) => `run:${run}`));
    yield* each(yield* history.readCalls(id), (call) => {
      const { ref, summary, started, undoable, confined, footprint, isBackground } = call;
      if (!started || undoable || !hasEffect(call) || undoneHere.has(footprint.writes?.[0] ?? "")) return;
      const name = `${ref} ${summary}`.trim();
      if (!isCovered || !isCommand(call)) irreversible.push(name);
      else if (!confined) irreversible.push(`effects beyond the workspace's files, if any, of ${name}`);
      if (isCovered && isBackground) uncovered.add(`what ${name} went on to change in the background`);
    });
  }
  return { irreversible, uncovered: [...uncovered] };
}
