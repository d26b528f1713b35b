// Two mistakes that the check cannot see behind `any` would otherwise give "[object Object]" or a bare
// "not a function": an envelope used as its text, and a promise used as its value.
import { defineHidden } from "./link.js";

const { defineProperty, setPrototypeOf } = Object;

function misusedEnvelope(use: string): TypeError {
  return new TypeError(`This result is an envelope { ok, output, details }, so it ${use}. Its text is in .output.`);
}

function missingAwait(): never {
  throw new TypeError(
    "A promise was used as its value. Put `await` before it, or `await Promise.all(...)` for a list.",
  );
}

const envelopePrototype = {};
for (const name of Object.getOwnPropertyNames(String.prototype)) {
  if (name in envelopePrototype || name === "length") continue;
  defineHidden(envelopePrototype, {
    [name]: () => {
      throw misusedEnvelope(`has no ${name}()`);
    },
  });
}
defineProperty(envelopePrototype, Symbol.iterator, {
  value: () => {
    throw misusedEnvelope("cannot be iterated");
  },
});
defineProperty(envelopePrototype, Symbol.toPrimitive, {
  value: () => {
    throw misusedEnvelope("is not a string");
  },
});
// A command that resolved without `settle` succeeded.
defineHidden(envelopePrototype, { exitCode: 0 });
// Undefined could pass for an empty stream.
for (const name of ["stdout", "stderr"]) {
  defineProperty(envelopePrototype, name, {
    get() {
      throw new TypeError(
        `This result has no ${name}, as when a command is replayed, runs in the background or is another extension's. Use .output.`,
      );
    },
    set(value) {
      defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
    },
  });
}

export function guardEnvelope(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { ok, output } = value as { ok?: unknown; output?: unknown };
  const isEnvelope = typeof ok === "boolean" && typeof output === "string" && "details" in value;
  return isEnvelope ? setPrototypeOf(value, envelopePrototype) : value;
}

export function guardPromises(): void {
  defineProperty(Promise.prototype, Symbol.toPrimitive, { value: missingAwait, configurable: true, writable: true });
  defineHidden(Promise.prototype, { toJSON: missingAwait });
}
