import { describe, expect, it } from "vitest";
import { sharedProject } from "../../support/shared-project.js";
import { demo } from "../../support/table.js";

const py = (strings, ...values) => String.raw(strings, ...values).replace(/^\n/, "");

const VALUES = {
  "global and nonlocal reach top-level names": [
    py`
n: int = 0
def a():
    global n
    n += 1
def b():
    nonlocal n
    n += 10
def c():
    m = 1
    def d():
        nonlocal m, n
        m, n = m + 1, n + 100
    d()
    return m
a(); b()
return [c(), n]`,
    [2, 111],
  ],
  "a module's own statements": [
    py`
from __future__ import annotations
from math import *
import dataclasses, pickle
@dataclasses.dataclass
class P:
    x: Later
class Later: pass
exec("made = 2")
return [floor(2.5), pickle.loads(pickle.dumps(P(1))), repr(P(1)), "P" in locals(), eval("made")]`,
    [2, { x: 1 }, "P(x=1)", true, 2],
  ],
  "a comprehension over a top-level name": [
    'x = 7\nlate = [lambda: x for x in range(2)]\nsame = [x for x in range(2)]\n[x, late[0](), same, "late" in locals(), x]',
    [7, 1, [0, 1], true, 7],
  ],
  "a last expression": ["x = 2\nx * 3", 6],
  "a last call without await": ["demo.echo(value=1)", { value: 1 }],
  "a last print": ["print(1)", undefined],
  "an explicit None": ["return None", null],
  "a return inside a bare except": ["try:\n    return 1\nexcept:\n    return 2", 1],
  "main that is never called": ["async def main():\n    return await demo.echo(value=1)", { value: 1 }],
  "asyncio.run under __main__": [
    'import asyncio\nasync def main():\n    return await demo.echo(value=1)\nif __name__ == "__main__":\n    asyncio.run(main())',
    { value: 1 },
  ],
  "asyncio.run in plain functions": [
    py`
from asyncio import run
def get(n):
    return run(demo.echo(value=n))["value"]
def main():
    return [get(get(n)) for n in range(2)]
return main()`,
    [0, 1],
  ],
  run_until_complete: [
    "import asyncio\nloop = asyncio.new_event_loop()\nx = loop.run_until_complete(demo.echo(value=1))\nloop.close()\nx",
    { value: 1 },
  ],
  "time.sleep": [
    "import time\ndef pause():\n    time.sleep(0.02)\nstart = time.time()\ntime.sleep(0.02)\npause()\ntime.time() - start > 0.03",
    true,
  ],
  "sys.exit(0)": ["import sys\nsys.exit(0)\nreturn 1", undefined],
  "indented code": ['    x = """a\n    b"""\n    return x', "a\n    b"],
  "a fence, a BOM and CRLF": ['\uFEFF```python\r\nx = """a\r\nb"""\r\nreturn x\r\n```\r\n', "a\nb"],
  "positional and keyword arguments together": [
    py`
await store.set("a", value={"n": 1})
await store.set("b", {"value": 2})
await store.set({"key": "c"}, value=3)
return [await store.get(key) for key in "abc"]`,
    [{ n: 1 }, { value: 2 }, 3],
  ],
  "an action as a function": [
    'import asyncio\nreturn await asyncio.gather(*map(pi.exists, ["a", "b"]))',
    [false, false],
  ],
  "results are dicts with attributes": [
    py`
import copy, json
r = await demo.echo(value={"a": [{"b": 1}]})
e = await pi.bash("echo hi")
return [r.value.a[0].b, isinstance(r, dict), json.dumps(copy.deepcopy(r)), e.output.strip(), e["exitCode"]]`,
    [1, true, '{"value": {"a": [{"b": 1}]}}', "hi", 0],
  ],
  "a failed call's code and details": [
    py`
try:
    await pi.read("missing")
except FileNotFoundError as error:
    first = [error.code, isinstance(error, FabricError)]
try:
    await pi.bash("echo no; exit 3")
except Exception as error:
    return [first, error.code, error.exitCode, error.exit_code, error.output.strip()]`,
    [["ENOENT", true], "command_failed", 3, 3, "no"],
  ],
  "values as JSON": [
    py`
import collections, dataclasses, datetime, decimal, enum, pathlib, uuid
class Color(enum.Enum):
    RED = "red"
@dataclasses.dataclass
class D:
    when: datetime.date
class Plain:
    def __init__(self):
        self.a = 1
loop = [1]
loop.append(loop)
return [{"b", "a", "c"}, {10, 9}, (1, 2), D(datetime.date(2024, 1, 2)), decimal.Decimal("1.10"), pathlib.Path("a/b"),
    b"hi", b"\xff", Color.RED, {1: 2, None: 3, (1, 2): 4}, {1: "a", "1": "b"}, float("nan"), -float("inf"), loop,
    collections.namedtuple("N", "x")(1), collections.Counter("aa"), range(2), {"k": 1}.keys(), Plain(), uuid.UUID(int=0),
    datetime.timedelta(seconds=61), ValueError("v"), {"__proto__": 1}.items(), "\ud800é😀"]`,
    [
      ...[["a", "b", "c"], [9, 10], [1, 2], { when: "2024-01-02" }, "1.10", "a/b", "hi", [255], "red"],
      { 1: 2, null: 3, "[1,2]": 4 },
      [
        [1, "a"],
        ["1", "b"],
      ],
      ...["NaN", "-Infinity", [1, "[Circular]"], { x: 1 }, { a: 2 }, [0, 1], ["k"], { a: 1 }],
      ...["00000000-0000-0000-0000-000000000000", "0:01:01", { name: "ValueError", message: "v" }],
      ...[[["__proto__", 1]], "\ud800é😀"],
    ],
  ],
  "large integers and lone surrogates through a call": [
    py`
r = (await demo.echo(value=[2**64 + 1, 2**53 - 1, "\udc00"]))["value"]
return [r, type(r[1]).__name__, len(str(10**5000))]`,
    [["18446744073709551617", 2 ** 53 - 1, "\udc00"], "int", 5001],
  ],
  "a value near the limit of depth": [
    "v = 1\nfor _ in range(900):\n    v = [v]\nreturn v == (await demo.echo(value=v)).value",
    true,
  ],
  "calls inside the result": ['return {"a": [demo.echo(value=1)]}', { a: [{ value: 1 }] }],
  "tasks, queues and timers": [
    py`
import asyncio, time
order, queue = [], asyncio.Queue()
async def after(seconds):
    await asyncio.sleep(seconds)
    await queue.put(seconds)
tasks = [asyncio.create_task(one) for one in (after(0.2), after(0.001), demo.echo(value=1))]
start = time.monotonic()
time.sleep(0.02)
slept = time.monotonic() - start >= 0.015
return [await queue.get(), await queue.get(), await tasks[2], slept]`,
    [0.001, 0.2, { value: 1 }, true],
  ],
  "more calls at once than may be in flight": [
    "import asyncio\nreturn sum(r.value for r in await asyncio.gather(*(demo.echo(value=n) for n in range(1500))))",
    1124250,
  ],
  "the workflow's display": ['workflow.phase("One")\nreturn (await workflow.phase("Two")).index', 1],
};

