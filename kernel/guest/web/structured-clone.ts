import { setOwn } from "../../../guest-types/json-schema.js";
import { domError } from "./dom-error.js";

const ERROR_TYPES = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

export function structuredClone(root: unknown): unknown {
  const copies = new Map<unknown, unknown>();

  /** A copy of the kinds that hold no other values; undefined for the rest. */
  function leaf(value: object): object | undefined {
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof Boolean || value instanceof Number || value instanceof String) return Object(value.valueOf());
    if (!ArrayBuffer.isView(value)) return undefined;
    // A subclass, such as Buffer, is cloned as the built-in kind.
    const kind: string = (value as Uint8Array)[Symbol.toStringTag];
    const View: new (buffer: unknown, offset: number, length: number) => object = Reflect.get(globalThis, kind);
    return new View(clone(value.buffer), value.byteOffset, (value as Uint8Array).length ?? value.byteLength);
  }

  function clone(value: unknown): unknown {
    if (typeof value === "function" || typeof value === "symbol")
      throw domError("DataCloneError", `${String(value)} could not be cloned.`);
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Promise || value instanceof WeakMap || value instanceof WeakSet) {
      throw domError("DataCloneError", `#<${value[Symbol.toStringTag]}> could not be cloned.`);
    }
    const keep = <Copy>(copy: Copy): Copy => {
      copies.set(value, copy);
      return copy;
    };
    const simple = leaf(value);
    if (simple) return keep(simple);
    if (value instanceof Map) {
      const copy = keep(new Map());
      for (const [key, item] of value) copy.set(clone(key), clone(item));
      return copy;
    }
    if (value instanceof Set) {
      const copy = keep(new Set());
      for (const item of value) copy.add(clone(item));
      return copy;
    }
    if (value instanceof Error) {
      const copy = keep(new (ERROR_TYPES.find(({ name }) => name === value.name) ?? Error)(value.message));
      copy.stack = value.stack;
      if ("cause" in value) Object.defineProperty(copy, "cause", { value: clone(value.cause), writable: true });
      return copy;
    }
    const copy = keep(Array.isArray(value) ? new Array(value.length) : {});
    for (const [key, item] of Object.entries(value)) setOwn(copy, key, clone(item));
    return copy;
  }

  return clone(root);
}
