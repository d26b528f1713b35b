// Programs that look like a mistake to a careless rule. Each must pass the check and complete.
const BASH = 'r = await pi.bash("echo hi")\n';

export const SOUND = {
  "a function that uses a later global": "def f():\n    return later\nlater = 1\nreturn f()",
  "a global that a function defines": "def f():\n    global made\n    made = 1\nf()\nreturn made",
  "nonlocal of a top-level name": "n = 0\ndef f():\n    nonlocal n\n    n += 1\nf()\nreturn n",
  "a value from the loop's last round": "for i in range(2):\n    if i:\n        print(last)\n    last = i",
  "a while test of a later assignment": "i = 0\nwhile i == 0 or again:\n    i, again = 1, False",
  "a walrus in a comprehension": "xs = [y for x in range(3) if (y := x * 2)]\nreturn xs, y",
  "patterns that bind":
    'match {"a": [1, 2]}:\n    case {"a": [x, *rest], **more} as whole:\n        return x, rest, more, whole',
  "a class's own names":
    "size = 1\nclass A:\n    size = size + 1\n    all = [n for n in range(size)]\n    def f(self, n=size):\n        return __class__.__name__, super()\nreturn A().f()[0]",
  "type parameters and unknown annotations":
    "type Pair[T] = tuple[T, T]\ndef f[T](x: T, y: Unknown = 1) -> List[T]:\n    return [x, T][:1]\nreturn f(1)",
  "a star import": "from math import *\nreturn floor(1.5), log(1)",
  "names made by exec": 'exec("made = 1")\nreturn made',
  "a branch for Python 2": "import sys\nreturn (unicode if sys.version_info[0] < 3 else str)(1)",
  "members of a global enum": "import enum\n@enum.global_enum\nclass Color(enum.IntEnum):\n    RED = 1\nreturn RED + 1",
  "a pattern for overstrikes": 'import re\nreturn re.sub(".\\b", "", "a\\ba")',
  "a name that is used after a test for it": "try:\n    extra\nexcept NameError:\n    return 0\nreturn extra",
  "a test for a name": "try:\n    unicode\nexcept NameError:\n    unicode = str\nreturn unicode(1)",
  "a built-in that is replaced later": 'n = len("a")\nlen = 2\nreturn n + len',
  "a namespace's name as a variable":
    "tasks = await tasks.list()\ntasks.append(1)\nstate = {}\nstate['a'] = 1\nreturn tasks",
  "namespaces' names as parameters":
    "def f(pi, tools, log):\n    return pi.upper(), tools[0], log\nreturn f('a', [1], 2)",
  "math's pi": "from math import pi\nreturn pi.real * 2",
  "an optional import": "try:\n    import numpy\nexcept ImportError:\n    numpy = None\nreturn numpy",
  "an import for types": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import pandas",
  "a test for an action": 'if hasattr(pi, "glob"):\n    await pi.glob("*")\nreturn dir(tasks)',
  "an action in snake case": "return callable(agents.actor_status)",
  "an action as a value": 'read = pi.read\nreturn await asyncio.gather(*map(read, ["a.txt"]), getattr(pi, "ls")())',
  "an optional payload": 'return payloads["x"] if "x" in payloads else π.get("y", π.body)',
  "repaired arguments": 'return await pi.read(file_path="a.txt", limit="1", offset=None)',
  "spread arguments":
    'a = ["a.txt"]\nk = {"path": "a.txt"}\nreturn await pi.read(*a), await pi.read(**k), await pi.read({**k})',
  "a dict of fields and then keywords":
    'def fields():\n    return {"path": "o.txt", "content": "x"}\nawait pi.write(fields(), encoding="utf-8")',
  "a dict that is filled later": 'args = {}\nargs["path"] = "a.txt"\nreturn await pi.read(args)',
  "a dict that grows in a loop":
    'args = {"path": "a.txt"}\nfor n in (1, 2):\n    args |= {"limit": n}\n    await pi.read(args)',
  "a bad value on purpose":
    'try:\n    await pi.read("a.txt", limit=-1)\nexcept FabricError as error:\n    return error.code',
  "calls that are awaited later":
    'a = pi.read("a.txt")\nb = [pi.read("a.txt")]\nc = {"k": pi.ls()}\nreturn (await a).upper(), await asyncio.gather(*b), [await x for x in c.values()]',
  "a call that is awaited into its own variable": 'x = pi.read("a.txt")\nx = await x\nreturn x.upper()',
  "calls that are awaited in place":
    'xs = [pi.read(f) for f in ["a.txt"]]\nfor i in range(len(xs)):\n    xs[i] = await xs[i]\nreturn xs[0].upper()',
  "a task's own methods":
    "async def f():\n    return 1\nt = asyncio.create_task(f())\nif t and not t.done():\n    await t\nreturn t.result()",
  "tasks in a set":
    "async def f():\n    return 1\nt = asyncio.create_task(f())\ndone, _ = await asyncio.wait({t})\nreturn t in done, t is None",
  "a task that may be absent":
    "async def f():\n    await asyncio.sleep(9)\nt = asyncio.create_task(f())\nif t:\n    t.cancel()",
  "a call that is only returned": 'return {"text": pi.read("a.txt")}',
  "a call that is not awaited": 'pi.write("o.txt", "x")\nreturn 1',
  "a plain helper that gives a call": 'def read(p):\n    return pi.read(p)\nreturn (await read("a.txt")).upper()',
  "main as the last statement": 'async def main():\n    return 1\nif __name__ == "__main__":\n    main()',
  "asyncio.run": 'async def main():\n    return await pi.read("a.txt")\nreturn asyncio.run(main()).upper()',
  "an async generator and context":
    "import contextlib\nasync def g():\n    yield 1\n@contextlib.asynccontextmanager\nasync def c():\n    yield 2\nasync with c() as n:\n    return [x + n async for x in g()]",
  "a generator of awaits in async for": 'g = (await pi.read(f) for f in ["a.txt"])\nreturn [t async for t in g]',
  "an envelope's variable reused for its text": `${BASH}r = r["output"]\nreturn r.strip()`,
  "a variable that changes in a branch": `${BASH}if r["ok"]:\n    r = "text"\nreturn r.strip()`,
  "a variable that changes in a loop": `${BASH}for i in range(2):\n    if i:\n        r.strip()\n    r = "text"`,
  "a variable that a function changes": `${BASH}def f():\n    global r\n    r = "text"\nf()\nreturn r.strip()`,
  "a test of the result's type": `${BASH}return r.strip() if isinstance(r, str) else r["output"]`,
  "keys that are tried in turn": `${BASH}return r.get("text") or r.get("output"), r.get("signal"), r["x"] if "x" in r else 0`,
  "a key that is caught": `${BASH}try:\n    return r["text"]\nexcept KeyError:\n    return 0`,
  "keys that the program adds": `${BASH}r["name"] = 1\ns = await pi.stat("a.txt")\ns.update(more=2)\nreturn r["name"], s["more"], s.more`,
  "an envelope as a dict": `${BASH}return list(r), [k for k in r], {**r}, json.dumps(r), str(r), f"{r}", r.items(), r.returncode, "ok" in r`,
  "the characters of a text":
    'text = await pi.read("a.txt")\nreturn [c for c in text], text[0], set(text), text.count("a")',
  "a listing as text": 'hits = await pi.grep("alpha")\nreturn hits[:9], len(hits), "a.txt" in hits, not hits',
  "escapes that are meant":
    'import re\nreturn re.findall("\\d[\\b]", "a\\b"), re.sub("\\x08", "", "\\b\\b"), "\\033[1m\\1"',
  "paths as text": 'import os\nfrom pathlib import Path\nreturn os.path.join("a", "b"), Path("a.b").suffix',
  "an open of its own": 'def open(path):\n    return pi.read(path)\nreturn await open("a.txt")',
  "a function that is never called": 'def unused():\n    return open("a.txt")\nreturn 1',
  "an envelope in a message": `${BASH}log(f"got {r}")\nnote = f"got {r}"\nreturn [note]`,
  "a long list of sums": `return len([${"1 + 1, ".repeat(4100)}]), "${"+".repeat(4100)}"`,
  "the logging helper": 'log("a")\nworkflow.log("b")\nreturn budget.spent()',
};
