import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, it } from "vitest";
import { withLargeFields } from "../../host/journal/large-fields.js";
import { storedArguments } from "../../host/journal/stored-call.js";
import { valueChunksOf } from "../../host/render/value.js";
import { copied, LIGHT_WEIGHT } from "../../platform/scheduler/large-value.js";
import { atOnce } from "../../platform/scheduler/steps.js";
import { chunksOf } from "../../platform/scheduler/text-chunks.js";
import { piecesOf } from "../../platform/sqlite/pieces.js";
import { tempProject } from "../support/project.js";

const renderValue = (value) => [...valueChunksOf(value, (text) => text)].join("");
const ROUNDS = { numRuns: 25 };
const key = fc.constantFrom("a", "b", "10", "2", "-1", "01", "4294967295", "__proto__", "é", "");
/** JSON data with heavy strings, arrays and records at any depth. No string has a line break. */
const { data } = fc.letrec((tie) => ({
  data: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 1.5, "", '\0\ud800"\\'),
    fc.nat(3).map((shift) => "x".repeat(shift) + '😀"\0'.repeat(LIGHT_WEIGHT / 3)),
    fc.constant(Array.from({ length: 6000 }, (_, id) => ({ z: id, a: [id] }))),
    fc.constant(Object.fromEntries(Array.from({ length: 9000 }, (_, id) => [id % 2 ? `k${-id}` : id, id]))),
    fc.array(tie("data"), { maxLength: 3 }),
    fc.array(fc.tuple(key, tie("data")), { maxLength: 3 }).map(Object.fromEntries),
  ),
}));

it("a value is copied, rendered, digested and stored in pieces just as it would be whole", () => {
  const inOrder = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  const property = fc.property(data, (inner) => {
    const value = { inner, filler: "x".repeat(3000) };
    expect(JSON.stringify(atOnce(copied(value))) === JSON.stringify(value)).toBe(true);
    expect(renderValue(value) === JSON.stringify(value)).toBe(true);
    const digest = createHash("sha256").update(JSON.stringify(value, inOrder)).digest("base64");
    expect(atOnce(storedArguments(value)).digest).toBe(digest);
    const rows = [...piecesOf(value)].map((piece) => ({ json: JSON.stringify(piece) }));
    expect(Math.max(...rows.map(({ json }) => json.length))).toBeLessThan(6 * LIGHT_WEIGHT);
    const back = atOnce(
      withLargeFields({ all: (_sql, _run, _name, part) => [rows[part]] }, "", {
        apart: { name: 0, parts: rows.length },
      }),
    );
    expect(JSON.stringify(back) === JSON.stringify(value)).toBe(true);
  });
  fc.assert(property, ROUNDS);
});

it("a text is split into chunks between characters and line breaks", () => {
  const text = fc.array(fc.constantFrom("a", "\r", "\n", "😀", "\ud800")).map((units) => units.join(""));
  const property = fc.property(text, fc.integer({ min: 2, max: 5 }), (whole, most) => {
    const slices = [...chunksOf(whole, most)];
    const atomsOf = (part) => part.match(/\r\n|./gsu) ?? [];
    expect(slices.flatMap(atomsOf)).toEqual(atomsOf(whole));
    expect(slices.filter(({ length }) => length === 0 || length > most)).toEqual([]);
  });
  fc.assert(property);
});

it("a program that is read in steps runs, fails and is refused just like a short one", async () => {
  const project = tempProject({ "a.txt": "a" });
  const filler = Array.from({ length: 300 }, (_, n) => `const v${n} = [${n}].map((x) => x);`).join("");
  const program = (last) =>
    `async function main() {try {${filler}const f = async ({ path } = { path: "a.txt" }) => {${filler}return await pi.read(path)};\n${last}} finally {${filler}}}`;
  expect(await project.exec(program("return f()"))).toMatchObject({ status: "completed", value: "a" });
  expect(await project.exec(program("throw await f()"))).toMatchObject({ status: "failed", error: { line: 2 } });
  for (const slip of ["await pi.read({})", "await Promise.all(f(), f())"])
    expect(await project.exec(program(slip))).toMatchObject({ status: "rejected", error: { line: 2 } });
});

it.each([-5, -2, 0])("a fence is longer than a run of quotes that begins %i from the end of a slice", (shift) => {
  const text = `${"\n".repeat(LIGHT_WEIGHT + shift)}"""""\n`;
  expect(renderValue([text]) === `[""""""\n${text}\n""""""]`).toBe(true);
});

it("large payloads, arguments, results and values are saved, replayed and found again", async () => {
  const rows = Array.from({ length: 20_000 }, (_, id) => ({ id, name: id === 19_999 ? "heron" : "row" }));
  let calls = 0;
  const swap = { description: "For tests.", risk: "write", input: { type: "object" }, run: () => ++calls && rows };
  const project = tempProject({}, { providers: [{ name: "host", description: "For tests.", actions: { swap } }] });
  const fabric = await project.fabric();
  const text = "é\0😀".repeat(200_000);
  const code = "return { text: π.text, rows: (await Promise.all([host.swap({ text: π.text }), host.swap({})]))[0] }";
  const whole = JSON.stringify({ text, rows });
  const { runId } = await fabric.exec({ code, payloads: { text }, background: true });
  const report = await fabric.runs.wait(runId);
  expect(JSON.stringify(report.value) === whole).toBe(true);
  expect(readFileSync(/\/\S+\.txt/.exec(report.text)[0], "utf8") === whole).toBe(true);
  const [head, omitted, tail] = report.text.split(/\n\[(\d+) characters omitted.*\]\n/);
  expect([whole.startsWith(head), whole.endsWith(tail), head.length + +omitted + tail.length]).toEqual([
    true,
    true,
    whole.length,
  ]);

  const resumed = await (await project.open()).exec({ resume: runId });
  expect([JSON.stringify(resumed.value) === whole, calls]).toEqual([true, 2]);
  const { hits } = await fabric.call("memory.recall", { query: "heron", ref: "host.swap" });
  expect(hits.map(({ sessionId }) => sessionId)).toContain(runId);
});
