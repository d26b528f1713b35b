import { type Access, mayOverlap } from "../../guest-types/resources.js";

const ANY_RESOURCE = "*";

/** Most calls touch one resource, so they can only overlap calls with the same key or with `ANY_RESOURCE`. */
function keyOf({ footprint: { reads = [], writes = [], unknown } }: Access): string {
  const only = !unknown && reads.length + writes.length === 1 ? (reads[0] ?? writes[0]) : undefined;
  return only === undefined || only.endsWith("*") ? ANY_RESOURCE : only;
}

/** A set of calls in which overlaps are found without comparing a thousand files pair by pair. */
export class FootprintIndex<Item extends Access> {
  readonly #byKey = new Map<string, Set<Item>>();

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  /** Returns the function that removes the item. */
  add(item: Item): () => void {
    const key = keyOf(item);
    const peers = this.#byKey.get(key) ?? new Set();
    this.#byKey.set(key, peers.add(item));
    return () => {
      if (peers.delete(item) && peers.size === 0) this.#byKey.delete(key);
    };
  }

  /** Whether `test` holds for an item that may overlap `access`. */
  some(access: Access, test: (item: Item) => boolean = () => true): boolean {
    if (this.isEmpty) return false;
    const key = keyOf(access);
    for (const peers of key === ANY_RESOURCE
      ? this.#byKey.values()
      : [this.#byKey.get(key), this.#byKey.get(ANY_RESOURCE)])
      for (const item of peers ?? []) if (mayOverlap(item, access) && test(item)) return true;
    return false;
  }
}
