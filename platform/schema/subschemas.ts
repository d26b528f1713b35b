import { isRecord, type JsonSchema, type SchemaObject } from "../../guest-types/json-schema.js";

const HOLDS_SCHEMAS =
  /^(?:(?:all|any|one)Of|not|if|then|else|contains|propertyNames|items|prefixItems|(?:additional|unevaluated)(?:Items|Properties))$/;
const HOLDS_NAMED_SCHEMAS = /^(?:properties|patternProperties|\$defs|definitions|dependentSchemas|dependencies)$/;

/** Copies a schema with `change` applied to it and to each subschema, inner ones first. */
export function mapSubschemas(root: JsonSchema, change: (part: SchemaObject) => SchemaObject): JsonSchema {
  const mapValues = (record: object, map: (value: unknown, key: string) => unknown): SchemaObject =>
    Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));
  function visit(part: unknown): unknown {
    if (Array.isArray(part)) return part.map(visit);
    if (!isRecord(part)) return part;
    const copy = mapValues(part, (value, key) => {
      if (HOLDS_NAMED_SCHEMAS.test(key) && isRecord(value)) return mapValues(value, visit);
      return HOLDS_SCHEMAS.test(key) ? visit(value) : value;
    });
    return change(copy);
  }
  return visit(root) as JsonSchema;
}
