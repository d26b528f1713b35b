import { describe, expect, it } from "vitest";
import * as reference from "yaml";
import { tempProject } from "../support/project.js";
import { sharedProject } from "../support/shared-project.js";

const YAML_TEXTS = [
  "",
  "# only a comment\n",
  "on:\n  push:\n    branches: [main]\njobs:\n  a:\n    if: ${{ github.ref == 'x' }}\n    run: |\n      one\n      two\n",
  "\ufeffa: 1\r\nb: >\r\n  folded\r\n  text\r\nc:\r\n- x\r\n",
  "base: &base {a: 1, b: 2}\nmore: &more {c: 3}\none:\n  b: 9\n  <<: *base\ntwo:\n  <<: [*base, *more]\n  a: 0\nlist: [*more, *more]\n",
  "[yes, no, NO, ~, 3.10, '3.10', 0x1f, 0o17, 1e3, 22:22, 2024-01-01, 1_000, \"\\0\\u00e9\", !!str 1]",
  "__proto__: {a: 1}\nconstructor: 2\n200: ok\n",
  "---\na: 1\n...\n",
];

const YAML_VALUES = [
  `{ on: { push: null }, x: 1, y: [1, "2", { a: [], b: {} }], text: "one\\ntwo\\n", odd: "a: b", empty: "" }`,
  `[{ a: undefined, b: [undefined, NaN, -Infinity] }, 12345678901234567890n, new Map([["k", new Set([1])]])]`,
  `{ a: { b: [1] } }, { indent: 4 }`,
  `{ a: { b: [1] } }, null, 4`,
  `{ b: [1], a: "true" }, { indentSeq: false, sortMapEntries: true, singleQuote: true }`,
  `"text"`,
];

const TOML_DATES = `a = 1979-05-27T00:32:00.999999-07:00\nb = 1979-05-27T07:32:00\nc = 1979-05-27\nd = 07:32:00\n`;
const TAGS = "a: !Ref Bucket\nb: !If\n  - x\n  - !Sub ${y}\nc: !Thing\n  d: 1\ne: !!binary aGk=\n";
const bomb = (width: number, levels: number): string =>
  Array.from({ length: levels }, (_, i) => `a${i}: &a${i} [${Array(width).fill(i ? `*a${i - 1}` : "x")}]`).join("\n");

const RESULTS = [
  ["YAML.parseAll(π.text)", "a: 1\n---\n- 2\n---\n", [{ a: 1 }, [2], null]],
  ["YAML.parseAllDocuments(π.text).map((document) => document.toJS())", "1\n---\n2\n", [1, 2]],
  ["YAML.parseAllDocuments(π.text).map(YAML.stringify).join('---\\n')", "a: 1\n---\nb: 2\n", "a: 1\n---\nb: 2\n"],
  [
    "YAML.parse(π.text).map((n) => typeof n + n)",
    "[9007199254740993, -9007199254740993, 5]",
    ["bigint9007199254740993", "bigint-9007199254740993", "number5"],
  ],
  ["YAML.parse(π.text).map(String)", "[.inf, .nan]", ["Infinity", "NaN"]],
  ["YAML.parse(π.text, { uniqueKeys: false })", "a: 1\na: 2", { a: 2 }],
  ["YAML.parse(π.text).b", TAGS, { "!If": ["x", { "!Sub": "${y}" }] }],
  ["YAML.stringify(YAML.parse(π.text))", TAGS, TAGS],
  ["YAML.stringify({ '!Ref': 'a' })", "", '"!Ref": a\n'],
  [
    "YAML.stringify(['no', '22:22', new Date(0), { '<<': 1 }])",
    "",
    '- "no"\n- "22:22"\n- "1970-01-01T00:00:00.000Z"\n- "<<": 1\n',
  ],
  [
    "['€', 'a ', 'é😀\\n', '\\t'].map((s) => s.repeat(1.5e6 / s.length)).every((s) => YAML.parse(YAML.stringify([s]))[0] === s)",
    "",
    true,
  ],
  ["YAML.stringify(new Map([[1, 'a']]))", "", '"1": a\n'],
  ["YAML.parse(π.text).list.length", `a: &a {b: 1}\nlist:\n${"- <<: *a\n".repeat(20_000)}`, 20_000],
  [
    "TOML.parse(π.text)",
    '\ufeffa.b = "é"\r\n[[c]]\r\nd = [1, 2.5]\r\n[[c]]\r\n',
    { a: { b: "é" }, c: [{ d: [1, 2.5] }, {}] },
  ],
  ["TOML.parse(π.text).hasOwnProperty('__proto__')", "__proto__.a = 1", true],
  ["TOML.stringify(TOML.parse(π.text))", TOML_DATES, TOML_DATES],
  ["TOML.parse(π.text).c", TOML_DATES, "1979-05-27"],
  [
    "Object.values<any>(TOML.parse(π.text)).map((date) => date instanceof Date && +date)",
    TOML_DATES,
    [296638320999, 296638320000, 296611200000, 27120000],
  ],
  [
    "((t) => (t.c.setUTCFullYear(2000), TOML.stringify(t)))(TOML.parse(π.text))",
    "c = 1979-05-27",
    "c = 2000-05-27T00:00:00.000Z\n",
  ],
  ["TOML.stringify(TOML.parse(π.text))", "a = 9223372036854775807\nb = inf\n", "a = 9223372036854775807\nb = inf\n"],
  [
    "TOML.stringify(TOML.parse(π.text, { integersAsBigInt: true }), { numbersAsFloat: true })",
    "a = 1\nb = 1.0\n",
    "a = 1\nb = 1.0\n",
  ],
  ["TOML.stringify({ t: { a: new Date(0), b: undefined } })", "", "[t]\na = 1970-01-01T00:00:00.000Z\n"],
];

