import { FabricError } from "../../guest-types/errors.js";
import { propertiesOf } from "../../guest-types/json-schema.js";
import { inEach } from "../../platform/declarations/wording.js";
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

/** A call's arguments in the one form that its action's schema describes. */
export function canonicalArguments(action: RegisteredAction, given: readonly unknown[]): unknown {
  const { value, violations } = conform(action.definition.input, joinArguments(action.ref, action.definition, given));
  if (violations) throw invalidArguments(action, violations);
  return value;
}
