// Turns what a handler returned or threw into plain data and an outcome.
import { type ErrorData, errorMessage, ResultTooLarge, toErrorData } from "../../guest-types/errors.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { messageIn } from "../../platform/declarations/wording.js";
import { PlainCopier, settledCopy } from "../../platform/values/plain-value.js";
import { type Call, type CallResult, LostResult } from "../model/call.js";
import type { CallOutcome } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import { Denial } from "./approval/denial.js";

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** A handler may throw anything, and only plain data can go on to the program. */
export function errorDataOf(thrown: unknown, kernel?: Kernel): ErrorData {
  try {
    return new PlainCopier().copy({
      ...toErrorData(thrown),
      ...(kernel && { message: messageIn(kernel, thrown) }),
    }) as ErrorData;
  } catch {
    return { code: "action_failed", message: "The action threw a value that cannot be put into words." };
  }
}

export async function resultOf(call: Call, value: unknown): Promise<CallResult> {
  let isRejected = false;
  // The promises in the value are awaited in turn, and a later one that rejects first would count as unhandled.
  const copier = new PlainCopier((promise) => void promise.catch(() => (isRejected = true)));
  try {
    const result = await settledCopy(value, copier);
    call.bytes += copier.bytes;
    return result;
  } catch (error) {
    throw call.isEffect && !isRejected ? new LostResult(call) : error;
  }
}

/** Asks the action whether its result is a failure. Untyped code may answer with any falsy value, a promise or an error. */
export async function failureOf({ action, ref, run }: Call<Run>, value: unknown): Promise<string | undefined> {
  try {
    const failure: unknown = await action?.definition.failure?.(value as never);
    return failure ? errorMessage(failure) : undefined;
  } catch (error) {
    // The call counts as succeeded, or a resumed run would repeat it.
    run.notes.add(`${ref} was carried out, but could not tell whether it had worked: ${errorDataOf(error).message}`);
    return undefined;
  }
}

export function outcomeOf(error: unknown, call: Call): CallOutcome {
  if (error instanceof ResultTooLarge || (error instanceof LostResult && error.call === call)) return "succeeded";
  if (call.aborted) return "cancelled";
  if (call.started) return "failed";
  if (error instanceof Denial) return "denied";
  return call.error?.code === "indeterminate" ? "indeterminate" : "failed";
}
