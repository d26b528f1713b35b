// What programs and the library are told of a run in the journal.
import { relative, sep } from "node:path";
import type { RunReport, RunSummary } from "../../guest-types/run-control.js";
import { isAtOrBelow } from "../../platform/fs/paths.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import { changedPaths, type StoredCall, type StoredChange, type StoredRun } from "../journal/records.js";
import { patchOf } from "../journal/remote/copied-run.js";

/** A program gets paths from its own folder, where they are inside it. The library gets absolute ones. */
export function displayPath(cwd: string | undefined, path: string): string {
  if (cwd === undefined || !isAtOrBelow(path, cwd)) return path;
  // A leading ~ would name the home folder.
  return relative(cwd, path).replace(/^(?=~)/, `.${sep}`) || ".";
}

export function summaryOf(run: StoredRun): Omit<RunSummary, "changedFiles"> {
  const { id, status, started, ended, brief, resumes, undone } = run;
  const optional = { ...(ended !== null && { durationMs: ended - started }), ...(resumes !== null && { resumes }) };
  return {
    id,
    status,
    startedAt: new Date(started).toISOString(),
    brief: JSON.parse(brief),
    undone: undone > 0,
    ...optional,
  };
}

export function* readReport(
  history: History,
  id: string,
  cwd?: string,
): Steps<[RunReport, StoredCall[], StoredChange[]]> {
  const summary = summaryOf(history.require(id));
  const end = summary.status === "running" ? undefined : history.entry(id, "end");
  const { text, value, error, logs = [] } = end ? yield* history.whole(id, end) : {};
  const stored = yield* history.readCalls(id);
  const calls: RunReport["calls"] = [];
  yield* each(stored, ({ ref, outcome, summary }) => calls.push({ ref, outcome, summary }));
  const changes = yield* history.readChanges(id);
  const files = new Set<string>();
  for (const change of changes) yield* each(changedPaths(change), (path) => files.add(displayPath(cwd, path)));
  const { patch, files: changedFiles = [...files] } = patchOf(history.journal, id) ?? {};
  return [
    { ...summary, text, value, error, logs, calls, changedFiles, ...(patch !== undefined && { patch }) },
    stored,
    changes,
  ];
}
