// The call forms, spellings and result shapes of the core actions, each in one table.
import { describe, expect, it } from "vitest";
import which from "which";
import { publishedServer } from "../support/mcp.js";
import { tempProject } from "../support/project.js";

const FILES = { "a.txt": "one\nTwo\nthree\nfour\n", "src/b.ts": "x x\n" };
const open = (options = {}) => tempProject(FILES, { allow: ["execute"], ...options });

/** Runs the expressions in order, as one checked program, and gives their values. */
async function valuesOf(project, expressions) {
  const { status, text, value } = await project.exec(
    `return [${expressions.map((one) => `await ${one}`).join(",\n")}]`,
  );
  expect(status, text).toBe("completed");
  return value;
}

describe("other spellings", () => {
  const paths = ["file", "file_path", "filePath", "targetFile", "target_file"];
  const folders = ["dir", "folder", "directory"];
  it.each([
    ['pi.bash({ $: "echo hi" }).then((r) => r.output)', ["cmd", "shell", "cmdline", "script", "commandLine"], "hi\n"],
    ['pi.grep({ $: "three" })', ["query", "regex", "search", "q", "expression", "text"], "a.txt:3: three"],
    ['pi.find({ $: "*.ts" })', ["query", "regex", "search", "name", "filename", "glob", "include"], "src/b.ts"],
    ['pi.read({ $: "src/b.ts" })', paths, "x x\n"],
    ['pi.ls({ $: "src" })', folders, "b.ts"],
    ['pi.grep({ pattern: "x", $: "src" })', [...paths, ...folders], "src/b.ts:1: x x"],
    ['pi.find({ pattern: "*", $: "src" })', folders, "src/b.ts"],
    ['pi.grep({ pattern: "two", $: true })', ["ic", "caseInsensitive"], "a.txt:2: Two"],
    ['pi.grep({ pattern: "x|one", $: "*.ts" })', ["globPattern"], "src/b.ts:1: x x"],
    ['pi.grep({ pattern: "one", $: "1" }).then((text) => text.includes("Two"))', ["ctx", "context"], true],
    ['pi.read({ path: "a.txt", $: "1" }).then((text) => text.trim())', ["max", "limit"], "one"],
    ['pi.read({ path: "a.txt", $: "4" })', ["start", "offset"], "four\n"],
    [
      'pi.write({ path: "$", $: "new" }).then(() => pi.read("$"))',
      ["contents", "body", "text", "data", "fileContent"],
      "new",
    ],
  ])("%s", async (template, names, expected) => {
    const calls = names.map((name) => template.replaceAll("$", name));
    expect(await valuesOf(open(), calls)).toEqual(names.map(() => expected));
  });

  it("of an edit's texts hold at the top and inside `edits`", async () => {
    const project = open();
    const pairs = ["old:new", "from:to", "old_string:new_string", "oldString:replacement"].map((one) => one.split(":"));
    const calls = pairs.flatMap(([from, to]) => {
      const edit = `${from}: "one", ${to}: "one!"`;
      return [`pi.edit({ path: "a.txt", ${edit} })`, `pi.edit({ path: "a.txt", edits: [{ ${edit} }] })`];
    });
    await valuesOf(project, calls);
    expect(project.read("a.txt")).toMatch(/^one!{8}\n/);
  });

  it("lose to the canonical field, as an option loses to the bare argument", async () => {
    const calls = ['pi.read({ path: "src/b.ts", file: "a.txt" })', 'pi.read("src/b.ts", { path: "a.txt" })'];
    expect(await valuesOf(open(), calls)).toEqual(["x x\n", "x x\n"]);
  });

  it("leave out a null only where the field is optional", async () => {
    const project = open();
    expect(await valuesOf(project, ['pi.read({ path: "src/b.ts", limit: null, offset: undefined })'])).toEqual([
      "x x\n",
    ]);
    const fabric = await project.fabric();
    await expect(fabric.call("pi.read", { path: null })).rejects.toMatchObject({ code: "invalid_arguments" });
  });
});

it("grep, find, write and edit take their fields in order, and `all` holds for one edit or for each", async () => {
  const project = open();
  const values = await valuesOf(project, [
    'pi.grep("o", "a.txt", 1)',
    'pi.find("*", "src", 1)',
    'pi.write("c", "a a b b c")',
    'pi.edit("c", "c", "d")',
    'pi.edit({ path: "c", edits: [{ oldText: "a", newText: "1", all: true }, { oldText: "d", newText: "2" }] })',
    'pi.edit({ path: "c", all: true, edits: [{ oldText: "1", newText: "3" }, { oldText: "b", newText: "4" }] })',
  ]);
  expect([values[0].match(/^a\.txt.*/gm), values[1], project.read("c")]).toEqual([
    ["a.txt:1: one"],
    "src/b.ts",
    "3 3 4 4 2",
  ]);
  for (const envelope of values.slice(2)) expect(Object.keys(envelope).sort()).toEqual(["details", "ok", "output"]);
});

it.each([
  'pi.read("a.txt", 2)',
  'pi.bash("ls", "src")',
  'pi.ls("src", 1)',
  'pi.bash({ command: "cat", stdin: "x" })',
  'pi.read({ path: "a.txt", lmit: 1 })',
])("the check refuses %s", async (call) => {
  expect(await open().exec(`return ${call}`)).toMatchObject({ status: "rejected", calls: [] });
});

