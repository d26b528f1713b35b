import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { opaqueKind } from "../../guest-types/declarations/sample.js";
import { isRecord, type JsonSchema, propertiesOf } from "../../guest-types/json-schema.js";
import { listNames, nearestName } from "../../guest-types/nearest-name.js";
import { withOwnKeywords, withoutStrayKeywords } from "./keywords.js";
import { normalize, propertyForAlias } from "./normalize.js";
import { lenientRegExp, mayBacktrack, withinMatchLimit } from "./patterns.js";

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

type Validator = { validate: ValidateFunction; mayStall: boolean };

const validators = new WeakMap<object, Validator | undefined>();

/** Each schema gets an instance of its own, so that no `$id` can clash with another's. One that cannot be read checks nothing. */
function compile({ $schema, $async: _, ...schema }: Record<string, unknown>): Validator | undefined {
  let mayStall = false;
  const regExp = (pattern: string, flags: string): RegExp => {
    mayStall ||= mayBacktrack(pattern);
    return lenientRegExp(pattern, flags);
  };
  const options = { ...OPTIONS, code: { optimize: false, regExp: Object.assign(regExp, { code: "new RegExp" }) } };
  for (const read of [() => schema, () => withoutStrayKeywords(schema)]) {
    for (const Draft of /draft-0[467]/.test(`${$schema}`) ? [Ajv, Ajv2020] : [Ajv2020, Ajv]) {
      try {
        const ajv = withOwnKeywords(new Draft(options));
        // Ajv's record of evaluated keys throws where `patternProperties` stands beside a union.
        ajv.opts.unevaluated &&= JSON.stringify(schema).includes('"unevaluated');
        const validate = ajv.compile(read());
        return { validate, mayStall };
      } catch {
        // The next way may read it.
      }
    }
  }
  return undefined;
}

const NOTHING = { not: {} };

export function violationsOf(schema: JsonSchema, value: unknown): Violation[] | undefined {
  if (schema === true) return undefined;
  const key = schema || NOTHING;
  if (!validators.has(key)) validators.set(key, compile(key));
  const { validate, mayStall } = validators.get(key) ?? {};
  if (!validate || (mayStall ? withinMatchLimit(() => validate(value)) : validate(value))) return undefined;
  const errors = validate.errors as Violation[];
  validate.errors = null;
  return errors;
}

function adviceFor({ keyword, params, parentSchema, data }: Violation): string {
  if (keyword === "additionalProperties") {
    const key: string = params.additionalProperty;
    const names = propertiesOf(parentSchema).map(([name]) => name);
    const spelled = parentSchema && propertyForAlias(parentSchema, key);
    const isTwin = (other: string): boolean => other !== key && propertyForAlias(parentSchema ?? {}, other) === spelled;
    if (spelled && Object.keys(data as object).some(isTwin)) return ` (give "${spelled}" once, by that name)`;
    const nearest = spelled ?? nearestName(key, names);
    return nearest && !Object.hasOwn(data as object, nearest) ? ` (did you mean "${nearest}"?)` : "";
  }
  if (keyword === "enum") return ` (${listNames(params.allowedValues.map((value: unknown) => JSON.stringify(value)))})`;
  if (keyword === "const") return ` (${JSON.stringify(params.allowedValue)})`;
  if (keyword !== "type" || params.type !== "string") return "";
  const kind =
    opaqueKind(data) ??
    (Array.isArray(data) ? "array" : isRecord(data) ? ("output" in data && "ok" in data ? "envelope" : "object") : "");
  if (kind === "envelope") return " (this is { ok, output, details }: its text is in .output)";
  if (kind === "regexp") return " (not a regular expression: pass text, and any flags as options)";
  if (kind === "function") return " (not a function: work the text out first)";
  return kind === "array" ? " (use .join or JSON.stringify)" : kind === "object" ? " (use JSON.stringify)" : "";
}

export function pointerOf({ instancePath, params }: Violation): string {
  const key = params.additionalProperty ?? params.unevaluatedProperty ?? params.missingProperty;
  return key === undefined ? instancePath : `${instancePath}/${`${key}`.slice(0, 100)}`;
}

export function messageOf(violation: Violation): string {
  return (violation.keyword === "required" ? "is required" : violation.message) + adviceFor(violation);
}

/** Each fault with the path of its property, as in `/befroe: must NOT have additional properties`. */
export function describeViolations(violations: readonly Violation[]): string {
  const lines = [
    ...new Set(violations.slice(0, 50).map((violation) => `${pointerOf(violation) || "/"}: ${messageOf(violation)}`)),
  ];
  return lines.slice(0, MAX_DESCRIBED).join("; ") + (lines.length > MAX_DESCRIBED ? "; and more" : "");
}

/** The value as it is if that is valid, or else as repaired, with what is still wrong. */
export function conform(schema: JsonSchema, value: unknown): { value: unknown; violations?: Violation[] } {
  if (!violationsOf(schema, value)) return { value };
  const repaired = normalize(schema, value);
  return { value: repaired, violations: violationsOf(schema, repaired) };
}
