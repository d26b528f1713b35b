import {
  isRecord,
  type JsonSchema,
  propertiesOf,
  resolveLocalRef,
  type SchemaObject,
} from "../../../guest-types/json-schema.js";
import { MAX_DEPTH, MAX_NODES } from "../schema-to-type.js";
import { pythonConstant } from "../wording.js";

const SCALARS = new Map(
  Object.entries({ string: "str", number: "float", integer: "int", boolean: "bool", null: "None" }),
);

export interface Field {
  name: string;
  type: string;
  isRequired: boolean;
  schema: SchemaObject;
}

/** What differs between a stub file and the shorter form that a model is shown. */
export interface Notation {
  /** Qualifies `list` and `dict`. */
  builtIns: string;
  /** The type of a dict with these keys. */
  record(fields: Field[], define: (definition: (name: string) => string) => string): string;
  alias(name: string, type: string): string;
}

/** Writes the Python types of one schema. A type may be looser than its schema, never stricter. */
export class PythonTypes {
  /** The statements that define the names used so far. */
  readonly definitions: string[] = [];
  readonly #references = new Map<string, string>();
  #nameCount = 0;
  #nodes = 0;

  constructor(
    private readonly root: JsonSchema,
    private readonly namePrefix: string,
    private readonly notation: Notation,
  ) {}

  write(schema: unknown, depth = 0): string {
    if (!isRecord(schema) || depth > MAX_DEPTH || ++this.#nodes > MAX_NODES) return "Any";
    const { $ref, allOf, anyOf = (schema as SchemaObject).oneOf } = schema as SchemaObject;
    const own = this.#ownType(schema, depth);
    // Python has no intersections, so the first part that says anything stands for all.
    if (own !== "Any") return own;
    if (typeof $ref === "string") return this.#reference($ref);
    if (Array.isArray(anyOf)) return union(anyOf.map((branch) => this.write(branch, depth + 1)));
    return Array.isArray(allOf) && allOf.length === 1 ? this.write(allOf[0], depth + 1) : "Any";
  }

  fields(schema: SchemaObject, depth = 0): Field[] {
    const required = Array.isArray(schema.required) ? schema.required : [];
    return propertiesOf(schema).map(([name, field]) => ({
      name,
      type: this.write(field, depth + 1),
      isRequired: required.includes(name),
      schema: field,
    }));
  }

  record(fields: Field[]): string {
    return this.notation.record(fields, (definition) => {
      const name = this.#newName();
      this.definitions.push(definition(name));
      return name;
    });
  }

  #ownType(schema: SchemaObject, depth: number): string {
    const values = "const" in schema ? [schema.const] : schema.enum;
    if (Array.isArray(values) && values.length > 0 && values.length <= MAX_NODES && values.every(isLiteral))
      return `Literal[${values.map(pythonConstant).join(", ")}]`;
    const kinds = [schema.type ?? (schema.properties ? "object" : []), schema.nullable ? "null" : []].flat();
    const { builtIns } = this.notation;
    return union(
      kinds.map((kind) => {
        if (kind === "array")
          return `${builtIns}list[${this.write(schema.prefixItems ? true : schema.items, depth + 1)}]`;
        if (kind !== "object") return SCALARS.get(kind) ?? "Any";
        if (propertiesOf(schema).length > 0) return this.record(this.fields(schema, depth));
        return `${builtIns}dict[str, ${this.write(schema.additionalProperties, depth + 1)}]`;
      }),
    );
  }

  #reference(ref: string): string {
    const known = this.#references.get(ref);
    if (known) return known;
    const target = resolveLocalRef(this.root, ref);
    if (target === undefined) return "Any";
    const name = this.#newName();
    this.#references.set(ref, name);
    this.definitions.push(this.notation.alias(name, this.write(target)));
    return name;
  }

  #newName(): string {
    return `${this.namePrefix}${++this.#nameCount}`;
  }
}

function isLiteral(value: unknown): boolean {
  return value === null || typeof value === "string" || typeof value === "boolean" || Number.isSafeInteger(value);
}

function union(types: string[]): string {
  return types.length === 0 || types.includes("Any") ? "Any" : [...new Set(types)].join(" | ");
}
