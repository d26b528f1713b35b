// Splits JSON data into parts, so that no single step of work on a large value takes long.
import { setOwn } from "../../guest-types/json-schema.js";
import { KiB } from "../../guest-types/limits.js";
import { keysOf } from "../values/many-keys.js";
import type { Steps } from "./steps.js";
import { chunksOf } from "./text-chunks.js";

/** A light value takes at limit about a millisecond to process. A value's weight is its characters plus a cost for each node. */
export const LIGHT_WEIGHT = 256 * KiB;
const NODE_WEIGHT = 32;

type Members = Record<string, unknown>;

/** Counting stops once the weight passes `limit`. */
export function weightOf(value: unknown, limit = LIGHT_WEIGHT): number {
  if (typeof value === "string") return NODE_WEIGHT + value.length;
  let weight = NODE_WEIGHT;
  if (typeof value !== "object" || value === null) return weight;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length && weight <= limit; i++) weight += weightOf(value[i], limit - weight);
    return weight;
  }
  for (const key of keysOf(value)) {
    if (weight > limit) break;
    weight += key.length + weightOf((value as Members)[key], limit - weight);
  }
  return weight;
}

export function isLight(value: unknown): boolean {
  return weightOf(value) <= LIGHT_WEIGHT;
}

/** Adjacent members gathered into a light array or record, or a single member that is heavy by itself. */
export type Part = { light: object } | { key: string | number; heavy: unknown };

export function* partsOf(
  container: object,
  keys = Array.isArray(container) ? undefined : keysOf(container),
): Generator<Part> {
  const { length } = keys ?? (container as unknown[]);
  const between = (from: number, to: number): Part => {
    if (!keys) return { light: (container as unknown[]).slice(from, to) };
    const light = {};
    for (const key of keys.slice(from, to)) setOwn(light, key, (container as Members)[key]);
    return { light };
  };
  let from = 0;
  let total = 0;
  for (let at = 0; at < length; at++) {
    const key = keys?.[at] ?? at;
    const member = (container as Members)[key];
    if (keys && member === undefined) {
      if (at > from) yield between(from, at);
      from = at + 1;
      total = 0;
      continue;
    }
    const weight = weightOf(member) + (keys?.[at]?.length ?? 0);
    if (total + weight > LIGHT_WEIGHT && at > from) {
      yield between(from, at);
      from = at;
      total = 0;
    }
    if (weight <= LIGHT_WEIGHT) total += weight;
    else {
      yield { key, heavy: member };
      from = at + 1;
    }
  }
  if (from < length) yield between(from, length);
}

function isContainer(value: unknown): value is object {
  return (
    typeof value === "object" &&
    value !== null &&
    (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype)
  );
}

/** A synchronous deep copy, for a value that is known to be light. */
export function copyOf<Value>(value: Value): Value {
  if (!isContainer(value)) return value;
  if (Array.isArray(value)) return value.map(copyOf) as Value;
  const copy = {};
  for (const key of Object.keys(value)) setOwn(copy, key, copyOf((value as Members)[key]));
  return copy as Value;
}

/** A deep copy in steps. Nothing may change the value until the copy is done. */
export function* copied<Value>(value: Value): Steps<Value> {
  if (!isContainer(value) || isLight(value)) return copyOf(value);
  const copy = Array.isArray(value) ? [] : {};
  for (const part of partsOf(value)) {
    if (!("light" in part)) setOwn(copy, `${part.key}`, yield* copied(part.heavy));
    else if (Array.isArray(copy)) for (const item of part.light as unknown[]) copy.push(copyOf(item));
    else for (const [key, member] of Object.entries(part.light)) setOwn(copy, key, copyOf(member));
    yield;
  }
  return copy as Value;
}

export function* quotedChunksOf(text: string): Generator<string> {
  yield '"';
  for (const chunk of chunksOf(text)) yield JSON.stringify(chunk).slice(1, -1);
  yield '"';
}

/** How to write JSON: a light value whole, a long string in chunks, and optionally the order of a large record's keys. */
export interface JsonFormat {
  light(value: unknown): string;
  long(text: string): Iterable<string>;
  sortKeys?(keys: string[]): Steps<string[]>;
}

/** Serializes a value in chunks. An empty chunk only lets the caller pause. */
export function* jsonChunksOf(value: unknown, format: JsonFormat): Generator<string> {
  if (isLight(value)) return yield format.light(value);
  if (typeof value === "string") return yield* format.long(value);
  let comma = "";
  yield Array.isArray(value) ? "[" : "{";
  const keys = Array.isArray(value) ? undefined : keysOf(value as object);
  const sorting = keys && format.sortKeys?.(keys);
  let step = sorting?.next();
  for (; step && !step.done; step = sorting?.next()) yield "";
  for (const part of partsOf(value as object, step?.value ?? keys)) {
    if ("light" in part) yield comma + format.light(part.light).slice(1, -1);
    else {
      yield typeof part.key === "string" ? `${comma}${JSON.stringify(part.key)}:` : comma;
      yield* jsonChunksOf(part.heavy, format);
    }
    comma = ",";
  }
  yield keys ? "}" : "]";
}
