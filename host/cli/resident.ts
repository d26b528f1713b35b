// The resident host's process. A call that needs approval is denied here, unless a live view is open.
import { once } from "node:events";
import { toErrorData } from "../../guest-types/errors.js";
import { reportToParent } from "../../platform/process/start-report.js";
import type { ResidentGrant } from "../../providers/agents/dependencies.js";
import { Home } from "../config/home.js";
import type { FabricOptions } from "../wiring/fabric-types.js";
import { requireDurableWork } from "../wiring/resident.js";
import { withFabric } from "./options.js";
import { usageError } from "./terminal.js";

const RELOAD_MS = 1000;

export async function serveResident(): Promise<void> {
  if (!process.send) throw usageError('A resident host starts by itself, for `residency: "durable"`.');
  const [grant] = (await once(process, "message")) as [ResidentGrant];
  const options: FabricOptions = grant.options;
  await withFabric({ ...options, onNotice() {} }, async (fabric, signal) => {
    requireDurableWork(new Home(options), fabric.config);
    const residence = await fabric.children.reside(grant);
    reportToParent({});
    // This keeps the process alive, and reads the config again, so that a new denial holds here too.
    const timer = setInterval(() => fabric.tool(), RELOAD_MS);
    await Promise.race([residence?.finished, once(signal, "abort")]).finally(() => clearInterval(timer));
  }).catch((error) => reportToParent({ error: toErrorData(error) }));
}
