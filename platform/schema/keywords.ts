// The keywords that ajv gets wrong, is too slow at, or refuses in their older form, and one of our own.
import type { Ajv, AnySchemaObject, FuncKeywordDefinition } from "ajv";
import { isRecord } from "../../guest-types/json-schema.js";
import { isHttpUrl } from "../http/url.js";

type Keyword = FuncKeywordDefinition & { keyword: string };

/** Ajv's version rejects 0.3 as a multiple of 0.1 (https://github.com/ajv-validator/ajv/issues/652). */
const MULTIPLE_OF: Keyword = {
  keyword: "multipleOf",
  type: "number",
  error: { message: ({ schema }) => `must be a multiple of ${schema}` },
  validate(step: number, value: number) {
    if (Number.isInteger(step) && Number.isInteger(value)) return value % step === 0;
    // A quotient's rounding error grows with its size.
    const quotient = value / step;
    return Math.abs(Math.round(quotient) - quotient) < Math.max(1e-9, Math.abs(quotient) * 2 * Number.EPSILON);
  },
};

function withSortedKeys(_: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Ajv's version compares objects pair by pair, in quadratic time. */
const UNIQUE_ITEMS: Keyword = {
  keyword: "uniqueItems",
  type: "array",
  error: { message: "must NOT have duplicate items" },
  validate: (isEnabled: unknown, items: unknown[]) =>
    isEnabled !== true || new Set(items.map((item) => JSON.stringify(item, withSortedKeys))).size === items.length,
};

/** In draft 4 and OpenAPI 3.0 an exclusive keyword is a flag on the plain bound, and in later drafts a bound of its own. */
function exclusive(keyword: string, plain: string, sign: "<" | ">"): Keyword {
  const boundOf = (given: unknown, parent?: AnySchemaObject): unknown => (given === true ? parent?.[plain] : given);
  return {
    keyword,
    type: "number",
    error: { message: ({ schema, parentSchema }) => `must be ${sign} ${boundOf(schema, parentSchema)}` },
    validate(given: unknown, value: number, parent?: AnySchemaObject) {
      const bound = boundOf(given, parent);
      return typeof bound !== "number" || (sign === "<" ? value < bound : value > bound);
    },
  };
}

export const HTTP_URL: Keyword = {
  keyword: "x-http-url",
  type: "string",
  error: {
    message:
      'must be an absolute http or https URL without a user name, such as "https://example.com/a" (a file is read with pi.read, and credentials go in a header)',
  },
  validate: (_: unknown, text: string) => isHttpUrl(text),
};

const KEYWORDS = [
  HTTP_URL,
  MULTIPLE_OF,
  UNIQUE_ITEMS,
  exclusive("exclusiveMinimum", "minimum", ">"),
  exclusive("exclusiveMaximum", "maximum", "<"),
];

export function withOwnKeywords(ajv: Ajv): Ajv {
  for (const definition of KEYWORDS) ajv.removeKeyword(definition.keyword).addKeyword({ ...definition, errors: false });
  // `id` is draft 4's name for `$id`. Ajv defines it only to throw an error.
  return ajv.removeKeyword("id");
}

/** Drops the invalid keywords that schema generators emit. Ajv refuses a whole schema for any one of them. */
export function withoutStrayKeywords(schema: object): AnySchemaObject {
  const text = JSON.stringify(schema, function (this: AnySchemaObject, key: string, value: unknown) {
    const isStray =
      (key === "required" && typeof value === "boolean") ||
      (key === "nullable" && typeof value === "boolean" && this.type === undefined) ||
      (key === "enum" && Array.isArray(value) && value.length === 0);
    return isStray ? undefined : value;
  });
  return JSON.parse(text);
}
