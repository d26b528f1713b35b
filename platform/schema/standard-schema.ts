// Reads the schemas of libraries that follow https://standardschema.dev.
import type { StandardSchema } from "../../guest-types/action.js";
import type { JsonSchema, SchemaObject } from "../../guest-types/json-schema.js";
import { type Side, shapeOf } from "./library-shapes.js";
import { mapSubschemas } from "./subschemas.js";

interface Issue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}

export type Parsed = { value?: unknown; issues?: readonly Issue[] };
export type Parse = (value: unknown) => Parsed | Promise<Parsed>;

interface Properties {
  vendor: string;
  validate?: Parse;
  jsonSchema?: Record<Side, (options: { target: string; libraryOptions?: object }) => SchemaObject>;
}

/** valibot's converter does not tell an object that keeps other keys from one that drops them. */
function openIfLoose(part: { valibotSchema: { type: string }; jsonSchema: object }): object | undefined {
  return part.valibotSchema.type === "loose_object" ? { ...part.jsonSchema, additionalProperties: true } : undefined;
}

/** By default these libraries throw for a part that JSON Schema cannot express, such as a refinement or a transform. */
const LIBRARY_OPTIONS = new Map<string, object>([
  ["zod", { unrepresentable: "any" }],
  ["valibot", { errorMode: "ignore", overrideSchema: openIfLoose }],
  ["arktype", { fallback: ({ base }: { base: unknown }) => base }],
]);

/** A library may trim a text before it tests these, and a pattern loses its flags in JSON Schema. */
const TEXT_RULES = ["pattern", "minLength", "maxLength"];

const standardOf = (schema: unknown): Properties | undefined => Object(schema)["~standard"];

export function isStandardSchema(schema: unknown): schema is StandardSchema {
  const { validate, jsonSchema } = standardOf(schema) ?? {};
  return typeof validate === "function" || typeof jsonSchema?.input === "function";
}

export function parserOf(schema: unknown): Parse | undefined {
  const standard = standardOf(schema);
  return typeof standard?.validate === "function" ? standard.validate.bind(standard) : undefined;
}

/** Leaves the rules on texts to the library, and keeps them as documentation. */
function withTextRulesAsNotes(part: SchemaObject): SchemaObject {
  const rules = TEXT_RULES.filter((rule) => rule in part);
  const notes = part.format ? [] : rules.map((rule) => `@${rule} ${JSON.stringify(part[rule])}`);
  for (const rule of rules) delete part[rule];
  if (notes.length > 0) part.description = [part.description ?? [], notes].flat().join(" ");
  // Branches that differed only by those rules now overlap.
  const { oneOf, ...others } = part;
  return oneOf && !part.anyOf ? { ...others, anyOf: oneOf } : part;
}

/** zod and valibot drop the keys that an object does not declare, so a misspelt field would pass unnoticed. */
function closed(part: SchemaObject): SchemaObject {
  return part.properties ? { additionalProperties: false, ...part } : part;
}

/** zod bounds every integer by the safe range, which tells a model nothing. */
function withoutSafeRange(part: SchemaObject): SchemaObject {
  if (part.minimum === Number.MIN_SAFE_INTEGER) delete part.minimum;
  if (part.maximum === Number.MAX_SAFE_INTEGER) delete part.maximum;
  return part;
}

/** The JSON Schema of what a schema takes or gives. It throws if the library cannot make one. */
export function jsonSchemaOf(schema: StandardSchema, side: Side): JsonSchema {
  const { vendor, jsonSchema, validate } = standardOf(schema) as Properties;
  if (!jsonSchema) return shapeOf(schema, vendor, side);
  const convert = (target: string) => jsonSchema[side]({ target, libraryOptions: LIBRARY_OPTIONS.get(vendor) });
  let converted: SchemaObject;
  try {
    converted = convert("draft-2020-12");
  } catch {
    converted = convert("draft-07");
  }
  if (!validate || !LIBRARY_OPTIONS.has(vendor)) return converted;
  // The parts of an intersection must each admit the keys of the others.
  const closes = vendor !== "arktype" && !JSON.stringify(converted).includes('"allOf":');
  return mapSubschemas(converted, (part) => withoutSafeRange(withTextRulesAsNotes(closes ? closed(part) : part)));
}

/** Lists each issue with the path of its property, as in `/to: Invalid email`. */
export function describeIssues(issues: readonly Issue[], maxCount: number): string {
  // Some libraries' lists are subclasses of Array, whose `map` gives the subclass.
  const lines = Array.from(issues, ({ message, path = [] }) => {
    const keys = Array.from(path, (step) => String(typeof step === "object" ? step.key : step));
    return `/${keys.join("/")}: ${message.slice(0, 300).replace(/\.$/, "")}`;
  });
  return lines.slice(0, maxCount).join("; ") + (lines.length > maxCount ? "; and more" : "");
}
