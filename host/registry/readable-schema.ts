// A third-party schema may be cyclic or enormous. Such a schema is replaced by a permissive one before anything reads it.
import { isRecord, type JsonSchema, resolveLocalRef, type SchemaObject } from "../../guest-types/json-schema.js";
import { isStandardSchema } from "../../platform/schema/standard-schema.js";

const MAX_PARTS = 4000;
const MAX_DEPTH = 200;
const LOOSE: SchemaObject = {
  description: "This schema is too large, or refers to itself without end. It is not checked.",
};

/** Every object and list in a schema, or undefined if there are too many. */
function partsOf(schema: JsonSchema): object[] | undefined {
  const parts: object[] = [];
  const fits = (value: unknown, depth: number): boolean =>
    typeof value !== "object" ||
    value === null ||
    (depth > 0 && isStandardSchema(value)) ||
    (depth <= MAX_DEPTH &&
      parts.push(value) <= MAX_PARTS &&
      Object.values(value).every((item) => fits(item, depth + 1)));
  return fits(schema, 0) ? parts : undefined;
}

/** Whether a `$ref` leads back to itself without descending into the value. */
function hasRefCycle(root: JsonSchema, parts: object[]): boolean {
  const done = new Map<unknown, boolean>();
  function isOnCycle(schema: unknown): boolean {
    if (!isRecord(schema)) return false;
    if (done.has(schema)) return !done.get(schema);
    done.set(schema, false);
    const target = typeof schema.$ref === "string" ? resolveLocalRef(root, schema.$ref) : undefined;
    const next = [target, schema.allOf, schema.anyOf, schema.oneOf, schema.not, schema.if, schema.then, schema.else];
    const found = next.flat().some(isOnCycle);
    done.set(schema, true);
    return found;
  }
  return parts.some((part) => "$ref" in part && isOnCycle(part));
}

/** Why nothing may walk through this schema, with the fix. */
export function faultOfShape(schema: JsonSchema): string | undefined {
  const parts = partsOf(schema);
  if (!parts)
    return `it holds itself, or has over ${MAX_PARTS} objects and lists or ${MAX_DEPTH} levels. Name repeated parts with \`$ref\`.`;
  if (parts.some((part) => Object.values(part).some(isStandardSchema)))
    return "it holds a library's schemas in a plain object. Make the whole with that library, as in z.object({ … }).";
  try {
    return hasRefCycle(schema, parts)
      ? "a `$ref` leads back to itself without end. Put it inside a field or an item."
      : undefined;
  } catch {
    return "a `$ref` has a malformed percent escape. Write `%` as `%25`.";
  }
}

export function readableSchema(schema: JsonSchema): JsonSchema {
  return faultOfShape(schema) ? LOOSE : schema;
}
