// Repairs and validates a call's sampled arguments as the gate would, and reports only the violations that hold
// for every value of the unknown parts.

import { propertyPath } from "../../guest-types/declarations/property-name.js";
import { isRecord, propertiesOf } from "../../guest-types/json-schema.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { LIMITS, requireChars } from "../../guest-types/limits.js";
import { type CallFault, type CallSample, opaqueKind } from "../../platform/declarations/sample.js";
import { messageIn } from "../../platform/declarations/wording.js";
import { HTTP_URL } from "../../platform/schema/keywords.js";
import { MAX_DESCRIBED, pointerOf, type Violation } from "../../platform/schema/validate.js";
import { conformArguments, invalidArguments } from "../gate/arguments.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Registry } from "../registry/registry.js";

const ABOUT_SHAPE = /^(?:type|required|additionalProperties)$/;
const CONDITIONAL = /^(?:anyOf|oneOf|if|not|contains|unevaluated\w+)$/;

function hasOpaque(value: unknown): boolean {
  return (
    typeof value === "symbol" || (typeof value === "object" && value !== null && Object.values(value).some(hasOpaque))
  );
}

function isCertain(violation: Violation, { partial, guarded }: CallSample): boolean {
  const { keyword, data, params, parentSchema } = violation;
  if (keyword === HTTP_URL.keyword) return !partial;
  if (guarded && !ABOUT_SHAPE.test(keyword)) return false;
  const kind = opaqueKind(data);
  if (kind === undefined) {
    if (partial && keyword !== "additionalProperties" && (keyword !== "type" || data === null)) return false;
    return ABOUT_SHAPE.test(keyword) || !hasOpaque(data);
  }
  if (kind === "function" && parentSchema?.["x-function"]) return false;
  // A string may be repaired into a value of any kind.
  if (keyword !== "type" || kind === "any" || kind === "string" || parentSchema?.["x-inline"]) return false;
  const types = [params.type].flat().map((type) => (type === "integer" ? "number" : type));
  return !types.includes(kind === "envelope" ? "object" : kind);
}

function faultOfArguments(
  action: RegisteredAction,
  sample: CallSample,
  registry: Registry,
  kernel: Kernel,
): CallFault | undefined {
  const { value, violations = [] } = conformArguments(action, sample.args);
  // Which branch of a union applies may depend on a part that is unknown.
  const undecided = violations.filter(
    ({ keyword, data }) => CONDITIONAL.test(keyword) && (sample.partial || hasOpaque(data)),
  );
  const certain = violations.filter(
    (violation) =>
      isCertain(violation, sample) &&
      !undecided.some(({ instancePath }) => `${violation.instancePath}/`.startsWith(`${instancePath}/`)),
  );
  if (certain.length > 0)
    return {
      message: messageIn(kernel, invalidArguments(action, certain)),
      pointers: certain.slice(0, MAX_DESCRIBED).map(pointerOf),
    };

  const refField = propertiesOf(action.definition.input).find(([, field]) => field["x-action-ref"])?.[0];
  const ref = refField !== undefined && isRecord(value) ? value[refField] : undefined;
  if (typeof ref !== "string" || sample.guarded) return undefined;
  requireChars("The ref", ref, LIMITS.nameChars);
  const target = registry.only(ref);
  if (!target) {
    const mayLoad = registry.entries.some(
      ({ lazy, path, byName }) => lazy && byName.size === 0 && propertyPath(ref).startsWith(`${path}.`),
    );
    return mayLoad ? undefined : { message: registry.explainUnknown(ref, kernel) };
  }
  const forwarded = action.definition.forward?.(value);
  return forwarded && faultOfSample(target, { ...sample, args: [forwarded.args] }, registry, kernel);
}

export function faultOfSample(
  action: RegisteredAction,
  sample: CallSample,
  registry: Registry,
  kernel: Kernel,
): CallFault | undefined {
  const attempt = (variant: CallSample): CallFault | undefined => {
    try {
      return faultOfArguments(action, variant, registry, kernel);
    } catch (error) {
      return { message: messageIn(kernel, error) };
    }
  };
  const fault = attempt(sample);
  const kind = opaqueKind(sample.args.at(-1));
  if (fault === undefined || (kind !== "any" && kind !== "object" && kind !== "array")) return fault;
  // The last argument may be an object of fields, or a list of them, whose keys are unknown.
  const asFields = attempt({ ...sample, args: sample.args.with(-1, kind === "array" ? [{}] : {}), partial: true });
  return asFields === undefined ? undefined : fault;
}
