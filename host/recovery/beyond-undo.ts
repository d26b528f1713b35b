// Tells what an undo of these runs leaves as it is.
import { relative, sep } from "node:path";
import { hasEffect } from "../../guest-types/resources.js";
import type { UndoReport } from "../../guest-types/run-control.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { StoredRun, Uncovered } from "../journal/records.js";
import { isCommand } from "./commands/snapshots.js";

export type BeyondUndo = Pick<UndoReport, "irreversible" | "uncovered">;

const MAX_LATER_PATHS = 20;

function textOf({ path, why }: Uncovered, workspace: string): string {
  return path ? `${relative(workspace, path)}${path.endsWith(sep) ? sep : ""} (${why})` : why;
}

/** An undo without an id passes over a later run that changed only what is not covered. It must not seem to be undone. */
export function uncoveredSince({ journal }: History, position: number): string[] {
  const { workspace } = journal.home;
  const sql = `SELECT run, max(seq), value ->> 'path' AS path, value ->> 'why' AS why
    FROM entries JOIN runs ON run = runs.id, json_each(body, '$.uncovered')
    WHERE seq > ? AND kind = 'snapshot' AND workspace = ? AND undone = 0 AND value ->> 'path' IS NOT NULL
    GROUP BY value ->> 'path' ORDER BY max(seq) DESC LIMIT ${MAX_LATER_PATHS}`;
  const found = journal.all<Uncovered & { run: string }>(sql, position, workspace);
  return found.map((one) => `${textOf(one, workspace)}, changed by the later run ${one.run}`);
}

export function* beyondUndo(history: History, runs: readonly StoredRun[]): Steps<BeyondUndo> {
  const irreversible: string[] = [];
  const uncovered = new Set<string>();
  for (const { id, workspace } of runs) {
    const snapshots = yield* history.entries(id, "snapshot");
    const isCovered = snapshots.length > 0 && !snapshots.some(({ hasFailed }) => hasFailed);
    for (const one of snapshots.flatMap((snapshot) => snapshot.uncovered)) uncovered.add(textOf(one, workspace));
    const undoneHere = new Set(Object.keys(history.marks(id)).map((run) => `run:${run}`));
    yield* each(yield* history.readCalls(id), (call) => {
      const { ref, summary, started, undoable, confined, footprint, isBackground } = call;
      if (!started || undoable || !hasEffect(call) || undoneHere.has(footprint.writes?.[0] ?? "")) return;
      // The record of a transaction is no effect of its own: its changes are those of its nested calls.
      if (footprint.writes?.[0]?.startsWith("transaction:")) return;
      const name = `${ref} ${summary}`.trim();
      if (!isCovered || !isCommand(call)) irreversible.push(name);
      else if (!confined) irreversible.push(`effects beyond the workspace's files, if any, of ${name}`);
      if (isCovered && isBackground) uncovered.add(`what ${name} went on to change in the background`);
    });
  }
  return { irreversible, uncovered: [...uncovered] };
}
