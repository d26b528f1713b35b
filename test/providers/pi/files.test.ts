import { execFileSync } from "node:child_process";
import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempFilePath } from "../../../platform/fs/replace-file.js";
import { tempProject } from "../../support/project.js";

const numbered = (count, width = 0) =>
  Array.from({ length: count }, (_, i) => `${i + 1}`.padEnd(width, ".")).join("\n");

async function call(files, ref, args) {
  const project = tempProject(files);
  return { project, result: await (await project.fabric()).call(ref, args).catch((error) => error) };
}

describe("pi.read", () => {
  it.each([
    ["a small file as it is, but for its BOM", "\ufeffa\r\nb\n", {}, "a\r\nb\n"],
    ["an empty file", "", {}, ""],
    ["a range", "a\nb\nc\n", { offset: 2, limit: 1 }, "b"],
    ["offset 0 as 1", "a\nb", { offset: 0 }, "a\nb"],
    ["the piece after the last line feed", "a\nb\nc\n", { offset: 4 }, ""],
    ["a long line", "x".repeat(60_000), {}, "x".repeat(60_000)],
    ["all of a large file", numbered(200_000), {}, numbered(200_000)],
    ["a range far into a large file", numbered(200_000), { offset: 199_999 }, "199999\n200000"],
    ["numbered lines", "a\n\nc\n", { lineNumbers: true }, "1: a\n2: \n3: c\n"],
    [
      "a numbered range that ends in a blank line",
      "a\nb\n\nd",
      { offset: 2, limit: 2, lineNumbers: true },
      "2: b\n3: ",
    ],
    ["no number for an empty file", "", { lineNumbers: true }, ""],
  ])("gives %s", async (_, content, options, expected) => {
    expect((await call({ f: content }, "pi.read", { path: "f", ...options })).result).toBe(expected);
  });

  it.each([
    [{ path: "missing" }, "ENOENT", "missing"],
    [{ path: "d" }, "EISDIR", "pi.ls"],
    [{ path: "d/f", offset: 5 }, "invalid_arguments", "Offset 5 is beyond end of file (3 lines total)"],
    [{ path: "a\0b" }, "invalid_arguments", "NUL"],
  ])("fails for %j", async (args, code, words) => {
    expect((await call({ "d/f": "a\nb\nc\n" }, "pi.read", args)).result).toMatchObject({
      code,
      message: expect.stringContaining(words),
    });
  });

  it("refuses a pipe instead of waiting on it", async () => {
    const project = tempProject();
    execFileSync("mkfifo", [project.path("pipe")]);
    expect((await project.exec('return pi.read("pipe")')).error.message).toContain("not a regular file");
  });
});

describe("pi.write", () => {
  it("creates folders and gives an envelope", async () => {
    const { project, result } = await call({}, "pi.write", { path: "a/b/c.txt", content: "x\0é" });
    expect(result).toEqual({ ok: true, output: "Successfully wrote to a/b/c.txt", details: null });
    expect(project.files()).toEqual({ "a/b/c.txt": "x\0é" });
  });

  it("keeps the mode, and writes through links, also one that dangles", async () => {
    const project = tempProject({ "run.sh": "old" });
    chmodSync(project.path("run.sh"), 0o751);
    symlinkSync("run.sh", project.path("link"));
    symlinkSync("later.txt", project.path("dangling"));
    await project.exec('await pi.write("link", "new"); await pi.write("dangling", "made")');
    expect(project.files()).toEqual({ "run.sh": "new", "later.txt": "made" });
    expect(statSync(project.path("run.sh")).mode & 0o777).toBe(0o751);
    expect(lstatSync(project.path("link")).isSymbolicLink()).toBe(true);
  });

  it("applies changes to one file in call order, under any name, and later calls see them", async () => {
    const project = tempProject({ f: "0" }, { allow: ["execute"] });
    symlinkSync("f", project.path("g"));
    const { value } = await project.exec(`
      for (let i = 0; i < 40; i++) pi.edit(["f", "./g"][i % 2], String(i), String(i + 1));
      return Promise.all([pi.read("f"), pi.grep("40", "f"), pi.bash("cat f").then((r) => r.output)]);`);
    expect(value).toEqual(["40", "f:1: 40", "40"]);
  });

  it("writes a thousand files at once", async () => {
    const project = tempProject();
    await project.exec("await Promise.all(Array.from({ length: 1200 }, (_, i) => pi.write(`d${i % 7}/${i}`, `${i}`)))");
    expect(Object.keys(project.files())).toHaveLength(1200);
  });
});

