// Only the worker can collate, and a call to it for each comparison would be most of a sort's time. So a long sort
// first learns which texts its comparator collates, and has the worker sort them all in one call.
import type { Collation } from "../../sandbox/host-builtins.js";
import { defineHidden } from "../link.js";
import { callBuiltin } from "../web/call-builtin.js";

const MIN_ITEMS = 32;
/** Only a comparator whose source has one of these words gets any calls beyond those of a plain sort. */
const MAY_COLLATE = /compare|collat/i;

type Comparator = (a: unknown, b: unknown) => number;

const { sort, toSorted } = Array.prototype;
const { toString: sourceOf } = Function.prototype;

/** The collation of the sort that is under way. Its texts are first gathered in `seenTexts`, and then have `ranks`. */
let sortCollation: Collation;
let seenTexts: string[] | undefined;
let ranks: Record<string, number> | undefined;

export function collate(left: string, right: string, collation: Collation): number {
  if (ranks !== undefined && collation === sortCollation) {
    const difference = (ranks[left] as number) - (ranks[right] as number);
    if (difference < 0) return -1;
    if (difference > 0) return 1;
    if (difference === 0) return 0;
  } else if (seenTexts !== undefined && left === right) {
    if (seenTexts.length === 0) sortCollation = collation;
    if (collation === sortCollation) seenTexts.push(left);
    return 0;
  }
  return callBuiltin("compare", left, right, collation);
}

/**
 * Fills `ranks`, and returns the indexes of the texts in sorted order. An item that is compared with itself ties on
 * every key, so the comparator reaches each of its texts.
 */
function rankTexts(items: unknown[], compare: Comparator): Int32Array | undefined {
  const texts: string[] = [];
  seenTexts = texts;
  try {
    compare(items[0], items[0]);
    if (texts.length === 0) return undefined;
    for (let i = 1, { length } = items; i < length; i++) compare(items[i], items[i]);
    const sorted = callBuiltin("sortTexts", texts, sortCollation);
    const textRanks = new Int32Array(sorted.ranks);
    const known = Object.create(null);
    for (let i = 0, { length } = texts; i < length; i++) known[texts[i] as string] = textRanks[i];
    ranks = known;
    return new Int32Array(sorted.order);
  } catch {
    // The sort itself meets any error that matters.
    return undefined;
  } finally {
    seenTexts = undefined;
  }
}

/** The items in this order, if the comparator agrees about each pair of neighbours and ties keep their order. */
function inOrder(items: unknown[], compare: Comparator, order: Int32Array): unknown[] | undefined {
  let previous = order[0] as number;
  const sorted = [items[previous]];
  for (let i = 1, { length } = order; i < length; i++) {
    const index = order[i] as number;
    const result = +compare(items[previous], items[index]);
    if (!(result < 0 || (result === 0 && previous < index))) return undefined;
    sorted[i] = items[index];
    previous = index;
  }
  return sorted;
}

function mayCollate(items: unknown, compare: unknown): compare is Comparator {
  if (!Array.isArray(items) || items.length < MIN_ITEMS || typeof compare !== "function") return false;
  return !ranks && !seenTexts && MAY_COLLATE.test(sourceOf.call(compare)) && !items.includes(undefined);
}

/** Most comparators collate one text of each item, so the order of the texts is tried first, and then its reverse. */
function sortedByRanks(items: unknown[], compare: Comparator): unknown[] {
  try {
    const order = rankTexts(items, compare);
    if (order?.length !== items.length) return toSorted.call(items, compare);
    return inOrder(items, compare, order) ?? inOrder(items, compare, order.reverse()) ?? toSorted.call(items, compare);
  } finally {
    ranks = undefined;
  }
}

export function offloadSorting(): void {
  defineHidden(Array.prototype, {
    sort(this: unknown[], compare?: Comparator): unknown[] {
      if (!mayCollate(this, compare)) return sort.call(this, compare);
      const sorted = sortedByRanks(this, compare);
      for (let i = 0, { length } = sorted; i < length; i++) this[i] = sorted[i];
      return this;
    },
    toSorted(this: unknown[], compare?: Comparator): unknown[] {
      return mayCollate(this, compare) ? sortedByRanks(this, compare) : toSorted.call(this, compare);
    },
  });
}
