// A cooperative scheduler. All long work on the host's thread shares one time slice in each turn of the event loop.
import type { Steps } from "./steps.js";

const SLICE_MS = 4;

let sliceEnd: number | undefined;
let lastWaiter: Promise<void> = Promise.resolve();
let lastTurn: Promise<void> = Promise.resolve();

const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** The first call in a turn of the event loop starts that turn's slice. */
export function isSliceUsedUp(): boolean {
  if (sliceEnd !== undefined) return performance.now() > sliceEnd;
  sliceEnd = performance.now() + SLICE_MS;
  setImmediate(() => {
    sliceEnd = undefined;
  });
  return false;
}

/** If the slice is used up, returns a promise of a later one. Waiters resume in order, so a long job starves no short one. */
export function yieldIfBusy(): Promise<void> | undefined {
  if (!isSliceUsedUp()) return undefined;
  lastWaiter = lastWaiter.then(async () => {
    while (isSliceUsedUp()) await nextTurn();
  });
  return lastWaiter;
}

/** Yields if the slice is used up, then runs `work`. Spawning a hundred processes in one turn would block for most of a second. */
export async function yieldThen<T>(work: () => T | Promise<T>): Promise<T> {
  const pause = yieldIfBusy();
  if (pause) await pause;
  return work();
}

/** Resumes each caller in a separate turn of the event loop, in call order. It suits bursts of work that cannot be sliced. */
export function yieldInOrder(): Promise<void> {
  lastTurn = lastTurn.then(nextTurn);
  return lastTurn;
}

/** Lets pending timers and I/O run after blocking work. A single immediate could fire before them. */
export function yieldToIo(): Promise<void> {
  return nextTurn().then(nextTurn);
}

/** Runs the first step synchronously, and returns a promise only if the work has to pause. */
export function startInSlices<Result>(steps: Steps<Result>): Result | Promise<Result> {
  const progress = advance(steps, steps.next());
  return progress instanceof Promise ? finish(steps, progress) : progress.value;
}

/** Like `startInSlices`, but it may yield before the first step too, and can be aborted. */
export async function inSlices<Result>(steps: Steps<Result>, signal?: AbortSignal): Promise<Result> {
  const progress = yieldIfBusy() ?? advance(steps, steps.next());
  return progress instanceof Promise ? finish(steps, progress, signal) : progress.value;
}

/** Runs `work` with an endless slice, for a process that is exiting and has no later turn. */
export function withoutYielding(work: () => void): void {
  sliceEnd = Number.POSITIVE_INFINITY;
  try {
    work();
  } finally {
    sliceEnd = undefined;
  }
}

/** Runs jobs one after another. A short job that finds the queue empty runs synchronously. */
export class StepQueue {
  #last: Promise<void> | undefined;

  get isEmpty(): boolean {
    return this.#last === undefined;
  }

  add<Result>(job: Steps<Result>): Result | Promise<Result> {
    const result = this.#last?.then(() => startInSlices(job)) ?? startInSlices(job);
    if (!(result instanceof Promise)) return result;
    const dequeue = (): void => {
      if (this.#last === last) this.#last = undefined;
    };
    const last = result.then(dequeue, dequeue);
    this.#last = last;
    return result;
  }
}

type Progress<Result> = { value: Result } | Promise<unknown>;

/** Runs steps until the work is done or has to wait. */
function advance<Result>(steps: Steps<Result>, first: IteratorResult<unknown, Result>): Progress<Result> {
  for (let step = first; ; step = steps.next()) {
    if (step.done) return step;
    const pause = step.value instanceof Promise ? step.value : yieldIfBusy();
    if (pause) return pause;
  }
}

async function finish<Result>(steps: Steps<Result>, pause: Promise<unknown>, signal?: AbortSignal): Promise<Result> {
  let progress: Progress<Result> = pause;
  while (progress instanceof Promise) {
    let failure: { error: unknown } | undefined;
    try {
      await progress;
    } catch (error) {
      failure = { error };
    }
    if (signal?.aborted) {
      // Returning runs the generator's `finally` blocks.
      steps.return(undefined as Result);
      throw signal.reason;
    }
    progress = advance(steps, failure ? steps.throw(failure.error) : steps.next());
  }
  return progress.value;
}
