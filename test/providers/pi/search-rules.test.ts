// `find` and `grep` against git and ripgrep themselves.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { tempProject, writeFiles } from "../../support/project.js";

const RUNS = Number(process.env.PROPERTY_RUNS ?? 60);
const git = (cwd, ...args) =>
  execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
  });
const linesOf = (text) => text.split("\n").filter(Boolean);
const holding = (text, ...paths) => Object.fromEntries(paths.map((path) => [path, text]));
const FILLER = holding("", ...Array.from({ length: 420 }, (_, i) => `z${i}/f`));

/** The files that hold "x", by `find` and by `grep`. */
async function seenBy(fabric, path) {
  const found = linesOf(await fabric.call("pi.find", { pattern: "*", path, full: true }));
  const hits = linesOf(await fabric.call("pi.grep", { pattern: "^x$", path, full: true }));
  return {
    find: found.filter((name) => !/\/$|\.gitignore$/.test(name)).sort(),
    grep: hits.map((hit) => hit.replace(/:1: x$/, "")).sort(),
  };
}
const both = (files) => ({ find: files, grep: files });

describe("ignore rules", () => {
  it("are git's, from the top and from a folder below", async () => {
    const folders = ["", "a/", "a/a/", "a/b/", "a/b/ab/", "b/", "b/a/"];
    const names = ["x.c", "xb", "ba.c", "#c", "s p", "Xb"];
    const project = tempProject(holding("x", ...folders.flatMap((folder) => names.map((name) => folder + name))));
    git(project.cwd, "init");
    const fabric = await project.fabric();
    const part = fc.constantFrom(..."a b ab * ** *.c x* ?b *a* [a-b] [!a]* x.c \\#c #c s\\ p *b*c".split(/(?<!\\) /));
    const rule = fc
      .tuple(
        fc.constantFrom("", "", "!", "/", "!/"),
        fc.array(part, { minLength: 1, maxLength: 3 }),
        fc.constantFrom("", "", "/", "  ", "\r"),
      )
      .map(([start, parts, end]) => start + parts.join("/") + end);
    const file = fc.array(rule, { maxLength: 4 }).map((rules) => `${rules.join("\n")}\n`);
    const property = fc.asyncProperty(file, file, file, async (top, below, exclude) => {
      project.write({ ".gitignore": top, "a/.gitignore": below, ".git/info/exclude": exclude });
      const kept = linesOf(git(project.cwd, "ls-files", "--others", "--exclude-standard"))
        .filter((name) => !name.endsWith(".gitignore"))
        .sort();
      expect(await seenBy(fabric, ".")).toEqual(both(kept));
      const keptBelow = kept.filter((name) => name.startsWith("a/"));
      if (keptBelow.length > 0) expect(await seenBy(fabric, "a")).toEqual(both(keptBelow));
    });
    await fc.assert(property, { numRuns: RUNS });
  });

  it.each([
    ["a BOM and CRLF", { ".gitignore": "\ufeffa\r\nb\r\n", ...holding("x", "a", "b", "c") }, ".", ["c"]],
    ["a rule that is not valid", { ".gitignore": "[z-a\n{\\\nb\n", ...holding("x", "a", "b") }, ".", ["a"]],
    [
      "rules that git cannot match",
      { ".gitignore": "//a\nb\\\nd//c\n", ...holding("x", "a", "b", "d/c") },
      ".",
      ["a", "b", "d/c"],
    ],
    ...["", "d/", "d/e/"].map((folder) => [
      `a comment in Latin-1 in ${folder}.gitignore`,
      {
        [`${folder}.gitignore`]: Buffer.from("# caf\xe9\nout/\n*.log\n", "latin1"),
        "d/e/in/.gitignore": "!kept.log",
        ...holding("x", "d/e/a", "d/e/a.log", "d/e/out/deep/a", "d/e/in/kept.log"),
      },
      "d",
      ["d/e/a", "d/e/in/kept.log"],
    ]),
    [
      "a folder let in again from below",
      { ".gitignore": "out/\n", "s/.gitignore": "!out/\n", "s/out/f": "x" },
      ".",
      ["s/out/f"],
    ],
    [
      "an ignored folder that is asked for",
      { ".gitignore": "deps/\ndist/\n", "deps/p/dist/f": "x" },
      "deps/p",
      ["deps/p/dist/f"],
    ],
    ["a folder under a rule for everything", { ".gitignore": "*\n", "notes/f": "x" }, "notes", ["notes/f"]],
    ["another tool's ignore files", { ".ignore": "f\n.ignore", ".rgignore": "f", "d/f": "x" }, "d", ["d/f"]],
    [
      "a repository inside another",
      { ".git/HEAD": "", ".gitignore": "a", "in/.git/info/exclude": "b", ...holding("x", "in/a", "in/b", "a") },
      ".",
      ["in/a"],
    ],
    [
      "many `**` on a deep path",
      { ".gitignore": `${"**/a/".repeat(12)}b`, [`${"a/".repeat(60)}c`]: "x" },
      ".",
      [`${"a/".repeat(60)}c`],
    ],
  ])("hold for %s", async (_, files, path, expected) => {
    expect(await seenBy(await tempProject(files).fabric(), path)).toEqual(both(expected));
  });

  it("include a repository's excludes in its linked worktrees", async () => {
    const project = tempProject();
    git(project.cwd, "init");
    git(project.cwd, "commit", "--allow-empty", "-m", "first");
    git(project.cwd, "worktree", "add", "linked");
    project.write({ ".git/info/exclude": "b\n", ...holding("x", "linked/a", "linked/b") });
    expect(await seenBy(await project.fabric(), "linked")).toEqual(both(["linked/a"]));
  });

  it("are not waited for in a pipe", async () => {
    const project = tempProject({ f: "x" });
    execFileSync("mkfifo", [project.path(".gitignore")]);
    expect((await project.exec('return pi.find("f")')).value).toBe("f");
  });
});

