/** The result of `work`, or `fallback` if it throws. */
export function tryOr<Result>(work: () => Result, fallback: Result): Result {
  try {
    return work();
  } catch {
    return fallback;
  }
}
