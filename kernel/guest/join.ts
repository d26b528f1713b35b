// `Promise.all` over host calls. Each call reports here directly, which saves a promise and a job.
import { nativeThen, watchOf } from "./promises.js";

const NativePromise = Promise;
const nativeResolve = Promise.resolve;
const { apply } = Reflect;

export class Join {
  readonly promise: Promise<unknown[]>;
  readonly #values: unknown[] = [];
  #remaining: number;
  #resolve!: (values: unknown[]) => void;
  #reject!: (reason: unknown) => void;

  constructor(private readonly inputs: unknown[]) {
    this.#remaining = inputs.length;
    this.promise = new NativePromise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    for (let index = 0; index < inputs.length; index++) {
      this.#values[index] = undefined;
      const watch = watchOf(inputs[index]);
      if (watch?.callId === undefined || watch.settled || watch.join) this.#subscribe(index);
      else {
        watch.join = this;
        watch.index = index;
        watch.handled = true;
      }
    }
  }

  /** A failure and the last value still go through their promise, so that continuations run in the standard order. */
  report(index: number, value: unknown, failed: boolean): void {
    if (failed || this.#remaining === 1) this.#subscribe(index);
    else this.#fill(index, value);
  }

  #subscribe(index: number): void {
    const promise = apply(nativeResolve, NativePromise, [this.inputs[index]]);
    apply(nativeThen, promise, [(value: unknown) => this.#fill(index, value), this.#reject]);
  }

  #fill(index: number, value: unknown): void {
    this.#values[index] = value;
    if (--this.#remaining === 0) this.#resolve(this.#values);
  }
}
