// When a user stops a run, the children that it left running stop too, even if the run has completed.

import type { RunReport } from "../../guest-types/run-control.js";
import { counted } from "../../platform/values/nearest-name.js";
import type { Fabric } from "./fabric-types.js";

export type StopReport = RunReport & { stoppedChildren: number };

export async function stopWithChildren({ runs, children }: Fabric, id: string): Promise<StopReport> {
  const report = await runs.stop(id);
  const stopChildren = async (runId: string): Promise<number> => {
    const counts = await Promise.all([children.stop(runId), ...(await runs.startedBy(runId)).map(stopChildren)]);
    return counts.reduce((sum, count) => sum + count);
  };
  return { ...report, stoppedChildren: await stopChildren(report.id) };
}

export function stoppedChildrenText(count: number): string {
  return `Stopped ${counted(count, "child agent")}.`;
}

export function stopText({ id, status, stoppedChildren }: StopReport): string {
  return `Run ${id}: ${status}.${stoppedChildren > 0 ? ` ${stoppedChildrenText(stoppedChildren)}` : ""}`;
}
