// Repairs near misses in arguments that failed validation. Each rule acts only on a part that cannot be valid as
// it stands, and whatever has no sure repair is left for the validator to name.
import {
  inlineArrayOf,
  isRecord,
  type JsonSchema,
  propertiesOf,
  type SchemaObject,
  setOwn,
} from "../../guest-types/json-schema.js";
import { tryOr } from "../try-or.js";
import { foldName } from "../values/nearest-name.js";
import { requiredDefaults } from "./defaults.js";
import { admits, kindOf, shapeFor } from "./schema-kinds.js";

const MAX_DEPTH = 64;
const DECIMAL = /^\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?\s*$/i;

interface Alias {
  name: string;
  /** The factor that converts the value, if the alias names another unit. */
  factor?: number;
  /** The alias is the singular of a list's name, so its value may be one item. */
  singular?: boolean;
}

type AliasEntry = [text: string, alias: Alias];

const aliasTables = new WeakMap<SchemaObject, Map<string, Alias | undefined>>();

/** Maps case-folded aliases to a shape's properties. Earlier tiers win, and an alias that two properties share is dropped. */
function aliasesOf(shape: SchemaObject): Map<string, Alias | undefined> {
  const known = aliasTables.get(shape);
  if (known) return known;
  const properties = propertiesOf(shape);
  const tiers: AliasEntry[][] = [
    properties.map(([name]) => [name, { name }]),
    properties.flatMap(([name, property]) => [
      ...(property["x-aliases"] ?? []).map((alias): AliasEntry => [alias, { name }]),
      ...Object.entries(property["x-units"] ?? {}).map(([alias, factor]): AliasEntry => [alias, { name, factor }]),
    ]),
    properties.map(([name]) =>
      name.endsWith("s") ? [name.slice(0, -1), { name, singular: true }] : [`${name}s`, { name }],
    ),
  ];
  const table = new Map<string, Alias | undefined>();
  for (const tier of tiers) {
    const taken = new Set(table.keys());
    for (const [text, spelling] of tier) {
      const key = foldName(text);
      if (taken.has(key)) continue;
      const isAmbiguous = table.has(key) && table.get(key)?.name !== spelling.name;
      table.set(key, isAmbiguous ? undefined : spelling);
    }
  }
  aliasTables.set(shape, table);
  return table;
}

/** The name of the property that `key` is an alias of. */
export function propertyForAlias(shape: SchemaObject, key: string): string | undefined {
  return aliasesOf(shape).get(foldName(key))?.name;
}

