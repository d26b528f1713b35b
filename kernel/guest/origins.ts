// Where in the source a call was made or a value thrown, for the failures whose stack does not say.

const NativeError = Error;
const { defineProperty } = Object;
const ORIGIN = Symbol("origin");

let callSite: number | undefined;
let lastThrow: { value: unknown; offset: number } | undefined;

export function calling(lastArgument: unknown, offset: number): unknown {
  callSite = offset;
  return lastArgument;
}

export function thrown(value: unknown, offset: number): unknown {
  lastThrow = { value, offset };
  return value;
}

/** The source offset of the current host call, if the compile step marked it. */
export function takeCallSite(): number | undefined {
  const offset = callSite;
  callSite = undefined;
  return offset;
}

export function errorAt(offset: number): Error {
  return defineProperty(new NativeError(), ORIGIN, { value: offset });
}

/** The source offset of a thrown value whose stack has no frame in the program. */
export function throwOffset(value: unknown): number | undefined {
  const origin = value instanceof NativeError ? (value as Error & { [ORIGIN]?: number })[ORIGIN] : undefined;
  return origin ?? (lastThrow && lastThrow.value === value ? lastThrow.offset : undefined);
}
