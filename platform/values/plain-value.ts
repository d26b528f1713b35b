// This module also runs inside the guest, where a program may have replaced any built-in. So it holds on to
// the few that it needs, and uses index loops instead of array methods and iterators.
import { FabricError } from "../../guest-types/errors.js";
import { setOwn } from "../../guest-types/json-schema.js";
import { LIMITS, MiB } from "../../guest-types/limits.js";
import { noteKeys } from "./many-keys.js";

const { keys: ownKeys, getPrototypeOf } = Object;
const { isArray, from: arrayFrom } = Array;
const objectPrototype = Object.prototype;
export const BYTES_PER_NODE = 8;
/** Shorter keys are mostly shared by many records, and count as part of a node. */
export const FREE_KEY_CHARS = 64;

/** A place in the copy that is still to fill once a promise has settled. */
export interface PromisedSlot {
  promise: Promise<unknown>;
  fill(value: unknown): void;
}

type Holder = Record<string | number, unknown>;

/**
 * Copies values as JSON data that keeps their content, and measures them. It works in one go, however large the value:
 * its owner could change it between steps, and the copy would be of no state that it ever had.
 */
export class PlainCopier {
  /** A rough size of all that was copied. */
  bytes = 0;
  readonly promised: PromisedSlot[] = [];
  #ancestors: object[] = [];

  /** `onPromise` is called for each promise as it is found, which may be long before it is awaited. */
  constructor(private readonly onPromise?: (promise: Promise<unknown>) => void) {}

  copy(value: unknown): unknown {
    const holder: Holder = {};
    holder[0] = this.#copy(value, holder, 0, 0);
    return holder[0];
  }

  #copy(value: unknown, holder: Holder, key: string | number, depth: number): unknown {
    this.bytes += typeof value === "string" ? BYTES_PER_NODE + value.length : BYTES_PER_NODE;
    if (this.bytes > LIMITS.valueBytes) throw valueTooLarge();
    switch (typeof value) {
      case "string":
      case "boolean":
        return value;
      case "number":
        // This tests for a finite number without a built-in. Adding 0 turns -0 into 0.
        return value - value === 0 ? value + 0 : `${value}`;
      case "bigint":
        return `${value}`;
      case "object":
        return value === null ? null : this.#copyObject(value, holder, key, depth);
      default:
        return undefined;
    }
  }

  #copyObject(value: object, holder: Holder, key: string | number, depth: number): unknown {
    if (depth >= LIMITS.valueDepth) throw valueTooDeep();
    const ancestors = this.#ancestors;
    for (let i = 0; i < depth; i++) if (ancestors[i] === value) return "[Circular]";
    ancestors[depth] = value;
    if (isArray(value)) return this.#copyItems(value, depth);
    if (getPrototypeOf(value) !== objectPrototype || typeof (value as Holder).toJSON === "function") {
      if (value instanceof Promise) return this.#copyPromised(value, holder, key, depth);
      const content = contentOf(value);
      if (content !== value) return this.#copy(content, holder, key, depth + 1);
    }
    return this.#copyMembers(value as Holder, depth);
  }

  #copyItems(value: unknown[], depth: number): unknown[] {
    const items: unknown[] = [];
    for (let i = 0; i < value.length; i++)
      items[i] = this.#copy(value[i], items as unknown as Holder, i, depth + 1) ?? null;
    return items;
  }

  #copyMembers(value: Holder, depth: number): Holder {
    const record: Holder = {};
    const names = ownKeys(value);
    let hasAll = true;
    for (let i = 0; i < names.length; i++) {
      const name = names[i] as string;
      if (name.length > FREE_KEY_CHARS) this.bytes += name.length;
      const item = this.#copy(value[name], record, name, depth + 1);
      if (item !== undefined) setOwn(record, name, item);
      else hasAll = false;
    }
    if (hasAll && this.promised.length === 0) noteKeys(record, names);
    return record;
  }

  #copyPromised(promise: Promise<unknown>, holder: Holder, key: string | number, depth: number): null {
    const ancestors = arrayFrom({ length: depth + 1 }, (_, i) => this.#ancestors[i] as object);
    this.onPromise?.(promise);
    this.promised[this.promised.length] = {
      promise,
      fill: (value) => {
        this.#ancestors = ancestors;
        const item = this.#copy(value, holder, key, depth + 1);
        if (item !== undefined) setOwn(holder, `${key}`, item);
        else if (!isArray(holder)) delete holder[key];
      },
    };
    return null;
  }
}

/** The plain replacement for an object that is not a record or an array, or the object itself if it has none. */
export function contentOf(value: object): unknown {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (value instanceof Error) return { name: value.name, message: value.message };
  if (value instanceof RegExp) return `${value}`;
  if (value instanceof Map) return contentOfMap(value);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof Set || ArrayBuffer.isView(value)) return listOf(value as Iterable<unknown>);
  if (value instanceof String || value instanceof Number || value instanceof Boolean) return value.valueOf();
  const { toJSON, next } = value as Holder;
  if (typeof toJSON === "function") return toJSON.call(value);
  return typeof next === "function" && Symbol.iterator in value ? listOf(value as Iterable<unknown>) : value;
}

function contentOfMap(map: Map<unknown, unknown>): unknown {
  const record = {};
  for (const [key, item] of map) {
    if (typeof key !== "string") return arrayFrom(map);
    setOwn(record, key, item);
  }
  return record;
}

function listOf(items: Iterable<unknown>): unknown[] {
  return arrayFrom(items, (item, index) => {
    if (index * BYTES_PER_NODE > LIMITS.valueBytes) throw valueTooLarge();
    return item;
  });
}

export function valueTooLarge(): FabricError {
  return new FabricError("limit_exceeded", `The value is larger than the limit of ${LIMITS.valueBytes / MiB} MiB.`, {
    hint: "Pass less at a time, or keep the data in a file.",
  });
}

export function valueTooDeep(): FabricError {
  return new FabricError("limit_exceeded", `The value is nested too deep: the limit is ${LIMITS.valueDepth} levels.`, {
    hint: "Flatten it.",
  });
}

/** Copies `value` and awaits the promises inside it. The copy is boxed, so that it is never taken for a promise. */
export async function settledCopy(value: unknown, copier = new PlainCopier()): Promise<{ value?: unknown }> {
  const box = copier.copy({ value }) as { value?: unknown };
  for (let i = 0; i < copier.promised.length; i++) {
    const slot = copier.promised[i] as PromisedSlot;
    slot.fill(await slot.promise);
  }
  return box;
}