const FAILURES = [
  ["YAML.parse(π.text)", "a: 1\nb: c: d", "SyntaxError: Invalid YAML at line 2, column 5"],
  ["YAML.parse(π.text)", "a: 1\r\na: 2", "line 2, column 1: duplicated mapping key"],
  ["YAML.parse(π.text)", "a: *b", "line 1, column 5"],
  ["YAML.parse(π.text)", "a: 1\n---\nb: 2", "line 3, column 1: this is a second document. Use YAML.parseAll"],
  ["YAML.parse(π.text)", "a: &a [*a]", "contains itself, at a.0"],
  ["YAML.parse(π.text)", bomb(9, 30), "with its aliases expanded, is larger than 64 MiB"],
  ["YAML.parse(π.text)", bomb(1, 600), "nested over 500 levels"],
  ["YAML.parse(π.text)", "[".repeat(100_000), "Invalid YAML at line 1"],
  ["YAML.parse('a'.repeat(2 ** 24 + 1))", "", "up to 16 MiB"],
  ["YAML.stringify(['a'.repeat(1.5e6 + 1)])", "", "strings of up to 1500000 characters"],
  ["YAML.parse(undefined)", "", "takes a string, not undefined"],
  ["YAML.parse('a', { mapAsMap: true })", "", 'no option "mapAsMap"'],
  ["YAML.stringify({}, () => 1)", "", "no reviver or replacer"],
  ["YAML.stringify({ a: Promise.resolve(1) as any })", "", "await"],
  ["TOML.parse(π.text)", "a = 1\nb = ?", "SyntaxError: Invalid TOML at line 2, column 5"],
  ["TOML.parse(π.text)", "\na = 2023-02-30", "line 2, column 5: 2023-02-30 is no valid date"],
  ["TOML.parse(π.text)", `a = ${"[".repeat(100_000)}`, "Invalid TOML at line 1"],
  ["TOML.stringify({ a: { b: null } })", "", "a.b is null"],
  ["TOML.stringify([1])", "", "takes an object"],
];

describe.each(["quickjs", "native"])("on the %s runtime", (runtime) => {
  const project = sharedProject({ config: { executor: { runtime } } });
  const evaluate = (expression: string, text = "") => project.exec(`return ${expression}`, { payloads: { text } });

  it.each(YAML_TEXTS)("YAML.parse reads %j as the yaml package does", async (text) => {
    const outcome = await evaluate("JSON.stringify(YAML.parse(π.text))", text);
    expect(outcome.value, outcome.text).toBe(JSON.stringify(reference.parse(text, { merge: true })));
  });

  it.each(YAML_VALUES)("YAML.stringify(%s) writes what the yaml package does", async (args) => {
    const outcome = await evaluate(`YAML.stringify(${args})`);
    expect(outcome.value, outcome.text).toBe(new Function("YAML", `return YAML.stringify(${args})`)(reference));
  });

  it.each(RESULTS)("%s gives its result (%#)", async (expression, text, value) => {
    const outcome = await evaluate(expression, text);
    expect(outcome.value, outcome.text).toEqual(value);
  });

  it.each(FAILURES)("%s fails clearly (%#)", async (expression, text, message) => {
    const { error } = await evaluate(expression, text);
    expect(error).toMatchObject({ code: "program_error", line: 1, message: expect.stringContaining(message) });
  });

  it("gives the same random values on resume, and others in a new run", async () => {
    const code = "return [1, 2].map(() => Buffer.from(crypto.getRandomValues(new Uint8Array(16))).toString('hex'))";
    const first = await project.exec(code);
    expect((await project.exec(code, { resume: first.runId })).value).toEqual(first.value);
    expect(new Set([...first.value, ...(await project.exec(code)).value]).size).toBe(4);
  });
});

it.each([
  "YAML.parse(`[${':,'.repeat(8e6)}]`)",
  "TOML.parse(`${'a.'.repeat(8e6)}a = 1`)",
  "YAML.stringify({ a: { b: { c: 1 } } }, null, 4e8)",
  "TOML.stringify({ ['k'.repeat(1e6)]: Array(1e4).fill({}) })",
])("refuses %s before it can fill the worker's heap", async (expression) => {
  const project = tempProject({}, { config: { executor: { memoryLimitBytes: 256 * 2 ** 20 } } });
  expect((await project.exec(`return ${expression}`)).error.message).toContain("executor.memoryLimitBytes");
  expect((await project.exec("return YAML.parse('1')")).value).toBe(1);
});