it("`settle` turns only an exit code into a result", async () => {
  const codeOf = (options) => `pi.bash("sleep 60", { settle: true, ${options} }).catch((error) => error.code)`;
  const calls = ['pi.bash("echo no; exit 3", { settle: true })', codeOf('timeout: "0.1"'), codeOf("timeoutMs: 100")];
  expect(await valuesOf(open(), calls)).toMatchObject([
    { ok: false, output: expect.stringContaining("no"), details: null, exitCode: 3, error: expect.any(String) },
    "command_timeout",
    "command_timeout",
  ]);
  expect(await valuesOf(open({ allow: [] }), [codeOf("")])).toEqual(["denied"]);
  const broken = open({ shell: { shellPath: "/no/such/shell" } });
  expect(await broken.exec('return pi.bash("true", { settle: true })')).toMatchObject({ status: "failed" });
});

it.skipIf(!which.sync("pwsh", { nothrow: true }))(
  "pi.powershell has the forms and results of pi.bash",
  async () => {
    const calls = [
      'pi.powershell("Write-Output $env:WORD", { env: { WORD: "hi" } })',
      'pi.powershell({ cmd: "exit 3", settle: true })',
      'pi.powershell("exit 4").catch((error) => error.code)',
      'pi.powershell("Start-Sleep 60", { timeoutMs: 100, settle: true }).catch((error) => error.code)',
    ];
    expect(await valuesOf(open(), calls)).toMatchObject([
      { ok: true, output: "hi\n" },
      { ok: false, exitCode: 3, details: null },
      "command_failed",
      "command_timeout",
    ]);
  },
  60_000,
);

it("an envelope that is used as a string throws a TypeError that names `.output`", async () => {
  const code = `const errors: string[] = [];
    for (const r of [await pi.bash("ls"), await pi.write("c", "a"), await pi.edit("c", "a", "b")] as any[])
      for (const use of [() => r.trim(), () => [...r]]) try { use(); } catch (error) { errors.push(String(error)); }
    return errors;`;
  expect((await open().exec(code)).value).toEqual(Array(6).fill(expect.stringMatching(/^TypeError.*\.output/)));
});

it("the model sees at most 2,000 lines or 50 KB of a read, and where to go on", async () => {
  const lines = (line, count) => Array(count).fill(line).join("\n");
  const project = tempProject({ tall: lines("a", 3000), wide: lines("b".repeat(999), 100) });
  expect((await project.exec('return pi.read("tall")')).text).toMatch(
    /\[Showing lines 1-2000 of 3000\. Use offset=2001 /,
  );
  const { text } = await project.exec('return pi.read("wide")');
  const [, last, next] = /\[Showing lines 1-(\d+) of 100.*offset=(\d+) /.exec(text);
  expect([text.length <= 50 * 1024, Number(next) - Number(last)]).toEqual([true, 1]);
});

it("a program is TypeScript only, its logs stay out of the text, and `strings` stands for `payloads`", async () => {
  const project = open();
  const { text, logs } = await project.exec('print("aside"); return π.a', { strings: { a: "given" } });
  expect([text, JSON.stringify(logs)]).toEqual(["given", expect.stringContaining("aside")]);
  expect(await project.exec("def f():\n  return 1")).toMatchObject({ error: { code: "syntax_error" } });
  expect(await project.exec("return 1", { kernel: "python" })).toMatchObject({ error: { code: "invalid_input" } });
});

it("tools.* narrows by provider, namespace, query and limit, and what it finds can be called", async () => {
  const servers = { "my-tools": publishedServer("everything") };
  const project = open({ allow: ["network"], config: { mcp: { servers } } });
  const refs = (args) => `tools.list(${args}).then((all) => all.map(({ ref }) => ref))`;
  const [inNamespace, byQuery, catalog, described, sum, byRef, bare] = await valuesOf(project, [
    refs('{ provider: "mcp", namespace: "my-tools" }'),
    refs('{ provider: "pi", query: "grep", limit: 1 }'),
    'tools.catalog({ provider: "pi", limit: 2 })',
    'tools.describe({ ref: "pi.stat" })',
    "mcp.my_tools.get_sum({ a: 1, b: 2 }).then((result) => ({ ...result }))",
    'tools.search({ query: "get-sum", limit: 1 }).then(([one]) => tools.call({ ref: one.ref, args: { a: 2, b: 2 } }))',
    'tools.call({ ref: "grep".trim() }).catch((error) => error.message)',
  ]);
  expect(inNamespace).toContain("mcp.my-tools.get-sum");
  expect(await valuesOf(project, [refs('{ provider: "pi", namespace: "my-tools" }')])).toEqual([[]]);
  expect(byQuery).toEqual(["pi.grep"]);
  expect(catalog).toMatchObject([{ name: "pi", actions: [{ risk: expect.any(String) }, {}] }]);
  expect(Object.keys(described)).toEqual(
    expect.arrayContaining(["ref", "name", "description", "risk", "inputSchema", "outputSchema"]),
  );
  expect([sum, byRef]).toMatchObject([
    { text: expect.stringContaining("3"), content: [{ type: "text" }] },
    { text: expect.stringContaining("4") },
  ]);
  expect(bare).toContain('"pi.grep"');
}, 60_000);

it("memory.sessions takes a limit and describes each session, and a failure of memory is a value", async () => {
  const project = open();
  for (const name of ["x", "y"]) await project.exec(`await pi.write("${name}", "")`);
  const [listed, missing] = await valuesOf(project, [
    'memory.sessions({ scope: "project", limit: "1" })',
    'memory.expand({ session: "none", indices: [0] })',
  ]);
  const [text, count] = [expect.any(String), expect.any(Number)];
  expect(listed.total).toBeGreaterThanOrEqual(2);
  expect(listed.sessions).toMatchObject([
    { id: text, file: text, cwd: project.cwd, mtime: count, entryCount: count, tier: "hot", branches: count },
  ]);
  expect(listed.sessions[0].lineageFingerprint).toEqual(text);
  expect(missing.error).toMatchObject({ code: "unknown_session", message: text });
});
