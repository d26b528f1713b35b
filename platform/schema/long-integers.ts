// An integer past 2^53 crosses between a program and the host as a string of its digits.
import { isRecord, type JsonSchema } from "../../guest-types/json-schema.js";
import { type Violation, violationsOf } from "./validate.js";

/** A number holds any decimal of this many significant digits. */
const EXACT_DIGITS = 15;
const FRACTION = 0.5;

export function isLongInteger(value: unknown): value is string {
  return typeof value === "string" && /^-?[1-9]\d{15,}$/.test(value) && !Number.isSafeInteger(Number(value));
}

function mayBeRounded(value: unknown): boolean {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return false;
  return Number(value.toPrecision(EXACT_DIGITS)) !== value;
}

function mapLeaves(value: unknown, map: (leaf: unknown, pointer: string) => unknown, pointer = ""): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, map, `${pointer}/${index}`));
  if (!isRecord(value)) return map(value, pointer);
  const below = (key: string): string => `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, map, below(key))]));
}

function someLeaf(value: unknown, test: (leaf: unknown) => boolean): boolean {
  if (typeof value !== "object" || value === null) return test(value);
  return Object.values(value).some((item) => someLeaf(item, test));
}

/** Converts each long integer that stands where the schema takes a number and no string. `value` is not changed. */
export function convertLongIntegers(schema: JsonSchema, value: unknown, convert: (digits: string) => unknown): unknown {
  if (!someLeaf(value, isLongInteger)) return value;
  const places = (violationsOf(schema, value) ?? []).filter(
    ({ keyword, params, data }) => keyword === "type" && /integer|number/.test(params.type) && isLongInteger(data),
  );
  const pointers = new Set(places.map(({ instancePath }) => instancePath));
  return mapLeaves(value, (leaf, pointer) => (pointers.has(pointer) ? convert(leaf as string) : leaf));
}

/** Validates a value in which long integers count as numbers. A rounded number is no integer, since it would be another id. */
export function violationsWithLongIntegers(schema: JsonSchema, value: unknown): Violation[] | undefined {
  const violations = violationsOf(schema, convertLongIntegers(schema, value, Number));
  if (violations || !someLeaf(value, mayBeRounded)) return violations;
  // A fraction in the number's place shows whether the schema wants an integer there.
  const probe = mapLeaves(value, (leaf) => (mayBeRounded(leaf) ? FRACTION : leaf));
  const message = "is past 2^53, where a number loses digits: give it as a BigInt or as a string";
  const rounded = (violationsOf(schema, probe) ?? [])
    .filter(({ keyword, params, data }) => keyword === "type" && /integer/.test(params.type) && data === FRACTION)
    .map((violation) => ({ ...violation, message }));
  return rounded.length > 0 ? rounded : undefined;
}
