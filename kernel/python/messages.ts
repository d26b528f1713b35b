// The JSON messages between the host and the Python guest. The guest gets a check, then a start, and then inputs.
import { type ErrorData, toErrorData } from "../../guest-types/errors.js";
import { LIMITS, MAX_TIMER_MS } from "../../guest-types/limits.js";
import { BYTES_PER_NODE, valueTooDeep, valueTooLarge } from "../../platform/values/plain-value.js";
import { NOTES, tooManyCalls, tooManyTimers } from "../guest-limits.js";
import type { Problem, Program } from "../language.js";
import type { GuestAdapter, GuestFailure, GuestOutput } from "../protocol.js";
import type { Analysis } from "./check/analysis.js";

/** `byteColumn` counts bytes of UTF-8, from 0. */
export type PythonFailure = GuestFailure & { line?: number; byteColumn?: number };

export type PythonOutput = GuestOutput & { keywords?: Record<string, unknown> };

/** `syntax` is an error that only compiling finds, such as an `await` in a plain function. */
export type Checked = { kind: "checked"; analysis: Analysis; syntax?: Problem };

export type FromGuest =
  | Checked
  | { kind: "turn"; outputs: PythonOutput[]; unasked: boolean }
  | { kind: "log"; line: string }
  | { kind: "out_of_memory" };

const USE_GATHER = "is not available in Python. Use asyncio.gather over calls of an `async def`.";

/** What follows the path of an action that only TypeScript can call. */
export const REFUSALS: Partial<Record<GuestAdapter, string>> = {
  parallel: USE_GATHER,
  pipeline: USE_GATHER,
  pages: "is not available in Python. Call memory.expand in a loop, and follow each page's `next`.",
};

export function startMessage({ inputs, surface }: Program): object {
  const errors: Record<string, ErrorData> = {
    tooLarge: toErrorData(valueTooLarge()),
    tooDeep: toErrorData(valueTooDeep()),
    tooManyCalls: toErrorData(tooManyCalls()),
    tooManyTimers: toErrorData(tooManyTimers()),
  };
  return {
    kind: "start",
    ...inputs,
    shortNames: Object.fromEntries(surface.shortNames),
    limits: { ...LIMITS, timerMs: MAX_TIMER_MS, nodeBytes: BYTES_PER_NODE },
    errors,
    notes: NOTES,
    refusals: REFUSALS,
  };
}