const FAILURES = {
  "an error in a function": ["def f(x):\n    return 1 / x\nf(0)", "program_error", 2, "ZeroDivisionError"],
  "an error in a library": ['import json\n\njson.loads("{")', "program_error", 3, "JSONDecodeError"],
  "an error in a fence": ["```py\n  x = 0\n  1 / x\n```", "program_error", 3, "ZeroDivisionError"],
  "a call that is awaited later": ['call = pi.read("missing")\nawait call', "ENOENT", 1, "missing"],
  "a missing key": [
    'r = await demo.echo(value=1)\nr["val" + "eu"]',
    "program_error",
    2,
    "KeyError: 'valeu'. The keys are: value",
  ],
  "an envelope as text": ['f = lambda r: r.split()\nf(await pi.bash("true"))', "program_error", 1, '["output"]'],
  "a call as its result": ['f = lambda r: f"{r}"\nf(demo.echo())', "program_error", 1, "await"],
  "an argument given twice": ['await pi.read(*["a"], path="b")', "invalid_arguments", 1, "by position and by name"],
  "a call that is never awaited": ["demo.fail()\nreturn 1", "action_failed", 1, "never awaited"],
  "a task that is never awaited": [
    "import asyncio\nasync def f():\n    raise ValueError('late')\ntask = asyncio.create_task(f())\nreturn 1",
    "program_error",
    3,
    "never awaited failed: ValueError: late",
  ],
  "a gather that is never awaited": [
    "import asyncio\nall = asyncio.gather(demo.fail())\nreturn 1",
    "action_failed",
    2,
    "never",
  ],
  "a TaskGroup": [
    "import asyncio\nasync with asyncio.TaskGroup() as group:\n    group.create_task(demo.hang())\n    group.create_task(demo.fail())",
    "action_failed",
    4,
    "demo failure",
  ],
  "a wait that nothing ends": ["import asyncio\nawait asyncio.Event().wait()", "stalled", 2, "nothing can complete"],
  "sys.exit with a message": ['import sys\nsys.exit("bad")', "program_error", 2, "bad"],
  "endless recursion": ["def f():\n    f()\nf()", "program_error", 2, "RecursionError"],
  "a value too deep": [
    "v = []\nfor _ in range(5000):\n    v = [v]\nawait demo.echo(value=v)",
    "limit_exceeded",
    4,
    "deep",
  ],
  "a value too large": ['await demo.echo(value=["x" * 2**20] * 65)', "limit_exceeded", 1, "64 MiB"],
  "a predicate": ["f = [lambda _: True]\nawait demo.echo(value={'when': f[0]})", "invalid_arguments", 2, "function"],
  "a callback helper": ['await getattr(workflow, "parallel")([])', "unsupported", 1, "asyncio.gather"],
  "memory.walk": ['await getattr(memory, "walk")({}, print)', "unsupported", 1, "memory.expand"],
};

