// Work whose size the user decides is written as a generator, so that the scheduler can pause it between steps.
import { KiB } from "../../guest-types/limits.js";

/** A generator that yields after about each millisecond of work. To wait for a promise, it yields that promise. */
export type Steps<Result = void> = Generator<unknown, Result, void>;

/** How many bytes or items one step may process. */
export const STEP_BYTES = 256 * KiB;
export const STEP_ITEMS = 1024;

/** Runs all steps synchronously. The work must not yield a promise. */
export function atOnce<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Visits each item of a list that may be long. Each visit must be quick. */
export function* each<Item>(items: Iterable<Item>, visit: (item: Item) => void): Steps {
  let count = 0;
  for (const item of items) {
    visit(item);
    if (++count % (STEP_ITEMS / 4) === 0) yield;
  }
}

/** A stable merge sort, in place. */
export function* sorted<Item>(items: Item[], compare: (a: Item, b: Item) => number): Steps<Item[]> {
  if (items.length <= STEP_ITEMS) return items.sort(compare);
  yield;
  const left = yield* sorted(items.slice(0, items.length >> 1), compare);
  const right = yield* sorted(items.slice(items.length >> 1), compare);
  let l = 0;
  let r = 0;
  for (let at = 0; at < items.length; at++) {
    const takesLeft = r === right.length || (l < left.length && compare(left[l] as Item, right[r] as Item) <= 0);
    items[at] = (takesLeft ? left[l++] : right[r++]) as Item;
    if (at % STEP_ITEMS === 0) yield;
  }
  return items;
}
