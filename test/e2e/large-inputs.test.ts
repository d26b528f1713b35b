// Large inputs are worked on in steps. These check that nothing goes wrong where one step meets the next.
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { diffBytes } from "../../platform/diff/text-diff.js";
import { tempProject } from "../support/project.js";

const RUNS = Number(process.env.PROPERTY_RUNS ?? 40);
const STEP = 256 * 1024;
const lines = (count) => Array.from({ length: count }, (_, i) => `const value${i} = ${i};\n`);

async function opened(files) {
  const project = tempProject(files);
  const fabric = await project.fabric();
  return { project, fabric, call: (name, args) => fabric.call(`pi.${name}`, args) };
}

function patched(project, before, patch) {
  project.write({ f: before });
  execFileSync("git", ["apply", "-p0"], { cwd: project.cwd, input: patch, stdio: "pipe" });
  return project.read("f");
}

describe("pi.edit", () => {
  it.each([-6, -3, -2, -1, 0])("finds a text that lies %i bytes from a step's end", async (shift) => {
    const start = "x".repeat(STEP + shift);
    const { project, call } = await opened({ exact: `${start}a\r\nb😀`, loose: `${start} \r\n‘a’ ` });
    await call("edit", { path: "exact", oldText: "a\nb", newText: "c\nd" });
    await call("edit", { path: "loose", oldText: "\n'a'", newText: "!" });
    expect([project.read("exact"), project.read("loose")].map((text) => text.replace(start, ""))).toEqual([
      "c\r\nd😀",
      "! ",
    ]);
  });

  it("makes thousands of edits, and still knows one that is not unique", async () => {
    const { project, call } = await opened({ f: lines(30_000).join("") });
    const edits = Array.from({ length: 3000 }, (_, i) => ({ oldText: `value${(2999 - i) * 10} =`, newText: "v =" }));
    await expect(
      call("edit", { path: "f", edits: [...edits, { oldText: "const value29", newText: "" }] }),
    ).rejects.toThrow("Found 1000 or more occurrences of edits[3000]");
    await call("edit", { path: "f", edits });
    expect(
      project.read("f") ===
        lines(30_000)
          .join("")
          .replace(/value\d*0 =/g, "v ="),
    ).toBe(true);
  });

  it("finds a long text whose start is everywhere", async () => {
    const run = "a".repeat(20_000);
    const { project, call } = await opened({ f: `${run.repeat(50)}b${run}c` });
    await call("edit", { path: "f", oldText: `${run}b${run}`, newText: "" });
    expect(project.read("f") === `${run.repeat(49)}c`).toBe(true);
  });

  it("gives patches that git applies, as does the diff of two whole files", async () => {
    const { project, call } = await opened();
    const source = lines(3000);
    const change = fc.tuple(fc.nat(2999), fc.constantFrom("", "new\n", "two\nlines\n", "joined "));
    const property = fc.asyncProperty(
      fc.uniqueArray(change, { selector: ([at]) => at, minLength: 1, maxLength: 700, size: "large" }),
      async (changes) => {
        const [before, replaced] = [source.join(""), new Map(changes)];
        const after = source.map((line, at) => replaced.get(at) ?? line).join("");
        project.write({ f: before });
        const { details } = await call("edit", {
          path: "f",
          edits: changes.map(([at, newText]) => ({ oldText: source[at], newText })),
        });
        expect(project.read("f")).toBe(after);
        expect(patched(project, before, details.patch)).toBe(after);
        expect(patched(project, before, diffBytes("f", Buffer.from(before), Buffer.from(after)))).toBe(after);
      },
    );
    await fc.assert(property, { numRuns: RUNS, endOnFailure: true });
  });

  it("gives patches that git applies where lines repeat", async () => {
    const { project, call } = await opened();
    const text = (maxLength) =>
      fc.string({ unit: fc.constantFrom("a\n", "a\n", "a\n", "\n", "é"), maxLength, size: "max" });
    const around = fc.oneof(text(12), text(6000));
    const property = fc.asyncProperty(around, text(6), text(6), around, async (head, old, newText, tail) => {
      const [before, after] = [`${head}K${old}${tail}`, head + newText + tail];
      project.write({ f: before });
      const { details } = await call("edit", { path: "f", oldText: `K${old}`, newText });
      expect(patched(project, before, details.patch)).toBe(after);
      const longer = `${head}a\n${before}${newText}${tail}`;
      expect(patched(project, before, diffBytes("f", Buffer.from(before), Buffer.from(longer)))).toBe(longer);
    });
    await fc.assert(property, {
      numRuns: RUNS,
      examples: [["a\n", "a\na\na\n", "}\na\n}\n", `${"a\n".repeat(5)}}\nz\n`]],
    });
  });

  it.each([
    ["aaa", 2],
    ["aaaa", 2],
    ["aaaaaaa", 3],
  ])("counts in %s the occurrences that lie apart", async (f, count) => {
    const { call } = await opened({ f });
    await expect(call("edit", { path: "f", oldText: "aa", newText: "" })).rejects.toThrow(`Found ${count} occurrences`);
  });
});

