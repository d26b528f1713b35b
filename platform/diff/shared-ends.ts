import { STEP_BYTES, type Steps } from "../scheduler/steps.js";

/** The length of the common prefix of two buffers, or of their common suffix. */
export function* sharedBytes(a: Buffer, b: Buffer, atEnd: boolean): Steps<number> {
  const limit = Math.min(a.length, b.length);
  const offset = (bytes: Buffer, shared: number, size: number): number =>
    atEnd ? bytes.length - shared - size : shared;
  let shared = 0;
  for (let size = Math.min(limit, STEP_BYTES); size > 0; size = Math.min(size, limit - shared)) {
    const inA = offset(a, shared, size);
    const inB = offset(b, shared, size);
    if (a.compare(b, inB, inB + size, inA, inA + size) === 0) shared += size;
    else size >>= 1;
    if (size === STEP_BYTES) yield;
  }
  return shared;
}

/** The lengths of the common prefix and of the common suffix, which never overlap. */
export function* sharedEnds(a: Buffer, b: Buffer): Steps<[head: number, tail: number]> {
  const head = yield* sharedBytes(a, b, false);
  return [head, yield* sharedBytes(a.subarray(head), b.subarray(head), true)];
}
