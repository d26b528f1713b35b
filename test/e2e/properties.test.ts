import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { defineAction } from "../../dist/index.js";
import { normalize } from "../../platform/schema/normalize.js";
import { conform, violationsOf } from "../../platform/schema/validate.js";
import { createPiProvider } from "../../providers/pi/index.js";
import { sharedProject } from "../support/shared-project.js";

const seed = 20_250_301;
const box = { given: undefined, taken: undefined };
const action = (run) => defineAction({ description: "For tests.", risk: "read", input: true, run });
const actions = {
  give: action(() => box.given),
  take: action(({ value }) => void Object.assign(box, { taken: value })),
};
const project = sharedProject({ providers: [{ name: "box", description: "", actions }] });

const unit = fc.oneof(
  fc.constantFrom(0, 10, 34, 92, 0xe9, 0x2028, 0xd83d, 0xde00, 0xfeff),
  fc.nat(0xffff),
  fc.nat(127),
);
const text = fc.array(unit, { maxLength: 40 }).map((units) => String.fromCharCode(...units));
const key = fc.oneof(
  text,
  fc.constantFrom("__proto__", "constructor", "toJSON", "then", "length", "0", "4294967295", "-1"),
);
const number = fc
  .oneof(fc.integer(), fc.maxSafeInteger(), fc.double({ noNaN: true, noDefaultInfinity: true }))
  .map((n) => n + 0);
const { data } = fc.letrec((tie) => ({
  data: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(text, number, fc.boolean(), fc.constant(null)),
    fc.array(tie("data"), { maxLength: 5 }),
    fc.array(fc.tuple(key, tie("data")), { maxLength: 5 }).map(Object.fromEntries),
  ),
}));
const json = (value) => JSON.stringify(value);
const holds = (arbitrary, check) =>
  fc.assert(fc.asyncProperty(fc.array(arbitrary, { minLength: 5 }), check), { seed, numRuns: 40 });

describe("values", () => {
  it("reach a program exactly", () =>
    holds(data, async (values) => {
      box.given = values;
      expect((await project.exec("return JSON.stringify(await box.give())")).value).toBe(json(values));
    }));

  it("leave a program exactly, as arguments and as its result", () =>
    holds(data, async (values) => {
      const code = "const value = JSON.parse(π.json); await box.take({ value }); return value";
      const outcome = await project.exec(code, { payloads: { json: json(values) } });
      expect([json(box.taken), json(outcome.value)]).toEqual([json(values), json(values)]);
    }));

  it("are exact as payloads and as literals", () =>
    holds(text, async (texts) => {
      const raw = texts.join("");
      const literal = raw.replace(/["\\\r\n]/g, (character) => json(character).slice(1, -1));
      expect((await project.exec(`return [π.raw, "${literal}"]`, { payloads: { raw } })).value).toEqual([raw, raw]);
    }));

  const leaf = fc.oneof(
    data.map((value) => [`JSON.parse(${json(json(value))})`, value]),
    fc.bigInt().map((value) => [`${value}n`, `${value}`]),
    fc.date({ noInvalidDate: true }).map((date) => [`new Date(${+date})`, date.toISOString()]),
    fc.uint8Array().map((bytes) => [`new Uint8Array([${bytes}])`, [...bytes]]),
    text.map((message) => [`new TypeError(${json(message)})`, { name: "TypeError", message }]),
    fc.constantFrom("NaN", "-Infinity", "/a/g").map((source) => [source, source]),
    fc.constant(["((o) => (o.o = o))({})", { o: "[Circular]" }]),
  );
  const wrappers = fc.constantFrom(
    ([source, value]) => [`new Set([${source}])`, [value]],
    ([source, value]) => [`new Map([["k", ${source}]])`, { k: value }],
    ([source, value]) => [`new Map([[1, ${source}]])`, [[1, value]]],
    ([source, value]) => [`Promise.resolve(${source})`, value],
    ([source, value]) => [`{ a: ${source}, b: undefined }`, { a: value }],
  );
  const rich = fc
    .tuple(leaf, fc.array(wrappers, { maxLength: 3 }))
    .map(([inner, list]) => list.reduce((pair, wrap) => wrap(pair), inner));

  it("that JSON lacks keep their content", () =>
    holds(rich, async (pairs) => {
      const outcome = await project.exec(`return [${pairs.map(([source]) => source)}]`);
      expect(json(outcome.value), outcome.text).toBe(json(pairs.map(([, value]) => value)));
    }));
});

describe("normalization", () => {
  const MIXED = {
    type: "object",
    required: ["id"],
    properties: {
      id: { type: ["string", "number"] },
      note: { type: ["string", "null"] },
      tags: { type: "array", items: { enum: ["a-b", "A_B", "c"] } },
      child: { $ref: "#" },
    },
  };
  const core = Object.entries(createPiProvider(() => () => {}).actions).map(([name, { input }]) => [name, input]);

  function argumentsFor({ properties, required = [] }) {
    const valid = ({ type, items }) =>
      type === "array" && items.properties
        ? fc.array(argumentsFor(items), { minLength: 1, maxLength: 2 })
        : ({ boolean: fc.boolean(), integer: fc.nat(9), number: fc.nat(9) }[type] ??
          fc.constantFrom("a", "12", "true", "[1]"));
    const loose = fc.constantFrom(
      null,
      "12",
      " 3 ",
      "TRUE",
      "x",
      1500,
      false,
      "[]",
      '{"id":"1","ID":2}',
      ["a_b", "C"],
      { Id: 1 },
      { old: "a", new: "b" },
    );
    const fields = Object.entries(properties);
    const spellings = [
      ...fields,
      ...fields.flatMap(([, { items }]) => Object.entries(items?.properties ?? {})),
    ].flatMap(([name, field]) => [
      name,
      name.toUpperCase(),
      `${name}s`,
      name.slice(0, -1),
      ...(field["x-aliases"] ?? []),
      ...Object.keys(field["x-units"] ?? {}),
    ]);
    const sound = fc.record(Object.fromEntries(fields.map(([name, field]) => [name, valid(field)])), {
      requiredKeys: required,
    });
    const noise = fc.dictionary(fc.constantFrom(...spellings, "__proto__"), loose, { maxKeys: 4 });
    return fc.oneof(
      sound,
      noise,
      fc.tuple(sound, noise).map(([a, b]) => ({ ...a, ...b })),
    );
  }

  it.each([...core, ["a mixed schema", MIXED]])("is idempotent, and changes nothing valid: %s", (_, schema) => {
    const seen = { valid: 0, repaired: 0 };
    const property = fc.property(argumentsFor(schema), (args) => {
      const before = json(args);
      const { value, violations } = conform(schema, args);
      expect(json(args)).toBe(before);
      expect(conform(schema, value).value).toEqual(value);
      if (violationsOf(schema, args)) seen.repaired += Number(!violations);
      else {
        seen.valid++;
        expect(value).toBe(args);
        expect(json(normalize(schema, args))).toBe(before);
      }
    });
    fc.assert(property, { seed, numRuns: 1500 });
    expect(Math.min(seen.valid, seen.repaired)).toBeGreaterThan(10);
  });
});
