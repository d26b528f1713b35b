import { FabricError } from "../../guest-types/errors.js";
import { propertiesOf } from "../../guest-types/json-schema.js";
import { conform, describeViolations, type Violation } from "../../platform/schema/validate.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import { fieldList, joinArguments } from "./call-forms.js";

export function invalidArguments(
  { ref, definition: action }: RegisteredAction,
  violations: readonly Violation[],
): FabricError {
  const isAboutKeys = violations.some(
    ({ keyword, instancePath }) => keyword === "required" || keyword.endsWith("Properties") || !instancePath,
  );
  const hint = isAboutKeys && propertiesOf(action.input).length > 0 ? `It takes ${fieldList(action)}.` : undefined;
  return new FabricError("invalid_arguments", `Invalid arguments for ${ref}: ${describeViolations(violations)}.`, {
    hint,
  });
}

/** A call's arguments in the one form that its action's schema describes. */
export function canonicalArguments(entry: RegisteredAction, given: readonly unknown[]): unknown {
  const { value, violations } = conform(entry.definition.input, joinArguments(entry.ref, entry.definition, given));
  if (violations) throw invalidArguments(entry, violations);
  return value;
}
