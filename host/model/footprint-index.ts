import { type Access, mayOverlap } from "../../guest-types/resources.js";

const WIDE = "*";

/** Most calls touch one resource, and can only meet those that touch the same, or that reach wider. */
function keyOf({ footprint: { reads = [], writes = [], unknown } }: Access): string {
  const only = !unknown && reads.length + writes.length === 1 ? (reads[0] ?? writes[0]) : undefined;
  return only === undefined || only.endsWith("*") ? WIDE : only;
}

/** A set of calls in which overlaps are found without comparing a thousand files pair by pair. */
export class FootprintIndex<Item extends Access> {
  readonly #byKey = new Map<string, Set<Item>>();

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  /** Returns the way to take it out again. */
  add(item: Item): () => void {
    const key = keyOf(item);
    const peers = this.#byKey.get(key) ?? new Set();
    this.#byKey.set(key, peers.add(item));
    return () => void (peers.delete(item) && peers.size === 0 && this.#byKey.delete(key));
  }

  /** Whether `test` holds for an item that may overlap `reach`. */
  some(reach: Access, test: (item: Item) => boolean = () => true): boolean {
    if (this.isEmpty) return false;
    const key = keyOf(reach);
    for (const peers of key === WIDE ? this.#byKey.values() : [this.#byKey.get(key), this.#byKey.get(WIDE)])
      for (const item of peers ?? []) if (mayOverlap(item, reach) && test(item)) return true;
    return false;
  }
}
