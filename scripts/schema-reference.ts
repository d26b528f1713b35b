// Sets out JSON Schemas as Markdown lists. A large type that occurs twice is given once, under a name.
import { isRecord, propertiesOf, type SchemaObject } from "../guest-types/json-schema.js";
import { MAX_TIMER_MS } from "../guest-types/limits.js";
import { TypeWriter } from "../platform/declarations/schema-to-type.js";

const MAX_INLINE_CHARS = 80;
/** An object that has this many of an earlier one's fields refers to that one for them. */
const MIN_SHARED_FIELDS = 5;

/** Where a list of fields stands. The names of its types start with `provider`, or with `owner` if that name is taken. */
export interface Place {
  provider: string;
  owner: string;
  link: string;
  /** Limits are given only for what a caller passes. */
  isInput?: boolean;
}

const branchesOf = (schema: SchemaObject) => (schema.anyOf ?? schema.oneOf) as SchemaObject[] | undefined;
const itemOf = ({ items }: SchemaObject) => (isRecord(items) ? (items as SchemaObject) : undefined);
const hasFields = (schema: SchemaObject): boolean => propertiesOf(schema).length > 0;
const keyOf = (schema: SchemaObject): string => JSON.stringify({ ...schema, description: undefined });
const labelOf = (owner: SchemaObject, name: string): string => (owner.required?.includes(name) ? name : `${name}?`);
const singular = (name: string): string => name.replace(/ies$/, "y").replace(/s$/, "");
const codes = (texts: string[]): string => texts.map((text) => `\`${text}\``).join(", ");

function pascalCase(text: string): string {
  return text.replace(/(?:^|[\W_]+)(\w)/g, (_, letter) => letter.toUpperCase());
}

/** The upper limits of a field and of its items, as a sentence. A timer's range is left out, since no use comes near it. */
function limitsOf(field: SchemaObject): string {
  const limits = (branchesOf(field) ?? [field]).flatMap((one) =>
    [
      [one.maximum === MAX_TIMER_MS ? undefined : one.maximum, ""],
      [one.maxLength, " characters"],
      [one.maxItems, " items"],
      [itemOf(one)?.maxLength, " characters each"],
    ].flatMap(([most, unit]) => (typeof most === "number" ? `${most.toLocaleString("en")}${unit}` : [])),
  );
  return limits.length > 0 ? `At most ${limits.join(", ")}.` : "";
}

