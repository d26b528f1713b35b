import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { expect, it } from "vitest";
import { isPlainlyValid } from "../host/gate/plainly-valid.js";
import { violationsOf } from "../host/gate/validate.js";
import { ROOT, start, tempProject } from "./support/project.js";

const key = fc.constantFrom("a", "b", "toString", "__proto__");
const scalar = fc.constantFrom(null, true, 0, 1, 1.5, -1, "", "a", "ab", "😀", "😀a");
const bound = fc.nat(2);
const type = fc.constantFrom("null", "boolean", "integer", "number", "string", "array", "object");
const { schema, value } = fc.letrec((tie) => {
  const inner = fc.oneof({ maxDepth: 2 }, fc.boolean(), tie("schema"));
  const keywords = Object.entries({
    type: fc.oneof(type, fc.uniqueArray(type, { minLength: 1 })),
    const: scalar,
    enum: fc.array(scalar, { minLength: 1 }),
    anyOf: fc.array(inner, { minLength: 1, maxLength: 2 }),
    not: inner,
    minimum: bound,
    exclusiveMinimum: fc.oneof(bound, fc.boolean()),
    maximum: bound,
    minLength: bound,
    maxLength: bound,
    minItems: bound,
    maxItems: bound,
    items: fc.oneof(inner, fc.array(inner, { maxLength: 1 })),
    required: fc.uniqueArray(key, { maxLength: 2 }),
    properties: fc.dictionary(key, inner, { maxKeys: 2 }),
    patternProperties: fc.dictionary(fc.constantFrom("^a", ".*"), inner),
    additionalProperties: inner,
    format: fc.constant("email"),
  }).map(([name, rule]) => fc.tuple(fc.constant(name), rule));
  return {
    schema: fc.array(fc.oneof(...keywords), { minLength: 1, maxLength: 3 }).map(Object.fromEntries),
    value: fc.oneof(
      { maxDepth: 2 },
      scalar,
      fc.constantFrom(undefined, Number.NaN),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
    ),
  };
});

it("passes nothing that ajv would refuse", () => {
  const seen = { passed: 0, refused: 0 };
  const property = fc.property(schema, fc.array(value, { minLength: 30, maxLength: 30 }), (rules, values) => {
    const forAjv = { allOf: [rules] };
    for (const given of values) {
      const violations = violationsOf(forAjv, given);
      if (violations) seen.refused++;
      if (!isPlainlyValid(rules, given)) continue;
      seen.passed++;
      expect(violations).toBeUndefined();
    }
  });
  fc.assert(property, { seed: 7, numRuns: 3000 });
  expect(Math.min(seen.passed, seen.refused)).toBeGreaterThan(3000);
});

it("validates a union beside patternProperties, and still heeds unevaluatedProperties", () => {
  const anyOf = [{ required: ["a"] }, { properties: { b: true }, required: ["b"] }];
  const patterned = { anyOf, patternProperties: { "^a": { type: "number" } } };
  expect([1, "1"].map((a) => violationsOf(patterned, { a })?.[0].keyword)).toEqual([undefined, "type"]);
  const closed = { anyOf, unevaluatedProperties: false };
  expect([{ b: 1 }, { b: 1, c: 1 }].map((given) => violationsOf(closed, given)?.length)).toEqual([undefined, 1]);
});

it("leaves a large value to ajv", () => {
  const numbers = { type: "array", items: { type: "number" } };
  expect([10, 10_000].map((length) => isPlainlyValid(numbers, Array(length).fill(1)))).toEqual([true, false]);
  expect(violationsOf(numbers, Array(10_000).fill(1))).toBeUndefined();
});

it("loads ajv only for the first value that is at fault", async () => {
  const { cwd, home } = tempProject({ "a.txt": "a" });
  const script = `
    import { createRequire } from "node:module";
    import { createFabric } from ${JSON.stringify(pathToFileURL(join(ROOT, "dist/index.js")))};
    const config = { approvals: { execute: "allow", refs: { "pi.write": "deny" } } };
    const fabric = await createFabric({ ...${JSON.stringify({ cwd, home })}, config });
    for (const code of ['for (const path of ["a.txt"]) await pi.read({ path, limit: 1 })', "await pi.read({})"]) {
      const { status } = await fabric.exec({ code });
      console.log(status, Object.keys(createRequire(import.meta.url).cache).some((file) => file.endsWith("ajv.cjs")));
    }
    await fabric.close();`;
  const { stdout } = await start(process.execPath, ["--input-type=module"], { input: script }).done;
  expect(stdout).toBe("completed false\nrejected true\n");
});
