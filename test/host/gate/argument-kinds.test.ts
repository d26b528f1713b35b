// The check asks for no types where the compiler's silence proves the arguments sound. These are the places where it does not.
import { expect, it } from "vitest";
import { defineAction } from "../../../dist/index.js";
import { sharedProject } from "../../support/shared-project.js";

const TEXT = { type: "string" };
const NUMBER = { type: "number" };
const closed = (properties, more = {}) => ({ type: "object", properties, additionalProperties: false, ...more });
const action = (input, more = {}) => defineAction({ description: "", risk: "read", input, run: () => "ran", ...more });

const actions = {
  "get-sum": action(closed({ a: NUMBER })),
  tag: action(closed({ name: TEXT, rank: NUMBER }, { required: ["name", "rank"] }), { positional: ["name"] }),
  gap: action(closed({ a: TEXT, b: NUMBER, c: TEXT }, { required: ["a", "c"] }), { positional: ["a", "b", "c"] }),
  span: action(closed({ range: closed({ length: NUMBER }), from: closed({ source: TEXT }) })),
  pair: action(closed({ a: { type: ["string", "number"] } }, { dependentSchemas: { a: { properties: { a: TEXT } } } })),
  nested: action(closed({ rows: { type: "array", items: closed({ n: { anyOf: [NUMBER, { type: "null" }] } }) } })),
  distinct: action(closed({ rows: { type: "array", uniqueItems: true } })),
};
const project = sharedProject({ providers: [{ name: "x", description: "", actions }] });
const VALUES = 'const text = "a".trim(), count = Date.now(), list = text.split(""), pattern = new RegExp(text);';

it.each([
  ['x["get-sum"]({ a: list })', 'x["get-sum"]({ a: count })', "/a: must be number"],
  ["x.get_sum({ a: list })", "x.get_sum({ a: count })", "/a: must be number"],
  ["x.tag(text)", "x.tag(text, { rank: count })", "/rank: is required"],
  ["x.gap(text, text)", "x.gap(text, count, text)", "/c: is required"],
  ["x.span({ range: list })", "x.span({ range: { length: count } })", "/range: must be object"],
  ["x.span({ from: pattern })", "x.span({ from: { source: text } })", "/from: must be object"],
  ["x.pair({ a: count })", "x.pair({ a: text })", "/a: must be string"],
  ["x.nested({ rows: [list] })", "x.nested({ rows: [{ n: count }] })", "/rows/0: must be object"],
  ["x.distinct({ rows: [1, 1] })", "x.distinct({ rows: [text, count] })", "duplicate"],
])("%s is refused, and %s runs", async (wrong, right, fault) => {
  const refused = await project.exec(`${VALUES} return await ${wrong}`);
  expect(refused).toMatchObject({ status: "rejected", text: expect.stringContaining(fault) });
  const ran = await project.exec(`${VALUES} return await ${right}`);
  expect(ran.value, ran.text).toBe("ran");
});
