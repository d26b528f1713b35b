import { STEP_BYTES, type Steps } from "../scheduler/steps.js";

/** How many bytes they share at their start, or at their end. */
export function* sharedBytes(a: Buffer, b: Buffer, atEnd: boolean): Steps<number> {
  const most = Math.min(a.length, b.length);
  const offset = (bytes: Buffer, shared: number, size: number): number =>
    atEnd ? bytes.length - shared - size : shared;
  let shared = 0;
  for (let size = Math.min(most, STEP_BYTES); size > 0; size = Math.min(size, most - shared)) {
    const [inA, inB] = [offset(a, shared, size), offset(b, shared, size)];
    if (a.compare(b, inB, inB + size, inA, inA + size) === 0) shared += size;
    else size >>= 1;
    if (size === STEP_BYTES) yield;
  }
  return shared;
}

/** How many bytes they share at their start, and how many more at their end. */
export function* sharedEnds(a: Buffer, b: Buffer): Steps<[head: number, tail: number]> {
  const head = yield* sharedBytes(a, b, false);
  return [head, yield* sharedBytes(a.subarray(head), b.subarray(head), true)];
}
