// What a program can see and leave behind, and the processes that serve programs.
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { defineAction, Type } from "../../../dist/index.js";
import { POOL_LIMITS, PyodideInterpreters } from "../../../kernel/python/pyodide/interpreters.js";
import { isAlive, ROOT, start, tempProject } from "../../support/project.js";
import { sharedProject } from "../../support/shared-project.js";

const config = { executor: { kernel: "python" } };
const eventually = (check) => vi.waitFor(check, { timeout: 20_000 });

function probeProvider(run) {
  const input = Type.Object({ value: Type.Optional(Type.Any()) });
  const actions = { call: defineAction({ description: "For tests.", risk: "read", input, run }) };
  return { name: "probe", description: "For tests.", actions };
}

function readProc(path) {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

/** The interpreters below a process that run with this memory limit, which tells one test's from another's. */
function interpreters(limitBytes, parent = process.pid) {
  const threads = existsSync(`/proc/${parent}`) ? readdirSync(`/proc/${parent}/task`) : [];
  const children = threads.flatMap((id) => readProc(`${parent}/task/${id}/children`).split(" ").filter(Boolean));
  return children.map(Number).flatMap((pid) => {
    const args = readProc(`${pid}/cmdline`).split("\0");
    return args[0] === process.execPath && args.includes(`${limitBytes}`) ? [pid] : interpreters(limitBytes, pid);
  });
}

let lastLimit = 100_000_000;
function projectWith(run, files = {}) {
  const limit = ++lastLimit;
  const executor = { ...config.executor, memoryLimitBytes: limit };
  const project = tempProject(files, { config: { executor }, providers: [probeProvider(run)] });
  return { ...project, limit, pids: () => interpreters(limit) };
}

/** Programs go through `eval`, so that the check does not refuse what the sandbox must. */
const attempts = (expressions) => `
import importlib, os, socket, sys
def attempt(source):
    try:
        return repr(eval(source))
    except (OSError, ImportError, FabricError):
        return "refused"
return [attempt(source) for source in ${JSON.stringify(expressions)}]`;

describe("one interpreter", () => {
  const shared = sharedProject({ config });
  const valueFrom = async (code) => {
    const outcome = await shared.exec(code);
    expect(outcome.status, outcome.text).toBe("completed");
    return outcome.value;
  };

  it("has no files, variables or network of the host, and no JavaScript", async () => {
    const project = tempProject({ "note.txt": "private" });
    let connections = 0;
    const server = createServer((socket) => socket.destroy(void connections++));
    onTestFinished(() => void server.close());
    await once(server.listen(0, "127.0.0.1"), "listening");
    const refused = [
      `os.stat(${JSON.stringify(project.path("note.txt"))})`,
      `os.mkdir(${JSON.stringify(project.path("made"))})`,
      `socket.create_connection(("127.0.0.1", ${server.address().port}))`,
      ...["js", "pyodide", "pyodide_js", "_pyodide_core", "ctypes"].map((name) => `importlib.import_module("${name}")`),
    ];
    expect(await valueFrom(attempts(refused))).toEqual(refused.map(() => "refused"));
    const variables = await valueFrom("import posix\nreturn [value.decode() for value in posix.environ.values()]");
    expect(variables).not.toContain(process.env.PATH);
    expect([connections, project.files()]).toEqual([0, { "note.txt": "private" }]);
  });

  it("leaves nothing to the next program", async () => {
    const look = `
import builtins, decimal, re, sys
return [hasattr(builtins, "left"), sys.getswitchinterval(), "sqlite3" in sys.modules, decimal.getcontext().prec,
        re.escape("."), list({"a", "b", "c", "d"}), len(asyncio.all_tasks())]`;
    const before = await valueFrom(look);
    await valueFrom(`
import builtins, decimal, re, sqlite3, sys
builtins.left = 1
sys.setswitchinterval(1)
decimal.getcontext().prec = 3
re.escape = str
asyncio.get_running_loop().call_later(0.001, print, "late")`);
    expect(await valueFrom(look)).toEqual(before);
  });

  it("gives each program its own random values", async () => {
    const draw = "import os, random, uuid\nreturn [random.random(), os.urandom(8).hex(), str(uuid.uuid4())]";
    const values = [];
    for (const _ of [1, 2]) values.push(...(await valueFrom(draw)), await valueFrom("import random\nrandom.seed(1)"));
    expect(new Set(values.filter(Boolean)).size).toBe(6);
  });

  it("imports the standard modules that are not in the snapshot", async () => {
    const code = `
import bz2, email.message, gzip, lzma, sqlite3, unittest, zipfile
packed = [module.decompress(module.compress(b"ok")).decode() for module in (bz2, gzip, lzma)]
return [*packed, sqlite3.connect(":memory:").execute("select 6 * 7").fetchone()[0], "é".encode("cp1252").hex()]`;
    expect(await valueFrom(code)).toEqual(["ok", "ok", "ok", 42, "e9"]);
  });
});

it("programs have the host's time zone, whatever the build's was", async () => {
  const project = tempProject();
  const code = `import time, datetime
return [datetime.datetime.fromtimestamp(1720000000).astimezone().isoformat(), time.timezone, time.altzone]`;
  const env = { ...project.env, TZ: "America/New_York" };
  const { stdout } = await project.cli(["run", "--kernel", "python", "-e", code], { env });
  expect(JSON.parse(stdout)).toEqual(["2024-07-03T05:46:40-04:00", 18_000, 14_400]);
});

describe.runIf(process.platform === "linux")("processes", () => {
  it("are reused, replaced after a cancel or a crash, and gone after close", async () => {
    let onCall: () => unknown;
    const project = projectWith(() => onCall() ?? 1);
    await project.exec("return 1");
    const [first] = project.pids();
    await project.exec("return 2");
    expect(project.pids()).toEqual([first]);

    const cancel = new AbortController();
    onCall = () => void setImmediate(() => cancel.abort());
    const looping = project.exec("await probe.call()\nwhile True:\n    pass", {}, { signal: cancel.signal });
    expect((await looping).status).toBe("cancelled");
    await eventually(() => expect(isAlive(first)).toBe(false));

    onCall = () => new Promise(() => process.kill(project.pids()[0], "SIGKILL"));
    expect((await project.exec("await probe.call()")).error.code).toBe("runtime_crashed");

    expect((await project.exec("return 3")).value).toBe(3);
    const last = project.pids();
    expect(last).toHaveLength(1);
    await (await project.fabric()).close();
    await eventually(() => expect(last.filter(isAlive)).toEqual([]));
  });

  it("give back the memory of a large program", async () => {
    const project = projectWith(() => 1);
    await project.exec("return 1");
    const [first] = project.pids();
    expect((await project.exec("return len(bytearray(80_000_000))")).value).toBe(80_000_000);
    await eventually(() => expect(isAlive(first)).toBe(false));
    expect((await project.exec("return 2")).value).toBe(2);
  });

  it("are bounded, and a program that waits for others does not block them", async () => {
    let most = 0;
    const nested = (depth) => `
import random
mine = [${depth}] * 300_000
drawn = random.getstate()
below = await probe.call(value=${depth})
return below + [mine[-1]] if len(set(mine)) == 1 and random.getstate() == drawn else None`;
    const depth = POOL_LIMITS.processes + 3;
    const project = projectWith(async ({ value }) => {
      most = Math.max(most, project.pids().length);
      return value === 0 ? [] : (await project.exec(nested(value - 1))).value;
    });
    expect((await project.exec(nested(depth))).value).toEqual([...Array(depth + 1).keys()]);
    expect(most).toBe(POOL_LIMITS.processes);

    const many = Array.from({ length: 30 }, (_, n) => project.exec(`await asyncio.sleep(0.05)\nreturn ${n}`));
    expect((await Promise.all(many)).map(({ value }) => value)).toEqual([...many.keys()]);
    expect(project.pids().length).toBeLessThanOrEqual(POOL_LIMITS.processes);
  }, 60_000);

  it("start on `warm`, and end when they have long been unused", async () => {
    const { cwd } = tempProject();
    const options = { assets: join(ROOT, "dist"), home: { workspace: cwd }, memoryLimitBytes: ++lastLimit };
    const pool = new PyodideInterpreters(options, { ...POOL_LIMITS, lastIdleMs: 1000 });
    onTestFinished(() => pool.close());
    pool.warm();
    await eventually(() => expect(interpreters(lastLimit)).toHaveLength(1));
    await eventually(() => expect(interpreters(lastLimit)).toEqual([]));
  });

  function startHost(code) {
    const { cwd, home, env } = tempProject();
    const options = { cwd, home, config: { executor: { ...config.executor, memoryLimitBytes: ++lastLimit } } };
    const script = `const { createFabric } = await import("${pathToFileURL(join(ROOT, "dist/index.js"))}");
const fabric = await createFabric(${JSON.stringify(options)});
console.log((await fabric.exec({ code: ${JSON.stringify(code)} })).value);`;
    const host = start(process.execPath, ["--input-type=module", "-e", script], { env });
    onTestFinished(() => void host.child.kill("SIGKILL"));
    return { ...host, cwd };
  }

  it("do not keep the host alive", async () => {
    expect(await startHost("return 7").done).toEqual({ code: 0, stdout: "7\n", stderr: "" });
  });

  it("die with a host that is killed, even in a loop", async () => {
    const { child, cwd } = startHost(
      'asyncio.ensure_future(pi.write("looping", "1"))\nwhile not await pi.exists("looping"):\n    pass\nwhile True:\n    pass',
    );
    await eventually(() => expect(existsSync(join(cwd, "looping"))).toBe(true));
    const pids = interpreters(lastLimit, child.pid);
    expect(pids).toHaveLength(1);
    await eventually(() => expect(readProc(`${pids[0]}/stat`)).toMatch(/\) R /));
    child.kill("SIGKILL");
    await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
  });
});
