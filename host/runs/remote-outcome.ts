import type { Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import type { StoredEnd } from "../journal/records.js";
import { CopiedRun } from "../journal/remote/copied-run.js";
import { recordOf } from "../journal/stored-call.js";
import type { Outcome } from "../model/outcome.js";

/** The outcome of a run that has ended on another machine, from the journal's copy. */
export function* remoteOutcome(history: History, runId: string): Steps<Outcome> {
  const { apart, ...end } = yield* history.whole(runId, history.entry(runId, "end") as StoredEnd);
  const calls = (yield* history.readCalls(runId)).map(recordOf).map(({ args, ...call }) => call);
  const rest = new CopiedRun(history.journal, runId).last("remote")?.end;
  return {
    runId,
    status: history.require(runId).status as Outcome["status"],
    notes: [],
    images: [],
    ...rest,
    ...end,
    calls,
  };
}
