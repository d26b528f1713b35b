// Decides when a program is over, and how. After a return, the work that it started is waited for.
import { LIMITS } from "../../guest-types/limits.js";
import { settledCopy } from "../../platform/values/plain-value.js";
import { NOTES } from "../guest-limits.js";
import type { GuestFailure, GuestOutput } from "../protocol.js";
import { calls, cancelCall } from "./calls.js";
import { show } from "./console.js";
import { link, send } from "./link.js";
import { throwOffset } from "./origins.js";
import { abandonLosers, firstUnhandled, stuckOffset, type Watch, watchOf, work } from "./promises.js";
import { reportClock } from "./replay-inputs.js";
import { clearIntervals, findTimer, startTimer, timers } from "./timers.js";

/** How long un-awaited work that only sleeps may hold a finished program. */
const TIMER_GRACE_MS = 1000;
const NativePromise = Promise;

let ended = false;
let main: Watch | undefined;
let onDrained: (() => void) | undefined;
let grace: "unused" | "running" | "over" = "unused";
let namespaceNames: string[] = [];

function end(output: GuestOutput): void {
  if (ended) return;
  reportClock();
  send(output);
  ended = true;
}

export function failureOf(thrown: unknown): GuestFailure {
  link.reword(thrown);
  const offset = throwOffset(thrown);
  if (!(thrown instanceof Error)) return { code: "program_error", message: `Thrown: ${show(thrown)}`, offset };
  const { code, name, message, stack } = thrown as Error & { code?: unknown };
  const hasCode = typeof code === "string";
  const omitsName = hasCode && (name === "Error" || name === "FabricError");
  return {
    code: hasCode ? code : "program_error",
    message: omitsName ? `${message}` : show(thrown),
    stack: `${stack}`,
    offset,
  };
}

export function fail(thrown: unknown, prefix = ""): void {
  let failure: GuestFailure = { code: "program_error", message: "The program threw a value that cannot be read." };
  try {
    failure = failureOf(thrown);
  } catch {}
  // An output past the limit would be refused, and the run would never end.
  failure.message = (prefix + failure.message).slice(0, LIMITS.valueBytes / 2);
  end({ kind: "fail", failure });
}

function failIfUnhandled(): boolean {
  const unhandled = firstUnhandled();
  if (unhandled) fail(unhandled.reason, "Work that the program started and never awaited failed: ");
  return unhandled !== undefined;
}

function note(text: string): void {
  send({ kind: "note", text });
}

/** An entry function may ask for globals by name, as in `(pi) => …`, or for all of them, as in `({ pi }) => …`. */
function argumentsFor(source: string): unknown[] {
  const parameters = /^[^(=]*\(([^)]*)/.exec(source)?.[1]?.split(",") ?? [];
  return parameters.map((parameter) => {
    const name = parameter.trim();
    // Instrumenting renames a destructured first parameter to `__argument0`.
    return /^(?:__argument0|ctx|context)$/.test(name) ? globalThis : Reflect.get(globalThis, name);
  });
}

export async function runToEnd(program: () => Promise<unknown>, namespaces: string[]): Promise<void> {
  namespaceNames = namespaces;
  const follow = (promise: unknown): unknown => {
    main = watchOf(promise);
    return promise;
  };
  try {
    let result = await follow(program());
    // A program that is only a function means that function's result.
    if (typeof result === "function") result = await follow(result(...argumentsFor(`${result}`)));
    if (calls.pending > 0 || timers.pending > 0) await settledCopy(result);
    await new NativePromise<void>((resolve) => {
      onDrained = resolve;
      link.bridge.wake?.();
    });
    if (failIfUnhandled()) return;
    reportClock();
    if (!link.customJson && link.bridge.send({ kind: "return", value: result })) ended = true;
    else end({ kind: "return", value: (await settledCopy(result)).value });
  } catch (error) {
    fail(error);
  }
}

function usesNamespace(source: string): boolean {
  return new RegExp(`\\b(?:${namespaceNames.join("|").replaceAll("$", "\\$")})\\.\\w`).test(source);
}

let notedUnawaited = false;

/** Whether nothing is left that a finished program should wait for. */
function isDrained(): boolean {
  clearIntervals();
  abandonLosers(cancelCall);
  if (calls.pending > 0) {
    if (notedUnawaited || calls.pending === calls.pendingForDisplay) return false;
    note(NOTES.unawaitedCalls);
    notedUnawaited = true;
    return false;
  }
  const sleeping = work.unfinished > 0 && timers.pending > 0;
  if (sleeping && grace !== "over" && findTimer((timer) => timer.ms < TIMER_GRACE_MS)) {
    if (grace === "unused") startTimer(() => (grace = "over"), TIMER_GRACE_MS);
    grace = "running";
    return false;
  }
  if (sleeping || findTimer(({ callback }) => usesNamespace(`${callback}`))) {
    note(NOTES.abandonedTimers);
  }
  return true;
}

/** Runs whenever the job queue is empty. `mayWake` says that the runtime has pending work that the guest cannot see. */
export function onIdle(mayWake: boolean): void {
  if (ended) return;
  reportClock();
  if (onDrained) {
    if (!isDrained()) return;
    const resume = onDrained;
    onDrained = undefined;
    resume();
  } else if (calls.pending === 0 && timers.pending === 0 && !mayWake && !failIfUnhandled()) {
    const message = "The program awaits a promise that nothing can settle: no call or timer is pending.";
    end({ kind: "fail", failure: { code: "stalled", message, offset: stuckOffset(main) } });
  }
}
