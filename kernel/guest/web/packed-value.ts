// The form in which YAML and TOML values pass between a guest and its worker: a tree of plain data, and a list of
// the places in it that stand for something else. Both sides use this module.
import { setOwn } from "../../../guest-types/json-schema.js";
import { LIMITS, MiB } from "../../../guest-types/limits.js";
import { BYTES_PER_NODE, contentOf } from "../../../platform/values/plain-value.js";
import { TomlDate } from "./toml-date.js";

/** Half the general limit leaves room for the messages that wrap a packed value. */
export const MAX_DEPTH = LIMITS.valueDepth / 2;

type Key = string | number;
type Container = Record<Key, unknown>;

/** A YAML node with an application's own tag, such as `!Ref Bucket`. Its one key is the tag. */
export class Tagged {
  [tag: string]: unknown;

  constructor(tag: string, content: unknown) {
    setOwn(this, tag, content);
  }
}

const REVIVERS = {
  bigint: (text: string) => BigInt(text),
  date: (text: string) => new TomlDate(text),
  tagged: (record: object) => Object.setPrototypeOf(record, Tagged.prototype),
};

export interface Packed {
  value: unknown;
  specials: [kind: keyof typeof REVIVERS, path: Key[]][];
}

/** A part that occurs twice is copied twice, so the size is checked on the way: YAML aliases can multiply it. */
export function pack(root: unknown): Packed {
  const specials: Packed["specials"] = [];
  const path: Key[] = ["value"];
  const ancestors = new Set<object>();
  let bytes = 0;

  function special(kind: keyof typeof REVIVERS, plain: unknown): unknown {
    specials.push([kind, [...path]]);
    bytes += BYTES_PER_NODE * path.length;
    return plain;
  }

  function member(key: Key, value: unknown): unknown {
    path.push(key);
    const item = copy(value);
    path.pop();
    return item;
  }

  function copyObject(value: object): unknown {
    if (Array.isArray(value)) return Array.from(value, (item, index) => member(index, item) ?? null);
    if (value instanceof Date) return special("date", copy(value.toISOString()));
    if (value instanceof Map && [...value.keys()].every((key) => typeof key !== "object"))
      return copyObject(Object.fromEntries(value));
    const content = contentOf(value);
    if (content !== value) return copy(content);
    const record = {};
    for (const key of Object.keys(value)) {
      bytes += key.length;
      const item = member(key, (value as Container)[key]);
      if (item !== undefined) setOwn(record, key, item);
    }
    return value instanceof Tagged ? special("tagged", record) : record;
  }

  function copy(value: unknown): unknown {
    bytes += BYTES_PER_NODE + (typeof value === "string" ? value.length : 0);
    if (bytes > LIMITS.valueBytes)
      throw new RangeError(`The value, with its aliases expanded, is larger than ${LIMITS.valueBytes / MiB} MiB.`);
    if (typeof value === "bigint") return special("bigint", copy(`${value}`));
    if (typeof value === "function" || typeof value === "symbol") return undefined;
    if (typeof value !== "object" || value === null) return value;
    if (ancestors.has(value)) throw new TypeError(`The value contains itself, at ${path.slice(1).join(".")}.`);
    if (ancestors.size > MAX_DEPTH) throw new RangeError(`The value is nested over ${MAX_DEPTH} levels deep.`);
    ancestors.add(value);
    const plain = copyObject(value);
    ancestors.delete(value);
    return plain;
  }

  return { value: copy(root), specials };
}

/** Works in place, so it costs nothing for a value that is all plain data. */
export function unpack(packed: Packed): unknown {
  for (const [kind, path] of packed.specials) {
    const key = path.pop() as Key;
    const container = path.reduce((parent, step) => parent[step] as Container, packed as unknown as Container);
    container[key] = REVIVERS[kind](container[key] as never);
  }
  return packed.value;
}
