import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { defineAction } from "../../dist/index.js";
import { LIBRARY_FILE } from "../../kernel/compile/library-file.js";
import { ROOT, start, tempProject } from "../support/project.js";
import { sharedProject } from "../support/shared-project.js";

const echo = (input, more = {}) =>
  defineAction({ description: "Ends */ early.", risk: "read", input, run: (args) => args, ...more });
const says = (text) => echo({ type: "object" }, { run: () => text });
const closed = (properties, more = {}) => ({ type: "object", properties, additionalProperties: false, ...more });
const TEXT = { type: "string" };
const DRAFT_7 = "http://json-schema.org/draft-07/schema#";
const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const nested = (depth) => range(depth, () => 0).reduce((inner) => closed({ a: inner }), TEXT);
const selfHolding = closed({ name: TEXT });
selfHolding.properties.child = selfHolding;

const A_OR_B = [{ required: ["a"] }, { properties: { b: true }, required: ["b"] }];

/** Each schema with a value that it lets in and, unless it cannot be read, one that it keeps out. */
const SCHEMAS = {
  tuple7: [
    closed({ t: { type: "array", items: [TEXT, { type: "number" }], additionalItems: false } }, { $schema: DRAFT_7 }),
    { t: ["a", 1] },
    { t: ["a", "b"] },
  ],
  tuple2020: [
    closed({ t: { type: "array", prefixItems: [TEXT], items: { type: "boolean" }, minItems: 1 } }),
    { t: ["a", true] },
    { t: [] },
  ],
  draft4: [
    closed(
      { n: { type: "number", minimum: 0, exclusiveMinimum: true } },
      { $schema: "http://json-schema.org/draft-04/schema#" },
    ),
    { n: 1 },
    { n: 0 },
  ],
  exclusive: [closed({ n: { exclusiveMinimum: 0, exclusiveMaximum: 2 } }), { n: 1 }, { n: 2 }],
  oldId: [closed({ n: { id: "count", maximum: 1, exclusiveMaximum: false } }), { n: 1 }, { n: 2 }],
  cents: [closed({ n: { multipleOf: 0.01 } }), { n: 1234567.89 }, { n: 1234567.891 }],
  patternsBesideUnion: [
    { type: "object", anyOf: A_OR_B, patternProperties: { "^a": { type: "number" } } },
    { a: 1 },
    { a: "one" },
  ],
  unevaluatedBesideUnion: [{ type: "object", anyOf: A_OR_B, unevaluatedProperties: false }, { b: 1 }, { b: 1, c: 1 }],
  patternsAndUnevaluated: [
    { type: "object", anyOf: A_OR_B, patternProperties: { "^a": { type: "number" } }, unevaluatedProperties: false },
    { a: 1 },
    { ab: 1 },
  ],
  otherDialects: [
    closed({
      posix: { pattern: "^[[:alnum:]]+$" },
      script: { pattern: "^\\p{Han}+$" },
      possessive: { pattern: "^a++$", maxLength: 2 },
      negated: { not: { pattern: "^\\h+$" } },
      either: { oneOf: [{ pattern: "^[[:digit:]]$" }, { pattern: "^[[:alpha:]]$" }] },
      keys: closed({}, { patternProperties: { "^[[:lower:]]$": TEXT } }),
    }),
    { posix: "a1", script: "漢", possessive: "aa", negated: "h", either: "1", keys: { a: "b" } },
    { possessive: "aaa" },
  ],
  looseEscapes: [closed({ v: { pattern: "^[\\w-.]+{$" } }), { v: "a.b{" }, { v: "a b{" }],
  largeStep: [closed({ n: { multipleOf: 3e9 } }), { n: 6e9 }, { n: 3e9 + 1 }],
  distinct: [
    closed({ v: { uniqueItems: true } }),
    { v: [1, "1", { a: 1 }, [1]] },
    {
      v: [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ],
    },
  ],
  letters: [closed({ v: { pattern: "^[\\p{L}\\-]+\\_\\\\z$" } }), { v: "é-_\\z" }, { v: "p{L}_\\z" }],
  modes: [closed({ v: { pattern: "(?i)^(?P<word>a)$" } }), { v: "A" }, { v: "b" }],
  strays: [
    closed({ n: { maximum: 1, required: true, nullable: true }, none: { enum: [] } }),
    { n: 1, none: 1 },
    { n: 2 },
  ],
  anchors: [closed({ v: { pattern: "\\Aa\\z" } }), { v: "a" }, { v: "Aaz" }],
  tree: [
    closed({ name: TEXT, kids: { type: "array", items: { $ref: "#" } } }),
    { kids: [{ kids: [{ name: "a" }] }] },
    { kids: [{ nope: 1 }] },
  ],
  mutual: [
    {
      $ref: "#/definitions/a~1b",
      definitions: {
        "a/b": closed({ c: { $ref: "#/definitions/c%20d" } }),
        "c d": { anyOf: [{ type: "null" }, { $ref: "#/definitions/a~1b" }] },
      },
    },
    { c: { c: null } },
    { c: 1 },
  ],
  json: [
    closed(
      { v: { $ref: "#/$defs/j" } },
      {
        $defs: {
          j: {
            anyOf: [
              TEXT,
              { type: "array", items: { $ref: "#/$defs/j" } },
              { type: "object", additionalProperties: { $ref: "#/$defs/j" } },
            ],
          },
        },
      },
    ),
    { v: [{ a: ["b"] }] },
    { v: [1] },
  ],
  union: [
    {
      oneOf: [
        closed({ kind: { const: "a" }, n: { type: "integer" } }, { required: ["kind"] }),
        closed({ kind: { enum: ["b", -1, null] } }, { required: ["kind"] }),
      ],
    },
    { kind: -1 },
    { kind: "c" },
  ],
  awkwardKeys: [
    closed(
      JSON.parse(
        '{"new":{},"then":{},"2fa":{"description":"a */ b"},"a\\"b\\u2028":{},"":{},"constructor":{"type":"string"}}',
      ),
    ),
    { new: 1, "2fa": 2, "": 3 },
    { old: 1 },
  ],
  bareCycle: [{ $ref: "#" }, { a: 1 }],
  unionCycle: [
    closed(
      { v: { $ref: "#/$defs/a" } },
      { $defs: { a: { anyOf: [TEXT, { $ref: "#/$defs/b" }] }, b: { allOf: [{ $ref: "#/$defs/a" }] } } },
    ),
    { v: "a" },
  ],
  wideCycle: [
    closed(
      { v: { $ref: "#/$defs/a" }, n: { type: "number" } },
      { $defs: { a: { allOf: range(200, () => ({ $ref: "#/$defs/a" })) } } },
    ),
    { v: "a" },
  ],
  lostRef: [closed({ v: { $ref: "#/nope" }, w: { $ref: "other.json#/a" }, x: { $ref: "#/%" } }), { v: 1, w: 2 }],
  nonsense: [
    { type: 7, properties: { a: null, b: "string", c: { type: ["text", {}], enum: 3 } }, required: true, items: 1 },
    { a: 1 },
  ],
  selfHolding: [selfHolding, { child: { name: "a" } }],
  deep: [nested(20_000), { a: {} }],
  wide: [closed(Object.fromEntries(range(30_000, (index) => [`p${index}`, TEXT]))), { p1: "a" }],
  longList: [closed({ v: { enum: range(5000, (index) => `v${index}`) } }), { v: "v4999" }, { v: "w" }],
  wordy: [closed({ v: { type: "string", description: "word ".repeat(400_000) } }), { v: "a" }, { w: 1 }],
  anything: [true, { a: 1 }],
};
const NAMES = [
  "new",
  "then",
  "2fa",
  "__proto__",
  "constructor",
  "delete",
  "get-sum",
  "a.b",
  "a$b",
  "größe",
  "😀",
  "toJSON",
  "",
];

