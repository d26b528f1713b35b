// The engine does not report unhandled rejections, nor what a promise waits for. This module watches every
// promise that a program makes, to learn both: the compile step routes async functions, `await` and
// `new Promise` through its hooks, and patches of the built-ins cover the rest.

import type { Join } from "./join.js";
import { link } from "./link.js";

const NativePromise = Promise;
export const nativeThen = Promise.prototype.then;
const { apply } = Reflect;
const WATCH = Symbol("watch");

type Watched = Promise<unknown> & { [WATCH]?: Watch };

let watchCount = 0;
/** While set, looking at a promise does not count as handling it. */
let quiet = false;

// Tables by watch id: cheaper than a Set here, and out of reach of a patched Set.prototype.
const rejected: Record<number, Watch> = Object.create(null);
const raceLosers: Record<number, Watch> = Object.create(null);

/** The tracked state of one promise. Fields are only declared, since setting one costs the engine an allocation. */
export class Watch {
  readonly id = ++watchCount;
  declare handled?: boolean;
  declare settled?: boolean;
  /** The promise lost a race, or only a loser waits for it. */
  declare abandoned?: boolean;
  /** The promise belongs to an async function or a `then` callback of the program. */
  declare isWork?: boolean;
  declare reason?: unknown;
  /** The value that the promise is waiting for. */
  declare awaited?: unknown;
  /** The inputs of the combinator that made the promise. */
  declare inputs?: unknown[];
  /** The source offset of the current `await`. */
  declare offset?: number;
  declare callId?: number;
  /** The `Promise.all` that this call reports to, and its index there. */
  declare join?: Join;
  declare index: number;

  on(value: unknown, offset?: number): unknown {
    this.awaited = value;
    this.offset = offset;
    return value;
  }

  settle(): void {
    this.settled = true;
    if (this.callId === undefined) this.awaited = this.inputs = undefined;
    if (this.isWork && !this.abandoned) work.unfinished--;
    if (raceLosers[this.id]) delete raceLosers[this.id];
  }

  reject(reason: unknown): void {
    this.settle();
    link.reword(reason);
    if (this.handled) return;
    this.reason = reason;
    rejected[this.id] = this;
  }
}

Object.setPrototypeOf(Watch.prototype, null);

/** How many async functions and `then` callbacks have yet to finish, the abandoned ones aside. */
export const work = { unfinished: 0 };

export function watchOf(value: unknown): Watch | undefined {
  return value instanceof NativePromise ? (value as Watched)[WATCH] : undefined;
}

export function attach<P>(promise: P, watch: Watch): P {
  (promise as Watched)[WATCH] = watch;
  return promise;
}

/** Listens to a promise without counting as its handler. */
export function observe(promise: unknown, onValue: () => void, onError: (reason: unknown) => void): void {
  quiet = true;
  try {
    apply(nativeThen, promise, [onValue, onError]);
  } finally {
    quiet = false;
  }
}

export function track<P>(promise: P, watch = new Watch()): P {
  if (!(promise instanceof NativePromise)) return promise;
  if (watch.isWork) work.unfinished++;
  observe(
    promise,
    () => watch.settle(),
    (reason) => watch.reject(reason),
  );
  return attach(promise, watch);
}

export function task<T>(body: (watch: Watch) => Promise<T>): Promise<T> {
  const watch = new Watch();
  watch.isWork = true;
  return track(body(watch), watch);
}

export function noteHandler(promise: Watched): void {
  const watch = quiet ? undefined : promise[WATCH];
  if (watch === undefined || watch.handled) return;
  watch.handled = true;
  if (watch.settled) delete rejected[watch.id];
}

/** Records the inputs of a settled race that are still pending. */
export function noteLosers(inputs: unknown[]): void {
  for (let i = 0; i < inputs.length; i++) {
    const loser = watchOf(inputs[i]);
    if (loser && !loser.settled) raceLosers[loser.id] = loser;
  }
}

export function firstUnhandled(): Watch | undefined {
  for (const id in rejected) return rejected[id];
  return undefined;
}

/** Marks the losers of settled races, and all that they wait for, and reports each host call among them. */
export function abandonLosers(onCall: (callId: number) => void): void {
  const pending: Watch[] = [];
  const seen: Record<number, true> = Object.create(null);
  const add = (watch: Watch | undefined): void => {
    if (!watch || watch.settled || seen[watch.id]) return;
    seen[watch.id] = true;
    pending[pending.length] = watch;
  };
  for (const id in raceLosers) add(raceLosers[id]);
  for (let i = 0; i < pending.length; i++) {
    const watch = pending[i] as Watch;
    if (watch.isWork && !watch.abandoned) work.unfinished--;
    watch.abandoned = true;
    if (watch.callId !== undefined) onCall(watch.callId);
    add(watchOf(watch.awaited));
    for (let j = 0; j < (watch.inputs?.length ?? 0); j++) add(watchOf(watch.inputs?.[j]));
  }
}

/** The innermost `await` that `watch` is stuck at. */
export function stuckOffset(watch: Watch | undefined): number | undefined {
  let offset: number | undefined;
  for (let hops = 0; watch && hops < 1000; hops++, watch = watchOf(watch.awaited)) offset = watch.offset ?? offset;
  return offset;
}
