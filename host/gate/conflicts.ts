import { contestedResource, mayOverlap, touchesAnything } from "../../guest-types/resources.js";
import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";

/** For each run, and apart for known and unknown footprints, so that a thousand calls at once list no half million pairs. */
const MAX_CONFLICTS = 100;

type Certainty = "known" | "unknown";

function isAncestor(call: Call, of: Call): boolean {
  return of.parent !== undefined && (of.parent === call || isAncestor(call, of.parent));
}

/** The calls in flight in all of a Fabric's runs. Overlaps are recorded, and never change the order. */
export class InFlight {
  readonly #writers = { known: new Set<Call>(), unknown: new Set<Call>() };
  readonly #readers = { known: new Set<Call>(), unknown: new Set<Call>() };
  readonly #counts = new WeakMap<Run, Record<Certainty, number>>();

  enter(call: Call): void {
    if (!touchesAnything(call.footprint)) return;
    const own: Certainty = call.footprint.unknown ? "unknown" : "known";
    for (const group of call.isEffect ? [this.#writers, this.#readers] : [this.#writers]) {
      if (group.known.size > 0) this.#compare(call, group.known, own);
      if (group.unknown.size > 0) this.#compare(call, group.unknown, "unknown");
    }
    const peers = (call.isEffect ? this.#writers : this.#readers)[own];
    peers.add(call);
    call.own(() => peers.delete(call));
  }

  #countsOf(run: Run): Record<Certainty, number> {
    const counts = this.#counts.get(run) ?? { known: 0, unknown: 0 };
    this.#counts.set(run, counts);
    return counts;
  }

  #compare(call: Call, others: Set<Call>, certainty: Certainty): void {
    const counts = this.#countsOf(call.run);
    for (const other of others) {
      if (counts[certainty] >= MAX_CONFLICTS) return;
      const resource =
        certainty === "known"
          ? contestedResource(other.footprint, call.footprint)
          : mayOverlap(other, call)
            ? "*"
            : undefined;
      if (resource === undefined || isAncestor(other, call)) continue;
      const conflict = { resource, calls: [other, call].map(({ run, index, ref }) => ({ runId: run.id, index, ref })) };
      for (const run of new Set([call.run, other.run]))
        if (this.#countsOf(run)[certainty]++ < MAX_CONFLICTS) run.conflicts.push(conflict);
    }
  }
}
