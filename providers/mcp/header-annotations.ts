// From revision 2026-07-28 on, `x-mcp-header` has an argument sent as an HTTP header too, and a client must leave out a
// tool that breaks the rules for it. The SDK does so only in `listTools`, which refuses a whole list for one odd tool.
import { isRecord } from "../../guest-types/json-schema.js";

const ANNOTATION = "x-mcp-header";
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: unknown[] = ["string", "integer", "boolean"];
const HOLDS_BY_NAME = /^(?:properties|patternProperties|dependentSchemas|\$defs|definitions)$/;
const HOLDS_DIRECTLY =
  /^(?:items|prefixItems|contains|additionalProperties|unevaluated(?:Items|Properties)|propertyNames|(?:one|any|all)Of|not|if|then|else)$/;

/** Which rule a tool's input schema breaks, if any. */
export function headerViolation(root: unknown): string | undefined {
  const names = new Set<string>();
  const places = [{ schema: root, isProperty: false }];
  for (const { schema, isProperty } of places) {
    if (!isRecord(schema)) continue;
    for (const [keyword, held] of Object.entries(schema)) {
      const holdsProperties = keyword === "properties" && (isProperty || schema === root);
      const inner = HOLDS_BY_NAME.test(keyword)
        ? Object.values(Object(held))
        : HOLDS_DIRECTLY.test(keyword)
          ? [held]
          : [];
      for (const part of inner.flat()) places.push({ schema: part, isProperty: holdsProperties });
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
