import { isRecord, resolveLocalRef, type SchemaObject } from "../guest-types/json-schema.js";
import { declareAction } from "../platform/declarations/declarations.js";
import type { BuiltAction, BuiltProvider } from "./built-fabric.js";
import { SchemaReference } from "./schema-reference.js";
import { wrapLines } from "./wrap-lines.js";

const NOTATION = `In a call form, \`args\` is an object of all the fields, and \`options\` is an object of those that the form does not \
name. \`?\` marks what is optional. A call gives a promise of its result. Types that occur more than once are under [Types](#types).`;

/** A copy in which each `$ref` is replaced by its target. */
function withoutRefs(root: unknown): SchemaObject {
  const inline = (_: string, value: unknown) =>
    isRecord(value) && typeof value.$ref === "string" ? resolveLocalRef(root as SchemaObject, value.$ref) : value;
  return isRecord(root) ? JSON.parse(JSON.stringify(root, inline)) : {};
}

/** The declared overloads, with the names of their parameters and no types. */
function callForms({ ref, definition }: BuiltAction): string[] {
  const { methods, members = [] } = declareAction(ref, definition);
  const forms = [...methods, ...members].map((signature) => {
    let text = signature.replace(/\/\*\*.*?\*\/ |=>/g, "").replace(/^(\w+)<.*?>\(/, "$1(");
    if (!/^\w+\(/.test(text)) return ref;
    const innermost = /(?<=\(.*)(?:\([^(){}<>]*\)|\{[^(){}<>]*\}|<[^(){}<>]*>|\[[^(){}<>[\]]*\])/;
    while (innermost.test(text)) text = text.replace(innermost, "");
    const parameters = text.slice(text.indexOf("(") + 1, text.indexOf(")"));
    return `${ref}(${parameters.replace(/:[^,]*/g, "")})`;
  });
  return [...new Set(forms)];
}

function schemasOf({ definition: { input, output, visitor } }: BuiltAction) {
  return [input, visitor?.output ?? output, visitor?.item].map(withoutRefs) as [
    input: SchemaObject,
    output: SchemaObject,
    visited: SchemaObject,
  ];
}

function actionSection(action: BuiltAction, reference: SchemaReference): string {
  const { ref, provider, name, risk, description } = action;
  const [input, output, visited] = schemasOf(action);
  const link = `[\`${ref}\`](#${ref.replace(".", "").toLowerCase()})`;
  const fields = reference.fields(input, { provider, owner: ref, link, isInput: true });
  const typed = (lead: string, schema: SchemaObject, noun: string): string[] => {
    if (Object.keys(schema).length === 0) return [];
    const place = { provider, owner: ref, link: `the ${noun} of ${link}` };
    const { span, items } = reference.type("", schema, `${name} ${noun}`, place);
    return [`${lead} ${span}${items.length > 0 ? ":" : "."}`, items.join("\n")];
  };
  const forms = callForms(action).map((form) => `\`${form}\``);
  const takesNothing = fields.length === 0 && !action.definition.helper?.declare;
  return [
    `### \`${ref}\``,
    `${description.replace(/\s+/g, " ")} Risk: \`${risk}\`.`,
    takesNothing ? `\`${ref}()\`` : forms.join(" or "),
    fields.join("\n"),
    ...typed("`visit` gets", visited, "item"),
    ...typed("Returns", output, "result"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** The actions as Markdown: a section for each provider, and then the types that several actions share. */
export function actionReference(providers: BuiltProvider[]): string {
  const reference = new SchemaReference(providers.flatMap(({ actions }) => actions.flatMap(schemasOf)));
  const contents = providers.map(({ name, description }) => `- [\`${name}\`](#${name}) – ${description}`);
  const sections = providers.flatMap(({ name, description, actions }) => [
    `## \`${name}\``,
    description,
    ...actions.map((action) => actionSection(action, reference)),
  ]);
  const types = reference.sections.toSorted();
  return `${wrapLines([NOTATION, contents.join("\n"), ...sections, "## Types", ...types].join("\n\n"))}\n`;
}
