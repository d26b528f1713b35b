/** Each reply brings the host's count, so a program reads it with no call, and the same way when it is replayed. */
export const tokens = { total: Number.POSITIVE_INFINITY, spent: 0 };

/** `budget.remaining > 0`, with no call, would otherwise be false whatever is left. */
const reader = (read: () => number): (() => number) => Object.assign(read, { valueOf: read });

export function createBudget(): object {
  return Object.freeze({
    total: tokens.total,
    spent: reader(() => tokens.spent),
    remaining: reader(() => Math.max(0, tokens.total - tokens.spent)),
  });
}
