// Renders runs for a person at a terminal.
import { relative } from "node:path";
import type { RunSummary, UndoReport } from "../../guest-types/run-control.js";
import { escapeControls } from "../../platform/terminal.js";
import { oneLine } from "../../platform/values/clip.js";

export function duration(milliseconds: number | undefined): string {
  if (milliseconds === undefined) return "";
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

export function summaryRow({ id, status, undone, startedAt, durationMs, brief }: RunSummary): string[] {
  // The Swedish format is ISO 8601 in local time.
  return [
    id,
    undone ? `${status}, undone` : status,
    new Date(startedAt).toLocaleString("sv-SE"),
    duration(durationMs),
    escapeControls(oneLine(brief, 60)),
  ];
}

export function changedText({ changedFiles, changedMore }: RunSummary, cwd: string): string {
  const names = changedFiles.map((path) => relative(cwd, path));
  return escapeControls(oneLine([...names, ...(changedMore ? ["…"] : [])].join(", "), 40));
}

export function beyondUndoLines({ irreversible, uncovered }: Pick<UndoReport, "irreversible" | "uncovered">): string[] {
  return [
    ...uncovered.map((change) => `not covered: ${change}`),
    ...irreversible.map((effect) => `cannot be taken back: ${effect}`),
  ];
}

export function undoText(report: UndoReport, cwd: string): string {
  const { id, restored, removed, runs, keptIn } = report;
  const lines = [
    restored.length + removed.length > 0 ? `Undid run ${id}.` : `Run ${id} left no changed file.`,
    ...runs.filter((run) => run !== id).map((run) => `also undid ${run}, of the same resumed chain`),
    ...restored.map((path) => `restored ${relative(cwd, path)}`),
    ...removed.map((path) => `removed ${relative(cwd, path)}`),
    ...beyondUndoLines(report),
    ...(keptIn ? [`To take this back, undo run ${keptIn}.`] : []),
  ];
  return escapeControls(lines.join("\n"));
}