describe.each(["quickjs", "native"])("Python on %s", (runtime) => {
  const config = { executor: { kernel: "python", runtime }, approvals: { execute: "allow" } };
  const project = sharedProject({ providers: [demo], config });

  it.each(Object.entries(VALUES))("gives the result of %s", async (_, [code, value]) => {
    const outcome = await project.exec(code);
    expect(outcome.status, outcome.text).toBe("completed");
    expect(outcome.value).toEqual(value);
    expect(outcome.text).not.toMatch(/await/);
  });

  // The system's Python may be 3.10, which has no TaskGroup and records no columns.
  const failures = Object.entries(FAILURES).filter(([name]) => runtime !== "native" || name !== "a TaskGroup");
  it.each(failures)("reports %s", async (_, [program, code, line, text]) => {
    const outcome = await project.exec(program);
    expect(outcome.error, outcome.text).toMatchObject({ code, line, message: expect.stringContaining(text) });
  });

  it("gives payloads, also under the name of a dict's method", async () => {
    const code = 'return [π.items, π["a-b"], payloads["items"], payloads.get("no"), "items" in π]';
    const { value, text } = await project.exec(code, { payloads: { items: "1", "a-b": "2" } });
    expect(value, text).toEqual(["1", "2", "1", null, true]);
  });

  it.runIf(runtime !== "native")("counts a column in characters", async () => {
    const { error } = await project.exec('x = 0\ny = ["éé", 1 / x]');
    expect(error).toMatchObject({ line: 2, column: 12 });
  });

  it("logs prints and logging, up to the limit", async () => {
    const code = 'import logging\nprint("a", 1)\nlogging.warning("w")\nprint("b", end="")';
    expect((await project.exec(code)).logs).toEqual(["a 1", "WARNING:root:w", "b"]);
    for (const flood of ["for n in range(5000): print(n)", 'print("x" * 10**6)'])
      expect((await project.exec(flood)).logs.at(-1)).toContain("Logs end here");
  });

  it("cancels a call that times out or loses a race", async () => {
    const { value, calls, text } = await project.exec(py`
import asyncio
try:
    await asyncio.wait_for(demo.hang(), 0.01)
except asyncio.TimeoutError:
    done, _ = await asyncio.wait([demo.hang(), demo.echo(value=1)], return_when=asyncio.FIRST_COMPLETED)
    return [task.result() for task in done]`);
    expect(value, text).toEqual([{ value: 1 }]);
    expect(calls.map(({ outcome }) => outcome)).toEqual(["cancelled", "cancelled", "succeeded"]);
  });

  it("starts a call that is kept for later when it is awaited, so that a semaphore or a loop limits it", async () => {
    const { value, calls, text } = await project.exec(py`
import asyncio
one = asyncio.Semaphore(1)
async def limited(call):
    async with one:
        return await call
script = "echo start >> order; sleep 0.05; echo end >> order"
await asyncio.gather(*[limited(pi.bash(script)) for _ in range(2)])
for step in [demo.echo(value=1), demo.fail()]:
    if await step:
        break
return (await pi.read("order")).split()`);
    expect(value, text).toEqual(["start", "end", "start", "end"]);
    expect(calls.map(({ ref }) => ref)).not.toContain("demo.fail");
    expect(text).toContain("demo.fail was never awaited, so it did not run");
  });

  it.each([
    "await asyncio.gather(*steps)",
    "for step in steps: await step",
    "while steps: await steps.pop()",
    "await asyncio.wait(steps)",
  ])("does not run kept calls if the program returns before `%s`", async (ending) => {
    const { value, calls, text } = await project.exec(py`
steps = [pi.write(name, "new") for name in ["planned"]]
if not await pi.exists("planned"):
    return "dry run"
${ending}`);
    expect(value, text).toBe("dry run");
    expect(calls.map(({ ref }) => ref)).toEqual(["pi.exists"]);
    expect(text).toContain("pi.write was never awaited, so it did not run");
  });

  it.each([
    'reads = [pi.exists("a")]\nawait asyncio.gather(*reads)\nwrites = [demo.echo(value=1)]\nreturn 1',
    'done = []\ndone.append(demo.echo(value=1))\nawait asyncio.gather(*[pi.exists(name) for name in "ab"])',
  ])("runs a list that nothing could await, beside one that is awaited: %j", async (code) => {
    const { calls, text } = await project.exec(code);
    expect(calls, text).toContainEqual(expect.objectContaining({ ref: "demo.echo", outcome: "succeeded" }));
  });

  it("starts other calls in the program's order, and runs a list that it forgot", async () => {
    const { calls, text } = await project.exec(py`
first = pi.exists("a")
await pi.exists("b")
await first
forgotten = [pi.exists(name) for name in "cd"]
return 1`);
    expect(
      calls.map(({ summary }) => summary),
      text,
    ).toEqual([..."abcd"]);
    expect(text).toContain("were waited for");
  });

  it("waits for un-awaited calls, and tells of work that never ran", async () => {
    const { calls, text } = await project.exec(py`
import asyncio
async def later():
    await asyncio.sleep(60)
asyncio.create_task(later())
len([later()])
demo.echo(value="slow-write")
return 1`);
    expect(calls, text).toMatchObject([{ outcome: "succeeded" }]);
    for (const note of ["were waited for", "on a timer", "later() was never awaited"]) expect(text).toContain(note);
  });
});