describe("pi.edit", () => {
  const one = (oldText, newText, all = false) => ({ edits: [{ oldText, newText, all }] });

  it.each([
    [
      "swaps, as each edit matches the original",
      "a b",
      {
        edits: [
          { oldText: "a", newText: "b" },
          { oldText: "b", newText: "a" },
        ],
      },
      "b a",
    ],
    ["takes $& as text", "x", one("x", "$&$1"), "$&$1"],
    ["replaces all", "a.a.a", one("a", "bb", true), "bb.bb.bb"],
    [
      "replaces all for every edit",
      "a b a b",
      {
        edits: [
          { oldText: "a", newText: "1" },
          { oldText: "b", newText: "2" },
        ],
        all: true,
      },
      "1 2 1 2",
    ],
    ["keeps a BOM and CRLF", "\ufeffa\r\nb\r\nc\r\n", one("a\nb", "x\ny\nz"), "\ufeffx\r\ny\r\nz\r\nc\r\n"],
    ["keeps mixed endings", "a\nb\r\nc\n", one("b", "b1\nb2"), "a\nb1\r\nb2\r\nc\n"],
    [
      "matches look-alikes and leaves the rest of the line",
      "say ‘hi’ – “ok”\n",
      one("'hi'", "'yo'"),
      "say ‘yo’ – “ok”\n",
    ],
    ["prefers the exact text to a look-alike", "'a' ‘a’", one("'a'", "b"), "b ‘a’"],
    ["takes a lone space that is unique", "a b", one(" ", "_"), "a_b"],
  ])("%s", async (_, before, args, after) => {
    const { project, result } = await call({ f: before }, "pi.edit", { path: "f", ...args });
    expect(result.ok, result.message).toBe(true);
    expect(project.read("f")).toBe(after);
  });

  it.each([
    [one("z", "y"), "Could not find the exact text in f."],
    [one("a", "y"), "Found 2 occurrences of the text in f."],
    [one("", "y"), "oldText must not be empty in f."],
    [one("b", "b"), "No changes made to f."],
    [
      {
        edits: [
          { oldText: "b", newText: "y" },
          { oldText: "z", newText: "y" },
        ],
      },
      "Could not find edits[1] in f.",
    ],
    [
      {
        edits: [
          { oldText: "a b", newText: "y" },
          { oldText: "b a", newText: "y" },
        ],
      },
      "edits[0] and edits[1] overlap in f.",
    ],
    [{ edits: [] }, "/edits"],
  ])("changes nothing for %j", async (args, words) => {
    const { project, result } = await call({ f: "a b a" }, "pi.edit", { path: "f", ...args });
    expect(result.message).toContain(words);
    expect(project.files()).toEqual({ f: "a b a" });
  });

  it("keeps bytes that are not UTF-8", async () => {
    const { project } = await call({ f: Buffer.from("caf\xe9 old \xff", "latin1") }, "pi.edit", {
      path: "f",
      ...one("old", "new"),
    });
    expect(readFileSync(project.path("f"), "latin1")).toBe("caf\xe9 new \xff");
  });

  it("makes a change that is too large for a diff, and says so in place of one", async () => {
    const { project, result } = await call({ f: "a\n".repeat(30_000) }, "pi.edit", {
      path: "f",
      ...one("a", "b", true),
    });
    expect(result).toMatchObject({
      ok: true,
      details: { patch: expect.stringContaining("too large"), firstChangedLine: 1 },
    });
    expect(project.read("f")).toBe("b\n".repeat(30_000));
  });

  it("gives a patch that git applies", async () => {
    const before = `${numbered(60)}\n`;
    const edits = [
      { oldText: "\n12\n", newText: "\ntwelve\n12b\n" },
      { oldText: "\n17\n", newText: "\n" },
      { oldText: "60\n", newText: "end" },
    ];
    const { project, result } = await call({ f: before }, "pi.edit", { path: "f", edits });
    const after = project.read("f");
    expect(result.details.firstChangedLine).toBe(12);
    expect(result.details.diff).toContain("-12 12\n+12 twelve");
    project.write({ f: before });
    execFileSync("git", ["apply", "-p0"], { cwd: project.cwd, input: result.details.patch });
    expect(project.read("f")).toBe(after);
  });
});

it("writes past the temp file of a process that has the same pid, and leaves it alone", async () => {
  const draft = tempFilePath("f", `${process.pid}`);
  const project = tempProject({ f: "old", [draft]: "half" });
  await (await project.fabric()).call("pi.write", { path: "f", content: "new" });
  expect(project.files()).toEqual({ f: "new", [draft]: "half" });
});
