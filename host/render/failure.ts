import { clip } from "../../guest-types/clip.js";
import { counted } from "../../guest-types/nearest-name.js";
import { lineAt } from "../../kernel/compile/edits.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { chunksOf } from "../../platform/scheduler/text-chunks.js";
import type { Call } from "../model/call.js";
import type { Ending, RunError } from "../model/outcome.js";
import type { Run } from "../model/run.js";

const MAX_PROBLEMS = 12;
const MAX_LISTED_CALLS = 20;
const EXCERPT_CHARS = 160;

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

/** What stands before an error's message, if it has a place in the code. */
function placeOf({ line, column = 1 }: RunError, code: string): string {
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
    ...problems.slice(0, MAX_PROBLEMS).map((problem) => placeOf(problem, code) + problem.message),
    ...more,
  ].join("\n");
}

/** The message comes apart from its heading, as to slice the two joined would copy all of it at once. */
export function* renderFailure(run: Run, { status, error }: Ending): Generator<string> {
  const verb = status === "timed_out" ? "timed out" : status === "cancelled" ? "was cancelled" : "failed";
  yield `Run ${run.id} ${verb}.\n${placeOf(error as RunError, run.input.code ?? "")}`;
  yield* chunksOf((error as RunError).message);
}

/** What a run that did not complete leaves behind. */
export function* aftermath(run: Run): Steps<string[]> {
  const done = run.calls.filter((call) => call.isEffect && call.outcome === "succeeded");
  const cancelled = run.calls.filter(({ outcome }) => outcome === "cancelled");
  const notMade = cancelled.filter(({ hadNoEffect: isSurelyUnmade }) => isSurelyUnmade);
  const cutOff = cancelled.filter(({ hadNoEffect: isSurelyUnmade }) => !isSurelyUnmade);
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
      ? [`To go on without repeating what is done, send the program with resume: "${run.id}".`]
      : []),
  ];
}
