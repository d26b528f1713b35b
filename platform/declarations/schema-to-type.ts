import { isRecord, type JsonSchema, resolveLocalRef, type SchemaObject } from "../../guest-types/json-schema.js";
import { oneLine } from "../values/clip.js";

export const MAX_DEPTH = 24;
export const MAX_NODES = 2000;
export const MAX_DOC_CHARS = 1000;

export function isIdentifier(name: string): boolean {
  return /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(name);
}

export function propertyKey(name: string): string {
  return isIdentifier(name) && name !== "new" ? name : JSON.stringify(name);
}

export function docComment(text: unknown): string {
  if (typeof text !== "string" || text.trim() === "") return "";
  return `/** ${oneLine(text, MAX_DOC_CHARS).replaceAll("*/", "*\\/")} */ `;
}

/**
 * Writes the TypeScript types of one schema. A type may be looser than its schema, never stricter: what it
 * cannot express, or what lies past its size budget, is `any`, and the validator still checks it.
 */
export class TypeWriter {
  /** `type` declarations for the references met so far. */
  readonly definitions: string[] = [];
  readonly #names = new Map<string, string>();
  #nodes = 0;

  constructor(
    private readonly root: JsonSchema,
    private readonly namePrefix: string,
    private readonly docOf: (property: SchemaObject) => unknown = ({ description }) => description,
  ) {}

  write(schema: unknown, depth = 0): string {
    if (schema === false) return "never";
    if (!isRecord(schema) || depth > MAX_DEPTH || ++this.#nodes > MAX_NODES) return "any";
    const { $ref, allOf, anyOf, oneOf } = schema as SchemaObject;
    const branches = (list: unknown) => (Array.isArray(list) ? list.map((item) => this.write(item, depth + 1)) : []);
    const parts = [
      this.#ownType(schema, depth),
      typeof $ref === "string" ? this.#reference($ref) : "any",
      ...branches(allOf),
      union(branches(anyOf)),
      union(branches(oneOf)),
    ].filter((part) => part !== "any");
    return parts.length > 1 ? parts.map((part) => `(${part})`).join(" & ") : (parts[0] ?? "any");
  }

  #ownType(schema: SchemaObject, depth: number): string {
    if (schema["x-function"]) return `${schema.type ? "string | " : ""}(${schema["x-function"]})`;
    if ("const" in schema) return literal(schema.const);
    if (Array.isArray(schema.enum)) return schema.enum.length > MAX_NODES ? "any" : union(schema.enum.map(literal));
    const kinds = [schema.type ?? (schema.properties ? "object" : []), schema.nullable ? "null" : []].flat();
    return union(
      kinds.map((kind) => {
        if (kind === "object") return this.#object(schema, depth);
        if (kind === "array") return this.#array(schema, depth);
        if (kind === "integer") return "number";
        return ["string", "number", "boolean", "null"].includes(kind) ? kind : "any";
      }),
    );
  }

  #object(schema: SchemaObject, depth: number): string {
    const required = Array.isArray(schema.required) ? schema.required : [];
    const members = Object.entries(isRecord(schema.properties) ? schema.properties : {}).map(([name, property]) => {
      const doc = docComment(isRecord(property) && this.docOf(property));
      return `${doc}${propertyKey(name)}${required.includes(name) ? "" : "?"}: ${this.write(property, depth + 1)}`;
    });
    const patterned = Object.values(schema.patternProperties ?? {});
    const rest = schema.additionalProperties ?? schema.unevaluatedProperties;
    if (rest !== false || patterned.length > 0) {
      const only = patterned.length === 0 ? rest : patterned.length === 1 && !rest ? patterned[0] : true;
      members.push(`[key: string]: ${members.length === 0 ? this.write(only, depth + 1) : "any"}`);
    }
    return `{ ${members.join("; ")} }`;
  }

  #array(schema: SchemaObject, depth: number): string {
    const head = schema.prefixItems ?? schema.items;
    if (!Array.isArray(head)) return `Array<${this.write(schema.items, depth + 1)}>`;
    const items = head.map((item, i) => `(${this.write(item, depth + 1)})${i < (schema.minItems ?? 0) ? "" : "?"}`);
    const rest = schema.prefixItems ? schema.items : schema.additionalItems;
    return `[${[...items, ...(rest === false ? [] : [`...Array<${this.write(rest, depth + 1)}>`])].join(", ")}]`;
  }

  #reference(ref: string): string {
    const known = this.#names.get(ref);
    if (known) return known;
    const target = resolveLocalRef(this.root, ref);
    if (target === undefined) return "any";
    const name = `${this.namePrefix}_${this.#names.size + 1}`;
    this.#names.set(ref, name);
    this.definitions.push(`type ${name} = ${this.write(target)};`);
    return name;
  }
}

function union(types: string[]): string {
  return types.length === 0 || types.includes("any") ? "any" : [...new Set(types)].join(" | ");
}

function literal(value: unknown): string {
  return typeof value === "object" && value !== null ? "any" : (JSON.stringify(value) ?? "any");
}
