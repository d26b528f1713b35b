import { type ObjectOptions, type TObject, type TProperties, type TUnsafe, Type } from "@sinclair/typebox";
import type { SchemaObject } from "./json-schema.js";

/** A closed object: an unknown key is an error, never ignored. */
export function Fields<Properties extends TProperties>(
  properties: Properties,
  options: ObjectOptions = {},
): TObject<Properties> {
  return Type.Object(properties, { additionalProperties: false, ...options });
}

/** One of a few strings, as a plain `enum`, which every model provider accepts. */
export function Choice<const Values extends readonly string[]>(
  values: Values,
  options: SchemaObject = {},
): TUnsafe<Values[number]> {
  return Type.Unsafe<Values[number]>({ type: "string", enum: values, ...options });
}

export function Flag(description: string, aliases?: readonly string[]) {
  return Type.Optional(Type.Boolean({ description, ...(aliases && { "x-aliases": aliases }) }));
}

export function Limit(description: string) {
  return Type.Optional(Type.Integer({ minimum: 1, description, "x-aliases": ["max", "maxResults"] }));
}