describe("in the sandbox", () => {
  const project = sharedProject({ config: { executor: { kernel: "python" } } });
  const REFUSED = {
    "pi.write": [
      'open("a", "w")',
      'Path("a").write_text("x")',
      'Path("a").touch()',
      'os.makedirs("d")',
      "tempfile.mkstemp()",
    ],
    "pi.read": ['open("a")', 'Path("a").read_text()', 'Path("/etc/passwd").read_bytes()'],
    "pi.exists": ['os.path.exists("a")', 'Path("a").is_file()', 'os.path.isdir("/tmp")', 'os.path.getsize("a")'],
    "pi.find": [
      "os.listdir()",
      'glob.glob("*")',
      'list(os.walk("."))',
      'list(Path().rglob("*"))',
      "list(Path().iterdir())",
    ],
    "pi.remove": ['os.remove("a")', 'Path("a").unlink(missing_ok=True)', 'shutil.rmtree("d", ignore_errors=True)'],
    "pi.move": ['os.rename("a", "b")', 'shutil.move("a", "b")'],
    "echo $NAME": ['os.getenv("CI")', 'os.environ.get("HOME")', "Path.home()"],
    "datetime.timezone": ['__import__("zoneinfo").ZoneInfo("Europe/Paris")'],
    "pi.copy": ['shutil.copy("a", "b")'],
    "pi.bash": [
      'os.system("true")',
      'subprocess.run(["true"])',
      'os.popen("true")',
      "os.getcwd()",
      'shutil.which("git")',
    ],
    "http.request": ["socket.socket()", 'urllib.request.urlopen("http://127.0.0.1:1")'],
    payloads: ["input()", "sys.stdin.read()"],
    "asyncio.gather": ["threading.Thread().start()", "asyncio.to_thread(print)"],
  };

  it.each(Object.entries(REFUSED))("points to %s, also if the error is caught", async (action, attempts) => {
    const code = py`
import asyncio, glob, json, os, shutil, socket, subprocess, sys, tempfile, threading
from pathlib import Path
if "urllib" in π.attempts:
    import urllib.request
def attempt(source):
    try:
        return f"{source} gave {eval(source)}"
    except Exception as error:
        return f"{source}: {error}"
return [attempt(source) for source in json.loads(π.attempts)]`;
    const { value, text } = await project.exec(code, { payloads: { attempts: JSON.stringify(attempts) } });
    expect(value, text).toEqual(attempts.map(() => expect.stringContaining(action)));
    expect(text).toContain("The program caught this error");
  });

  it("lets the standard library read its own files", async () => {
    const { value, text } = await project.exec(py`
import argparse, mimetypes, os, sqlite3, sysconfig, traceback
try:
    int("x")
except ValueError:
    trace = traceback.format_exc()
return [mimetypes.guess_type("a.html")[0], os.path.relpath("a/b", "a"), 'int("x")' in trace, "é".encode("cp1252"),
    vars(argparse.ArgumentParser().parse_args([])), bool(sysconfig.get_paths()),
    sqlite3.connect(":memory:").execute("select 1").fetchone()]`);
    expect(value, text).toEqual(["text/html", "b", true, [233], {}, true, [1]]);
    expect(text).not.toContain("caught");
  });
});
