// Validates a request's `schema`, and answers against it. The children of a batch share one, so it is compiled once.
import { FabricError } from "../../../guest-types/errors.js";
import { describeViolations, violationsOf } from "../../../platform/schema/validate.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";

type Schema = Record<string, unknown>;

const CACHED_SCHEMAS = 16;
/** The validator accepts everything under a schema that it cannot compile. A clause that rejects this value detects that. */
const PROBE = "\0probe";
const JSON_STRING = /"(?:[^"\\]|\\.)*"/g;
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

export function schemaViolations(schema: Schema, value: unknown): string | undefined {
  const violations = violationsOf(withProbe(schema), value);
  return violations && describeViolations(violations);
}
