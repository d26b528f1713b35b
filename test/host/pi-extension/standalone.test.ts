// Pi's standalone binary, in which the runtime is Bun and `process.execPath` is Pi itself.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import which from "which";
import { PI_CLI } from "../../support/pi.js";
import { attempts, piProject, program } from "../../support/pi-session.js";
import { LACKS_BUN } from "../../support/runtimes.js";

const PI = join(PI_CLI, "../../..");
const files = { "notes.txt": "colour: red\n" };
const JOB = `const hits = await pi.grep("colour");
await pi.edit("notes.txt", "red", "blue");
const shown = await pi.bash("cat notes.txt; echo warned >&2");
return [hits, shown.output].join("|");`;
const PYTHON = { executor: { kernel: "python" } };
const NATIVE = { executor: { runtime: "native" } };

describe.skipIf(LACKS_BUN)("Pi's standalone binary", () => {
  let folder = "";
  let binary = "";

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), "fabric-standalone-"));
    binary = join(folder, "bin/pi");
    const flags = ["--no-compile-autoload-bunfig", "--no-compile-autoload-dotenv", "--compile-autoload-package-json"];
    execFileSync("bun", ["build", "--compile", ...flags, join(PI, "dist/bun/cli.js"), "--outfile", binary], {
      cwd: folder,
    });
    cpSync(join(PI, "package.json"), join(folder, "bin/package.json"));
    cpSync(join(PI, "dist/modes/interactive/theme"), join(folder, "bin/theme"), { recursive: true });
  }, 120_000);
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  /** PATH has Pi, `cat` and, if asked for, Node. */
  async function standalone({ hasNode, ...options }) {
    const project = await piProject({ files, command: [binary], ...options });
    const tools = join(project.root, "tools");
    mkdirSync(tools);
    symlinkSync(which.sync("cat"), join(tools, "cat"));
    if (hasNode) symlinkSync(process.execPath, join(tools, "node"));
    project.env.PATH = [dirname(binary), tools].join(delimiter);
    return project;
  }

  test("searches, edits and runs a command without Node, and then exits", async () => {
    const project = await standalone({});
    const script = [
      JOB,
      attempts('memory.recall({ query: "colour" })'),
      "const f = (n) => f(n + 1) + 1; return f(0)",
      "const f = (n) => n && f(n - 1) + 1; return f(2000)",
    ];
    const endless = program("while (true) {}", { timeoutMs: 1000 });
    const { results, stderr, code } = await project.print([...script.map((code) => program(code)), endless]);
    expect({ stderr, code }).toEqual({ stderr: "", code: 0 });
    expect(results[0]).toContain("notes.txt:1: colour: red|colour: blue\nwarned");
    expect(readFileSync(join(project.cwd, "notes.txt"), "utf8")).toBe("colour: blue\n");
    expect(results[1]).toContain("Memory's index needs Node");
    expect(results.slice(2)).toEqual([expect.stringMatching(/stack/), "2000", expect.stringMatching(/time/i)]);
  });

  test("uses the Node on PATH for memory, and itself for a child", async () => {
    const respond = ({ messages }) =>
      JSON.stringify(messages.at(-1)).includes("Say teal") ? { text: "teal!" } : undefined;
    const project = await standalone({ hasNode: true, respond });
    const result = await project.run(`await memory.recall({ query: "colour" });
return (await agents.run({ task: "Say " + "teal" })).text;`);
    expect(result).toContain("teal!");
  });

  test.each(["allow", "sandbox"])(
    "with commands on %s, a program reaches a server that it started",
    async (execute) => {
      const server = `require("http").createServer((_, out) => out.end("served"))
  .listen(0, "127.0.0.1", function () { console.log("port " + this.address().port); });`;
      const project = await standalone({
        hasNode: true,
        files: { "server.cjs": server },
        config: { approvals: { execute } },
      });
      const result =
        await project.run(`const { details } = await pi.bash("'${process.execPath}' server.cjs", { background: true });
const { lines } = await tasks.watch(details.taskId, "port");
const text = await (await fetch("http://127.0.0.1:" + /port (\\d+)/.exec(JSON.stringify(lines))[1])).text();
await tasks.stop(details.taskId);
return text;`);
      const isRefused = execute === "sandbox" && /^1\.[0-4]\./.test(execFileSync("bun", ["--version"]).toString());
      expect(result).toMatch(isRefused ? /needs Node, or Bun 1.5/ : /^served/);
    },
  );

  test.each([
    ["Python's sandbox", PYTHON, 'return (await pi.read("notes.txt")).upper()'],
    ['The "native" runtime', NATIVE, 'return (await pi.read("notes.txt")).toUpperCase()'],
    [
      "The sandbox",
      { approvals: { execute: "sandbox" } },
      'return (await pi.bash("cat notes.txt")).output.toUpperCase()',
    ],
  ])("%s runs with a Node on PATH, and takes none from the project", async (feature, config, code) => {
    expect(await (await standalone({ config, hasNode: true })).run(code)).toContain("COLOUR: RED");
    const project = await standalone({ config });
    symlinkSync(process.execPath, join(project.cwd, "node"));
    project.env.PATH += delimiter + project.cwd;
    const { results, stderr } = await project.print([program(code)]);
    expect(results[0] + stderr).toContain(`${feature} needs Node`);
  });
});
