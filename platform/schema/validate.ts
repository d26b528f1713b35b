import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { errorMessage } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema, propertiesOf } from "../../guest-types/json-schema.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { opaqueKind } from "../declarations/sample.js";
import { LISTED_NAMES, listNames, nearestName } from "../values/nearest-name.js";
import { withOwnKeywords, withoutStrayKeywords } from "./keywords.js";
import { normalize, propertyForAlias } from "./normalize.js";
import { lenientRegExp, mayBacktrack, withinMatchLimit, withoutForeignPatterns } from "./patterns.js";
import { kindOf } from "./schema-kinds.js";

export type Violation = ErrorObject;

export const MAX_DESCRIBED = 5;

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  verbose: true,
  ownProperties: true,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  logger: false,
};

type Validator = { validate?: ValidateFunction; needsTimeout?: boolean; fault?: string };

const validators = new WeakMap<object, Validator>();

/** Ajv's record of evaluated keys is undefined after a union that fails, and `patternProperties` then writes to it. */
function withEvaluatedKeysDefined(code: string): string {
  return code.replace(/\b(props\d+)\[(key\d+)\] = true;/g, "if ($1 !== true) ($1 ||= {})[$2] = true;");
}

/** Each schema gets an instance of its own, so that no `$id` can clash with another's. A schema that does not compile checks nothing. */
function compile({ $schema, $async: _, ...schema }: Record<string, unknown>): Validator {
  let needsTimeout = false;
  let fault: string | undefined;
  const regExp = (pattern: string, flags: string): RegExp => {
    needsTimeout ||= mayBacktrack(pattern);
    return lenientRegExp(pattern, flags);
  };
  const code = { optimize: false, regExp: Object.assign(regExp, { code: "new RegExp" }) };
  const options = { ...OPTIONS, code: { ...code, process: withEvaluatedKeysDefined } };
  for (const read of [() => schema, () => withoutStrayKeywords(schema)]) {
    for (const Draft of /draft-0[467]/.test(`${$schema}`) ? [Ajv, Ajv2020] : [Ajv2020, Ajv]) {
      try {
        const ajv = withOwnKeywords(new Draft(options));
        // Only the `unevaluated` keywords need the record of evaluated keys.
        ajv.opts.unevaluated &&= JSON.stringify(schema).includes('"unevaluated');
        const validate = ajv.compile(withoutForeignPatterns(read()));
        return { validate, needsTimeout };
      } catch (error) {
        // The other draft, or the cleaned schema, may still compile.
        fault = errorMessage(error);
      }
    }
  }
  return { fault };
}

const NOTHING = { not: {} };

function validatorOf(schema: JsonSchema): Validator {
  if (schema === true) return {};
  const key = schema || NOTHING;
  const validator = validators.get(key) ?? compile(key);
  validators.set(key, validator);
  return validator;
}

/** Why a schema does not compile, if it does not. */
export function compileFault(schema: JsonSchema): string | undefined {
  return validatorOf(schema).fault;
}

export function violationsOf(schema: JsonSchema, value: unknown): Violation[] | undefined {
  const { validate, needsTimeout } = validatorOf(schema);
  if (!validate || (needsTimeout ? withinMatchLimit(() => validate(value)) : validate(value))) return undefined;
  const errors = validate.errors as Violation[];
  validate.errors = null;
  return errors;
}

function adviceFor({ keyword, params, parentSchema, data }: Violation, kernel?: Kernel): string {
  if (keyword === "additionalProperties") {
    const key: string = params.additionalProperty;
    const names = propertiesOf(parentSchema).map(([name]) => name);
    const property = parentSchema && propertyForAlias(parentSchema, key);
    const isDuplicate = (other: string): boolean =>
      other !== key && propertyForAlias(parentSchema ?? {}, other) === property;
    if (property && Object.keys(data as object).some(isDuplicate)) return ` (give "${property}" once, by that name)`;
    const nearest = property ?? nearestName(key, names);
    return nearest && !Object.hasOwn(data as object, nearest) ? ` (did you mean "${nearest}"?)` : "";
  }
  if (keyword === "enum") {
    const values: string[] = params.allowedValues.map((value: unknown) => JSON.stringify(value));
    const nearest = typeof data === "string" ? nearestName(JSON.stringify(data), values) : undefined;
    // A long list is cut short, so the likeliest value comes first.
    return ` (${listNames(nearest && values.length > LISTED_NAMES ? [...new Set([nearest, ...values])] : values)})`;
  }
  if (keyword === "const") return ` (${JSON.stringify(params.allowedValue)})`;
  if (keyword !== "type" || params.type !== "string") return "";
  const isPython = kernel === "python";
  const kind = opaqueKind(data) ?? kindOf(data);
  if (kind === "envelope" || (isRecord(data) && "output" in data && "ok" in data))
    return ` (this is { ok, output, details }: its text is in ${isPython ? '["output"]' : ".output"})`;
  if (kind === "regexp") return " (not a regular expression: pass text, and any flags as options)";
  if (kind === "function") return " (not a function: work the text out first)";
  const serialize = isPython ? "json.dumps" : "JSON.stringify";
  if (kind === "array") return ` (use .join or ${serialize})`;
  return kind === "object" ? ` (use ${serialize})` : "";
}

export function pointerOf({ instancePath, params }: Violation): string {
  const key = params.additionalProperty ?? params.unevaluatedProperty ?? params.missingProperty;
  return key === undefined ? instancePath : `${instancePath}/${`${key}`.slice(0, 100)}`;
}

/** `unknownKey` is the wording for a property that the schema does not allow. */
export function messageOf(violation: Violation, unknownKey = violation.message, kernel?: Kernel): string {
  if (violation.keyword === "additionalProperties") return unknownKey + adviceFor(violation);
  return (violation.keyword === "required" ? "is required" : violation.message) + adviceFor(violation, kernel);
}

/** Lists each violation with the path of its property, as in `/befroe: must NOT have additional properties`. */
export function describeViolations(violations: readonly Violation[], kernel?: Kernel): string {
  const describe = (violation: Violation): string =>
    `${pointerOf(violation) || "/"}: ${messageOf(violation, undefined, kernel)}`;
  const first = violations.slice(0, 50);
  // A list that is only too long has the right type, so the other types of its union are beside the point.
  const tooLong = first.filter(({ keyword }) => keyword === "maxItems").map(pointerOf);
  const relevant = first.filter((one) => !/^(?:type|anyOf)$/.test(one.keyword) || !tooLong.includes(pointerOf(one)));
  const lines = [...new Set(relevant.map(describe))];
  return lines.slice(0, MAX_DESCRIBED).join("; ") + (lines.length > MAX_DESCRIBED ? "; and more" : "");
}

/** Returns a valid value unchanged. An invalid one is repaired, and returned with the violations that remain. */
export function conform(schema: JsonSchema, value: unknown): { value: unknown; violations?: Violation[] } {
  if (!violationsOf(schema, value)) return { value };
  const repaired = normalize(schema, value);
  return { value: repaired, violations: violationsOf(schema, repaired) };
}
