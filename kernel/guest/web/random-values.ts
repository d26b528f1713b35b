import { callBuiltin } from "./call-builtin.js";
import { domError } from "./dom-error.js";

const MAX_BYTES = 65_536;
const INTEGER_ARRAY = /^(?:Big)?(?:Int|Uint)\d+(?:Clamped)?Array$/;

let callCount = 0;

/** The bytes are a hash of the run's whole seed, so they replay, and cannot be worked out from other random values. */
export function fillRandomly(array: Uint8Array, seed: number[]): Uint8Array {
  if (!ArrayBuffer.isView(array) || !INTEGER_ARRAY.test(array[Symbol.toStringTag]))
    throw domError("TypeMismatchError", "crypto.getRandomValues takes a typed array of integers.");
  const { buffer, byteOffset, byteLength } = array;
  if (byteLength > MAX_BYTES)
    throw domError("QuotaExceededError", `crypto.getRandomValues fills up to ${MAX_BYTES} bytes at a time.`);
  const bytes = callBuiltin("expandSeed", `${seed}/${callCount++}`, byteLength);
  new Uint8Array(buffer).set(new Uint8Array(bytes), byteOffset);
  return array;
}
