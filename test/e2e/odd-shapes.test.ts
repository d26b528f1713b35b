// Inputs that are large in another way than their bytes: one long line, many faults, many calls that end together.
import { randomBytes } from "node:crypto";
import sharp from "sharp";
import { describe, expect, it, onTestFinished } from "vitest";
import { LIMITS } from "../../guest-types/limits.js";
import { Outbox } from "../../kernel/outbox.js";
import { tempProject } from "../support/project.js";

const repeated = (count, part, between = "") => Array.from({ length: count }, (_, i) => part(i)).join(between);
const many = (count, item) => `Array.from({ length: ${count} }, (_, i) => ${item})`;

function withHost(options = {}, given = undefined) {
  const seen = [];
  const action = (input, risk = "read") => ({ description: "For tests.", risk, input, run: (args) => seen.push(args) });
  const rows = { type: "array", items: { type: "object", properties: { id: { type: "number" } } } };
  const actions = {
    take: action({ type: "object", properties: { rows } }),
    put: action({ type: "object" }, "write"),
    give: { ...action({ type: "object" }), run: () => given },
  };
  return { seen, project: tempProject({}, { providers: [{ name: "host", actions }], ...options }) };
}

/** Gives the number of the event loop's present turn. */
function turnCounter() {
  let turn = 0;
  let next = setImmediate(function count() {
    turn++;
    next = setImmediate(count);
  });
  onTestFinished(() => clearImmediate(next));
  return () => turn;
}

describe("code on one long line", () => {
  const loose = `const a = {};${repeated(8000, (i) => `a.k${i} = ${i};`)}`;

  it("is checked and run, however many complaints the compiler has", async () => {
    expect((await tempProject().exec(`${loose}return a.k7999`)).text).toBe("7999");
  });

  it("keeps the commas and semicolons in its texts", async () => {
    const text = "a,b;".repeat(100);
    const items = repeated(5, () => `"${text}", /${text}/.source, \`${text}\${""}\` /* ${text} */`, ",");
    expect((await tempProject().exec(`export default () => [${items}]`)).value).toEqual(Array(15).fill(text));
  });

  it.each([
    ["refusal", "nope.x", "rejected"],
    ["syntax error", "let b = ;", "rejected"],
    ["failure", 'throw new Error("no")', "failed"],
  ])("has a %s at its own line and column", async (_, tail, status) => {
    const project = tempProject();
    const head = repeated(500, (i) => `const a${i} = [1, 2];`);
    const [short, long] = [await project.exec(`\n${tail}`), await project.exec(`\n${head}${tail}`)];
    expect(long.status).toBe(status);
    expect(long.error).toMatchObject({ line: 2, column: short.error.column + head.length });
  });
});

it("names missing members of a wide object, and missing payloads among many", async () => {
  const project = tempProject();
  const wide = `const o = { ${repeated(3000, (i) => `key${i}: 1`, ",\n")} };${repeated(200, (i) => `\no.kez${i};`)}`;
  expect((await project.exec(wide)).text).toContain('`o` has no "kez0". Did you mean "key0"?');
  const payloads = Object.fromEntries(Array.from({ length: 9000 }, (_, i) => [`p${i}`, ""]));
  const reads = repeated(9000, (i) => `π["q${i}"];\n`);
  expect((await project.exec(reads, { payloads })).text).toContain("π.q0 is not among this call's payloads");
});

it.each(["host.take(args)", 'tools.call({ ref: "host.take", arguments: args })'])(
  "no call overtakes %s while its many rows are repaired",
  async (call) => {
    const { seen, project } = withHost();
    await project.exec(`const args: any = { rows: ${many(20_000, "({ id: String(i) })")} };
      await Promise.all([${call}, host.take({ rows: [] }), ${call}, host.take({ rows: [{ id: 7 }] })])`);
    expect(seen.map(({ rows }) => rows.at(-1)?.id)).toEqual([19_999, undefined, 19_999, 7]);
  },
);

