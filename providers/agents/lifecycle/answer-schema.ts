// Validates a request's `schema`, asks a child for JSON that fits it, and reads that from the child's answer.
import { errorMessage, FabricError } from "../../../guest-types/errors.js";
import { describeViolations, violationsOf } from "../../../platform/schema/validate.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";

type Schema = Record<string, unknown>;

const CACHED_SCHEMAS = 16;
/** The validator accepts everything under a schema that it cannot compile. A clause that rejects this value detects that. */
const PROBE = "\0probe";
const JSON_STRING = /"(?:[^"\\]|\\.)*"/g;
const CODE_FENCE = /^```[a-z]*[ \t]*\r?\n(.*?)^```/gims;
/** The children of a batch share one schema, so it is compiled once. */
const cache = new Map<string, Schema>();

function withProbe(schema: Schema): Schema {
  const text = JSON.stringify(schema);
  const cached = cache.get(text);
  if (cached) return cached;
  const hint = "Ask for less in one answer.";
  requireWithin("`schema`", text.length, "characters", AGENT_LIMITS.schemaChars, hint);
  const objects = text.replace(JSON_STRING, "").split("{").length - 1;
  requireWithin("`schema`", objects, "objects", AGENT_LIMITS.schemaParts, hint);
  const probed = { ...schema, allOf: [...[schema.allOf ?? []].flat(), { not: { const: PROBE } }] };
  if (cache.size >= CACHED_SCHEMAS) cache.clear();
  cache.set(text, probed);
  return probed;
}

export function requireUsableSchema(schema: Schema): void {
  if (violationsOf(withProbe(schema), PROBE)) return;
  throw new FabricError("invalid_arguments", "`schema` is not a usable JSON Schema.", {
    hint: "Check its keywords, and use only `#/...` references.",
  });
}

export function schemaInstruction(schema: object): string {
  return `Your last message must be one JSON value and nothing else, valid against this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function correction(problem: string): string {
  return `That answer cannot be used: ${problem}. Send only the corrected JSON value.`;
}

/** Models wrap JSON in a code fence or a sentence. With several fences there is no telling which is meant, so none is used. */
function embeddedJson(text: string): string[] {
  const fenced = [...text.matchAll(CODE_FENCE)].map((match) => match[1] as string);
  if (fenced.length > 0) return fenced.length === 1 ? fenced : [];
  const braced = text.slice(Math.max(0, text.indexOf("{")), text.lastIndexOf("}") + 1);
  return braced === "" ? [] : [braced];
}

export function readAnswer(text: string, schema: Schema): { value: unknown } | { problem: string } {
  let problem = "";
  for (const candidate of [text, ...embeddedJson(text)]) {
    let value: unknown;
    try {
      value = JSON.parse(candidate);
    } catch (error) {
      problem = `it is not JSON (${errorMessage(error)})`;
      continue;
    }
    const violations = violationsOf(withProbe(schema), value);
    return violations ? { problem: describeViolations(violations) } : { value };
  }
  return { problem };
}
