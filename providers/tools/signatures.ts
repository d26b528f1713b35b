// Actions as TypeScript signatures, which take a model far fewer tokens than their schemas.
import type { ActionInfo } from "../../guest-types/action.js";
import { oneLine } from "../../guest-types/clip.js";
import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { propertyKey, TypeWriter } from "../../guest-types/declarations/schema-to-type.js";
import { isRecord, type JsonSchema, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";

/** What a schema may say of a field that its type cannot. */
const CONSTRAINTS = [
  ...["default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
  ...["minLength", "maxLength", "minItems", "maxItems"],
];

function documentation(field: SchemaObject): string {
  const constraints = CONSTRAINTS.filter((key) => key in field).map(
    (key) => `@${key} ${JSON.stringify(Reflect.get(field, key))}`,
  );
  return [field.description ?? "", ...constraints].join(" ");
}

/** The type, and the declarations of the named types that it refers to. */
function typeOf(schema: JsonSchema | undefined, name: string, isDocumented: boolean): [string, ...string[]] {
  const writer = new TypeWriter(schema ?? true, name, isDocumented ? documentation : () => undefined);
  const type = writer.write(schema);
  // An object's openness to other keys tells a caller nothing.
  const tidy = (text: string): string => text.replaceAll("; [key: string]: any }", " }").replaceAll("{  }", "{}");
  return [tidy(type), ...writer.definitions.map(tidy)];
}

/** As in `{ task, model?, … }`, in about `mostChars`. Required fields come first. */
function fieldNames(schema: JsonSchema | undefined, mostChars: number): string {
  const { type, items, required } = Object(schema) as SchemaObject;
  if (type === "array" && isRecord(items)) return `Array<${fieldNames(items, mostChars)}>`;
  const fields = isRecord(schema) ? propertiesOf(schema) : [];
  if (fields.length === 0) return oneLine(typeOf(schema, "T", false)[0], mostChars);
  const isRequired = (name: string): boolean => Array.isArray(required) && required.includes(name);
  const names = fields
    .map(([name]) => name)
    .sort((a, b) => Number(isRequired(b)) - Number(isRequired(a)))
    .map((name) => propertyKey(name) + (isRequired(name) ? "" : "?"))
    .join(", ");
  const cut = names.lastIndexOf(", ", mostChars);
  return `{ ${names.length <= mostChars ? names : `${names.slice(0, Math.max(0, cut))}, …`} }`;
}

/** The type if it fits, and otherwise only the names of its fields. */
function briefType(schema: JsonSchema | undefined, mostChars: number): string {
  const [type, ...definitions] = typeOf(schema, "T", false);
  return type.length <= mostChars && definitions.length === 0 ? type : fieldNames(schema, mostChars);
}

function callOf({ ref }: ActionInfo, input: string, output: string): string {
  return `${propertyPath(ref)}(${input === "{}" ? "" : input}): ${output}`;
}

/** One action in at most `mostChars`: its call, and below it the start of its description. */
export function briefSignature(action: ActionInfo, mostChars: number): string {
  const input = briefType(action.inputSchema, mostChars * 0.5);
  const output = briefType(action.outputSchema, Math.min(mostChars * 0.2, 160));
  const call = oneLine(callOf(action, input, output), mostChars - 30);
  return `${call}\n  // ${oneLine(action.description, Math.min(300, mostChars - call.length - "\n  // ".length))}`;
}

/** All that a caller needs of one action. */
export function fullSignature(action: ActionInfo): string {
  const [input, ...inputTypes] = typeOf(action.inputSchema, "In", true);
  const [output, ...outputTypes] = typeOf(action.outputSchema, "Out", true);
  const about = `${action.description}\nRef: ${action.ref}. Risk: ${action.risk}.`.replace(/^/gm, "// ");
  return [about, callOf(action, input, `Promise<${output}>`), ...inputTypes, ...outputTypes].join("\n");
}