it("shows only what changed at the far ends of a large file, and no diff past the limit", () => {
  const before = lines(300_000).join("");
  const diff = (after) => diffBytes("f", Buffer.from(before), Buffer.from(after));
  expect(diff(`first\n${before}last\n`).match(/^[-+]\w.*/gm)).toEqual(["+first", "+last"]);
  expect(diff(before.toUpperCase())).toBe("--- f\n+++ f\n[The change is too large to show as a diff.]\n");
});

it("writes, reads and undoes wide characters across steps", async () => {
  const content = `a${"😀é\r\n".repeat(400_000)}`;
  const { project, fabric, call } = await opened({ f: content.slice(1) });
  await call("write", { path: "f", content });
  expect([project.read("f") === content, (await call("read", { path: "f", full: true })) === content]).toEqual([
    true,
    true,
  ]);
  await fabric.undo();
  expect(project.read("f") === content.slice(1)).toBe(true);
});

it("reads any range of a large file", async () => {
  const source = lines(100_000);
  const { call } = await opened({ f: source.join("") });
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 98_000 }),
    fc.integer({ min: 1, max: 1500 }),
    async (offset, limit) => {
      const text = source
        .slice(offset - 1, offset - 1 + limit)
        .join("")
        .slice(0, -1);
      expect(await call("read", { path: "f", offset, limit })).toBe(text);
    },
  );
  await fc.assert(property, { numRuns: RUNS, endOnFailure: true });
});

it("lists a large folder in order", async () => {
  const names = Array.from({ length: 3000 }, (_, i) => `${(i * 7919) % 3000}`.padStart(80, "0"));
  const { call } = await opened(Object.fromEntries(names.map((name) => [name, ""])));
  expect(await call("ls", { full: true })).toBe(names.sort().join("\n"));
  expect(await call("find", { pattern: "*", full: true })).toBe(names.join("\n"));
});

it("gives every one of 300,000 matches", async () => {
  const { call } = await opened({ f: "a\n".repeat(300_000) });
  const expected = Array.from({ length: 300_000 }, (_, i) => `f:${i + 1}: a`).join("\n");
  expect((await call("grep", { pattern: "a", full: true })) === expected).toBe(true);
});

it.each([
  ["edit", { edits: Array(10_001).fill({ oldText: "a", newText: "b" }) }, "the limit is 10,000"],
  ["edit", { oldText: "a", newText: "b", all: true }, "limit of 2,000,000 blocks"],
  ["edit", { oldText: "aaaa", newText: "b".repeat(1000), all: true }, "the limit is 64.0MB"],
  ["grep", { pattern: "a".repeat(30_001) }, "the limit is 30000"],
  ["find", { pattern: "a".repeat(4097), path: "." }, "the limit is 4096"],
  ["find", { pattern: "{a,b}".repeat(30), path: "." }, "limit of 1,000 globs"],
  ["find", { pattern: "{1..99999999999}", path: "." }, "limit of 1,000 globs"],
])("pi.%s names the limit that it refuses by (%#)", async (name, args, words) => {
  const { project, call } = await opened({ f: "a".repeat(2_000_001) });
  await expect(call(name, { path: "f", ...args })).rejects.toMatchObject({
    code: "limit_exceeded",
    message: expect.stringContaining(words),
  });
  expect(project.read("f")).toHaveLength(2_000_001);
});
