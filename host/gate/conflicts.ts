import { contestedResource, touchesAnything } from "../../guest-types/resources.js";
import type { Call } from "../model/call.js";
import { FootprintIndex } from "../model/footprint-index.js";
import type { Run } from "../model/run.js";

/** The limit applies to each run, separately for known and unknown footprints, so that a thousand calls at once list no half million pairs. */
const MAX_CONFLICTS = 100;

type Certainty = "known" | "unknown";

function isAncestor(call: Call, of: Call): boolean {
  return of.parent !== undefined && (of.parent === call || isAncestor(call, of.parent));
}

function indexPerCertainty(): Record<Certainty, FootprintIndex<Call<Run>>> {
  return { known: new FootprintIndex(), unknown: new FootprintIndex() };
}

/** The calls in flight in all of a Fabric's runs. Overlaps are recorded, and never change the order. */
export class InFlight {
  readonly #writers = indexPerCertainty();
  readonly #readers = indexPerCertainty();
  readonly #counts = new WeakMap<Run, Record<Certainty, number>>();

  enter(call: Call<Run>): void {
    if (!touchesAnything(call.footprint)) return;
    const own: Certainty = call.footprint.unknown ? "unknown" : "known";
    for (const { known, unknown } of call.isEffect ? [this.#writers, this.#readers] : [this.#writers]) {
      if (!known.isEmpty) this.#compare(call, known, own);
      if (!unknown.isEmpty) this.#compare(call, unknown, "unknown");
    }
    call.onEnd((call.isEffect ? this.#writers : this.#readers)[own].add(call));
  }

  #countsOf(run: Run): Record<Certainty, number> {
    const counts = this.#counts.get(run) ?? { known: 0, unknown: 0 };
    this.#counts.set(run, counts);
    return counts;
  }

  #compare(call: Call<Run>, others: FootprintIndex<Call<Run>>, certainty: Certainty): void {
    const isFull = (): boolean => this.#countsOf(call.run)[certainty] >= MAX_CONFLICTS;
    if (isFull()) return;
    others.some(call, (other) => {
      if (isAncestor(other, call)) return false;
      const resource = (certainty === "known" && contestedResource(other.footprint, call.footprint)) || "*";
      const conflict = { resource, calls: [other, call].map(({ run, index, ref }) => ({ runId: run.id, index, ref })) };
      for (const run of new Set([call.run, other.run]))
        if (this.#countsOf(run)[certainty]++ < MAX_CONFLICTS) run.conflicts.push(conflict);
      return isFull();
    });
  }
}
