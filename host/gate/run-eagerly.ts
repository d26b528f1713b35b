/** Async code written as a generator: `yield* ready(x)` stands for `await x`, but does not pause for a plain value. */
export type Eager<Result = void> = Generator<Promise<unknown>, Result, unknown>;

export function* ready<Value>(value: Value | Promise<Value>): Eager<Value> {
  return value instanceof Promise ? ((yield value) as Value) : value;
}

/** Stays synchronous until the first real promise, so that handlers start in the order of their calls. */
export async function runEagerly<Result>(work: Eager<Result>): Promise<Result> {
  let step = work.next();
  while (!step.done) {
    let value: unknown;
    try {
      value = await step.value;
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next(value);
  }
  return step.value;
}
