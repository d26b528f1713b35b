// A background run belongs to a process of its own, which outlives the command that started it.
import { once } from "node:events";
import { join } from "node:path";
import { toErrorData } from "../../guest-types/errors.js";
import type { WorkspaceSource } from "../../platform/checkout/source.js";
import { forkScript } from "../../platform/process/spawn.js";
import { reportToParent, startReport } from "../../platform/process/start-report.js";
import type { ExecInput } from "../model/input.js";
import type { Outcome } from "../model/outcome.js";
import { ASSETS } from "../wiring/fabric.js";
import { waitForChildren } from "./foreground.js";
import { type FabricFlags, fabricOptions, withFabric } from "./options.js";
import { notify, usageError } from "./terminal.js";

export const DETACHED_COMMAND = "detached";

type Request = { input: ExecInput; flags: FabricFlags; workspace?: WorkspaceSource };

/** Resolves once the program has been refused or has started. */
export function startDetached(input: ExecInput, flags: FabricFlags, workspace?: WorkspaceSource): Promise<Outcome> {
  const child = forkScript("A detached run", join(ASSETS, "cli.js"), [DETACHED_COMMAND], { detached: true });
  child.send({ input, flags, workspace } satisfies Request);
  return startReport<Outcome>(child, "The background process ended before the program had started.", notify).finally(
    () => {
      if (child.connected) child.disconnect();
    },
  );
}

export async function serveDetached(): Promise<void> {
  if (!process.send) throw usageError("To start a run in the background, use `run --background`.");
  // If the command ends before it has the run's id, as by Ctrl-C, nobody would know of the run.
  const parentExit = new AbortController();
  process.once("disconnect", () => parentExit.abort());
  if (!process.connected) parentExit.abort();
  const [{ input, flags, workspace }] = (await once(process, "message")) as [Request];
  await withFabric(
    { ...fabricOptions(flags), onNotice: (notice) => reportToParent({ notice }) },
    async (fabric, signal) => {
      const outcome = await fabric.exec(input, { workspace, signal: AbortSignal.any([signal, parentExit.signal]) });
      reportToParent({ value: outcome });
      if (fabric.remote.has(outcome.runId)) return;
      const { status } = outcome.status === "running" ? await fabric.runs.wait(outcome.runId, { signal }) : outcome;
      if (status !== "cancelled") await waitForChildren(fabric, signal);
    },
  ).catch((error) => reportToParent({ error: toErrorData(error) }));
}
