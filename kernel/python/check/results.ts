// Compares what a program does with a call's result to the action's output schema.
import { isRecord, type JsonSchema, type SchemaObject } from "../../../guest-types/json-schema.js";
import type { OpaqueKind } from "../../../platform/declarations/sample.js";
import { foldName, listNames, nearestName } from "../../../platform/values/nearest-name.js";
import { CHARACTER_NAMES, LINE_NAMES } from "../../compile/advice.js";
import type { Finding, HostCall, ResultUse } from "./analysis.js";

/** The guest's envelopes answer to these, also where the result has no such key. */
const EXIT_CODE = /^(?:exitcode|returncode)$/;
/** Keys that the results of other tools have, with the envelope's key for each. */
const SYNONYMS: [RegExp, string][] = [
  [/^(?:success|succeeded)$/, "ok"],
  [/^(?:text|content|result|out)$/, "output"],
];

interface Subject {
  /** How a message names the value. */
  label: string;
  schema: SchemaObject;
  /** Whether the program tests for a key, or gives it to a dict itself. */
  mayHave(key: string): boolean;
  reads(key: string): boolean;
}

function isEnvelope({ properties = {} }: SchemaObject): boolean {
  return "ok" in properties && "output" in properties && "details" in properties;
}

export function kindOfResult(schema: JsonSchema | undefined): OpaqueKind {
  if (!isRecord(schema)) return "any";
  if (isEnvelope(schema)) return "envelope";
  return schema.type === "string" || schema.type === "array" ? schema.type : "any";
}

function partOf(output: JsonSchema | undefined, steps: ResultUse["steps"]): SchemaObject | undefined {
  let part: unknown = output;
  for (const step of steps) {
    const { items, properties = {} }: SchemaObject = isRecord(part) ? part : {};
    part = step === 0 ? items : Object.hasOwn(properties, step) && properties[step];
  }
  return isRecord(part) ? part : undefined;
}

function misuseOfText({ use, name = "", kinds }: ResultUse, { label, schema }: Subject): string | undefined {
  const isListing = schema["x-lines"] === true;
  const isListMember = use === "attribute" && kinds?.includes("array") && !kinds.includes("string");
  const isLoop = use === "items" && !CHARACTER_NAMES.test(name) && (isListing || LINE_NAMES.test(name));
  if (isLoop || isListMember || (use === "index" && isListing))
    return `${label} is one str, not a list. Split it into lines first: .splitlines().`;
  if (use === "key" || use === "get" || (use === "attribute" && !kinds?.includes("string")))
    return `${label} is a str, which has no ${JSON.stringify(name)}. ${
      name === "length" ? "Use len()." : "Use the text as it is, with str methods or json.loads."
    }`;
  return undefined;
}

function misuseOfList({ use, name, kinds }: ResultUse, { label }: Subject): string | undefined {
  if (use !== "key" && use !== "get" && (use !== "attribute" || kinds?.includes("array"))) return undefined;
  return `${label} is a list, which has no ${JSON.stringify(name)}. Use len(), an index or a loop.`;
}

function isUsedAsText({ use, name = "", kinds }: ResultUse, subject: Subject, keys: string[]): boolean {
  if (use === "attribute") return !keys.includes(name) && !!kinds?.includes("string") && !kinds.includes("object");
  if (use === "text" || use === "slice") return true;
  if (!isEnvelope(subject.schema)) return false;
  if (use === "contains") return !keys.includes(name) && name !== "error" && !subject.reads(name);
  return use === "length" || use === "index" || (use === "items" && LINE_NAMES.test(name));
}

function misuseOfDict(found: ResultUse, subject: Subject): string | undefined {
  const { use, name = "", kinds } = found;
  const { label, schema } = subject;
  const keys = Object.keys(schema.properties ?? {});
  const isClosed = schema.additionalProperties === false && !schema.patternProperties;
  if (!isClosed || subject.mayHave(name)) return undefined;
  if (isUsedAsText(found, subject, keys)) {
    if (isEnvelope(schema))
      return `${label} is a dict with ok, output and details, not a str. Its text is in ["output"].`;
    if (keys.includes("text") && keys.includes("content"))
      return `${label} is a dict, not a str. Its text is in ["text"].`;
    return use === "text" ? undefined : `${label} is a dict, not a str. Its keys are ${listNames(keys)}.`;
  }
  const isKey = use === "key" || use === "get" || (use === "attribute" && !kinds?.includes("object"));
  if (!isKey || keys.includes(name) || name.startsWith("__")) return undefined;
  if (isEnvelope(schema) && EXIT_CODE.test(foldName(name))) return undefined;
  const synonym = SYNONYMS.find(([pattern, key]) => pattern.test(name) && keys.includes(key))?.[1];
  const meant = synonym ?? nearestName(name, keys);
  // `.get` of any other key is a harmless test.
  const isSlip = meant !== undefined && (synonym !== undefined || name.length > 5) && !subject.reads(meant);
  if (use === "get" && !isSlip) return undefined;
  const advice = meant ? `Did you mean "${meant}"?` : `Its keys are ${listNames(keys)}.`;
  return `${label} has no key ${JSON.stringify(name)}. ${advice}`;
}

const RULES = new Map<unknown, typeof misuseOfDict>([
  ["string", misuseOfText],
  ["array", misuseOfList],
  ["object", misuseOfDict],
]);

export function misusesOfResult(
  { uses, isChanged }: HostCall,
  path: string,
  output: JsonSchema | undefined,
  keysSet: ReadonlySet<string>,
): Finding[] {
  const namesIn = (...kinds: ResultUse["use"][]): Set<string | undefined> =>
    new Set(uses.filter(({ use }) => kinds.includes(use)).map(({ name }) => name));
  const read = namesIn("key", "get", "attribute");
  const tested = namesIn("contains", "get");
  return uses.flatMap((use) => {
    const schema = partOf(output, use.steps);
    if (!schema || (isChanged && (use.steps.length > 0 || use.use === "key" || use.use === "get"))) return [];
    const part = use.steps.map((step) => (step === 0 ? "[…]" : `[${JSON.stringify(step)}]`)).join("");
    const message = RULES.get(schema.type)?.(use, {
      label: part ? `${part} in the result of ${path}` : `The result of ${path}`,
      schema,
      mayHave: (key) =>
        keysSet.has(key) ||
        (use.use === "key" && tested.has(key)) ||
        (isChanged && use.use === "attribute" && !use.kinds?.length),
      reads: (key) => read.has(key),
    });
    return message ? [{ line: use.line, offset: use.offset, message }] : [];
  });
}
