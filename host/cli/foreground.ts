import type { Approve } from "../model/approval.js";
import type { ExecOptions } from "../runs/executor.js";
import type { Fabric } from "../wiring/fabric-types.js";
import { waitForChildren } from "./children.js";
import { type FabricFlags, fabricOptions, withFabric } from "./options.js";
import { Progress } from "./progress.js";
import { askOnTerminal, canAsk } from "./prompt.js";

/** Does `work` with progress on stderr and, on a terminal, with prompts. `present` gets the terminal back before the Fabric closes. */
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
  });
}
