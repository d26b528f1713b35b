// The calls that change files outside the sandbox while confined commands run. What they create is not reversed.
import type { Footprint } from "../../guest-types/action.js";
import { covers, fileResource, treeResource } from "../../guest-types/resources.js";
import { tryLstat } from "../fs/stats.js";

/** A file's times come from a clock that lags by up to a tick, and some file systems keep whole seconds. */
const TICK_MS = 1000;

export interface Permit {
  footprint: Footprint;
  startedAt: number;
}

/** Whether one of the calls wrote a path by name, or only may have made it, since it is younger than the call. */
export function attribution(path: string, permits: Iterable<Permit>): "certain" | "possible" | undefined {
  const bornAt = tryLstat(path)?.birthtimeMs ?? 0;
  let result: "possible" | undefined;
  for (const { footprint, startedAt } of permits) {
    const { writes = [], unknown } = footprint;
    const isYounger = bornAt >= startedAt - TICK_MS;
    if (writes.some((write) => covers(write, fileResource(path)) || (isYounger && covers(treeResource(path), write))))
      return "certain";
    if (unknown && isYounger) result = "possible";
  }
  return result;
}