function unionOf(types: string[]): string {
  const members = types.flatMap((type) => (/[{(]/.test(type) ? type : type.split(" | ")));
  return [...new Set(members)].join(" | ");
}

/** The type as TypeScript has it. `replace` may give another text for any part. */
function typeText(schema: SchemaObject, replace?: (part: SchemaObject) => string | undefined): string {
  const write = (part: SchemaObject): string => typeText(part, replace);
  const replaced = replace?.(schema);
  if (replaced) return replaced;
  const branches = branchesOf(schema);
  if (branches && !hasFields(schema)) return unionOf(branches.map(write));
  const item = itemOf(schema);
  if (item) return `${write(item).replace(/^[^{].* \| .*/, "($&)")}[]`;
  if (hasFields(schema))
    return `{ ${propertiesOf(schema)
      .map(([name, field]) => `${labelOf(schema, name)}: ${write(field)}`)
      .join("; ")} }`;
  return new TypeWriter(schema, "").write(schema).replace(/^\{ (?:\[key: string\]: any)? \}$/, "object");
}

function isLarge(schema: SchemaObject): boolean {
  if (propertiesOf(schema).some(([, field]) => field.description || partsOf(field).some(isLarge))) return true;
  return (hasFields(schema) || "enum" in schema) && typeText(schema).length > MAX_INLINE_CHARS;
}

/** The types that a value may have, or that its items may. */
function partsOf(schema: SchemaObject): SchemaObject[] {
  const inner = hasFields(schema) ? undefined : (branchesOf(schema) ?? itemOf(schema));
  return inner ? [inner].flat().flatMap(partsOf) : [schema];
}

export class SchemaReference {
  /** A section for each named type that has been met so far. */
  readonly sections: string[] = [];
  readonly #uses = new Map<string, number>();
  readonly #names = new Map<string, string>();
  readonly #listed: { link: string; fields: Map<string, string> }[] = [];

  /** `schemas` are all those that will be set out, with no `$ref`. */
  constructor(schemas: SchemaObject[]) {
    const count = (schema: SchemaObject): void => {
      const uses = (this.#uses.get(keyOf(schema)) ?? 0) + 1;
      this.#uses.set(keyOf(schema), uses);
      if (uses === 1) for (const [, field] of propertiesOf(schema)) partsOf(field).forEach(count);
    };
    schemas.flatMap(partsOf).forEach(count);
  }

  /** Gives the type after `label` as a code span, and the list of its fields if it is an object with no name. */
  type(label: string, schema: SchemaObject, name: string, place: Place): { span: string; items: string[] } {
    const large = partsOf(schema).filter(isLarge);
    const unnamed = large.filter((part) => this.#uses.get(keyOf(part)) === 1);
    const inPlace = unnamed.length === 1 ? unnamed[0] : undefined;
    const names: string[] = [];
    const text = typeText(schema, (part) => {
      if (part === inPlace) return hasFields(part) ? "object" : undefined;
      if (!large.includes(part)) return undefined;
      names.push(this.#nameOf(part, name, place));
      return names.at(-1);
    });
    const span = `\`${label}${text}\``;
    return { span: names[0] ? linkTo(names[0], span) : span, items: inPlace ? this.fields(inPlace, place) : [] };
  }

  /** The items of a list, with a line for each. */
  fields(schema: SchemaObject, place: Place): string[] {
    const properties = propertiesOf(schema);
    const fields = new Map(properties.map(([name, field]) => [name, labelOf(schema, name) + JSON.stringify(field)]));
    const [source] = this.#listed
      .map((other) => ({ other, shared: [...fields.keys()].filter((n) => other.fields.get(n) === fields.get(n)) }))
      .filter(({ shared }) => shared.length >= MIN_SHARED_FIELDS)
      .sort((a, b) => b.shared.length - a.shared.length);
    this.#listed.push({ link: place.link, fields });

    const lines = properties
      .filter(([name]) => !source?.shared.includes(name))
      .flatMap(([name, field]) => {
        const inner = { ...place, link: `\`${name}\` in ${place.link}` };
        const { span, items } = this.type(
          `${labelOf(schema, name)}: `,
          field,
          itemOf(field) ? singular(name) : name,
          inner,
        );
        const text = `${field.description ?? ""} ${place.isInput ? limitsOf(field) : ""}`.trim();
        return [`- ${span}${text && ` – ${text}`}`, ...items.map((item) => `  ${item}`)];
      });
    if (!source) return lines;
    const { other, shared } = source;
    const missing = [...other.fields.keys()].filter((name) => !shared.includes(name));
    if (missing.length >= shared.length) return [...lines, `- ${codes(shared)}, as in ${other.link}`];
    return [`- The fields of ${other.link}${missing.length > 0 ? `, except ${codes(missing)}` : ""}`, ...lines];
  }

  #nameOf(schema: SchemaObject, wanted: string, place: Place): string {
    const known = this.#names.get(keyOf(schema));
    if (known) return known;
    const taken = [...this.#names.values()];
    const kind = propertiesOf(schema).find(([name]) => name === "kind")?.[1].const ?? "";
    const name = [place.provider, place.owner]
      .map((prefix) => pascalCase(`${prefix} ${kind} ${wanted}`))
      .find((one) => !taken.includes(one));
    if (!name) throw new Error(`Two types in ${place.owner} would have the same name, from "${wanted}".`);
    this.#names.set(keyOf(schema), name);
    const body = hasFields(schema)
      ? this.fields(schema, { ...place, owner: name, link: linkTo(name, `\`${name}\``) }).join("\n")
      : `One of ${codes((schema.enum as unknown[]).map((value) => JSON.stringify(value)))}.`;
    this.sections.push(`### Type \`${name}\`\n\n${body}`);
    return name;
  }
}

function linkTo(typeName: string, text: string): string {
  return `[${text}](#type-${typeName.toLowerCase()})`;
}
