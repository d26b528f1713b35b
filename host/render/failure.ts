import { lineAt } from "../../kernel/compile/edits.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { chunksOf } from "../../platform/scheduler/text-chunks.js";
import { clip } from "../../platform/values/clip.js";
import { counted } from "../../platform/values/nearest-name.js";
import type { Call } from "../model/call.js";
import type { Ending, RunError } from "../model/outcome.js";
import type { Run } from "../model/run.js";

const MAX_PROBLEMS = 12;
const MAX_LISTED_CALLS = 20;
const EXCERPT_CHARS = 160;
const FAILURE_VERBS: Record<string, string> = { timed_out: "timed out", cancelled: "was cancelled" };

/** Equal calls are counted, and of many only the first and last are named. */
export function* listCalls(calls: readonly Pick<Call, "ref" | "summary">[]): Steps<string> {
  const counts = new Map<string, number>();
  yield* each(calls, ({ ref, summary }) => {
    const label = `${ref} ${summary}`.trim();
    counts.set(label, (counts.get(label) ?? 0) + 1);
  });
  const labels = [...counts.keys()];
  const skipped = labels.length - MAX_LISTED_CALLS;
  return (skipped > 1 ? labels.toSpliced(MAX_LISTED_CALLS / 2, skipped, `… ${skipped} more …`) : labels)
    .map((label) => ((counts.get(label) ?? 1) > 1 ? `${label} (×${counts.get(label)})` : label))
    .join("; ");
}

/** The source line that precedes an error's message, if the error has a position. */
function excerptOf({ line, column = 1 }: RunError, code: string): string {
  if (line === undefined) return "";
  const source = lineAt(code, line);
  const from = source.length > EXCERPT_CHARS ? Math.max(0, column - EXCERPT_CHARS / 2) : 0;
  return `Line ${line}: ${from > 0 ? "…" : ""}${clip(source.slice(from).trim(), EXCERPT_CHARS)}\n  `;
}

export function renderRefusal({ error, problems = [error as RunError] }: Ending, code: string): string {
  const more =
    problems.length > MAX_PROBLEMS ? [`And ${counted(problems.length - MAX_PROBLEMS, "more problem")}.`] : [];
  return [
    "Refused; nothing ran.",
    ...problems.slice(0, MAX_PROBLEMS).map((problem) => excerptOf(problem, code) + problem.message),
    ...more,
  ].join("\n");
}

/** The heading and the message are separate chunks, since slicing their concatenation would copy a long message at once. */
export function* renderFailure(run: Run, { status, error }: Ending): Generator<string> {
  const verb = FAILURE_VERBS[status] ?? "failed";
  yield `Run ${run.id} ${verb}.\n${excerptOf(error as RunError, run.input.code ?? "")}`;
  yield* chunksOf((error as RunError).message);
}

/** The notes on what a run that did not complete has done and has cancelled. */
export function* failureNotes(run: Run): Steps<string[]> {
  const done = run.calls.filter((call) => call.isEffect && call.outcome === "succeeded");
  const cancelled = run.calls.filter(({ outcome }) => outcome === "cancelled");
  const notMade = cancelled.filter(({ hadNoEffect }) => hadNoEffect);
  const cutOff = cancelled.filter(({ hadNoEffect }) => !hadNoEffect);
  const groups = {
    "Already done": done,
    "Cancelled, and not made": notMade,
    "Cut off, and may or may not have taken effect": cutOff.filter(({ isEffect }) => isEffect),
    "In flight, now cancelled": cutOff.filter(({ isEffect }) => !isEffect),
  };
  const lines: string[] = [];
  for (const [title, calls] of Object.entries(groups))
    if (calls.length > 0) lines.push(`${title}: ${yield* listCalls(calls)}.`);
  const isAbridged = notMade.length > 0 && Math.max(done.length, notMade.length) > MAX_LISTED_CALLS + 1;
  return [
    ...lines,
    ...(isAbridged && done.length > 0
      ? [`runs.get("${run.id}") has every call's outcome, and the changed files.`]
      : []),
    ...(done.length > 0 && run.input.code !== undefined
      ? [`To go on without repeating what is done, ${run.advice.resume(run.id)}.`]
      : []),
  ];
}