describe("globs", () => {
  const FILES = [
    "a.ts",
    "a.tsx",
    "é.ts",
    "v1",
    "v2",
    "v3",
    "app/[id]/p.js",
    "app/d/p.js",
    "app/[...all]/q.js",
    "src/x/y.md",
    "src/z.md",
    "w(1)",
    "{{name}}/n.",
  ];
  it.each([
    ["a.ts{,x}", ["a.ts", "a.tsx"]],
    ["*.{tsx}", ["a.tsx"]],
    ["*.{{tsx,md}}", ["a.tsx", "src/x/y.md", "src/z.md"]],
    ["{{name}}/*", ["{{name}}/n."]],
    ["{{name}}/**", ["{{name}}/n."]],
    ["*.", ["{{name}}/n."]],
    ["*(1)", ["w(1)"]],
    ["w\\(1\\)", ["w(1)"]],
    ["?.ts", ["a.ts", "é.ts"]],
    ["v{1..2}", ["v1", "v2"]],
    ["v[!1-2]", ["v3"]],
    ["v[[:digit:]]", ["v1", "v2", "v3"]],
    ["{v1,src/{z,q}.md}", ["src/z.md", "v1"]],
    ["app/[id]/*", ["app/[id]/p.js", "app/d/p.js"]],
    ["app/\\[id\\]/*", ["app/[id]/p.js"]],
    ["**/[...all]/*", ["app/[...all]/q.js"]],
    ["./a.ts", ["a.ts"]],
    ["src/**/*.md", ["src/x/y.md", "src/z.md"]],
    ["src/**", ["src/x/y.md", "src/z.md"]],
    ["<root>/src/*.md", ["src/z.md"]],
    ["!{app,src/,*.ts*,v1/,*name*}", ["v1", "v2", "v3", "w(1)"]],
    ["[", []],
    [`${"*a".repeat(40)}*b`, []],
  ])("%s means the same to both", async (given, expected) => {
    const project = tempProject({ ...holding("x", ...FILES), ...(given.endsWith("*b") && { ["a".repeat(250)]: "x" }) });
    const [fabric, glob] = [await project.fabric(), given.replace("<root>", project.cwd)];
    expect(linesOf(await fabric.call("pi.find", { pattern: glob })).filter((path) => !path.endsWith("/"))).toEqual(
      expected,
    );
    expect(linesOf(await fabric.call("pi.grep", { pattern: "x", glob }))).toEqual(
      expected.map((path) => `${path}:1: x`),
    );
  });

  it.each([
    ["src/*/", ["src/x/"], ["src/x/y.md"]],
    ["d/", ["app/d/"], ["app/d/p.js"]],
    ["./src/", ["src/"], ["src/x/y.md", "src/z.md"]],
    ["v1/", [], []],
  ])("%s finds only folders, and searches what is in them", async (glob, folders, files) => {
    const fabric = await tempProject(holding("x", ...FILES)).fabric();
    expect(linesOf(await fabric.call("pi.find", { pattern: glob }))).toEqual(folders);
    expect(linesOf(await fabric.call("pi.grep", { pattern: "x", glob }))).toEqual(files.map((path) => `${path}:1: x`));
  });

  it.each([
    ...["*.+(js|ts)", "*.@(ts)", "*.ts?(x)", "!(a).ts", "**/!(*.test).ts", "*.(js|ts)", "*.ts|*.js"].map((glob) => [
      glob,
      "*.{js,ts}",
    ]),
    ...["*.ts,*.js", "*.ts, *.js", "src/*.ts **/*.js"].map((glob) => [glob, "*.{js,ts}"]),
    ...["../*.ts", "src/../*.ts", "~/*.ts", "/usr/*.ts"].map((glob) => [glob, "as `path`"]),
  ])("%s is refused, with what to write", async (glob, words) => {
    const fabric = await tempProject(holding("x", ...FILES)).fabric();
    await expect(fabric.call("pi.find", { pattern: glob })).rejects.toThrow(words);
    await expect(fabric.call("pi.grep", { pattern: "x", glob })).rejects.toThrow(words);
  });

  it.each([
    ["$" + "{id,slug}.ts", "$id.ts"],
    ["a\\\\{b,c}", "a\\b"],
    ["\\{a,b\\}", "{a,b}"],
  ])("%s keeps its escapes and dollar signs", async (pattern, file) => {
    const fabric = await tempProject(holding("x", "$id.ts", "a\\b", "{a,b}", "a", "ab")).fabric();
    expect(await fabric.call("pi.find", { pattern })).toBe(file);
  });

  it.each([
    ["dist", ["dist/", "pkg/dist/"]],
    ["dist/", ["dist/", "pkg/dist/"]],
    ["pkg/dist", ["pkg/dist/"]],
    ["{dist,*.js}", ["dist/", "pkg/b.js", "pkg/dist/"]],
    ["dis*", []],
    ["!pkg", [".gitignore"]],
    ["a.log", []],
  ])("%s lists an ignored folder only if it ends in that name, and does not enter it", async (pattern, expected) => {
    const files = holding("x", "dist/a.js", "dist/dist/a.js", "pkg/dist/a.js", "pkg/b.js", "deps/dist/a.js", "a.log");
    const fabric = await tempProject({ ".gitignore": "dist/\ndeps/\n*.log", ...files }).fabric();
    expect(linesOf(await fabric.call("pi.find", { pattern }))).toEqual(expected);
  });

  it("may start from the workspace when grep searches outside it", async () => {
    const project = tempProject({ "../other/a.ts": "x" }, { allow: ["outside"] });
    const args = { pattern: "x", path: "../other", glob: "../other/*.ts" };
    expect(await (await project.fabric()).call("pi.grep", args)).toBe(`${project.root}/other/a.ts:1: x`);
  });
});

