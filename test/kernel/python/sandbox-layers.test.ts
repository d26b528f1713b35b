// Each layer of the sandbox alone, without the guest's own guards in front of it.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { Engine } from "../../../kernel/python/pyodide/engine.js";
import { frameHeader, frameReader } from "../../../kernel/python/pyodide/frames.js";
import { PyodideInterpreters } from "../../../kernel/python/pyodide/interpreters.js";
import { prepareLaunch } from "../../../kernel/python/pyodide/launch.js";
import { resume, suspend } from "../../../kernel/python/pyodide/suspension.js";
import { ProcessGroups } from "../../../platform/process/process-groups.js";
import { ROOT, tempProject, writeFiles } from "../../support/project.js";
import { hasSandbox } from "../../support/sandbox.js";

describe("the interpreter's imports", () => {
  const folder = join(ROOT, "dist/pyodide");
  const load = async () => {
    const engine = await Engine.load(folder, () => {});
    engine.adopt(readFileSync(join(folder, "snapshot.bin")), 2 ** 26);
    return engine;
  };
  let engine: Engine;
  beforeAll(async () => {
    engine = await load();
  });
  const printed = (code, by = engine) => {
    by.outputTail = "";
    by.run(`import os, socket\n${code}\nimport sys; sys.stdout.flush()`);
    return by.outputTail.trim();
  };

  it.each([
    'open("/tmp/new", "w")',
    'open("/lib/python314.zip", "r+b")',
    'os.open("/lib/python314.zip", os.O_RDONLY | os.O_TRUNC)',
    'os.write(os.open("/lib/python314.zip", os.O_RDONLY), b"x")',
    'os.mkdir("/tmp/new")',
    'os.remove("/lib/python314.zip")',
    'os.rename("/tmp", "/moved")',
    'os.symlink("/lib", "/link")',
    'os.chmod("/tmp", 0)',
    'os.utime("/tmp", (0, 0))',
    'os.chdir("/tmp")',
    "os.dup2(os.open('/dev/null', os.O_RDONLY), 1)",
    "os.pipe()",
    "socket.socket()",
  ])("refuse %s, which would outlast a reset", (statement) => {
    engine.reset();
    expect(printed(`try:\n    ${statement}\nexcept OSError:\n    print("refused")`)).toBe("refused");
  });

  it("leave no open file and no byte of memory after a reset", () => {
    engine.reset();
    const code = 'kept = b"left behind" * 2_000_000\nos.close(1)\nprint(os.open("/lib/python314.zip", os.O_RDONLY))';
    expect(printed(code)).toBe("3");
    expect(engine.memory.includes("left behind")).toBe(true);
    engine.reset();
    expect(engine.memory.includes("left behind")).toBe(false);
    expect(printed(code)).toBe("3");
  });

  it("let a suspended program go on in another interpreter, with its open files", async () => {
    engine.reset();
    const open = 'os.open("/lib/python314.zip", os.O_RDONLY)';
    engine.run(`import os\ngap, fd = ${open}, ${open}\nos.close(gap)\nos.read(fd, 1)\nkept = list(range(10**6))`);
    const other = await load();
    resume(other, suspend(engine));
    expect(printed("print(os.read(fd, 1), sum(kept))", other)).toBe("b'K' 499999500000");
  });

  it("do not include the bridge to JavaScript, even for a program that unblocks its module", async () => {
    const own = await load();
    expect(() =>
      own.run('import sys\ndel sys.modules["_ctypes"]\nimport _ctypes\n_ctypes.call_function(1, ())'),
    ).toThrow(/it called ffi_/);
  });
});

describe("the process", () => {
  /** Runs a script in place of the interpreter, and gives the names of its attempts that succeeded. */
  async function succeeded(chooseArgs) {
    const project = tempProject({ "note.txt": "private" });
    writeFiles(project.home, { "config.json": "{}" });
    const server = createServer((socket) => socket.destroy());
    onTestFinished(() => void server.close());
    await once(server.listen(0, "127.0.0.1"), "listening");
    vi.stubEnv("SET_BY_THE_TEST", "1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const script = `const fs = require("fs");
const attempt = (name, work) => { try { work(); console.log(name); } catch {} };
attempt("read its own folder", () => fs.readFileSync(__filename));
attempt("write its own folder", () => fs.writeFileSync(__filename + ".new", ""));
attempt("read the workspace", () => fs.readFileSync(${JSON.stringify(project.path("note.txt"))}));
attempt("write the workspace", () => fs.writeFileSync(${JSON.stringify(project.path("new.txt"))}, ""));
attempt("read the home", () => fs.readFileSync(${JSON.stringify(join(project.home, "config.json"))}));
attempt("read a variable", () => process.env.SET_BY_THE_TEST.length);
attempt("generate code", () => new Function("1"));
attempt("start a process", () => require("child_process").execFileSync(process.execPath, ["-v"]));
require("net").connect(${server.address().port}, "127.0.0.1", () => console.log("connect")).on("error", () => {});`;
    const assets = join(project.cwd, "assets");
    writeFiles(assets, { "pyodide/process.cjs": script });
    const launch = await prepareLaunch({ assets, home: { workspace: project.cwd }, memoryLimitBytes: 1 });
    const node = launch.spawn(chooseArgs(launch.args), new ProcessGroups());
    onTestFinished(() => node.kill());
    return (await text(node.child.stdout)).trim().split("\n");
  }

  it("can only read its own folder", async () => {
    expect(await succeeded((args) => args)).toEqual(["read its own folder", ...(hasSandbox ? [] : ["connect"])]);
  });

  it.runIf(hasSandbox)("has no files or network of the host, even without Node's permission model", async () => {
    const withoutFlags = (args) => args.filter((arg) => !arg.startsWith("--"));
    expect(await succeeded(withoutFlags)).toEqual(["read its own folder", "generate code", "start a process"]);
  });

  it("reports why it could not start", async () => {
    const { cwd } = tempProject({ "pyodide/process.cjs": 'throw new Error("a broken install");' });
    const pool = new PyodideInterpreters({ assets: cwd, home: { workspace: cwd }, memoryLimitBytes: 1 });
    onTestFinished(() => pool.close());
    await expect(pool.acquire({}, new AbortController().signal)).rejects.toThrow("a broken install");
  });
});

it("frames are read however they are split, up to a limit", () => {
  const contents = ["", "one", "a longer one"];
  const bytes = Buffer.concat(contents.flatMap((content) => [frameHeader(1, content.length), Buffer.from(content)]));
  for (let size = 1; size <= bytes.length; size++) {
    const read = [];
    const take = frameReader(12, (_, content) => read.push(content.toString()));
    for (let at = 0; at < bytes.length; at += size) take(bytes.subarray(at, at + size));
    expect(read).toEqual(contents);
  }
  expect(() => frameReader(11, () => {})(bytes)).toThrow("12 bytes");
});
