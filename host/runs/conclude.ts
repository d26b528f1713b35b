import { errorMessage } from "../../guest-types/errors.js";
import { paced } from "../../guest-types/pace.js";
import { each, type Steps } from "../../guest-types/steps.js";
import { within } from "../agents/waiting.js";
import type { Gate } from "../gate/gate.js";
import type { CallRecord, Ending, Outcome } from "../outcome.js";
import { renderBody, renderText } from "../render/text.js";
import type { Run } from "./run.js";

/** How long an aborted effect has to say how it ended, so that the outcome tells the truth about it. */
const WIND_DOWN_MS = 500;

function* windDown(run: Run, gate: Gate): Steps {
  const open = run.calls.filter(({ outcome }) => outcome === "running");
  const effects = open.filter((call) => call.started && call.isEffect);
  const endings = effects.map((call) => new Promise<void>((resolve) => call.own(resolve)));
  if (endings.length > 0) yield within(Promise.all(endings), WIND_DOWN_MS);
  // The last step of a change is one rename. It is waited for however long it takes, since it decides the outcome.
  for (const call of open) {
    void gate.finishAborted(call);
    if (call.outcome === "running") yield new Promise<void>((resolve) => call.own(resolve));
  }
}

function* outcomeOf(run: Run, ending: Ending, gate: Gate, maxChars: number): Steps<Outcome> {
  yield* windDown(run, gate);
  const body = yield* renderBody(run, ending, maxChars);
  const calls: CallRecord[] = [];
  yield* each(run.calls, (call) => calls.push(call.record));
  const { id: runId, images, logs, conflicts, usage, recorder } = run;
  const words = yield* renderText(run, ending, body, maxChars);
  const outcome = { runId, ...ending, ...words, images, logs, calls, conflicts, ...(usage && { usage }) };
  const writing = recorder.finish(outcome, body.length);
  // Whoever stops a run is not kept waiting by another process's lock. The write goes on.
  const isStopped = ending.status === "cancelled" || ending.status === "timed_out";
  if (writing) yield isStopped ? within(writing, WIND_DOWN_MS) : writing;
  if (!recorder.failure || ending.error?.code === "journal_unavailable") return outcome;
  run.notes.add(`This run's end is not in the journal yet. ${errorMessage(recorder.failure)}`);
  return { ...outcome, ...(yield* renderText(run, ending, body, maxChars)) };
}

/** Makes the one outcome of a run that has ended, and hands it to the journal. */
export async function conclude(run: Run, ending: Ending, gate: Gate, maxChars: number): Promise<Outcome> {
  const outcome = await paced(outcomeOf(run, ending, gate, maxChars));
  run.emit({ type: "run_ended", runId: run.id, status: ending.status });
  return outcome;
}
