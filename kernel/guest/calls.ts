import { LIMITS } from "../../guest-types/limits.js";
import { valueTooLarge } from "../../platform/values/plain-value.js";
import { tooManyCalls } from "../guest-limits.js";
import type { Reply } from "../protocol.js";
import { tokens } from "./budget.js";
import { guardEnvelope } from "./guards.js";
import { defineHidden, link, plainArguments, send } from "./link.js";
import { errorAt, takeCallSite } from "./origins.js";
import { attach, Watch, watchOf } from "./promises.js";

const NativePromise = Promise;
const NativeError = Error;
const { assign } = Object;

type Settler = (outcome: unknown) => void;

interface PendingCall extends Watch {
  resolvePromise?: Settler;
  rejectPromise?: Settler;
  /** Locates a failure: a source offset, or else an Error for its stack, which takes a third of the call's time. */
  site: number | Error;
  isForDisplay?: boolean;
}

const pending: Record<number, PendingCall> = Object.create(null);
export const calls = { made: 0, pending: 0, pendingForDisplay: 0 };

export const succeededRefs: string[] = [];

function hasNoJsonForm(value: unknown): boolean {
  return value === undefined || typeof value === "function" || typeof value === "symbol";
}

export function callAction(path: string, args: unknown[]): Promise<unknown> {
  if (calls.made >= LIMITS.callsPerRun) throw tooManyCalls();
  // Trailing arguments with no JSON form would arrive as null, which the host cannot tell from a real null.
  while (args.length > 0 && hasNoJsonForm(args[args.length - 1])) args.length--;
  const site = takeCallSite() ?? new NativeError();
  const id = calls.made + 1;
  if (link.customJson || !link.bridge.call([id, path, args])) {
    const plain = plainArguments(path, args);
    // A getter among the arguments may have made calls of its own, which took this id.
    if (calls.made >= id) return callAction(path, plain);
    if (!link.bridge.call([id, path, plain])) throw valueTooLarge();
  }
  calls.made = id;
  calls.pending++;
  const call = new Watch() as PendingCall;
  call.callId = id;
  call.site = site;
  pending[id] = call;
  return attach(new NativePromise(keepSettlers), call);
}

/** A call that only shows progress, which a program need not await. */
export function callForDisplay(path: string, args: unknown[]): Promise<unknown> {
  const result = callAction(path, args);
  (pending[calls.made] as PendingCall).isForDisplay = true;
  calls.pendingForDisplay++;
  return result;
}

/** All calls share this executor, since a closure for each would cost more than its promise. */
function keepSettlers(resolvePromise: Settler, rejectPromise: Settler): void {
  const call = pending[calls.made] as PendingCall;
  call.resolvePromise = resolvePromise;
  call.rejectPromise = rejectPromise;
}

function take(id: number): PendingCall | undefined {
  const call = pending[id];
  if (call === undefined) return undefined;
  delete pending[id];
  calls.pending--;
  if (call.isForDisplay) calls.pendingForDisplay--;
  return call;
}

export function settleCall({ id, value, error, spentTokens, succeeded }: Reply): void {
  if (spentTokens) tokens.spent = spentTokens;
  const call = take(id);
  if (call === undefined) return;
  const { resolvePromise, rejectPromise, join } = call;
  // The settlers hold the promise, which holds the call: a cycle that would keep the result until the next collection.
  call.resolvePromise = call.rejectPromise = undefined;
  if (join) call.join = undefined;
  if (error === undefined) {
    if (succeeded) succeededRefs.push(succeeded);
    call.settle();
    resolvePromise?.(guardEnvelope(value));
    join?.report(call.index, value, false);
    return;
  }
  const failure = typeof call.site === "number" ? errorAt(call.site) : call.site;
  defineHidden(failure, { message: error.message });
  assign(failure, error.details, { code: error.code });
  call.reject(failure);
  rejectPromise?.(failure);
  join?.report(call.index, failure, true);
}

/** Marks a call whose result the program only returns or discards. */
export function unexamined(promise: unknown): unknown {
  const id = watchOf(promise)?.callId;
  if (id === calls.made) send({ kind: "unexamined", id });
  return promise;
}

/** The call's promise stays pending, so that no continuation runs. */
export function cancelCall(id: number): void {
  if (take(id)) send({ kind: "cancel", id });
}
