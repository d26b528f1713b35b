import { FabricError } from "../../guest-types/errors.js";
import { LIMITS } from "../../guest-types/limits.js";
import type { Reply } from "../protocol.js";
import { guardEnvelope } from "./guards.js";
import { defineHidden, plainArguments, send, sendIfPlain } from "./link.js";
import { attach, errorAt, takeCallSite, Watch } from "./promises.js";

const NativePromise = Promise;
const NativeError = Error;
const { assign } = Object;

interface PendingCall {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** For the author's line of a failure. An error made at the call has that too, at a third of the call's cost. */
  site: number | Error;
  watch: Watch;
}

const pending: Record<number, PendingCall> = Object.create(null);
export const calls = { made: 0, pending: 0 };

export function callAction(path: string, args: unknown[]): Promise<unknown> {
  if (calls.made >= LIMITS.callsPerRun) {
    throw new FabricError("limit_exceeded", `A run may make at most ${LIMITS.callsPerRun} calls.`, {
      hint: "Do more in each call, or split the work over several programs.",
    });
  }
  const site = takeCallSite() ?? new NativeError();
  const id = calls.made + 1;
  if (!sendIfPlain({ kind: "call", id, path, args })) {
    const plain = plainArguments(path, args);
    // A getter among the arguments may have made calls of its own, which took this id.
    if (calls.made >= id) return callAction(path, plain);
    send({ kind: "call", id, path, args: plain });
  }
  calls.made = id;
  calls.pending++;
  const watch = new Watch();
  watch.callId = id;
  const promise = new NativePromise((resolve, reject) => {
    pending[id] = { resolve, reject, site, watch };
  });
  return attach(promise, watch);
}

function take(id: number): PendingCall | undefined {
  const call = pending[id];
  if (call === undefined) return undefined;
  delete pending[id];
  calls.pending--;
  return call;
}

export function settleCall({ id, value, error }: Reply): void {
  const call = take(id);
  if (call === undefined) return;
  if (error === undefined) {
    call.watch.settle();
    call.resolve(guardEnvelope(value));
    return;
  }
  const failure = typeof call.site === "number" ? errorAt(call.site) : call.site;
  defineHidden(failure, { message: error.message });
  assign(failure, error.details, { code: error.code });
  call.watch.reject(failure);
  call.reject(failure);
}

/** The call's promise stays pending, so that nothing follows from it. */
export function cancelCall(id: number): void {
  if (take(id)) send({ kind: "cancel", id });
}
