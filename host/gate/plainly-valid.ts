// Loading ajv and compiling a first schema takes 25 ms, and most values are small, valid, and held to a few common keywords.
import { isRecord, type JsonSchema, type SchemaObject } from "../../guest-types/json-schema.js";

/** Beyond this, compiled code is quicker. */
const MAX_VISITS = 1000;
const ANNOTATION = /^(?:description|title|default|examples|format|\$schema|x-.*)$/;

type Fits = (schema: unknown, value: unknown) => boolean;

function isOfType(value: unknown, type: unknown): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}

function has(record: Record<string, unknown>, key: string): boolean {
  return Object.hasOwn(record, key) && record[key] !== undefined;
}

/** Ajv passes over a declared `__proto__`. */
function declares({ properties }: SchemaObject, key: string): boolean {
  return key !== "__proto__" && isRecord(properties) && Object.hasOwn(properties, key);
}

function holds(keyword: string, schema: SchemaObject, value: unknown, fits: Fits): boolean {
  const rule = schema[keyword];
  const bound = typeof rule === "number" ? rule : Number.NaN;
  switch (keyword) {
    case "type":
      return Array.isArray(rule) ? rule.some((type) => isOfType(value, type)) : isOfType(value, rule);
    case "required":
      return isRecord(value) && Array.isArray(rule) && rule.every((key) => has(value, key));
    case "properties":
      return (
        isRecord(value) &&
        isRecord(rule) &&
        Object.keys(rule).every((key) => !has(value, key) || fits(rule[key], value[key]))
      );
    case "additionalProperties":
      return isRecord(value) && Object.keys(value).every((key) => declares(schema, key) || fits(rule, value[key]));
    case "patternProperties":
      // Every key is taken to match every pattern.
      return (
        isRecord(value) &&
        isRecord(rule) &&
        Object.values(rule).every((each) => Object.values(value).every((item) => fits(each, item)))
      );
    case "const":
      return value === rule;
    case "enum":
      return Array.isArray(rule) && rule.some((choice) => choice === value);
    case "anyOf":
      return Array.isArray(rule) && rule.some((branch) => fits(branch, value));
    case "minimum":
      return typeof value === "number" && value >= bound;
    case "exclusiveMinimum":
      return typeof value === "number" && value > bound;
    case "maximum":
      return typeof value === "number" && value <= bound;
    case "minLength":
      // A character may take two units.
      return typeof value === "string" && Math.ceil(value.length / 2) >= bound;
    case "maxLength":
      return typeof value === "string" && value.length <= bound;
    case "minItems":
      return Array.isArray(value) && value.length >= bound;
    case "maxItems":
      return Array.isArray(value) && value.length <= bound;
    case "items":
      return Array.isArray(value) && value.findIndex((item) => !fits(rule, item)) < 0;
    default:
      return ANNOTATION.test(keyword);
  }
}

/**
 * True only if ajv would accept the value. False says nothing: it is also the answer for any keyword that is not read here.
 * `excuses` may let a part of the value pass unread.
 */
export function isPlainlyValid(
  root: JsonSchema,
  whole: unknown,
  excuses?: (schema: SchemaObject, part: unknown) => boolean,
): boolean {
  let visits = 0;
  const fits: Fits = (schema, value) => {
    if (++visits > MAX_VISITS) return false;
    if (!isRecord(schema)) return schema === true;
    if (excuses?.(schema, value)) return true;
    for (const keyword in schema) if (!holds(keyword, schema, value, fits)) return false;
    return true;
  };
  return fits(root, whole);
}
