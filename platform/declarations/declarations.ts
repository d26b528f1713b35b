import type { BuiltInAction } from "../../guest-types/built-in.js";
import { isReservedWord } from "../../guest-types/declarations/property-name.js";
import { inlineArrayOf, isRecord, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { docComment, isIdentifier, propertyKey, TypeWriter } from "./schema-to-type.js";

/** A longer result type is written once under a name, for all the call forms and actions that give it. */
const MAX_INLINE_RESULT_CHARS = 160;
const UNTYPED = /\bany\b|\{ +\}/;
/** Keywords that types leave out, and fields by which an array or a RegExp passes for an object. */
const BEYOND_TYPES =
  /"(?:if|not|contains|dependen\w+|patternProperties|unevaluated\w+|\$\w+Ref|length|source|flags|global|multiline)":/;

export interface ActionDeclaration {
  /** Method signatures up to their result, one for each call form. */
  methods: string[];
  /** Whole declarations of members, for a helper whose types no schema can give. */
  members?: string[];
  result: string;
  /** The name for the result's type, should it need one. */
  resultName: string;
  /** The named types that they refer to. */
  definitions: string[];
  /** Arguments that fit these types are of the kinds that its schema wants, and none is missing. */
  isFullyTyped: boolean;
}

/** Declares an action that programs reach at the dotted `path`. A schema that cannot be read loosens only this action. */
export function declareAction(path: string, action: BuiltInAction): ActionDeclaration {
  const method = propertyKey(path.slice(path.lastIndexOf(".") + 1));
  const typeName = path.replace(/[.$]/g, (mark) => (mark === "." ? "$" : "$0"));
  const input = new TypeWriter(action.input, `${typeName}$In`);
  const { visitor } = action;
  const returned = visitor?.output ?? action.output;
  const resultName = `${typeName}$Out`;
  const output = new TypeWriter(returned ?? true, resultName);
  try {
    const result = output.write(returned);
    if (action.helper?.declare) {
      const members = action.helper.declare(`${typeName}$In`, resultName);
      members[0] = docComment(action.description) + members[0];
      const types = { [`${typeName}$In`]: input.write(action.input), [resultName]: result };
      const named = Object.entries(types).filter(([name]) => members.join().includes(name));
      const definitions = [...named.map(([name, type]) => `type ${name} = ${type};`), ...input.definitions];
      return { methods: [], members, result: "any", resultName, definitions, isFullyTyped: false };
    }
    const visit = visitor && `visit: (item: ${output.write(visitor.item)}, index: number) => unknown`;
    const forms = callForms(action, input).map((form) =>
      visit ? `${form.replace(/, options\?: .*/, "")}, ${visit}` : form,
    );
    const methods = forms.map((parameters) => `${method}(${parameters})`);
    const isFullyTyped =
      !UNTYPED.test([...methods, ...input.definitions].join()) &&
      !BEYOND_TYPES.test(JSON.stringify(action.input)) &&
      !hasRequiredOption(action);
    methods[0] = docComment(action.description) + methods[0];
    return { methods, result, resultName, definitions: [...input.definitions, ...output.definitions], isFullyTyped };
  } catch {
    return { methods: [`${method}(args?: any)`], result: "any", resultName, definitions: [], isFullyTyped: false };
  }
}

/** The options that follow bare fields are all declared optional. */
function hasRequiredOption({ input, positional = [] }: BuiltInAction): boolean {
  if (!isRecord(input) || positional.length === 0) return false;
  const shape = inlinedShape(input)[0] ?? input;
  return propertiesOf(shape).some(([name]) => shape.required?.includes(name) && !positional.includes(name));
}

function callForms({ input, positional = [] }: BuiltInAction, writer: TypeWriter): string[] {
  const shapes = isRecord(input) ? [input, ...inlinedShape(input)] : [];
  const optional = !isRecord(input) || !input.required?.length;
  const forms = [`args${optional ? "?" : ""}: ${shapes.map((shape) => writer.write(shape)).join(" | ") || "any"}`];
  const shape = shapes.at(-1);
  if (!shape || positional.length === 0) return forms;

  const fields = new Map(propertiesOf(shape));
  const parameter = (name: string, index: number, names: readonly string[]): string => {
    const isPlain = isIdentifier(name) && !isReservedWord(name) && name !== "options";
    const isNeeded = names.slice(index).some((other) => shape.required?.includes(other));
    return `${isPlain ? name : `field${index + 1}`}${isNeeded ? "" : "?"}: ${writer.write(fields.get(name))}`;
  };
  const leading = positional.slice(0, positional.findLastIndex((name) => shape.required?.includes(name)) + 1 || 1);
  const others = [...fields].filter(([name]) => !leading.includes(name));
  const undocumented = others.map(([name, field]) => [name, { ...field, description: undefined }]);
  const options = writer.write({ ...shape, properties: Object.fromEntries(undocumented), required: [] });
  forms.push([...leading.map(parameter), ...(others.length > 0 ? [`options?: ${options}`] : [])].join(", "));
  if (positional.length > leading.length) forms.push(positional.map(parameter).join(", "));
  return forms;
}

/** The input with the fields of its inline array's one item in the array's place. */
function inlinedShape(input: SchemaObject): SchemaObject[] {
  const inline = inlineArrayOf(input);
  if (!inline) return [];
  const siblings = propertiesOf(input).filter(([name]) => name !== inline.key);
  const properties = { ...Object.fromEntries(siblings), ...inline.item.properties };
  return [{ ...input, properties, required: [...(input.required ?? []), ...(inline.item.required ?? [])] }];
}

interface NamespaceNode {
  methods: string[];
  children: Map<string, NamespaceNode>;
}

/** The globals for these namespaces (dotted paths), each with the declarations given for it. */
export function declareNamespaces(namespaces: Iterable<readonly [string, readonly ActionDeclaration[]]>): string {
  const root: NamespaceNode = { methods: [], children: new Map() };
  const definitions: string[] = [];
  const resultNames = new Map<string, string>();
  const resultOf = ({ result, resultName }: ActionDeclaration): string => {
    if (result.length <= MAX_INLINE_RESULT_CHARS) return result;
    const name = resultNames.get(result) ?? resultName;
    if (!resultNames.has(result)) definitions.push(`type ${name} = ${result};`);
    resultNames.set(result, name);
    return name;
  };
  for (const [path, actions] of namespaces) {
    let node = root;
    for (const segment of path.split(".")) {
      const child = node.children.get(segment) ?? { methods: [], children: new Map() };
      node.children.set(segment, child);
      node = child;
    }
    for (const action of actions) {
      const result = resultOf(action);
      node.methods.push(...action.methods.map((method) => `${method}: Promise<${result}>;`));
      node.methods.push(...(action.members ?? []).map((member) => `${member};`));
      definitions.push(...action.definitions);
    }
  }
  const globals = [...root.children].map(([name, node]) => `declare const ${name}: ${namespaceType(node, "")};`);
  return [...globals, ...definitions].join("\n");
}

function namespaceType({ methods, children }: NamespaceNode, indent: string): string {
  const inner = `${indent}  `;
  const nested = [...children].map(([name, child]) => `${propertyKey(name)}: ${namespaceType(child, inner)};`);
  return `{\n${[...methods, ...nested].map((line) => `${inner}${line}\n`).join("")}${indent}}`;
}

export function declarePayloads(keys: readonly string[]): string {
  return `declare const π: { ${keys.map((key) => `readonly ${JSON.stringify(key)}: string;`).join(" ")} };`;
}