const project = sharedProject({
  providers: [
    {
      name: "odd",
      description: "",
      actions: Object.fromEntries(
        Object.entries(SCHEMAS).map(([name, [schema]]) => [
          name,
          echo(schema, { output: schema, hasForeignSchemas: true }),
        ]),
      ),
    },
    { name: "names", description: "", actions: Object.fromEntries(NAMES.map((name) => [name, says(name)])) },
    { name: "twins", description: "", actions: { "a-b": says("dash"), a_b: says("bar"), inner: says("action") } },
    { name: "twins.inner", description: "", actions: { x: says("nested") } },
    { name: "pair.a-b", description: "", actions: { x: says("dash"), y: says("only") } },
    { name: "pair.a_b", description: "", actions: { x: says("bar") } },
    { name: "cash", description: "", actions: { a$b: echo(SCHEMAS.tree[0]) } },
    { name: "cash.a", description: "", actions: { b: echo(SCHEMAS.tree[0]) } },
    {
      name: "bare",
      description: "",
      actions: {
        go: echo(
          closed({ "in-file": TEXT, default: TEXT, options: TEXT, x: TEXT }, { required: ["default", "options"] }),
          { positional: ["in-file", "default", "options"] },
        ),
      },
    },
  ],
});

describe("a schema", () => {
  it.each(Object.keys(SCHEMAS))("%s lets in what is valid, and is described", async (name) => {
    const [, valid, invalid] = SCHEMAS[name];
    const outcome = await project.exec(
      `await tools.describe("odd.${name}"); return odd.${name}(${JSON.stringify(valid)})`,
    );
    expect(outcome.value, outcome.text).toEqual(valid);
    if (invalid) expect((await project.exec(`return odd.${name}(${JSON.stringify(invalid)})`)).status).toBe("rejected");
  });

  it("that is bad does not keep others from being found", async () => {
    const outcome = await project.exec(`return (await tools.search("tuple7"))[0].ref`);
    expect(outcome.value, outcome.text).toBe("odd.tuple7");
  });

  it("for a result types it", async () => {
    const { text } = await project.exec("return (await odd.tree({})).kids[0].nmae");
    expect(text).toContain('Did you mean "name"?');
  });

  it("with a pattern that backtracks without end does not hold the host", async () => {
    const actions = { go: echo(closed({ v: { type: "string", pattern: "^(a+)+$" } })) };
    const fabric = await tempProject({}, { providers: [{ name: "slow", description: "", actions }] }).fabric();
    await expect(fabric.call("slow.go", { v: `${"a".repeat(33)}!` })).rejects.toThrow(/pattern/);
    await expect(fabric.call("slow.go", { v: "b" })).rejects.toThrow(/must match/);
    expect(await fabric.call("slow.go", { v: "aa" })).toEqual({ v: "aa" });
  });
});

