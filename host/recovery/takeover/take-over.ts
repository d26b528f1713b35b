import type { BuiltInProvider } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { TurnLog } from "../../../kernel/turn-log.js";
import { startInSlices } from "../../../platform/scheduler/time-slices.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { History } from "../../journal/history.js";
import type { StoredCall } from "../../journal/records.js";
import { RunRows } from "../../journal/run-rows.js";
import { callsSinceSnapshot, claimRun, readTurns } from "../../journal/takeover/earlier-rows.js";
import type { Run } from "../../model/run.js";
import type { Takeover } from "../../model/takeover.js";
import { isCommand, recoverSnapshots } from "../commands/snapshots.js";
import { loadRuns } from "../recorded-chain.js";
import { loadSubjects } from "../resume.js";
import { ExactReplay } from "./exact-replay.js";

/** Only the home in which an attempt was killed has its snapshot. Elsewhere, undo must say what it cannot cover. */
async function noteUncompared(history: History, id: string, cutOff: StoredCall[]): Promise<void> {
  const position = history.position();
  await recoverSnapshots(history);
  const ended = callsSinceSnapshot(history, id).filter(({ outcome }) => outcome !== "indeterminate");
  const calls = history.position() === position ? [...ended, ...cutOff] : ended;
  const commands = calls.filter((call) => call.started && isCommand(call));
  if (commands.length === 0) return;
  // A snapshot that could not be taken has said already that the commands after it are not covered.
  if ((await startInSlices(history.entries(id, "snapshot"))).at(-1)?.hasFailed) return;
  const names = listNames([...new Set(commands.map(({ ref, summary }) => `${ref} ${summary}`))]);
  const uncovered = [{ why: `what these commands changed before the run was interrupted: ${names}` }];
  const rows = RunRows.of(history.journal, id);
  await rows.write(() => rows.append("snapshot", { uncovered }));
}

/** Makes `run` the next attempt at the journal's run of the same id, and gives the input that it was started with. */
export async function takeOver(
  run: Run,
  takeover: Takeover,
  history: History,
  builtIns: readonly BuiltInProvider[],
): Promise<{ code?: string; payloads?: Record<string, string>; background: true }> {
  await history.refresh();
  const row = history.require(run.id);
  if (row.ended !== null || row.undone)
    throw new FabricError("resume_failed", `Run ${run.id} has ended or was undone, so it cannot be taken over.`);
  run.backdate(row.started);
  run.recorder.takeOver(await claimRun(history, run.id));

  const subjects = await loadSubjects(builtIns);
  const chain = await startInSlices(loadRuns(history, [row], run.id, subjects));
  const turns = new TurnLog(await startInSlices(readTurns(history, run.id)));
  const calls = [...chain.calls.values()];
  const cutOff = calls.filter(({ isCutOff, error }) => isCutOff && !error);
  await noteUncompared(history, run.id, cutOff);
  // The program has acted on the answers that it got, so the providers' verdicts go to copies and change none of them.
  const reviewed = calls.map(({ ref, args, outcome, result, facts, order }) => {
    return { ref, args, outcome, result, facts, order, isRenewed: false };
  });
  for (const note of await subjects.review(reviewed)) run.notes.add(note);
  const renewed = new Set(calls.filter((_, at) => reviewed[at]?.isRenewed));

  const { code, payloads, seed, kernel = "typescript" } = chain.start;
  Object.assign(run, { seed, kernel, clock: chain.clock });
  run.recorder.skipClock();
  run.attempt = new ExactReplay(takeover, turns, chain, run, renewed);
  return { code, payloads, background: true };
}
