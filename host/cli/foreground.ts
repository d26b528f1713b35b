import { once } from "node:events";
import { escapeControls } from "../../platform/terminal.js";
import { counted } from "../../platform/values/nearest-name.js";
import type { Approve } from "../model/approval.js";
import type { ExecOptions } from "../runs/executor.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { type FabricFlags, fabricOptions, withFabric } from "./options.js";
import { Progress } from "./progress.js";
import { askOnTerminal, canAsk } from "./prompt.js";
import { printErr } from "./terminal.js";

/** Runs `work` with progress on stderr and, on a terminal, with prompts. `present` runs after the progress is erased. */
export function inForeground<Result>(
  flags: FabricFlags & { quiet?: boolean },
  work: (fabric: Fabric, options: ExecOptions) => Promise<Result>,
  present: (result: Result) => void,
): Promise<void> {
  const progress = flags.quiet || flags.json ? undefined : new Progress();
  const ask: Approve = (request, { signal }) =>
    progress?.whilePaused(() => askOnTerminal(request, signal)) ?? askOnTerminal(request, signal);
  const approve = canAsk() ? ask : undefined;
  return withFabric({ ...fabricOptions(flags), approve, onResultWaiting() {} }, async (fabric, signal) => {
    present(await work(fabric, { signal, onEvent: progress?.onEvent }).finally(() => progress?.stop()));
    await waitForChildren(fabric, signal);
    const { runningTasks } = fabric;
    if (runningTasks > 0) printErr(`Stopping ${counted(runningTasks, "background task")}: none outlives this command.`);
  });
}

/** Waits for started runs and detached children, which cannot outlive the command, and prints the results that no program took. */
export async function waitForChildren(fabric: Fabric, signal: AbortSignal): Promise<void> {
  const { startedRuns } = fabric;
  if (startedRuns.active > 0 && !signal.aborted) {
    printErr(`Waiting for ${counted(startedRuns.active, "started run")}. Ctrl-C stops them.`);
    await Promise.race([startedRuns.settled(), once(signal, "abort")]);
  }
  if (signal.aborted)
    await Promise.allSettled([startedRuns.stop(), ...fabric.remote.pending.map((id) => fabric.runs.stop(id))]);
  const { active } = fabric.children;
  if (active > 0 && !signal.aborted) {
    printErr(`Waiting for ${counted(active, "agent")}. Ctrl-C stops them.`);
    await Promise.race([fabric.children.settled(), once(signal, "abort")]);
  }
  for (const { text } of fabric.takeResults()) printErr(escapeControls(text));
  for (const id of fabric.remote.pending)
    printErr(`Run ${id} goes on, on a worker. \`fabric-exec runs wait ${id}\` gives its result.`);
  for (const id of fabric.children.durable)
    printErr(`Agent ${id} is durable. \`fabric-exec peers wait ${id}\` gives its result.`);
}
