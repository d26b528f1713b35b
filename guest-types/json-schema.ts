/** The JSON Schema keywords that Fabric reads itself. The validator reads all the others. */
export interface SchemaObject {
  $schema?: string;
  $ref?: string;
  type?: string | readonly string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: readonly unknown[];
  properties?: Record<string, JsonSchema>;
  patternProperties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema;
  unevaluatedProperties?: JsonSchema;
  required?: readonly string[];
  items?: JsonSchema | readonly JsonSchema[];
  prefixItems?: readonly JsonSchema[];
  additionalItems?: JsonSchema;
  minItems?: number;
  allOf?: readonly JsonSchema[];
  anyOf?: readonly JsonSchema[];
  oneOf?: readonly JsonSchema[];
  /** Other names for this property. */
  "x-aliases"?: readonly string[];
  /** Other names for this numeric property in other units, each with the factor that converts it. */
  "x-units"?: Record<string, number>;
  /** Other spellings of this property's values. */
  "x-value-aliases"?: Record<string, string>;
  /** The fields of one item of this array may stand directly beside the array's siblings. */
  "x-inline"?: boolean;
  /** This result is a text with one item on each line. */
  "x-lines"?: boolean;
  /** This string names an action. */
  "x-action-ref"?: boolean;
  /** The text must be an absolute http or https URL. */
  "x-http-url"?: boolean;
  /** The TypeScript type of a function for this field. A text field gets its source; the guest tests an untyped `when`. */
  "x-function"?: string;
  [keyword: string]: unknown;
}

export type JsonSchema = SchemaObject | boolean;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Sets an own property, even one named `__proto__`. */
export function setOwn(target: object, key: string, value: unknown): void {
  if (key === "__proto__") {
    Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });
  } else (target as Record<string, unknown>)[key] = value;
}

/** The schema that a `#/...` reference names. Other references are never fetched. */
export function resolveLocalRef(root: JsonSchema, ref: string): JsonSchema | undefined {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  let target: unknown = root;
  for (const token of ref.split("/").slice(1)) {
    const key = decodeURIComponent(token).replaceAll("~1", "/").replaceAll("~0", "~");
    target = Object.hasOwn(Object(target), key) ? (target as Record<string, unknown>)[key] : undefined;
  }
  return isRecord(target) || typeof target === "boolean" ? target : undefined;
}

/** A schema's declared properties, leaving out those that are only `true` or `false`. */
export function propertiesOf(schema: JsonSchema | undefined): [string, SchemaObject][] {
  const properties = isRecord(schema) && isRecord(schema.properties) ? schema.properties : {};
  return Object.entries(properties).filter((entry): entry is [string, SchemaObject] => isRecord(entry[1]));
}

/** The array property marked `x-inline`, with the schema of its items. */
export function inlineArrayOf(schema: JsonSchema): { key: string; item: SchemaObject } | undefined {
  const found = propertiesOf(schema).find(([, property]) => property["x-inline"]);
  return found && isRecord(found[1].items) ? { key: found[0], item: found[1].items } : undefined;
}

const ANNOTATIONS = /^x-(?:aliases|units|value-aliases|inline|action-ref|narrows|function)$/;

/** A schema as its readers need it. The other spellings that are tolerated would only cost them tokens. */
export function withoutAnnotations(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema, (key, value) => (ANNOTATIONS.test(key) ? undefined : value)));
}
