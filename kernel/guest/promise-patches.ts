// Patches the built-ins that make or use promises, so that each promise gets a `Watch`.
import { Join } from "./join.js";
import { defineHidden } from "./link.js";
import { nativeThen, noteHandler, noteLosers, observe, task, track, Watch, watchOf } from "./promises.js";

const NativePromise = Promise;
const nativeResolve = Promise.resolve;
const { defineProperty } = Object;
const { from: arrayFrom } = Array;
const { apply, set } = Reflect;

type Callback = ((value: unknown) => unknown) | undefined | null;

function then(this: Promise<unknown>, onValue?: Callback, onError?: Callback): Promise<unknown> {
  const watch = new Watch();
  watch.isWork = true;
  watch.awaited = this;
  const follow = (callback: Callback) =>
    typeof callback === "function" ? (value: unknown) => watch.on(callback(value)) : callback;
  return track(apply(nativeThen, this, [follow(onValue), follow(onError)]), watch);
}

/** What a combinator does with each of its inputs needs no watch, and is far quicker on the built-ins. */
function unwatched<T>(combine: () => T): T {
  const { resolve, prototype } = NativePromise;
  const { then } = prototype;
  set(NativePromise, "resolve", nativeResolve);
  set(prototype, "then", nativeThen);
  try {
    return combine();
  } finally {
    set(NativePromise, "resolve", resolve);
    set(prototype, "then", then);
  }
}

function watchCombinator(name: "all" | "allSettled" | "race" | "any"): void {
  const native = NativePromise[name];
  const combinator = function (this: unknown, items: Iterable<unknown>): Promise<unknown> {
    // Anything that is not iterable is left to the built-in, which rejects.
    const inputs = typeof items?.[Symbol.iterator] === "function" ? arrayFrom(items) : undefined;
    const joinsCalls = name === "all" && this === NativePromise && watchOf(inputs?.[0])?.callId !== undefined;
    const promise: Promise<unknown> =
      inputs && joinsCalls ? new Join(inputs).promise : unwatched(() => apply(native, this, [inputs ?? items]));
    if (inputs && (name === "race" || name === "any")) {
      const onSettled = (): void => noteLosers(inputs);
      observe(promise, onSettled, onSettled);
    }
    const watch = new Watch();
    watch.inputs = inputs;
    return track(promise, watch);
  };
  defineHidden(NativePromise, { [name]: combinator });
}

/** Async generators are not instrumented, so this watches their promises if the program may call `next` itself. */
export function watchGenerators(): void {
  const generator = Object.getPrototypeOf(async function* () {}).prototype;
  for (const name of ["next", "return", "throw"]) {
    const native: (value: unknown) => Promise<unknown> = generator[name];
    defineHidden(generator, {
      [name](this: unknown, value: unknown) {
        return task(() => apply(native, this, [value]));
      },
    });
  }
}

export function watchPromises(): void {
  // Both `await` and `then` read a promise's constructor, so that read is the sign that it has a handler.
  defineProperty(NativePromise.prototype, "constructor", {
    configurable: true,
    get(this: Promise<unknown>) {
      noteHandler(this);
      return NativePromise;
    },
    set(this: object, value: unknown) {
      defineHidden(this, { constructor: value });
    },
  });
  defineHidden(NativePromise.prototype, { then });
  for (const name of ["all", "allSettled", "race", "any"] as const) watchCombinator(name);
  const { reject } = NativePromise;
  defineHidden(NativePromise, {
    resolve(this: unknown, value: unknown) {
      return watchOf(value) && this === NativePromise ? value : apply(nativeResolve, this, [value]);
    },
    reject(this: unknown, reason: unknown) {
      return track(apply(reject, this, [reason]));
    },
    try: (callback: (...args: unknown[]) => unknown, ...args: unknown[]) =>
      task(async (watch) => watch.on(apply(callback, undefined, args))),
    withResolvers() {
      const settlers = {};
      const promise = new NativePromise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
      return { promise: track(promise), ...settlers };
    },
  });
}
