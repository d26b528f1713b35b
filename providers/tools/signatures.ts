// Renders actions as TypeScript signatures, which take a model far fewer tokens than their schemas.
import type { ActionInfo } from "../../guest-types/action.js";
import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { isRecord, type JsonSchema, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { propertyKey, TypeWriter } from "../../platform/declarations/schema-to-type.js";
import { oneLine } from "../../platform/values/clip.js";

/** How actions are shown in one language. */
export interface Signatures {
  commentMark: string;
  /** The expression by which programs reach an action or a provider. */
  pathOf(ref: string): string;
  /** Renders an action's call and result on one line, in at most `maxChars`. */
  call(action: ActionInfo, maxChars: number): string;
  /** Renders an action in at most `maxChars`: its call, and below it the start of its description. */
  brief(action: ActionInfo, maxChars: number): string;
  /** Renders an action with its whole description and its documented types. */
  full(action: ActionInfo): string;
}

/** These schema keywords have no TypeScript equivalent, so they go into a field's comment. */
const CONSTRAINTS = [
  ...["default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
  ...["minLength", "maxLength", "minItems", "maxItems"],
];

export function documentation(field: SchemaObject, quote: (value: unknown) => string = JSON.stringify): string {
  const constraints = CONSTRAINTS.filter((key) => key in field).map(
    (key) => `@${key} ${quote(Reflect.get(field, key))}`,
  );
  return [field.description ?? "", ...constraints].join(" ");
}

/** Gives a schema's type, and the declarations of the named types that it refers to. */
function typeOf(schema: JsonSchema | undefined, name: string, isDocumented: boolean): [string, ...string[]] {
  const writer = new TypeWriter(schema ?? true, name, isDocumented ? documentation : () => undefined);
  const type = writer.write(schema);
  // An object's openness to other keys tells a caller nothing.
  const tidy = (text: string): string => text.replaceAll("; [key: string]: any }", " }").replaceAll("{  }", "{}");
  return [tidy(type), ...writer.definitions.map(tidy)];
}

/** Lists a schema's fields as `{ task, model?, … }`, in about `maxChars`. Required fields come first. */
function fieldNames(schema: JsonSchema | undefined, maxChars: number): string {
  const { type, items, required } = Object(schema) as SchemaObject;
  if (type === "array" && isRecord(items)) return `Array<${fieldNames(items, maxChars)}>`;
  const fields = isRecord(schema) ? propertiesOf(schema) : [];
  if (fields.length === 0) return oneLine(typeOf(schema, "T", false)[0], maxChars);
  const isRequired = (name: string): boolean => Array.isArray(required) && required.includes(name);
  const names = fields
    .map(([name]) => name)
    .sort((a, b) => Number(isRequired(b)) - Number(isRequired(a)))
    .map((name) => propertyKey(name) + (isRequired(name) ? "" : "?"));
  return `{ ${namesWithin(names, maxChars)} }`;
}

export function namesWithin(names: string[], maxChars: number): string {
  const all = names.join(", ");
  return all.length <= maxChars ? all : `${all.slice(0, Math.max(0, all.lastIndexOf(", ", maxChars)))}, …`;
}

export function withDescription(call: string, { description }: ActionInfo, mark: string, maxChars: number): string {
  const head = `${oneLine(call, maxChars - 30)}\n  ${mark} `;
  return head + oneLine(description, Math.min(300, maxChars - head.length));
}

/** Gives the type if it fits, and otherwise only the names of its fields. */
function briefType(schema: JsonSchema | undefined, maxChars: number): string {
  const [type, ...definitions] = typeOf(schema, "T", false);
  return type.length <= maxChars && definitions.length === 0 ? type : fieldNames(schema, maxChars);
}

function callOf({ ref }: ActionInfo, input: string, output: string): string {
  return `${propertyPath(ref)}(${input === "{}" ? "" : input}): ${output}`;
}

function briefCall(action: ActionInfo, maxChars: number): string {
  const input = briefType(action.inputSchema, maxChars * 0.5);
  const output = briefType(action.outputSchema, Math.min(maxChars * 0.2, 160));
  return oneLine(callOf(action, input, output), maxChars);
}

function fullSignature(action: ActionInfo): string {
  const [input, ...inputTypes] = typeOf(action.inputSchema, "In", true);
  const [output, ...outputTypes] = typeOf(action.outputSchema, "Out", true);
  const about = `${action.description}\nRef: ${action.ref}. Risk: ${action.risk}.`.replace(/^/gm, "// ");
  return [about, callOf(action, input, `Promise<${output}>`), ...inputTypes, ...outputTypes].join("\n");
}

export const TYPESCRIPT: Signatures = {
  commentMark: "//",
  pathOf: propertyPath,
  call: briefCall,
  brief: (action, maxChars) => withDescription(briefCall(action, maxChars), action, "//", maxChars),
  full: fullSignature,
};
