import { writeFile } from "node:fs/promises";
import type { Gate } from "../gate/gate.js";
import type { Ending, Outcome } from "../outcome.js";
import { renderText } from "../render/text.js";
import type { Run } from "./run.js";

/** How long an aborted effect has to say how it ended, so that the outcome tells the truth about it. */
const WIND_DOWN_MS = 500;

async function windDown(run: Run, gate: Gate): Promise<void> {
  const open = run.calls.filter(({ outcome }) => outcome === "running");
  const effects = open.filter((call) => call.started && call.isEffect);
  if (effects.length > 0) {
    let timer: NodeJS.Timeout | undefined;
    const ended = Promise.all(effects.map((call) => new Promise<void>((resolve) => call.own(resolve))));
    await Promise.race([ended, new Promise((resolve) => (timer = setTimeout(resolve, WIND_DOWN_MS)))]);
    clearTimeout(timer);
  }
  for (const call of open) void gate.finish(call, "cancelled");
}

/** Makes the one outcome of a run that has ended, and hands it to the journal. */
export async function conclude(run: Run, ending: Ending, gate: Gate, maxChars: number): Promise<Outcome> {
  await windDown(run, gate);
  const { text, notes, wholeChars } = await renderText(run, ending, maxChars, async (whole) => {
    const path = run.home.outputPath(run.id);
    await writeFile(path, whole, { flag: "wx", mode: 0o600 });
    return path;
  });
  const { id: runId, images, logs, conflicts } = run;
  const outcome = {
    runId,
    ...ending,
    text,
    notes,
    images,
    logs,
    calls: run.calls.map((call) => call.record),
    conflicts,
    ...(run.usage && { usage: run.usage }),
  };
  await run.recorder.finish(outcome, wholeChars);
  run.emit({ type: "run_ended", runId, status: ending.status });
  return outcome;
}
