import type { Action } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { inlineArrayOf, isRecord, propertiesOf, type SchemaObject } from "../../guest-types/json-schema.js";
import { isKeywordArguments } from "../../platform/declarations/keyword-arguments.js";
import { inBoth } from "../../platform/declarations/wording.js";
import { admits } from "../../platform/schema/schema-kinds.js";

/** The fields of an action's input, as in `{ path, limit? }`. */
export function fieldList({ input }: Action<unknown>): string {
  const required = (isRecord(input) && input.required) || [];
  const names = propertiesOf(input).map(([name]) => (required.includes(name) ? name : `${name}?`));
  return `{ ${names.slice(0, 24).join(", ")}${names.length > 24 ? ", …" : ""} }`;
}

function withKeywords(ref: string, action: Action<unknown>, given: readonly unknown[], keywords: object): unknown {
  const joined = joinArguments(ref, action, given);
  const hint = `It takes ${fieldList(action)}.`;
  if (!isRecord(joined)) throw new FabricError("invalid_arguments", `Name each argument of ${ref}.`, { hint });
  const twice = isRecord(given[0]) ? undefined : Object.keys(keywords).find((name) => Object.hasOwn(joined, name));
  if (twice) throw new FabricError("invalid_arguments", `${ref} got "${twice}" by position and by name.`, { hint });
  return { ...joined, ...keywords };
}

/** Makes one value of a call's arguments: one object, or the positional fields in order and then options. */
export function joinArguments(ref: string, action: Action<unknown>, given: readonly unknown[]): unknown {
  const keywords = given.at(-1);
  if (given.length > 1 && isKeywordArguments(keywords)) return withKeywords(ref, action, given.slice(0, -1), keywords);
  const { positional = [], input } = action;
  const { required = [], properties = {} } = input as SchemaObject;
  // A bare null means "not given", except for a required field that takes null.
  const isGiven = (value: unknown, index: number): boolean => {
    if (value !== null) return value !== undefined;
    const name = positional[index];
    return name !== undefined && required.includes(name) && admits(properties[name], input, "null");
  };
  const list = given.slice(0, given.findLastIndex(isGiven) + 1);
  if (list.length === 0) return given[0] === null && !admits(input, input, "object") ? null : {};
  if (list.length === 1 && (positional.length === 0 || isRecord(list[0]))) return list[0];

  const fields: Record<string, unknown> = {};
  for (const [index, value] of list.entries()) {
    const name = positional[index];
    const isLast = index > 0 && index === list.length - 1 && positional.length > 0;
    const field = name === undefined ? undefined : properties[name];
    const fieldTakesObject =
      name !== undefined && (required.includes(name) || (field !== undefined && admits(field, input, "object")));
    if (isLast && isRecord(value) && !fieldTakesObject) return { ...value, ...fields };
    const inline = isLast && index === 1 && Array.isArray(value) ? inlineArrayOf(input) : undefined;
    if (name === undefined && !inline) {
      const bare = positional.length > 0 ? `(${positional.join(", ")}) with an options object after, or ` : "";
      throw new FabricError("invalid_arguments", `Too many arguments for ${ref}.`, {
        hint: inBoth(
          `It takes ${bare}one object: ${fieldList(action)}.`,
          `Pass ${positional.length > 0 ? `all but (${positional.join(", ")})` : "them"} by name: ${fieldList(action)}.`,
        ),
      });
    }
    if (isGiven(value, index)) fields[inline?.key ?? (name as string)] = value;
  }
  return fields;
}
