// All long work on the host's thread shares one slice of time in each turn of the event loop.
import type { Steps } from "./steps.js";

const SLICE_MS = 4;

let sliceEnd: number | undefined;
let lastInLine: Promise<void> = Promise.resolve();
let lastTurn: Promise<void> = Promise.resolve();

const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** Whether this turn's slice is used up. Asking begins it. */
export function isSliceUsedUp(): boolean {
  if (sliceEnd !== undefined) return performance.now() > sliceEnd;
  sliceEnd = performance.now() + SLICE_MS;
  setImmediate(() => {
    sliceEnd = undefined;
  });
  return false;
}

/** A promise of a later slice, if this one is used up. Those who wait take turns, so a long job holds up no short one. */
export function yieldIfBusy(): Promise<void> | undefined {
  if (!isSliceUsedUp()) return undefined;
  lastInLine = lastInLine.then(async () => {
    while (isSliceUsedUp()) await nextTurn();
  });
  return lastInLine;
}

/** Starts `work` once the host's thread can spare it. A hundred processes started in one go would hold it for most of a second. */
export async function yieldThen<T>(work: () => T | Promise<T>): Promise<T> {
  const pause = yieldIfBusy();
  if (pause) await pause;
  return work();
}

/** For work that comes in crowds and cannot ask as it goes. Each caller goes on in a turn of its own, in the order of the calls. */
export function yieldInOrder(): Promise<void> {
  lastTurn = lastTurn.then(nextTurn);
  return lastTurn;
}

/** For after work that could not be sliced. A first immediate may still come before the timers and I/O that it held up. */
export function yieldToIo(): Promise<void> {
  return nextTurn().then(nextTurn);
}

/** Takes the first step now, and gives a promise only if the work could not finish at once. */
export function startInSlices<Result>(steps: Steps<Result>): Result | Promise<Result> {
  const reached = advance(steps, steps.next());
  return reached instanceof Promise ? finish(steps, reached) : reached.value;
}

/** Waits for a slice before the first step too. */
export async function inSlices<Result>(steps: Steps<Result>, signal?: AbortSignal): Promise<Result> {
  const reached = yieldIfBusy() ?? advance(steps, steps.next());
  return reached instanceof Promise ? finish(steps, reached, signal) : reached.value;
}

/** Takes all steps now, for a process that is exiting and has no later turn. */
export function withoutYielding(work: () => void): void {
  sliceEnd = Number.POSITIVE_INFINITY;
  try {
    work();
  } finally {
    sliceEnd = undefined;
  }
}

/** Does jobs one after another. A short one with none before it is done at once. */
export class StepQueue {
  #last: Promise<void> | undefined;

  get isEmpty(): boolean {
    return this.#last === undefined;
  }

  add<Result>(job: Steps<Result>): Result | Promise<Result> {
    const working = this.#last?.then(() => startInSlices(job)) ?? startInSlices(job);
    if (!(working instanceof Promise)) return working;
    const leave = (): void => {
      if (this.#last === last) this.#last = undefined;
    };
    const last = working.then(leave, leave);
    this.#last = last;
    return working;
  }
}

type Reached<Result> = { value: Result } | Promise<unknown>;

/** Goes on to the end, or to what must be waited for. */
function advance<Result>(steps: Steps<Result>, first: IteratorResult<unknown, Result>): Reached<Result> {
  for (let step = first; ; step = steps.next()) {
    if (step.done) return step;
    const pause = step.value instanceof Promise ? step.value : yieldIfBusy();
    if (pause) return pause;
  }
}

async function finish<Result>(steps: Steps<Result>, pause: Promise<unknown>, signal?: AbortSignal): Promise<Result> {
  let reached: Reached<Result> = pause;
  while (reached instanceof Promise) {
    let failure: { error: unknown } | undefined;
    try {
      await reached;
    } catch (error) {
      failure = { error };
    }
    if (signal?.aborted) {
      // This lets the work close what it has open.
      steps.return(undefined as Result);
      throw signal.reason;
    }
    reached = advance(steps, failure ? steps.throw(failure.error) : steps.next());
  }
  return reached.value;
}