describe.each([
  ["a small tree", {}],
  ["a large tree", FILLER],
])("grep in %s", (_, filler) => {
  const utf16 = Buffer.from("\ufeffhit\r\n", "utf16le");
  const lateNul = `hit\n${"filler\n".repeat(20_000)}\0hit\n`;
  it.each([
    ["a name with a line feed", { "a\nb": "hit", c: "hit" }, {}, "a\\nb:1: hit\nc:1: hit"],
    ["a name like a row", { "1:a": "hit" }, {}, "1:a:1: hit"],
    ["a file with a late NUL", { a: lateNul, b: "hit" }, {}, "a:1: hit\na:20002: \0hit\nb:1: hit"],
    ["UTF-16 and a BOM", { a: utf16, b: "\ufeffhit" }, { pattern: "^hit$" }, "a:1: hit\nb:1: hit"],
    ["bytes that are not UTF-8", { a: Buffer.from("\xe9 hit", "latin1") }, {}, "a:1: \ufffd hit"],
    ["a carriage return", { a: "x\r\n", b: "x\n" }, { pattern: "\\r$" }, "a:1: x"],
    ["a carriage return by its code", { a: "x\r\n", b: "x\n" }, { pattern: "\\x{d}" }, "a:1: x"],
    ["a line up to its CRLF", { a: "x;\r\n", b: "x\n" }, { pattern: "x[^\\r\\n]*$" }, "a:1: x;\nb:1: x"],
    [
      "empty lines as context",
      { a: "\nhit\n\n", b: "hit" },
      { context: 1e30, limit: 1e30 },
      "a-1- \na:2: hit\na-3- \nb:1: hit",
    ],
    [
      "names in the order of their bytes",
      holding("hit", "😀", "ｚ", "a/b", "a+"),
      {},
      "a/b:1: hit\na+:1: hit\nｚ:1: hit\n😀:1: hit",
    ],
    [
      "the last match's context, and not the next one's",
      { a: "hit\n2\n3\n4\nhit\n" },
      { context: 1, limit: 1 },
      "a:1: hit\na-2- 2\n\n[1 matches limit reached. Use limit=2 for more, or refine pattern]",
    ],
    [
      "the context of the last empty line",
      { a: "\nx\n\n" },
      { pattern: "^$", context: 1, limit: 1 },
      "a:1: \na-2- x\n\n[1 matches limit reached. Use limit=2 for more, or refine pattern]",
    ],
  ])("gives %s", async (_, files, args, expected) => {
    const fabric = await tempProject({ ...filler, ...files }).fabric();
    expect((await fabric.exec({ code: `return pi.grep(${JSON.stringify({ pattern: "hit", ...args })})` })).text).toBe(
      expected || "[The program returned an empty string.]",
    );
  });

  it.each([
    ["a\nb", "Each line is matched by itself"],
    ["a\0", "NUL"],
    ["(", "literal: true"],
    ["\\w{1000}{1000}", "size limit"],
  ])("refuses %j", async (pattern, words) => {
    await expect((await tempProject({ ...filler, a: "" }).fabric()).call("pi.grep", { pattern })).rejects.toThrow(
      words,
    );
  });
});

