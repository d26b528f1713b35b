// Work whose size the user decides is written as a generator, so that whoever runs it can let other work in between.
import { KiB } from "../../guest-types/limits.js";

/** It yields after each millisecond or so of work, and yields a promise to wait for it. */
export type Steps<Result = void> = Generator<unknown, Result, void>;

/** What one step may read, or loop over. */
export const STEP_BYTES = 256 * KiB;
export const STEP_ITEMS = 1024;

/** For a caller that cannot wait, and work that waits for nothing. */
export function atOnce<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Visits a list whose items are quick, but which may be long. */
export function* each<Item>(items: Iterable<Item>, visit: (item: Item) => void): Steps {
  let count = 0;
  for (const item of items) {
    visit(item);
    if (++count % (STEP_ITEMS / 4) === 0) yield;
  }
}

/** A stable sort, in place. */
export function* sorted<Item>(items: Item[], compare: (a: Item, b: Item) => number): Steps<Item[]> {
  if (items.length <= STEP_ITEMS) return items.sort(compare);
  yield;
  const left = yield* sorted(items.slice(0, items.length >> 1), compare);
  const right = yield* sorted(items.slice(items.length >> 1), compare);
  let [l, r] = [0, 0];
  for (let at = 0; at < items.length; at++) {
    const takesLeft = r === right.length || (l < left.length && compare(left[l] as Item, right[r] as Item) <= 0);
    items[at] = (takesLeft ? left[l++] : right[r++]) as Item;
    if (at % STEP_ITEMS === 0) yield;
  }
  return items;
}
