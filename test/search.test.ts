import { symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempProject } from "./support/project.js";

const TREE = {
  ".gitignore": "build/\n*.log\n!keep.log\n",
  ".git/HEAD": "needle\n",
  ".hidden": "needle\n",
  "build/out.ts": "needle\n",
  "debug.log": "needle\n",
  "keep.log": "needle\n",
  "src/.gitignore": "local.ts\n",
  "src/local.ts": "needle\n",
  "src/a.ts": "one\nneedle\r\nthree\nfour\n",
  "src/(auth)/B.tsx": "NEEDLE a.c\n",
  "src/deep/c.ts": "-n needle\n",
  "data.bin": "needle\0\n",
};
const { ".git/HEAD": _, ...WITHOUT_REPOSITORY } = TREE;

describe.each([
  ["in a repository", TREE],
  ["outside one", WITHOUT_REPOSITORY],
  [
    "in a tree that is searched in parallel",
    { ...TREE, ...Object.fromEntries(Array.from({ length: 420 }, (_, i) => [`z${i}/f`, ""])) },
  ],
])("%s", (_, files) => {
  it.each([
    ['pi.grep("needle")', ".hidden:1: needle\nkeep.log:1: needle\nsrc/a.ts:2: needle\nsrc/deep/c.ts:1: -n needle"],
    ['pi.grep("needle", { glob: "*.ts" })', "src/a.ts:2: needle\nsrc/deep/c.ts:1: -n needle"],
    ['pi.grep("needle", "src", { glob: "deep/**" })', "deep/c.ts:1: -n needle"],
    ['pi.grep("needle", "src", { glob: "*.{tsx,js}", ignoreCase: true })', "(auth)/B.tsx:1: NEEDLE a.c"],
    ['pi.grep("needle$", "src/a.ts", { context: 1 })', "a.ts-1- one\na.ts:2: needle\na.ts-3- three"],
    ['pi.grep("needle", "build")', "out.ts:1: needle"],
    ['pi.grep("-n")', "src/deep/c.ts:1: -n needle"],
    ['pi.grep("n.edle", { literal: true })', ""],
    [
      'pi.grep("needle", ".", 2)',
      ".hidden:1: needle\nkeep.log:1: needle\n\n[2 matches limit reached. Use limit=4 for more, or refine pattern]",
    ],
    ['pi.find("*.ts")', "src/a.ts\nsrc/deep/c.ts"],
    ['pi.find("b.tsx")', "src/(auth)/B.tsx"],
    ['pi.find("src/(auth)/*")', "src/(auth)/B.tsx"],
    ['pi.find("**/*.ts", "src")', "a.ts\ndeep/c.ts"],
    ['pi.find("dee*")', "src/deep/"],
    ['pi.find("*.log")', "keep.log"],
    ['pi.find("HEAD")', ""],
    ['pi.find("*.ts", ".", 1)', "src/a.ts\n\n[1 results limit reached. Use limit=2 for more, or refine pattern]"],
    ['pi.ls("src")', ".gitignore\n(auth)/\na.ts\ndeep/\nlocal.ts"],
    ['pi.ls("src", { limit: 1 })', ".gitignore\n\n[1 entries limit reached. Use limit=2 for more]"],
  ])("%s", async (call, expected) => {
    expect(await tempProject(files).exec(`return ${call}`)).toMatchObject({ value: expected });
  });
});

it.each([
  ['pi.grep("(")', "literal: true"],
  ['pi.grep("x", "nowhere")', "Path not found"],
  ['pi.find("x", "nowhere")', "Path not found"],
  ['pi.ls("keep.log")', "Not a directory"],
])("%s fails", async (call, words) => {
  expect((await tempProject(TREE).exec(`return ${call}`)).error.message).toContain(words);
});

it("says that an empty result is empty", async () => {
  expect(await tempProject().exec("return pi.ls()")).toMatchObject({
    value: "",
    text: "[The program returned an empty string.]",
  });
});

it("cuts long lines and many matches the same way every time, unless `full`", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 300 }, (_, i) => [`d${i % 9}/f${i}`, `hit${"é".repeat(600)}\n`]),
  );
  const { value } = await tempProject(files).exec(
    'return Promise.all([pi.grep("hit"), pi.grep("hit"), pi.grep("hit", { full: true })])',
  );
  expect(value[0]).toBe(value[1]);
  expect(value[0]).toMatch(/^d0\/f0:1: hité{497}\.\.\. \[truncated\]\n/);
  expect(value[0]).toMatch(
    /\n\n\[100 matches limit reached\..* 50\.0KB limit reached\. Some lines truncated to 500 chars\..*\]$/,
  );
  expect(value[2].split("\n").filter((line) => line.endsWith("é".repeat(600)))).toHaveLength(300);
});

it("lists links to folders as folders, leaves out dangling ones, and searches through neither", async () => {
  const project = tempProject({ "d/f": "x" });
  symlinkSync("d", project.path("link"));
  symlinkSync("gone", project.path("dangling"));
  expect((await project.exec('return [await pi.ls(), await pi.find("f"), await pi.grep("x")]')).value).toEqual([
    "d/\nlink/",
    "d/f",
    "d/f:1: x",
  ]);
});
