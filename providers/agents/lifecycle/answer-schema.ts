// A request's `schema`. The children of a batch share one, so it is compiled once.
import { FabricError } from "../../../guest-types/errors.js";
import { describeViolations, violationsOf } from "../../../platform/schema/validate.js";
import { AGENT_LIMITS, requireWithin } from "../model/limits.js";

type Schema = Record<string, unknown>;

const KEPT = 16;
/** No answer is this. A schema that the validator cannot read lets everything pass, even with a clause against it. */
const PROBE = "\0probe";
const probed = new Map<string, Schema>();

function withProbe(schema: Schema): Schema {
  const text = JSON.stringify(schema);
  const known = probed.get(text);
  if (known) return known;
  const hint = "Ask for less in one answer.";
  requireWithin("`schema`", text.length, "characters", AGENT_LIMITS.schemaChars, hint);
  const parts = text.replace(/"(?:[^"\\]|\\.)*"/g, "").split("{").length - 1;
  requireWithin("`schema`", parts, "objects", AGENT_LIMITS.schemaParts, hint);
  const fresh = { ...schema, allOf: [...[schema.allOf ?? []].flat(), { not: { const: PROBE } }] };
  if (probed.size >= KEPT) probed.clear();
  probed.set(text, fresh);
  return fresh;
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
