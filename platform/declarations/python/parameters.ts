import { inlineArrayOf, isRecord, type JsonSchema } from "../../../guest-types/json-schema.js";
import type { Field, PythonTypes } from "./types.js";

const KEYWORDS = new Set(
  `False None True and as assert async await break class continue def del elif else except finally for from global if
  import in is lambda nonlocal not or pass raise return try while with yield`.split(/\s+/),
);

/** How a program writes this name: `from` as `from_`. It is undefined if Python has no way to. */
export function pythonName(name: string): string | undefined {
  if (!/^(?!__)[\p{XID_Start}_]\p{XID_Continue}*$/u.test(name) || name !== name.normalize("NFKC")) return undefined;
  return KEYWORDS.has(name) ? `${name}_` : name;
}

/** The expression for the namespace or action at a property path. */
export function pythonPath(path: string): string {
  const [root = "", ...rest] = path.split(".");
  return root + rest.map((name) => (pythonName(name) ? `.${pythonName(name)}` : `[${JSON.stringify(name)}]`)).join("");
}

/** An input's fields. An inline array's item adds its own, and then neither they nor the array are required. */
export function inputFields(input: JsonSchema, types: PythonTypes, inline = inlineArrayOf(input)): Field[] {
  if (!isRecord(input)) return [];
  const fields = types.fields(input);
  if (!inline) return fields;
  const added = types.fields(inline.item).filter(({ name }) => !fields.some((field) => field.name === name));
  return [...fields, ...added].map((field) =>
    field.name === inline.key || added.includes(field) ? { ...field, isRequired: false } : field,
  );
}

/** The parameters of a call with keywords, each with its field. It is undefined if a field cannot be a keyword. */
export function keywordParameters(fields: Field[], positional: readonly string[] = []): [string, Field?][] | undefined {
  const names = fields.map(({ name }) => pythonName(name));
  if (names.includes(undefined) || new Set(names).size < names.length) return undefined;
  const bare = positional.flatMap((name) => fields.find((field) => field.name === name) ?? []);
  const lastRequired = bare.findLastIndex(({ isRequired }) => isRequired);
  const named = fields.filter((field) => !bare.includes(field));
  const parameter = (field: Field, isRequired: boolean): [string, Field] => [
    `${pythonName(field.name)}: ${field.type}${isRequired ? "" : " = ..."}`,
    field,
  ];
  return [
    ...bare.map((field, index) => parameter(field, index <= lastRequired)),
    ...(named.length > 0 ? [["*"] as [string]] : []),
    ...named.map((field) => parameter(field, field.isRequired)),
  ];
}

/** Whether the input is an object that takes nothing but its listed fields, or at least lists some. */
export function hasKnownFields(input: JsonSchema, fields: Field[]): boolean {
  return (
    fields.length > 0 ||
    (isRecord(input) && input.type === "object" && (input.additionalProperties === false || "properties" in input))
  );
}
