import { callBuiltin } from "./call-builtin.js";

const { getPrototypeOf } = Object;
const typeErrorPrototype = TypeError.prototype;
/** QuickJS gives these errors no code or field, so only their text identifies them. */
const UNNAMED =
  /^(?:not a function|(?:.* is )?not a constructor|value is not iterable|.*'Symbol\.(?:asyncI|i)terator' of \w+)$/;
const reworded = new WeakSet<object>();

/** Makes the engine's "not a function" and its like name the expression, as Node's do. */
export function nameExpression(thrown: unknown): void {
  try {
    if (!thrown || getPrototypeOf(thrown) !== typeErrorPrototype) return;
    const error = thrown as TypeError;
    if (!UNNAMED.test(error.message) || reworded.has(error)) return;
    reworded.add(error);
    error.message = callBuiltin("reword", error.message, `${error.stack}`) ?? error.message;
  } catch {
    // The program's own error matters more than its wording.
  }
}
