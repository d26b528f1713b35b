// From revision 2026-07-28 on, `x-mcp-header` marks an argument to be sent as an HTTP header too, and a client must leave out a
// tool that breaks the rules for it. The SDK does so only in `listTools`, which refuses a whole list for one invalid tool.
import { isRecord } from "../../guest-types/json-schema.js";

const ANNOTATION = "x-mcp-header";
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: unknown[] = ["string", "integer", "boolean"];
const SCHEMA_MAP_KEYWORD = /^(?:properties|patternProperties|dependentSchemas|\$defs|definitions)$/;
const SUBSCHEMA_KEYWORD =
  /^(?:items|prefixItems|contains|additionalProperties|unevaluated(?:Items|Properties)|propertyNames|(?:one|any|all)Of|not|if|then|else)$/;

function subschemasOf(keyword: string, value: unknown): unknown[] {
  if (SCHEMA_MAP_KEYWORD.test(keyword)) return Object.values(Object(value)).flat();
  return SUBSCHEMA_KEYWORD.test(keyword) ? [value].flat() : [];
}

/** Which rule a tool's input schema breaks, if any. */
export function headerViolation(root: unknown): string | undefined {
  const names = new Set<string>();
  const queue = [{ schema: root, isProperty: false }];
  for (const { schema, isProperty } of queue) {
    if (!isRecord(schema)) continue;
    for (const [keyword, value] of Object.entries(schema)) {
      const holdsProperties = keyword === "properties" && (isProperty || schema === root);
      for (const part of subschemasOf(keyword, value)) queue.push({ schema: part, isProperty: holdsProperties });
    }
    const name = schema[ANNOTATION];
    if (name === undefined) continue;
    const subject = `its ${ANNOTATION} ${JSON.stringify(name)}`;
    if (typeof name !== "string" || !HEADER_NAME.test(name)) return `${subject} is no name for a header`;
    if (!isProperty) return `${subject} is not on a field that \`properties\` alone leads to`;
    if (!TYPES.includes(schema.type)) return `${subject} is not on a string, an integer or a boolean`;
    if (names.has(name.toLowerCase())) return `${subject} is given twice`;
    names.add(name.toLowerCase());
  }
  return undefined;
}