describe("a name", () => {
  it.each(NAMES)("%j is reached by its exact ref", async (name) => {
    const outcome = await project.exec(`return tools.call({ ref: ${JSON.stringify(`names.${name}`)} })`);
    expect(outcome.value, outcome.text).toBe(name);
  });

  it("is reached as a property", async () => {
    const outcome = await project.exec(
      `const all = await names; return [all.new(), names.then_(), names._2fa(), names["2fa"](), names.__proto___(), names.constructor(), names.delete(), names.get_sum(), names["get-sum"](), names.a_b(), names.größe(), pair.a_b.y()]`,
    );
    expect(outcome.value, outcome.text).toEqual([
      "new",
      "then",
      "2fa",
      "2fa",
      "__proto__",
      "constructor",
      "delete",
      "get-sum",
      "get-sum",
      "a.b",
      "größe",
      "only",
    ]);
  });

  it.each(["twins.a_b()", "pair.a_b.x()", "(twins as any).a_b()", 'twins["a" + "_b"]()'])(
    "that collides is never guessed: %s",
    async (call) => {
      const outcome = await project.exec(`return ${call}`);
      expect(outcome.error?.message).toMatch(/could mean .*a-b.* or .*a_b.*tools\.call/);
    },
  );

  it("that collides stays reachable by tools.call", async () => {
    const refs = ["twins.a-b", "twins.a_b", "pair.a-b.x", "pair.a_b.x", "twins.inner", "twins.inner.x"];
    const outcome = await project.exec(`return [${refs.map((ref) => `tools.call({ ref: "${ref}" })`)}]`);
    expect(outcome.value, outcome.text).toEqual(["dash", "bar", "dash", "bar", "action", "nested"]);
  });

  it("that is both an action and a provider means the action", async () => {
    expect((await project.exec("return twins.inner()")).value).toBe("action");
    expect((await project.exec("return twins.inner.x()")).text).toContain('tools.call({ ref: "twins.inner.x"');
  });

  it.each(["enum", "true", "undefined", "setTimeout", "parseInt", "Map", "static"])(
    "of a provider may not be %s",
    async (name) => {
      expect(() => project.fabric.register({ name, description: "", actions: {} })).toThrow(/another name/);
    },
  );
});

it("all declarations compile together", async () => {
  const { cwd } = tempProject();
  writeFileSync(join(cwd, "all.ts"), await project.fabric.declarations());
  copyFileSync(join(ROOT, "dist", LIBRARY_FILE), join(cwd, "library.d.ts"));
  const flags = ["--noEmit", "--strict", "--noLib", "--target", "esnext", "--types", ""];
  const tsc = join(ROOT, "node_modules/.bin/tsc");
  const { code, stdout } = await start(tsc, [...flags, "library.d.ts", "all.ts"], { cwd }).done;
  expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
});

it.each([1, 100, 2000])("the tool's text stays short with 2,000 actions from %i providers", async (count) => {
  const providers = range(count, (index) => ({
    name: `mcp.server_${index}`,
    description: "A server with a description of some length.",
    actions: Object.fromEntries(range(2000 / count, (tool) => [`tool_${tool}`, says(tool)])),
  }));
  const many = tempProject({}, { providers });
  expect(JSON.stringify((await many.fabric()).tool()).length).toBeLessThan(2500);
  expect(JSON.stringify((await many.open({ allow: ["sandbox"] })).tool()).length).toBeLessThan(2500);
  expect((await many.exec("return mcp.server_0.tool_0()")).value).toBe(0);
});

it.each([
  ["sandbox", [], true],
  ["sandbox", ["execute"], true],
  ["ask", ["sandbox"], true],
  ["ask", ["execute"], false],
])("the tool tells of the sandbox whenever commands are confined: %s, %j", async (execute, allow, isTold) => {
  const fabric = await tempProject({}, { allow, config: { approvals: { execute } } }).fabric();
  expect(fabric.tool().description.includes("unconfined: true")).toBe(isTold);
});
