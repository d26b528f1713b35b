import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

const TEXT = "filler\n".repeat(20_000);
const MANY = Object.fromEntries(Array.from({ length: 700 }, (_, at) => [`many/${at}/x`, ""]));
const grep = async (project, args = {}) => (await project.fabric()).call("pi.grep", { pattern: "hit", ...args });

describe.each([
  ["a small tree", {}],
  ["a large tree", MANY],
])("text with a late NUL in %s", (_, more) => {
  it("gives all its matches in order, while binary files are skipped", async () => {
    const project = tempProject({
      ...more,
      a: `hit\n${TEXT}\0\nhit\n`,
      "b\nb": `${TEXT}\0\nbefore\nhit\n`,
      c: "x\0\nhit\n",
      d: `${"x\n".repeat(4500)}hit\n\0`,
      e: Buffer.from(`\ufeff${TEXT}\0\nhit\n`, "utf16le").swap16(),
      f: "hit\n",
      ".gitignore": "out\n",
      "out/a": `${TEXT}\0\nhit\n`,
      "out/c": "\0hit",
    });
    const all = ["a:1", "a:20003", "b\\nb:20003", "d:4501", "e:20002", "f:1"].map((place) => `${place}: hit`);
    expect(await grep(project)).toBe(all.join("\n"));
    expect(await grep(project, { limit: 3 })).toBe(all.slice(0, 3).join("\n"));
    expect(await grep(project, { filesOnly: true })).toBe("a\nb\\nb\nd\ne\nf");
    const around = (await grep(project, { context: 1 })).split("\n");
    expect(around.filter((line) => line.endsWith(": hit"))).toEqual(all);
    expect(around).toContain("b\\nb-20002- before");
    expect(await grep(project, { glob: "out/*", context: 1 })).toBe("out/a-20001- \0\nout/a:20002: hit");
  });
});

it("searches past a hole that is longer than any line may be, and skips a huge file of zeros", async () => {
  const project = tempProject({ log: TEXT, zeros: "" });
  truncateSync(project.path("log"), 100e6);
  appendFileSync(project.path("log"), "hit\n");
  truncateSync(project.path("zeros"), 500e9);
  for (const args of [{}, { path: "log" }]) expect(await grep(project, args)).toMatch(/^log:20001: \0+hit$/);
});

describe.each([
  ["/dev/zero", (path) => symlinkSync("/dev/zero", path)],
  ["a FIFO", (path) => execFileSync("mkfifo", [path])],
  ["huge", (path) => execFileSync("truncate", ["-s", "50G", path])],
])("an ignore file that is %s", (_, make) => {
  it.each([".gitignore", ".git/info/exclude", "../.gitignore", "sub/deep/.gitignore", "b{x}/.gitignore"])(
    "is not read as %s",
    async (name) => {
      const project = tempProject({ a: "hit", "sub/b": "hit", "sub/c": "hit", "sub/.gitignore": "c\n" });
      // git ignores this folder, and ripgrep does not.
      if (name.includes("{")) project.write({ ".gitignore": "b{x}\n" });
      expect(await grep(project)).toBe("a:1: hit\nsub/b:1: hit");
      const path = join(project.cwd, name);
      mkdirSync(dirname(path), { recursive: true });
      make(path);
      expect(await grep(project)).toBe("a:1: hit\nsub/b:1: hit");
      expect(await (await project.fabric()).call("pi.find", { pattern: "{b,c}" })).toBe("sub/b");
    },
  );
});
