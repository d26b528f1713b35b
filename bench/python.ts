// Times Python programs in fabric-exec, in a python3 process each, and in Pyodide loaded the usual way.
// Usage: npm run bench:python
import { deepStrictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { figure, inTurns } from "./turns.js";

interface Contestant {
  run(code: string): Promise<unknown>;
  close?(): Promise<void>;
}

const TEXT_CHARS = 5_000_000;
const SMALL = "return await host.add(a=1, b=2)";
const WORKLOADS: [name: string, rounds: number, code: string, value: unknown][] = [
  ["A small program, warm", 60, SMALL, 3],
  ["1,000 calls in turn", 9, "n = 0\nfor i in range(1000):\n    n = await host.add(a=n, b=1)\nreturn n", 1000],
  ["A string of 5 MB, in and out", 9, "return await host.size(data=await host.text())", TEXT_CHARS],
  ["A loop of 3 million steps", 5, "n = 0\nfor i in range(3_000_000):\n    n = (n + i) % 1000\nreturn n", 0],
];

const host = {
  add: async ({ a, b }: { a: number; b: number }) => a + b,
  text: async () => "x".repeat(TEXT_CHARS),
  size: async ({ data }: { data: string }) => data.length,
};

const HOST_IN_PYTHON = `class host:
    async def add(a, b): return a + b
    async def text(): return "x" * ${TEXT_CHARS}
    async def size(data): return len(data)`;

const asMain = (code: string): string => `async def main():\n${code.replace(/^/gm, "    ")}`;

const CONTESTANTS: Record<string, (root: string) => Promise<Contestant>> = {
  async "fabric-exec"(root) {
    const { createFabric, defineAction, Type } = await import("fabric-exec");
    const common = { description: "For the bench.", risk: "read" } as const;
    const actions = {
      add: defineAction({ ...common, input: Type.Object({ a: Type.Number(), b: Type.Number() }), run: host.add }),
      text: defineAction({ ...common, input: Type.Object({}), run: host.text }),
      size: defineAction({ ...common, input: Type.Object({ data: Type.String() }), run: host.size }),
    };
    const fabric = await createFabric({
      cwd: mkdtempSync(join(root, "workspace-")),
      home: join(root, "home"),
      providers: [{ name: "host", description: common.description, actions }],
      config: { executor: { kernel: "python" } },
    });
    return {
      run: (code) => fabric.exec({ code }).then(({ value, text }) => value ?? text),
      close: () => fabric.close(),
    };
  },
  async python3() {
    const script = (code: string): string =>
      `import asyncio\n${HOST_IN_PYTHON}\n${asMain(code)}\nprint(asyncio.run(main()))`;
    return { run: async (code) => Number(execFileSync("python3", ["-c", script(code)])) };
  },
  async Pyodide() {
    const pyodide = await (await import("pyodide")).loadPyodide();
    pyodide.globals.set("host", host);
    return { run: (code) => pyodide.runPythonAsync(`${asMain(code)}\nawait main()`) };
  },
};

const names = Object.keys(CONTESTANTS);
const open = (name: string, root: string): Promise<Contestant> => CONTESTANTS[name]?.(root) as Promise<Contestant>;

async function timed(work: () => unknown, value: unknown): Promise<number> {
  const start = performance.now();
  deepStrictEqual(await work(), value);
  return performance.now() - start;
}

async function printTable(root: string): Promise<void> {
  const contestants = await Promise.all(names.map((name) => open(name, root)));
  const row = (name: string, times: number[]): void => console.log(`| ${name} | ${times.map(figure).join(" | ")} |`);
  console.log(`Node ${process.versions.node}, ${execFileSync("python3", ["-V"]).toString().trim()}. Medians in ms.\n`);
  console.log(`| Workload | ${names.join(" | ")} |\n|---|${"--:|".repeat(names.length)}`);
  const firstResult = (at: number): unknown =>
    names[at] === "python3"
      ? contestants[at]?.run(SMALL)
      : Number(execFileSync(process.execPath, [import.meta.filename, names[at] as string, root]));
  row("Process start to first result", await inTurns(names.length, 5, (at) => timed(() => firstResult(at), 3)));
  for (const [name, rounds, code, value] of WORKLOADS)
    row(name, await inTurns(names.length, rounds, (at) => timed(() => contestants[at]?.run(code), value)));
  const [fabric] = contestants;
  row("A small program, right after another", await inTurns(1, 200, () => timed(() => fabric?.run(SMALL), 3)));
  await fabric?.close?.();
}

const [name, sharedRoot] = process.argv.slice(2);
if (name && sharedRoot) {
  const contestant = await open(name, sharedRoot);
  console.log(await contestant.run(SMALL));
  await contestant.close?.();
} else {
  const root = mkdtempSync(join(tmpdir(), "fabric-bench-"));
  await printTable(root).finally(() => rmSync(root, { recursive: true, force: true }));
}
