// Describes the schemas of zod 3, zod/mini and valibot, which give no JSON Schema themselves, without importing them.
// A description may be looser than its schema, never stricter: the library still validates each call.
import type { SchemaObject } from "../../guest-types/json-schema.js";

// biome-ignore lint/suspicious/noExplicitAny: the libraries' types are not imported
type Foreign = any;

/** One node of a schema, in terms that the three libraries share. */
interface Node {
  kind: string;
  description?: string;
  /** What a wrapper holds, or the schema of the items of a list or the values of a record. */
  inner?: Foreign;
  options?: Foreign[];
  values?: unknown[];
  fields?: Record<string, Foreign>;
  /** The schema of an object's other keys, or true if it keeps any. */
  rest?: Foreign;
  default?: unknown;
}

const SCALARS = ["string", "number", "boolean", "null"];
const MAX_NODES = 2000;

/** A TypeScript enum also maps each of its numbers back to the name. */
const enumValues = (entries: Record<string, unknown>): unknown[] =>
  Object.values(entries).filter((value) => typeof entries[value as string] !== "number" || typeof value === "number");

function zod3({ _def: def }: Foreign, side: Side): Node {
  const kind = `${def.typeName}`.slice("Zod".length).toLowerCase();
  const isOpaqueEffect = def.effect?.type === (side === "input" ? "preprocess" : "transform");
  const piped = side === "input" ? def.in : def.out;
  const hasCatchall = def.catchall && def.catchall._def.typeName !== "ZodNever";
  return {
    kind: isOpaqueEffect ? "unknown" : kind,
    description: def.description,
    inner: def.innerType ?? def.schema ?? def.valueType ?? def.type ?? piped ?? def.getter?.(),
    options: def.options,
    values: kind === "literal" ? [def.value] : def.values && enumValues(def.values),
    fields: def.shape?.(),
    rest: hasCatchall ? def.catchall : def.unknownKeys === "passthrough",
    default: def.defaultValue?.(),
  };
}

function zod4(schema: Foreign, side: Side): Node {
  const { def } = schema._zod;
  return {
    kind: def.type,
    description: Reflect.get(globalThis, "__zod_globalRegistry")?.get(schema)?.description,
    inner: def.innerType ?? def.element ?? def.valueType ?? (side === "input" ? def.in : def.out) ?? def.getter?.(),
    options: def.options,
    values: def.values ?? (def.entries && enumValues(def.entries)),
    fields: def.shape,
    rest: def.catchall?._zod.def.type !== "never" && def.catchall,
    default: def.defaultValue,
  };
}

function valibot(schema: Foreign, side: Side): Node {
  const { type, pipe = [] } = schema;
  const isEnum = type === "picklist" || type === "enum";
  const isTransformed = side === "output" && pipe.some((step: Foreign) => step.kind === "transformation");
  return {
    kind: isTransformed ? "unknown" : "fallback" in schema ? "catch" : type,
    description: pipe.findLast((step: Foreign) => step.type === "description")?.description,
    inner: schema.wrapped ?? schema.item ?? schema.value ?? schema.getter?.(undefined),
    options: isEnum ? undefined : schema.options,
    values: type === "literal" ? [schema.literal] : isEnum ? schema.options : undefined,
    fields: schema.entries,
    rest: schema.rest ?? type === "loose_object",
    default: typeof schema.default === "function" ? undefined : schema.default,
  };
}

export type Side = "input" | "output";

/** It is `{}`, which admits anything, for a library that is not one of the three. */
export function shapeOf(root: Foreign, vendor: string, side: Side): SchemaObject {
  const read = vendor === "valibot" ? valibot : root._zod ? zod4 : vendor === "zod" && root._def ? zod3 : undefined;
  let nodes = 0;

  function describe(schema: Foreign, ancestors: Foreign[]): { shape: SchemaObject; isRequired: boolean } {
    if (!read || !schema || ancestors.includes(schema) || ancestors.length > 24 || ++nodes > MAX_NODES)
      return { shape: {}, isRequired: false };
    const node = read(schema, side);
    const { shape, isRequired = true } = ofKind(node, (inner) => describe(inner, [...ancestors, schema]));
    const { description, default: fallback } = node;
    const notes = { ...(description && { description }), ...(isScalar(fallback) && { default: fallback }) };
    return { shape: { ...shape, ...notes }, isRequired };
  }

  function ofKind(
    { kind, inner, options, values, fields, rest }: Node,
    child: (schema: Foreign) => ReturnType<typeof describe>,
  ): { shape: SchemaObject; isRequired?: boolean } {
    const orNull = (shape: SchemaObject): SchemaObject => ({ anyOf: [shape, { type: "null" }] });
    if (SCALARS.includes(kind)) return { shape: { type: kind } };
    if (/^(?:literal|picklist|(?:native)?enum)$/.test(kind) && values?.every(isScalar))
      return { shape: { enum: values } };
    if (kind === "array") return { shape: { type: "array", items: child(inner).shape } };
    if (/tuple/.test(kind)) return { shape: { type: "array" } };
    if (kind === "record") return { shape: { type: "object", additionalProperties: child(inner).shape } };
    if (/union$|^variant$/.test(kind) && options) {
      const branches = options.map(child);
      return {
        shape: { anyOf: branches.map(({ shape }) => shape) },
        isRequired: branches.every((one) => one.isRequired),
      };
    }
    if (/object/.test(kind) && fields) {
      const described = Object.entries(fields).map(([name, field]) => ({ name, ...child(field) }));
      const properties = Object.fromEntries(described.map(({ name, shape }) => [name, shape]));
      const required = described.filter(({ isRequired }) => isRequired).map(({ name }) => name);
      const additionalProperties = rest === true || (rest ? child(rest).shape : false);
      return { shape: { type: "object", properties, required, additionalProperties } };
    }
    if (/^(?:optional|exact_optional|undefinedable|default|prefault)$/.test(kind))
      return { shape: child(inner).shape, isRequired: false };
    if (kind === "nullish") return { shape: orNull(child(inner).shape), isRequired: false };
    if (!/^(?:nullable|effects|pipe|pipeline|lazy|branded|readonly)$/.test(kind))
      return { shape: {}, isRequired: false };
    const { shape, isRequired } = child(inner);
    return { shape: kind === "nullable" ? orNull(shape) : shape, isRequired };
  }

  return describe(root, []).shape;
}

function isScalar(value: unknown): boolean {
  return value === null || SCALARS.includes(typeof value);
}
