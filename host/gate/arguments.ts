import { FabricError } from "../../guest-types/errors.js";
import { propertiesOf } from "../../guest-types/json-schema.js";
import { inEach } from "../../platform/declarations/wording.js";
import { violationsWithLongIntegers } from "../../platform/schema/long-integers.js";
import { conform, describeViolations, type Violation } from "../../platform/schema/validate.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import { fieldList, joinArguments } from "./call-forms.js";

export function invalidArguments({ ref, definition }: RegisteredAction, violations: readonly Violation[]): FabricError {
  const isAboutKeys = violations.some(
    ({ keyword, instancePath }) => keyword === "required" || keyword.endsWith("Properties") || !instancePath,
  );
  const hint =
    isAboutKeys && propertiesOf(definition.input).length > 0 ? `It takes ${fieldList(definition)}.` : undefined;
  const message = inEach((kernel) => `Invalid arguments for ${ref}: ${describeViolations(violations, kernel)}.`);
  return new FabricError("invalid_arguments", message, { hint });
}

/** Joins and repairs a call's arguments, and gives the violations that remain. */
export function conformArguments(
  { ref, definition }: RegisteredAction,
  given: readonly unknown[],
): ReturnType<typeof conform> {
  const { input, takesLongIntegers } = definition;
  const { value, violations } = conform(input, joinArguments(ref, definition, given));
  return { value, violations: takesLongIntegers ? violationsWithLongIntegers(input, value) : violations };
}

/** A call's arguments in the one form that its action's schema describes. */
export function canonicalArguments(action: RegisteredAction, given: readonly unknown[]): unknown {
  const { value, violations } = conformArguments(action, given);
  if (violations) throw invalidArguments(action, violations);
  return value;
}
