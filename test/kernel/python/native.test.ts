import { chmodSync } from "node:fs";
import { expect, it } from "vitest";
import { isAlive, tempProject, writeFiles } from "../../support/project.js";

const config = { executor: { kernel: "python", runtime: "native", memoryLimitBytes: 64 * 2 ** 20 } };
const nativeProject = (files = {}) => tempProject(files, { config });

it("has real files, modules, subprocesses and threads, whose output goes to the logs", async () => {
  const project = nativeProject({ "own.py": "VALUE = 5", "inspect.py": "raise SystemExit(9)" });
  const { value, logs, text } = await project.exec(`
import asyncio, os, subprocess, time, own
from concurrent.futures import ThreadPoolExecutor
with open("made", "w") as file:
    file.write("x")
child = await asyncio.create_subprocess_shell("sleep 0.05; echo async", stdout=subprocess.PIPE)
output, _ = await child.communicate()
await asyncio.to_thread(time.sleep, 0.05)
with ThreadPoolExecutor() as pool:
    squares = list(pool.map(lambda n: n * n, range(3)))
os.write(2, b"raw\\n")
subprocess.run(["echo", '{"kind":"turn"}'], timeout=60)
return [own.VALUE, await pi.read("made"), output, squares]`);
  expect(value, text).toEqual([5, "x", "async\n", [0, 1, 4]]);
  expect(logs.toSorted()).toEqual(["raw", '{"kind":"turn"}']);
});

it("leaves nothing running", async () => {
  const { value, text } = await nativeProject().exec(`
import os, subprocess, threading, time
threading.Thread(target=time.sleep, args=[600]).start()
return [os.getpid(), subprocess.Popen(["sleep", "600"]).pid]`);
  expect(value, text).toHaveLength(2);
  await expect.poll(() => value.filter(isAlive), { timeout: 20_000 }).toEqual([]);
});

it("reports the memory cap and a process that exits", async () => {
  const project = nativeProject();
  const grown = await project.exec('import time\nheld = b"x" * 200 * 2**20\ntime.sleep(60)');
  expect(grown.error, grown.text).toMatchObject({ code: "out_of_memory", message: expect.stringContaining("64 MiB") });
  const exited = await project.exec("import os\nos._exit(4)");
  expect(exited.error).toMatchObject({ code: "runtime_crashed", message: expect.stringContaining("code 4") });
});

it("says what to do if Python is missing or too old, and takes none from a relative folder", async () => {
  const project = tempProject({
    "bin/python3": '#!/bin/sh\necho "Python 3.10 or later is needed, and this is 3.8." >&2; exit 1',
  });
  chmodSync(project.path("bin/python3"), 0o755);
  writeFiles(project.home, { "config.json": JSON.stringify(config) });
  const run = async (PATH) => {
    const { stdout, stderr } = await project.cli(["run", "-e", "1"], { env: { ...project.env, PATH } });
    return stdout + stderr;
  };
  expect(await run("bin")).toContain("no `python3` is on PATH");
  expect(await run(project.path("bin"))).toMatch(/Put Python 3.10 or later on PATH.*this is 3.8/s);
});
