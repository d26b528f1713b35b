import { FabricError } from "../../guest-types/errors.js";
import { type JsonSchema, propertiesOf } from "../../guest-types/json-schema.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { normalize } from "../../platform/schema/normalize.js";
import { describeViolations, type Violation, violationsOf } from "../../platform/schema/validate.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import { fieldList, joinArguments } from "./call-forms.js";

/** The value as it is if that is valid, or else as repaired, with what is still wrong. */
export function* conform(schema: JsonSchema, value: unknown): Steps<{ value: unknown; violations?: Violation[] }> {
  if (!violationsOf(schema, value)) return { value };
  const repaired = yield* normalize(schema, value);
  return { value: repaired, violations: violationsOf(schema, repaired) };
}

export function invalidArguments({ ref, action }: RegisteredAction, violations: readonly Violation[]): FabricError {
  const isAboutKeys = violations.some(
    ({ keyword, instancePath }) => keyword === "required" || keyword.endsWith("Properties") || !instancePath,
  );
  const hint = isAboutKeys && propertiesOf(action.input).length > 0 ? `It takes ${fieldList(action)}.` : undefined;
  return new FabricError("invalid_arguments", `Invalid arguments for ${ref}: ${describeViolations(violations)}.`, {
    hint,
  });
}

/** A call's arguments in the one form that its action's schema describes. */
export function* canonicalArguments(entry: RegisteredAction, given: readonly unknown[]): Steps<unknown> {
  const { value, violations } = yield* conform(entry.action.input, joinArguments(entry.ref, entry.action, given));
  if (violations) throw invalidArguments(entry, violations);
  return value;
}