it("gives the same first matches, whichever search gets there first", async () => {
  const names = Array.from({ length: 2100 }, (_, i) => `d${i % 40}/f${i}`);
  const fabric = await tempProject(
    Object.fromEntries(names.map((name, i) => [name, `all\n${i % 40 === 9 ? "late" : ""}\n${i % 97 ? "" : "rare"}`])),
  ).fabric();
  for (const pattern of ["all", "late", "rare"]) {
    const all = linesOf(await fabric.call("pi.grep", { pattern, full: true }));
    const limits = [1, 5, 15, all.length - 1, all.length];
    const results = await Promise.all(
      limits.map(async (limit) => (await fabric.exec({ code: `return pi.grep("${pattern}", ".", ${limit})` })).text),
    );
    expect(results.map((text) => linesOf(text).filter((line) => !line.startsWith("[")))).toEqual(
      limits.map((limit) => all.slice(0, limit)),
    );
    expect(results.map((text) => text.includes("limit reached"))).toEqual(limits.map((limit) => limit < all.length));
  }
});

it("ignores the user's ripgrep and git settings", async () => {
  const project = tempProject({ ".git/HEAD": "", a: "Hit\nhit" });
  writeFiles(project.root, { rc: "--ignore-case\n--count\n", ".config/git/ignore": "a\n" });
  const env = { ...project.env, RIPGREP_CONFIG_PATH: join(project.root, "rc") };
  expect((await project.cli(["run", "-e", 'return pi.grep("hit")'], { env })).stdout).toBe("a:2: hit\n");
});

it.skipIf(process.getuid?.() === 0)("fails on a root that it may not read, which root itself always may", async () => {
  const project = tempProject({ a: "x" });
  mkdirSync(project.path("closed"), { mode: 0 });
  const fabric = await project.fabric();
  await expect(fabric.call("pi.grep", { pattern: "x", path: "closed" })).rejects.toMatchObject({ code: "EACCES" });
  expect(await seenBy(fabric, ".")).toEqual(both(["a"]));
  rmdirSync(project.path("closed"));
});
