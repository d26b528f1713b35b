// Schema generators list a field that has a default as required. A caller may leave it out, and the default is then sent.
import { type JsonSchema, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { admits, kindOf } from "./schema-kinds.js";
import { mapSubschemas } from "./subschemas.js";

/** The required fields of a shape that have a default of their own type. */
export function requiredDefaults(shape: SchemaObject, root: JsonSchema): [name: string, value: unknown][] {
  const required = new Set(Array.isArray(shape.required) ? shape.required : []);
  return propertiesOf(shape)
    .filter(([name, field]) => required.has(name) && field.default !== undefined)
    .filter(([, field]) => admits(field, root, kindOf(field.default)))
    .map(([name, field]) => [name, field.default]);
}

/** An input as callers see it. It is the same object if no required field has a default. */
export function withOptionalDefaults(input: JsonSchema): JsonSchema {
  let isChanged = false;
  const relaxed = mapSubschemas(input, (part) => {
    const filled = new Set(requiredDefaults(part, input).map(([name]) => name));
    if (filled.size === 0) return part;
    isChanged = true;
    return { ...part, required: part.required?.filter((name) => !filled.has(name)) };
  });
  return isChanged ? relaxed : input;
}
