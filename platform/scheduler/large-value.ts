// Takes JSON data apart, so that no single step of work on a large value takes long.
import { setOwn } from "../../guest-types/json-schema.js";
import { KiB } from "../../guest-types/limits.js";
import { keysOf } from "../values/many-keys.js";
import type { Steps } from "./steps.js";
import { chunksOf } from "./text-chunks.js";

/** About a millisecond's work. Weight is characters, plus what a node costs beside them. */
export const LIGHT_WEIGHT = 256 * KiB;
const NODE_WEIGHT = 32;

type Members = Record<string, unknown>;

/** It stops counting once past `most`. */
export function weightOf(value: unknown, most = LIGHT_WEIGHT): number {
  if (typeof value === "string") return NODE_WEIGHT + value.length;
  let weight = NODE_WEIGHT;
  if (typeof value !== "object" || value === null) return weight;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length && weight <= most; i++) weight += weightOf(value[i], most - weight);
    return weight;
  }
  for (const key of keysOf(value)) {
    if (weight > most) break;
    weight += key.length + weightOf((value as Members)[key], most - weight);
  }
  return weight;
}

export function isLight(value: unknown): boolean {
  return weightOf(value) <= LIGHT_WEIGHT;
}

/** Neighbouring members as a light array or record of their own, or one member that is too heavy for that. */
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
  let [from, total] = [0, 0];
  for (let at = 0; at < length; at++) {
    const key = keys?.[at] ?? at;
    const member = (container as Members)[key];
    if (keys && member === undefined) {
      if (at > from) yield between(from, at);
      [from, total] = [at + 1, 0];
      continue;
    }
    const weight = weightOf(member) + (keys?.[at]?.length ?? 0);
    if (total + weight > LIGHT_WEIGHT && at > from) {
      yield between(from, at);
      [from, total] = [at, 0];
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

/** For a value that is known to be light. */
export function copyOf<Value>(value: Value): Value {
  if (!isContainer(value)) return value;
  if (Array.isArray(value)) return value.map(copyOf) as Value;
  const copy = {};
  for (const key of Object.keys(value)) setOwn(copy, key, copyOf((value as Members)[key]));
  return copy as Value;
}

/** Nothing may change the value until this is done. */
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
  for (const slice of chunksOf(text)) yield JSON.stringify(slice).slice(1, -1);
  yield '"';
}

/** How to write JSON: a light value whole, a long string in slices, and the members of a large record in which order. */
export interface JsonFormat {
  light(value: unknown): string;
  long(text: string): Iterable<string>;
  sortKeys?(keys: string[]): Steps<string[]>;
}

/** A value's text, a little at a time. */
export function* jsonChunksOf(value: unknown, notation: JsonFormat): Generator<string> {
  if (isLight(value)) return yield notation.light(value);
  if (typeof value === "string") return yield* notation.long(value);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  let comma = "";
  yield open as string;
  const keys = Array.isArray(value) ? undefined : keysOf(value as object);
  const arranging = keys && notation.sortKeys?.(keys);
  let step = arranging?.next();
  for (; step && !step.done; step = arranging?.next()) yield "";
  for (const part of partsOf(value as object, step?.value ?? keys)) {
    if ("light" in part) yield comma + notation.light(part.light).slice(1, -1);
    else {
      yield typeof part.key === "string" ? `${comma}${JSON.stringify(part.key)}:` : comma;
      yield* jsonChunksOf(part.heavy, notation);
    }
    comma = ",";
  }
  yield close as string;
}
