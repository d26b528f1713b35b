import { spawnSync } from "node:child_process";
import { chmodSync, linkSync, mkdirSync, statSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { LIMITS } from "../../../guest-types/limits.js";
import { tempProject, writeFiles } from "../../support/project.js";
import { mixedFolder, snapshot } from "../../support/tree.js";

const undo = async (project, id) => (await project.fabric()).undo(id);

function mixedProject(options = {}) {
  const project = tempProject({ a: "A\n", b: "B\n", "other/x": "X", "same/run.sh": "old" }, options);
  mixedFolder(project.path("d"));
  return project;
}

it("exists and stat tell what is at a path, and follow a symlink only with a final slash", async () => {
  const project = mixedProject();
  const { value } = await project.exec(`
    const paths = ["a", "d", "d/link", "d/link/", "d/dangling", "a/", "a/x/y", "no/such", ""];
    return Promise.all(paths.map(async (path) => (await pi.exists(path)) && (await pi.stat(path)).type))`);
  expect(value).toEqual(["file", "directory", "symlink", "directory", "symlink", false, false, false, false]);
  expect((await project.exec('return pi.stat({ file: "a" })')).value).toEqual({
    type: "file",
    size: 2,
    mtimeMs: statSync(project.path("a")).mtimeMs,
  });
  expect((await project.exec('return pi.stat("none")')).error.code).toBe("ENOENT");
});

it.each(["move", "copy"])("%s takes a folder whole to a new place", async (kind) => {
  const project = mixedProject();
  const folder = snapshot(project.path("d"));
  const { value } = await project.exec(`return pi.${kind}("d", "new/deep/e")`);
  expect(value).toEqual({ ok: true, output: expect.stringContaining("d (5 files) to new/deep/e"), details: null });
  expect(snapshot(project.path("new/deep/e"))).toEqual(folder);
  expect("d" in snapshot(project.cwd)).toBe(kind === "copy");
});

it.each([
  ['pi.move("a", "other/")', { a: undefined, "other/a": "A\n" }],
  ['pi.copy("a", "new/")', { a: "A\n", "new/a": "A\n" }],
  ['pi.move("other/", "d/link/")', { "other/x": undefined, "d/sub/other/x": "X" }],
  ['pi.move({ source: "a", destination: "b", overwrite: true })', { a: undefined, b: "A\n" }],
  ['pi.move({ oldPath: "a", newPath: "A" })', { a: undefined, A: "A\n" }],
  ['pi.copy({ src: "d", dest: "same", overwrite: true })', { "same/run.sh": "echo" }],
  ['pi.copy("a", "d/link", { overwrite: true })', { "d/link": "A\n", "d/sub/blank": "" }],
  ['pi.move("other", "a", { overwrite: true })', { "a/x": "X" }],
  ['pi.remove("d/link", { recursive: true })', { "d/link": undefined, "d/sub/blank": "" }],
  ['pi.remove("d/empty", { recursive: true })', { "d/empty": undefined }],
  ['pi.remove("d", { recursive: true })', { d: undefined }],
  ['pi.remove("a"); await pi.write("a/b/c", "C")', { "a/b/c": "C" }],
  ['pi.edit("d/run.sh", "echo", "ls"); await pi.remove("d", { recursive: true })', { d: undefined }],
  ['pi.move("d", "e"); await pi.write("e/n/f", "F"); await pi.move("e/link", "d")', { "e/n/f": "F" }],
  ['pi.move("a", "t"); await pi.move("b", "a"); await pi.move("t", "b")', { a: "B\n", b: "A\n" }],
])("%s is made, and undone", async (code, expected) => {
  const project = mixedProject();
  const before = snapshot(project.cwd);
  const { status, text, runId } = await project.exec(`await ${code}`);
  expect(status, text).toBe("completed");
  for (const [path, content] of Object.entries(expected)) expect(project.read(path), path).toBe(content);
  expect(Object.keys(snapshot(project.cwd)).join()).not.toContain(".fabric-");
  await undo(project, runId);
  expect(snapshot(project.cwd)).toEqual(before);
});

it.each([
  ['pi.move("a", "b")', "EEXIST", /b exists already.*overwrite: true/],
  ['pi.copy("a", "d/dangling")', "EEXIST", /d\/dangling exists/],
  ['pi.copy("other", "d")', "EEXIST", /give "d\/other"/],
  ['pi.move("a", "other", { overwrite: true })', "EISDIR", /give "other\/a"/],
  ['pi.copy("other", "same", { overwrite: true })', "ENOTEMPTY", /would remove run.sh.*pi.remove it first/],
  ['pi.move("d", "new/")', "invalid_arguments", /"new" or "new\/d"/],
  ['pi.copy("d/.", "other/")', "invalid_arguments", /does not end in a name/],
  ['pi.move("d", "d/link/in")', "EINVAL", /into itself/],
  ['pi.move("d/sub", "d", { overwrite: true })', "EINVAL", /which holds d\/sub/],
  ['pi.copy("a", "./a", { overwrite: true })', "EINVAL", /same path/],
  ['pi.move("a", "b/c/d")', "ENOTDIR", /b is a file/],
  ['pi.move("*.txt", "other/")', "ENOENT", /not a glob/],
  ['pi.remove("d")', "EISDIR", /recursive: true/],
  ['pi.remove("d/link/", { recursive: true })', "ENOTDIR", /is a symlink/],
  ['pi.remove("", { recursive: true })', "invalid_arguments", /empty/],
  ['pi.move("a", "b", { force: true })', "check_failed", /overwrite/],
])("%s is refused", async (code, errorCode, message) => {
  const project = mixedProject();
  const before = snapshot(project.cwd);
  const { error } = await project.exec(`await ${code}`);
  expect(error).toMatchObject({ code: errorCode, message: expect.stringMatching(message) });
  expect(snapshot(project.cwd)).toEqual(before);
});

it.each([
  ["a FIFO", (folder) => spawnSync("mkfifo", [join(folder, "pipe")]), /d\/pipe is a FIFO.*pi.bash/],
  ["a name that is not UTF-8", (folder) => writeFileSync(Buffer.from(`${folder}/\xff`, "latin1"), ""), /not UTF-8/],
  ["too many bytes", (folder) => truncateSync(join(folder, "run.sh"), LIMITS.treeBytes + 1), /more than 256.0MB/],
  [
    "too many files",
    (folder) => {
      for (let at = 0; at < LIMITS.treeEntries; at++) linkSync(join(folder, "run.sh"), join(folder, `${at}`));
    },
    /more than 20,000 files.*pi.bash/,
  ],
])("a folder with %s is refused", async (_, spoil, message) => {
  const project = mixedProject();
  spoil(project.path("d"));
  for (const call of ['move("d", "e")', 'copy("d", "e")', 'remove("d", { recursive: true })'])
    expect((await project.exec(`await pi.${call}`)).error.message).toMatch(message);
  expect([project.read("d/sub/blank"), project.read("e")]).toEqual(["", undefined]);
});

it("names the action for what other APIs call it", async () => {
  const project = tempProject();
  const names = {
    rename: "move",
    mv: "move",
    cp: "copy",
    rm: "remove",
    delete: "remove",
    unlink: "remove",
    mkdir: "write",
  };
  for (const [name, action] of Object.entries(names)) {
    expect((await project.exec(`await pi.${name}("a")`)).text).toContain(`pi.${action}`);
    await expect((await project.fabric()).call(`pi.${name}`, {})).rejects.toThrow(`pi.${action}`);
  }
});

it("moves one hard link onto another, and an undo of a move keeps the file's identity", async () => {
  const project = mixedProject();
  linkSync(project.path("a"), project.path("twin"));
  const { ino } = statSync(project.path("d/run.sh"));
  await project.exec('await pi.move("a", "twin", { overwrite: true }); await pi.move("d", "e")');
  expect([project.read("a"), project.read("twin")]).toEqual([undefined, "A\n"]);
  await undo(project);
  expect([project.read("a"), project.read("twin"), statSync(project.path("d/run.sh")).ino]).toEqual([
    "A\n",
    "A\n",
    ino,
  ]);
});

it("keeps the order of calls on paths inside a folder", async () => {
  const project = tempProject();
  const { value, text } = await project.exec(`return (await Promise.all([
    pi.write("d/x", "1"), pi.exists("d"), pi.copy("d", "c"), pi.edit("d/x", "1", "2"), pi.move("d", "e"),
    pi.read("e/x"), pi.read("c/x"), pi.exists("d/x"), pi.remove("e", { recursive: true }), pi.write("e/y", "3"), pi.ls("e"),
  ])).filter((result) => typeof result !== "object")`);
  expect(value, text).toEqual([true, "2", "1", false, "y"]);
  await undo(project);
  expect(snapshot(project.cwd)).toEqual({});
});

it("any sequence of changes is undone", { timeout: 120_000 }, async () => {
  const project = mixedProject();
  const before = snapshot(project.cwd);
  const path = fc.constantFrom(
    "a",
    "b",
    "d",
    "d/sub",
    "d/link",
    "d/run.sh",
    "same",
    "e",
    "e/sub",
    "e/sub/blank",
    "a/x",
  );
  const call = fc.oneof(
    fc
      .tuple(fc.constantFrom("move", "copy"), path, path)
      .map(([kind, a, b]) => `${kind}("${a}", "${b}", { overwrite: true })`),
    path.map((name) => `remove("${name}", { recursive: true })`),
    fc.tuple(path, fc.nat(2)).map(([name, text]) => `write("${name}", "${text}")`),
  );
  const isUndone = async (calls) => {
    const { runId } = await project.exec(calls.map((one) => `await pi.${one}.catch(() => {});`).join("\n"));
    await undo(project, runId);
    expect(snapshot(project.cwd)).toEqual(before);
  };
  await fc.assert(fc.asyncProperty(fc.array(call, { minLength: 1, maxLength: 10 }), isUndone), {
    numRuns: 150,
    endOnFailure: true,
  });
});

it.each([
  ["a file was added to the moved folder", (project) => project.write({ "e/sub/mine": "" }), "e/sub/mine"],
  ["a moved file was edited", (project) => project.write({ "e/run.sh": "mine" }), "e/run.sh"],
  ["the old path was taken", (project) => project.write({ d: "mine" }), "d"],
  ["a removed file is back with other content", (project) => project.write({ a: "mine" }), "a"],
])("undo changes nothing if %s", async (_, change, path) => {
  const project = mixedProject();
  await project.exec('await pi.move("d", "e"); await pi.remove("a")');
  change(project);
  const before = snapshot(project.cwd);
  await expect(undo(project)).rejects.toThrow(`${project.path(path)} changed since`);
  expect(snapshot(project.cwd)).toEqual(before);
});

it("shows the change in an approval and in the run's diff, and lists its files", async () => {
  const diffs = [];
  const approve = ({ diff }) => diffs.push(diff) && "once";
  const project = mixedProject({ config: { approvals: { write: "ask" } }, approve });
  const { runId } = await project.exec(`
    await pi.move("other", "moved"); await pi.copy("a", "b", { overwrite: true }); await pi.remove("d", { recursive: true })`);
  expect(diffs).toEqual([
    "rename from other/ (1 file)\nrename to moved\n",
    "copy from a\ncopy to b\n--- b\n+++ b\n@@ -1,1 +1,1 @@\n-B\n+A\n",
    expect.stringMatching(/^remove d\/ \(5 files\)\n.*a symlink to sub.*-echo.*d\/sub\/image\n\[Removed: 3 bytes/s),
  ]);
  expect((await (await project.fabric()).runs.show(runId)).diff).toBe(diffs.join(""));
  const { value } = await project.exec("return (await runs.get(π.id)).changedFiles", { payloads: { id: runId } });
  expect(value.join(" ")).toBe("other/x moved/x b d/dangling d/empty d/link d/run.sh d/sub/blank d/sub/image");
});

describe("resume", () => {
  const START = 'await pi.move("d", "e"); await pi.copy("a", "c"); await pi.remove("a");';

  it("replays them, and undo takes back both runs", async () => {
    const project = mixedProject();
    const before = snapshot(project.cwd);
    const first = await project.exec(`const had = await pi.exists("a"); ${START} throw 1`);
    const { value, calls } = await project.exec(
      `const had = await pi.exists("a"); ${START} await pi.write("a", "new"); return had`,
      { resume: first.runId },
    );
    expect([value, calls.map(({ replayed }) => replayed)]).toEqual([true, [true, true, true, true, undefined]]);
    await undo(project, first.runId);
    expect(snapshot(project.cwd)).toEqual(before);
  });

  it("refuses to remove a folder whose file has changed since its replayed read", async () => {
    const project = mixedProject();
    const { runId: resume } = await project.exec('await pi.read("other/x"); throw 1');
    project.write({ "other/x": "mine" });
    const code = 'await pi.read("other/x"); await pi.exists("other/x"); await pi.remove("other", { recursive: true })';
    expect((await project.exec(code, { resume })).error.code).toBe("stale_read");
  });
});

describe("authorization", () => {
  const codeOf = async (project, call) => (await project.exec(`await ${call}`)).error?.code;

  it("a folder that holds a protected path is outside, and so is the workspace", async () => {
    const project = tempProject({
      "nested/lib/.git/config": "",
      "plain/x": "",
      "hooks/real": "",
      ".git/hooks/keep": "",
    });
    symlinkSync("hooks/real", project.path("between"));
    symlinkSync("../../between", project.path(".git/hooks/pre-commit"));
    const before = snapshot(project.cwd);
    for (const call of [
      'remove("nested", { recursive: true })',
      'move("nested", "e")',
      'copy("nested", "e")',
      'move("plain", ".claude")',
      'remove("hooks", { recursive: true })',
      'copy("plain/x", "between", { overwrite: true })',
      'copy("plain", "../out")',
      'stat("..")',
    ])
      expect(await codeOf(project, `pi.${call}`), call).toBe("denied");
    expect(snapshot(project.cwd)).toEqual(before);
    const { text } = await tempProject({ a: "" }).exec('await pi.remove(".", { recursive: true })');
    expect(text).toContain("is the workspace itself");
  });

  it("authorizes a folder as it is when the call runs", async () => {
    const project = tempProject(
      { "nested/.git/config": "" },
      { approve: ({ args }) => (args.to === "e" ? "once" : "deny") },
    );
    const code = 'Promise.all([pi.move("nested", "e"), pi.move("e", "f")])';
    expect([await codeOf(project, code), project.read("e/.git/config")]).toEqual(["denied", ""]);
  });

  it("a symlink to outside can be moved, and leads no waiting call there", async () => {
    const project = tempProject({ a: "" });
    writeFiles(project.root, { "outside/secret": "s" });
    symlinkSync("../outside", project.path("link"));
    const before = snapshot(join(project.root, "outside"));
    const { value } = await project.exec(`const all = await Promise.allSettled([pi.move("link", "l"),
      pi.write("l/new", ""), pi.read("l/secret"), pi.ls("l"), pi.stat("l/secret"), pi.remove("l/secret"), pi.copy("a", "l/a")]);
      return all.map(({ status }) => status)`);
    expect(value).toEqual(["fulfilled", ...Array(6).fill("rejected")]);
    expect(snapshot(join(project.root, "outside"))).toEqual(before);
  });

  it("never moves or copies the journal", async () => {
    const project = tempProject({}, { allow: ["outside"] });
    await project.exec('await pi.write("a", "")');
    expect(await codeOf(project, `pi.move("../home", "../elsewhere")`)).toBe("EBUSY");
  });

  it("a scope must grant all that is read and written", async () => {
    const grants = [
      { resource: "fs:src/**", actions: ["read"] },
      { resource: "fs:out/*", actions: ["read", "write"] },
      { resource: "fs:drop/**", actions: ["write"] },
    ];
    const project = tempProject({ "src/a": "", "out/d/deep": "", "drop/x": "" }, { scope: { grants } });
    const calls = {
      'copy("src/a", "out/a")': undefined,
      'remove("out/a")': undefined,
      'move("src/a", "out/a")': "denied",
      'copy("src", "out/src")': "denied",
      'remove("out/d", { recursive: true })': "denied",
      'move("drop/x", "out/x")': "denied",
      'exists("drop/x")': "denied",
    };
    for (const [call, code] of Object.entries(calls)) expect(await codeOf(project, `pi.${call}`), call).toBe(code);
  });

  it("a rule against pi.write holds for them, unless they have their own", async () => {
    const refs = { "pi.write": "deny", "pi.copy": "allow" };
    const project = tempProject({ a: "" }, { config: { approvals: { refs } } });
    const codes = [];
    for (const call of ['move("a", "b")', 'remove("a")', 'copy("a", "b")', 'stat("a")'])
      codes.push(await codeOf(project, `pi.${call}`));
    expect(codes).toEqual(["denied", "denied", undefined, undefined]);
  });

  it("a copy drops set-ID bits", async () => {
    const project = tempProject({ tool: "" });
    mkdirSync(project.path("bin"));
    chmodSync(project.path("tool"), 0o4755);
    await project.exec('await pi.copy("tool", "bin/")');
    expect(snapshot(project.path("bin"))).toEqual({ tool: "755 " });
  });
});
