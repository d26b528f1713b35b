import { symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";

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
    ['pi.grep("needle", "src", { glob: "deep/**" })', "src/deep/c.ts:1: -n needle"],
    ['pi.grep("needle", "src", { glob: "*.{tsx,js}", ignoreCase: true })', "src/(auth)/B.tsx:1: NEEDLE a.c"],
    ['pi.grep("needle$", "src/a.ts", { context: 1 })', "src/a.ts-1- one\nsrc/a.ts:2: needle\nsrc/a.ts-3- three"],
    ['pi.grep("needle", "build")', "build/out.ts:1: needle"],
    ['pi.grep("needle", { glob: "build/**/*.ts" })', "build/out.ts:1: needle"],
    ['pi.grep("needle", { glob: "{src,build}/*.ts" })', "build/out.ts:1: needle\nsrc/a.ts:2: needle"],
    ['pi.grep("needle", { glob: "**/build/" })', "build/out.ts:1: needle"],
    ['pi.grep("needle", "src", { glob: "src/deep/*" })', "src/deep/c.ts:1: -n needle"],
    ['pi.grep("needle", "src", { glob: "!src/deep/**" })', "src/a.ts:2: needle"],
    ['pi.grep("e", "./src/", { filesOnly: true, context: 2 })', "src/a.ts\nsrc/deep/c.ts"],
    ['pi.grep("e", "src/a.ts", { filesOnly: true })', "src/a.ts"],
    ['pi.grep("e", "src", { filesOnly: true, limit: 1 })', "src/a.ts"],
    ['pi.find("build/*.ts")', "build/out.ts"],
    ['pi.find("**/build/**")', "build/out.ts"],
    ['pi.find("*/out.ts")', ""],
    ['pi.find("src/**/*.ts", "src")', "src/a.ts\nsrc/deep/c.ts"],
    ['pi.find("*/*.ts", "src")', "src/deep/c.ts"],
    ['pi.find({ q: "c.ts", directory: "src/deep/.." })', "src/deep/c.ts"],
    ['pi.grep("-n")', "src/deep/c.ts:1: -n needle"],
    ['pi.grep("n.edle", { literal: true })', ""],
    ['pi.grep("needle", ".", 2)', ".hidden:1: needle\nkeep.log:1: needle"],
    ['pi.find("*.ts")', "src/a.ts\nsrc/deep/c.ts"],
    ['pi.find("b.tsx")', "src/(auth)/B.tsx"],
    ['pi.find("src/(auth)/*")', "src/(auth)/B.tsx"],
    ['pi.find("**/*.ts", "src")', "src/a.ts\nsrc/deep/c.ts"],
    ['pi.find("dee*")', "src/deep/"],
    ['pi.find("*.log")', "keep.log"],
    ['pi.find("HEAD")', ""],
    ['pi.find("*.ts", ".", 1)', "src/a.ts"],
    ['pi.ls("src")', ".gitignore\n(auth)/\na.ts\ndeep/\nlocal.ts"],
    ['pi.ls("src", { limit: 1 })', ".gitignore"],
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

it("lists links to folders as folders, dangling ones by name, and searches through neither", async () => {
  const project = tempProject({ "d/f": "x" });
  symlinkSync("d", project.path("link"));
  symlinkSync("gone", project.path("dangling"));
  expect((await project.exec('return [await pi.ls(), await pi.find("f"), await pi.grep("x")]')).value).toEqual([
    "d/\ndangling\nlink/",
    "d/f",
    "d/f:1: x",
  ]);
});
