// Renders actions as Python signatures. A dict's keys stand in place, which is shorter than a TypedDict.
import type { Action, ActionInfo } from "../../guest-types/action.js";
import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { inlineArrayOf, isRecord, type JsonSchema, type SchemaObject } from "../../guest-types/json-schema.js";
import {
  hasKnownFields,
  inputFields,
  keywordParameters,
  pythonName,
  pythonPath,
} from "../../platform/declarations/python/parameters.js";
import { type Field, type Notation, PythonTypes } from "../../platform/declarations/python/types.js";
import { MAX_DOC_CHARS } from "../../platform/declarations/schema-to-type.js";
import { pythonConstant } from "../../platform/declarations/wording.js";
import { oneLine } from "../../platform/values/clip.js";
import { documentation, namesWithin, type Signatures, withDescription } from "./signatures.js";

function comment(field: Field | undefined): string {
  const text = field ? oneLine(documentation(field.schema, pythonConstant), MAX_DOC_CHARS) : "";
  return text && `  # ${text}`;
}

const keyOf = ({ name, isRequired }: Field): string => JSON.stringify(name) + (isRequired ? "" : "?");

function typesOf(schema: JsonSchema | undefined, name: string, isDocumented: boolean): PythonTypes {
  const notation: Notation = {
    builtIns: "",
    record(fields) {
      const members = fields.map((field) => `${keyOf(field)}: ${field.type}`);
      if (!isDocumented || !fields.some(comment)) return `{${members.join(", ")}}`;
      return `{${indented(members.map((member, index) => [member, fields[index]]))}}`;
    },
    alias: (alias, type) => `${alias} = ${type}`,
  };
  return new PythonTypes(schema ?? true, name, notation);
}

/** Puts each item on a line of its own, with its field's documentation. */
function indented(items: [string, Field?][]): string {
  return `\n${items.map(([text, field]) => `  ${text.replaceAll("\n", "\n  ")},${comment(field)}\n`).join("")}`;
}

function briefResult(schema: JsonSchema | undefined, maxChars: number): string {
  const types = typesOf(schema, "T", false);
  const type = types.write(schema);
  if (type.length <= maxChars && types.definitions.length === 0) return type;
  const { type: kind, items } = Object(schema) as SchemaObject;
  if (kind === "array" && isRecord(items)) return `list[${briefResult(items, maxChars)}]`;
  const fields = isRecord(schema) ? types.fields(schema) : [];
  return fields.length > 0 ? `{${namesWithin(requiredFirst(fields).map(keyOf), maxChars)}}` : oneLine(type, maxChars);
}

function requiredFirst(fields: Field[]): Field[] {
  return fields.toSorted((a, b) => Number(b.isRequired) - Number(a.isRequired));
}

/** Gives an action's call forms, which its public schema does not show. */
export type DefinitionOf = (ref: string) => Pick<Action, "positional" | "input"> | undefined;

export function pythonSignatures(definitionOf: DefinitionOf): Signatures {
  const pathOf = (ref: string): string => pythonPath(propertyPath(ref));

  /** An input that cannot be given by keywords is one argument. */
  function parametersOf({ ref, inputSchema }: ActionInfo, types: PythonTypes): [string, Field?][] {
    const { positional, input = inputSchema } = definitionOf(ref) ?? {};
    const fields = inputFields(inputSchema, types, inlineArrayOf(input));
    const keywords = hasKnownFields(inputSchema, fields) && keywordParameters(fields, positional);
    return keywords || [[`args: ${fields.length > 0 ? types.record(fields) : types.write(inputSchema)}`]];
  }

  function briefParameters(action: ActionInfo, maxChars: number): string {
    const types = typesOf(action.inputSchema, "T", false);
    const parameters = parametersOf(action, types);
    const typed = parameters.map(([text]) => text).join(", ");
    if (typed.length <= maxChars && types.definitions.length === 0) return typed;
    const fields = requiredFirst(parameters.flatMap(([, field]) => field ?? []));
    const names = fields.map(({ name, isRequired }) => `${pythonName(name)}=${isRequired ? "…" : "?"}`);
    return names.length > 0 ? namesWithin(names, maxChars) : oneLine(typed, maxChars);
  }

  function briefCall(action: ActionInfo, maxChars: number): string {
    const result = briefResult(action.outputSchema, Math.min(maxChars * 0.2, 160));
    return oneLine(`${pathOf(action.ref)}(${briefParameters(action, maxChars * 0.5)}) -> ${result}`, maxChars);
  }

  return {
    commentMark: "#",
    pathOf,
    call: briefCall,
    brief: (action, maxChars) => withDescription(briefCall(action, maxChars), action, "#", maxChars),
    full(action) {
      const [input, output] = [typesOf(action.inputSchema, "In", true), typesOf(action.outputSchema, "Out", true)];
      const parameters = parametersOf(action, input);
      const isPlain = parameters.every(([text, field]) => !text.includes("\n") && !comment(field));
      const list = isPlain ? parameters.map(([text]) => text).join(", ") : indented(parameters);
      const call = `await ${pathOf(action.ref)}(${list}) -> ${output.write(action.outputSchema)}`;
      const about = `${action.description}\nRef: ${action.ref}. Risk: ${action.risk}.`.replace(/^/gm, "# ");
      const legend = call.includes('"?: ') ? ['# A key with ? may be absent: read it with .get("key").'] : [];
      return [about, call, ...input.definitions, ...output.definitions, ...legend].join("\n");
    },
  };
}
