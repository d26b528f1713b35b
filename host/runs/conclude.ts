import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { within } from "../../platform/async.js";
import { weightOf } from "../../platform/scheduler/large-value.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import { startInSlices } from "../../platform/scheduler/time-slices.js";
import type { Gate } from "../gate/gate.js";
import type { CallRecord, Ending, Outcome } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import { withPlainText } from "../render/plain-text.js";
import { renderBody, renderText } from "../render/text.js";
import { withViews } from "../render/views.js";

/** How long an aborted effect has to say how it ended, so that the outcome tells the truth about it. */
const SETTLE_TIMEOUT_MS = 500;

function* settleOpenCalls(run: Run, gate: Gate): Steps {
  const open = run.calls.filter(({ outcome }) => outcome === "running");
  const effects = open.filter((call) => call.started && call.isEffect);
  const endings = effects.map((call) => new Promise<void>((resolve) => call.onEnd(resolve)));
  if (endings.length > 0) yield within(Promise.all(endings), SETTLE_TIMEOUT_MS);
  // The last step of a change is one rename. It is waited for however long it takes, since it decides the outcome.
  for (const call of open) {
    void gate.finishAborted(call);
    if (call.outcome === "running") yield new Promise<void>((resolve) => call.onEnd(resolve));
  }
}

/** Gives the ending for the outcome, and the one for its text. A partial result must not pass for the whole in either. */
function* applyViews(run: Run, ending: Ending): Steps<[kept: Ending, shown: Ending]> {
  const results = run.viewable.all;
  if (ending.value === undefined || results.length === 0) return [ending, ending];
  const partial = results.filter(({ isPartial }) => isPartial);
  const shown = yield* withViews(run, ending.value, results);
  const kept = partial.length === results.length ? shown : yield* withViews(run, ending.value, partial);
  return [
    { ...ending, value: kept },
    { ...ending, value: shown },
  ];
}

/** A run whose changes are lost has not completed. */
function* keepChanges(run: Run, ending: Ending): Steps<Ending> {
  try {
    const comparing = run.snapshots.finish();
    if (comparing) yield comparing;
    return ending;
  } catch (error) {
    const message = `Its changes are lost. ${errorMessage(error)}`;
    if (ending.status === "completed") return { status: "failed", error: { code: errorCode(error), message } };
    run.notes.add(message);
    return ending;
  }
}

function* outcomeOf(run: Run, given: Ending, gate: Gate, maxChars: number): Steps<Outcome> {
  yield* settleOpenCalls(run, gate);
  const [ending, viewed] = yield* applyViews(run, yield* keepChanges(run, given));
  const shown = yield* withPlainText(run, viewed);
  run.shownValue = shown.value;
  const body = yield* renderBody(run, shown, maxChars);
  const calls: CallRecord[] = [];
  yield* each(run.calls, (call) => calls.push(call.record));
  const { id: runId, images, logs, conflicts, usage, recorder } = run;
  const rendered = yield* renderText(run, ending, body, maxChars);
  const outcome = { runId, ...ending, ...rendered, images, logs, calls, conflicts, ...(usage && { usage }) };
  const writing = recorder.finish(outcome, shown.value === ending.value ? body.length : weightOf(ending.value));
  // A stopped run does not wait for another process's lock on the journal. The write continues in the background.
  const isStopped = ending.status === "cancelled" || ending.status === "timed_out";
  if (writing) yield isStopped ? within(writing, SETTLE_TIMEOUT_MS) : writing;
  if (!recorder.failure || ending.error?.code === "journal_unavailable") return outcome;
  run.notes.add(`This run's end is not in the journal yet. ${errorMessage(recorder.failure)}`);
  return { ...outcome, ...(yield* renderText(run, ending, body, maxChars)) };
}

/** Makes the one outcome of a run that has ended, and hands it to the journal. */
export async function conclude(run: Run, ending: Ending, gate: Gate, maxChars: number): Promise<Outcome> {
  const outcome = await startInSlices(outcomeOf(run, ending, gate, maxChars));
  run.emit({ type: "run_ended", runId: run.id, status: ending.status });
  return outcome;
}