export function normalize(root: JsonSchema, args: unknown): unknown {
  function repair(schema: JsonSchema | undefined, given: unknown, depth: number): unknown {
    if (!isRecord(schema) || depth > MAX_DEPTH) return given;
    const value = typeof given === "string" ? fromText(schema, given) : given;
    if (typeof value !== "object" || value === null) return value;
    if (schema["x-inline"] && isRecord(value)) return repair(schema, [value], depth);
    const shape = shapeFor(schema, root, kindOf(value));
    if (!shape) return value;
    if (!Array.isArray(value)) return repairRecord(shape, value as Record<string, unknown>, depth);
    const { items } = shape;
    if (!isRecord(items) || shape.prefixItems) return value;
    return Array.from(value, (item) => repair(items, item, depth + 1));
  }

  function fromText(schema: SchemaObject, text: string): unknown {
    if (admits(schema, root, "string")) return nearestValue(shapeFor(schema, root, "string"), text);
    if (DECIMAL.test(text) && admits(schema, root, "number")) return exactNumber(text);
    if (/^(?:true|false)$/i.test(text) && admits(schema, root, "boolean")) return text.toLowerCase() === "true";
    const opening = text.trimStart()[0];
    if (opening !== "[" && opening !== "{") return text;
    if (!admits(schema, root, opening === "[" ? "array" : "object")) return text;
    return tryOr(() => JSON.parse(text), text);
  }

  function repairRecord(shape: SchemaObject, given: Record<string, unknown>, depth: number): object {
    const record = gatherInline(shape, resolveAliases(shape, given));
    const repaired = {};
    for (const [key, value] of Object.entries(record)) {
      const declared = shape.properties && Object.hasOwn(shape.properties, key);
      const additional = shape.patternProperties ? undefined : shape.additionalProperties;
      const field = declared ? shape.properties?.[key] : additional;
      if (value === null && declared && !shape.required?.includes(key) && !admits(field, root, "null")) continue;
      setOwn(repaired, key, repair(field, value, depth + 1));
    }
    for (const [name, fallback] of requiredDefaults(shape, root)) {
      const value = Object.hasOwn(record, name) ? record[name] : undefined;
      const isLeftOut = value === undefined || (value === null && !admits(shape.properties?.[name], root, "null"));
      if (isLeftOut) setOwn(repaired, name, structuredClone(fallback));
    }
    return repaired;
  }

  function resolveAliases(shape: SchemaObject, given: Record<string, unknown>): Record<string, unknown> {
    const { properties = {}, required = [] } = shape;
    const isClosed = (shape.additionalProperties ?? shape.unevaluatedProperties) === false && !shape.patternProperties;
    const isSet = (from: Record<string, unknown>, name: string): boolean =>
      Object.hasOwn(from, name) && from[name] !== null;
    const record = { ...given };
    const aliases = Object.entries(given).flatMap(([key, value]) => {
      const spelling = Object.hasOwn(properties, key) ? undefined : aliasesOf(shape).get(foldName(key));
      return spelling ? [{ key, value, ...spelling }] : [];
    });
    // If two aliases of one property have different values, both are left for the validator to refuse.
    const valuesByName = new Map<string, Set<unknown>>();
    for (const { name, value } of aliases)
      if (value !== null) valuesByName.set(name, (valuesByName.get(name) ?? new Set()).add(value));
    for (const { key, value, name, factor, singular } of aliases) {
      if (!isClosed && (!required.includes(name) || Object.hasOwn(record, name))) continue;
      if (!isSet(given, name) && (valuesByName.get(name)?.size ?? 0) > 1) continue;
      delete record[key];
      if (isSet(record, name)) continue;
      const needsList =
        singular &&
        value !== null &&
        typeof value !== "symbol" &&
        !admits(properties[name], root, kindOf(value)) &&
        admits(properties[name], root, "array");
      const isScaled =
        factor !== undefined && (typeof value === "number" || (typeof value === "string" && DECIMAL.test(value)));
      const converted = isScaled ? Number(value) / (1 / factor) : value;
      setOwn(record, name, needsList ? [value] : converted);
    }
    return record;
  }

  return repair(root, args, 0);
}

/** Moves the fields of an inline array's one item from beside the array into it. */
function gatherInline(shape: SchemaObject, record: Record<string, unknown>): Record<string, unknown> {
  const inline = inlineArrayOf(shape);
  if (!inline || (record[inline.key] ?? null) !== null) return record;
  const belongs = (key: string): boolean =>
    !Object.hasOwn(shape.properties ?? {}, key) && aliasesOf(inline.item).has(foldName(key));
  const entries = Object.entries(record);
  const item = entries.filter(([key]) => belongs(key));
  const hasAliasedList = entries.some(
    ([key]) => key !== inline.key && aliasesOf(shape).get(foldName(key))?.name === inline.key,
  );
  if (item.length === 0 || hasAliasedList) return record;
  return { ...Object.fromEntries(entries.filter(([key]) => !belongs(key))), [inline.key]: [Object.fromEntries(item)] };
}

/** An id too long for a number stays text, and is refused, since rounding would turn it into another id. */
function exactNumber(text: string): number | string {
  const number = Number(text);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER ? number : text;
}

function nearestValue(shape: SchemaObject | undefined, text: string): unknown {
  const aliases = Object.entries(shape?.["x-value-aliases"] ?? {});
  const values = shape?.enum ?? [...new Set(aliases.map(([, value]) => value))];
  if (!Array.isArray(values) || values.includes(text)) return text;
  const spellings = [
    ...values.filter((value) => typeof value === "string").map((value) => [value, value] as const),
    ...aliases,
  ];
  // A sign can be the whole meaning, as in "-date" against "date".
  const matches = spellings.filter(
    ([spelling]) => foldName(spelling) === foldName(text) && spelling.startsWith("-") === text.startsWith("-"),
  );
  return matches.length === 1 ? matches[0]?.[1] : text;
}