it.each([
  ["describe", LIMITS.nameChars],
  ["list", LIMITS.nameChars],
  ["search", LIMITS.patternChars],
])("tools.%s refuses a text past its limit", async (name, limit) => {
  const attempt = (size) => tempProject().exec(`return tools.${name}("a".repeat(${size}))`);
  expect((await attempt(limit)).error?.code).not.toBe("limit_exceeded");
  expect((await attempt(limit + 1)).text).toContain(`the limit is ${limit}`);
});

it.each(["tools.list()", 'tools.describe("pi.read")', "runs.list()"])("many of %s share no turn", async (call) => {
  const [turn, turns] = [turnCounter(), new Set()];
  const onEvent = ({ type }) => type === "call_ended" && turns.add(turn());
  await tempProject().exec(`await Promise.all(${many(40, call)}); return 1`, {}, { onEvent });
  expect(turns.size).toBeGreaterThan(30);
});

it("a queue of questions that are answered at once lets other work in", async () => {
  const [turn, turns] = [turnCounter(), new Set()];
  function approve() {
    turns.add(turn());
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    return "once";
  }
  const { project } = withHost({ approve, config: { approvals: { write: "ask" } } });
  await project.exec(`await Promise.all(${many(15, "host.put({ i })")})`);
  expect(turns.size).toBeGreaterThan(10);
});

it("the host never hears of a timer that is cleared in the turn that set it", () => {
  const outbox = new Outbox();
  function turn(...outputs) {
    for (const output of outputs) outbox.add(output, { bytes: 0, nodes: 0, encoded: undefined });
    return outbox.take();
  }
  const [set, clear] = [(id) => ({ kind: "timer", id, ms: 5 }), (id) => ({ kind: "clear", id })];
  expect(turn(set(1), set(2), clear(1))).toEqual([set(2)]);
  expect(turn(clear(2))).toEqual([clear(2)]);
});

it("of many images read at once, the first are attached, in order", async () => {
  const image = (side) =>
    sharp(randomBytes(side * side * 3), { raw: { width: side, height: side, channels: 3 } }).png();
  // The first is by far the slowest to read.
  const contents = await Promise.all(Array.from({ length: 30 }, (_, i) => image(i || 1000).toBuffer()));
  const files = contents.map((bytes, i) => [`${i}.png`, bytes]);
  const code = `await Promise.all(${many(30, 'pi.read(i + ".png")')})`;
  const { images } = await tempProject(Object.fromEntries(files)).exec(code);
  expect(images.map(({ data }) => Buffer.byteLength(data, "base64"))).toEqual(
    files.slice(0, LIMITS.imagesPerRun).map(([, bytes]) => bytes.length),
  );
});

describe.each(["quickjs", "native"])("in the %s runtime", (runtime) => {
  const config = { executor: { runtime } };

  it("a failed Promise.any gives the first cause", async () => {
    const { text } = await tempProject({}, { config }).exec(`await Promise.any(${many(3, 'pi.read("no" + i)')})`);
    expect(text).toMatch(/All promises were rejected \(first: .*ENOENT.*no0/);
  });

  it("edge values cross exactly in a large value", async () => {
    const numbers = [0, -1, 2 ** 31, -(2 ** 31), 2 ** 53, 0.1, 1e-320];
    const texts = ["", "\0", "\ud800", "a\udc00".repeat(40), "\xff".repeat(49), "\u0100", "\ufeff😀"];
    const keys = Object.fromEntries([...texts, "__proto__", "0", "01", "4294967295", "toJSON"].map((key) => [key, 1]));
    const value = Array(2000).fill([numbers, texts, keys, null, true, [[]], {}]);
    const { seen, project } = withHost({ config }, value);
    const outcome = await project.exec("const value = await host.give({}); await host.take({ value }); return value");
    const wanted = JSON.stringify(value);
    expect([outcome.value, seen[0].value].map((got) => JSON.stringify(got) === wanted)).toEqual([true, true]);
  });
});
