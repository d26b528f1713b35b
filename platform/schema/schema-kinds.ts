// Tells which JSON types a schema may accept. The answers err towards "yes", so that no repair touches a valid value.
import { isRecord, type JsonSchema, resolveLocalRef, type SchemaObject } from "../../guest-types/json-schema.js";

export type Kind = "null" | "boolean" | "number" | "string" | "array" | "object";

const MAX_DEPTH = 8;

export function kindOf(value: unknown): Kind {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : (typeof value as Kind);
}

export function admits(schema: JsonSchema | undefined, root: JsonSchema, kind: Kind, depth = 0): boolean {
  if (!isRecord(schema) || depth > MAX_DEPTH) return schema !== false;
  const inner = (branch: JsonSchema | undefined): boolean => admits(branch, root, kind, depth + 1);
  const some = (branches: unknown): boolean => !Array.isArray(branches) || branches.some(inner);
  const types =
    schema.type === undefined ? undefined : [schema.type].flat().map((type) => (type === "integer" ? "number" : type));
  const values = "const" in schema ? [schema.const] : schema.enum;
  return (
    (!types || types.includes(kind) || (kind === "null" && schema.nullable === true)) &&
    (!Array.isArray(values) || values.some((value) => kindOf(value) === kind)) &&
    (typeof schema.$ref !== "string" || inner(resolveLocalRef(root, schema.$ref))) &&
    (!Array.isArray(schema.allOf) || schema.allOf.every(inner)) &&
    some(schema.anyOf) &&
    some(schema.oneOf)
  );
}

/** The one part of a schema that describes values of this kind, seen through references and unions. */
export function shapeFor(
  schema: JsonSchema | undefined,
  root: JsonSchema,
  kind: Kind,
  depth = 0,
): SchemaObject | undefined {
  if (!isRecord(schema) || depth > MAX_DEPTH) return undefined;
  if (schema.properties || schema.items || schema.enum) return schema;
  if (typeof schema.$ref === "string") return shapeFor(resolveLocalRef(root, schema.$ref), root, kind, depth + 1);
  const branches = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (!Array.isArray(branches)) return schema;
  const fitting = branches.filter((branch) => admits(branch, root, kind));
  return fitting.length === 1 ? shapeFor(fitting[0], root, kind, depth + 1) : undefined;
}
