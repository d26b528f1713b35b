import { execFileSync } from "node:child_process";
import { getEventListeners } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { isAlive, ROOT, start, tempProject } from "../support/project.js";
import { demo } from "../support/table.js";

const withDemo = (executor = {}, files = {}) => tempProject(files, { providers: [demo], config: { executor } });

function childrenOf(pid) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).trim().split("\n");
  const all = rows
    .map((row) => /^\s*(\d+)\s+(\d+)\s+(.*)/.exec(row))
    .map(([, id, parent, args]) => ({ pid: +id, parent: +parent, args }));
  return all.filter(({ parent, args }) => parent === pid && !args.startsWith("ps "));
}

function compilerPid() {
  return childrenOf(process.pid).find(({ args }) => args.includes("--api"))?.pid;
}

describe("isolation", () => {
  it("passes no state and no random sequence to the next program", async () => {
    const project = withDemo();
    const code =
      "const seen = [globalThis.mark, [].mark]; globalThis.mark = Array.prototype.mark = 1; return [seen, Math.random(), crypto.randomUUID()]";
    const values = [];
    for (let i = 0; i < 30; i++) values.push((await project.exec(code)).value);
    expect(values.map(([seen]) => seen)).toEqual(Array(30).fill([null, null]));
    expect(new Set(values.flatMap(([, ...random]) => random)).size).toBe(60);
  });

  it("does not let the checker read host files", async () => {
    const project = withDemo({}, { "secret.d.ts": "declare const leaked: 'hunter2';" });
    const { status, text } = await project.exec(
      `/// <reference path="${project.path("secret.d.ts")}" />\nreturn leaked`,
    );
    expect(status).toBe("rejected");
    expect(text).not.toContain("hunter2");
  });

  it("keeps healthy programs right while others loop inside built-ins or run out of memory", async () => {
    const project = withDemo({ memoryLimitBytes: 32 * 2 ** 20 });
    const healthy = (n) =>
      project.exec(
        `let sum = 0; for (let i = 0; i < 30; i++) { sum += (await demo.echo({ value: ${n} })).value; await new Promise((r) => setTimeout(r, 20)); } return sum`,
      );
    const first = Array.from({ length: 8 }, (_, n) => healthy(n));
    const runaways = ["Array(2 ** 31).join()", "for (;;);", "const a = []; for (;;) a.push(new ArrayBuffer(1e6))"].map(
      (code) => project.exec(code, { timeoutMs: 1500 }),
    );
    const outcomes = await Promise.all([...first, ...Array.from({ length: 8 }, (_, n) => healthy(n + 8))]);
    expect(outcomes.map(({ value, calls }) => [value, calls.length])).toEqual(
      Array.from({ length: 16 }, (_, n) => [30 * n, 30]),
    );
    for (const { error } of await Promise.all(runaways)) expect(error.code).toMatch(/timed_out|out_of_memory/);
  });

  it("finishes a hundred programs that wait at once", async () => {
    const project = withDemo();
    const outcomes = await Promise.all(
      Array.from({ length: 100 }, (_, n) => project.exec(`await new Promise((r) => setTimeout(r, 300)); return ${n}`)),
    );
    expect(outcomes.map(({ value }) => value)).toEqual([...Array(100).keys()]);
  });
});

describe("a worker", () => {
  it("that is killed ends only the program whose turn it was", async () => {
    const workers = [];
    const onWorker = (worker) => workers.push(worker);
    process.on("worker", onWorker);
    onTestFinished(() => void process.off("worker", onWorker));
    const project = withDemo();
    const seen = [];
    const onEvent = ({ type }) => seen.push(type);
    const waiting = project.exec(
      "const first = await demo.echo({ value: 1 }); await new Promise((r) => setTimeout(r, 1500)); return first",
      {},
      { onEvent },
    );
    await expect.poll(() => seen).toContain("call_ended");
    const busy = project.exec('print("busy"); for (;;);', {}, { onEvent });
    await expect.poll(() => seen).toContain("log");
    await Promise.all(workers.map((worker) => worker.terminate()));
    expect((await busy).error).toMatchObject({ code: "runtime_crashed", message: expect.stringContaining("worker") });
    expect(await waiting).toMatchObject({ value: { value: 1 }, calls: [{ ref: "demo.echo" }] });
    expect((await project.exec("return 2")).value).toBe(2);
  });

  it.each([
    ["made by the program", '"x".repeat(1e6) + i', 120],
    ["given by a call", "await big.text()", 600],
  ])("collects cycles that hold large texts %s", async (_, text, rounds) => {
    const run = () => "x".repeat(1e6);
    const big = { name: "big", actions: { text: { description: "", risk: "read", input: {}, run } } };
    const project = tempProject({}, { providers: [big], config: { executor: { memoryLimitBytes: 64 * 2 ** 20 } } });
    const code = `for (let i = 0; i < ${rounds}; i++) { const node: any = { text: ${text} }; node.text.indexOf("y"); node.self = node } return 1`;
    expect((await project.exec(code)).text).toBe("1");
  });

  it.each([
    ['print("early"); await pi.write("a", ""); missing', "a call and a log"],
    ["for (;;) print(1); missing", "an endless loop"],
  ])("shows nothing of %j, which is refused after %s", async (code) => {
    const project = withDemo();
    await project.exec("return 1");
    const seen = [];
    for (let round = 0; round < 5; round++) {
      const outcome = await project.exec(code, {}, { onEvent: ({ type }) => seen.push(type) });
      expect(outcome).toMatchObject({ status: "rejected", calls: [], logs: [] });
      expect((await project.exec("return 2")).value).toBe(2);
    }
    expect([new Set(seen), project.files()]).toEqual([new Set(["run_ended"]), {}]);
  });
});

describe("the checker's process", () => {
  it("is replaced when it dies", async () => {
    const project = withDemo();
    await project.exec("return 1");
    const first = compilerPid();
    process.kill(first, "SIGKILL");
    expect((await project.exec("return 2")).value).toBe(2);
    expect(compilerPid()).not.toBe(first);
  });

  it("is killed when a check overruns, and the checks beside it still finish", async () => {
    const project = withDemo({ checkTimeoutMs: 2500 });
    const bomb =
      "type P<T, U = T> = [T] extends [never] ? [] : T extends U ? [T, ...P<Exclude<U, T>>] : never;\nconst p: P<1|2|3|4|5|6|7|8|9|10|11|12> = null; return p[0] + p.length";
    await project.exec("return 0");
    const first = compilerPid();
    const [slow, quick] = await Promise.all([project.exec(bomb), project.exec("return 1")]);
    expect([slow.error.code, quick.value]).toEqual(["check_timeout", 1]);
    await expect.poll(() => isAlive(first)).toBe(false);
    expect((await project.exec("return 2")).value).toBe(2);
  });
});

describe("the host's life", () => {
  const script = (project, rest) => {
    const source = `import { createFabric } from ${JSON.stringify(join(ROOT, "dist/index.js"))};
      const fabric = await createFabric({ allow: ["execute"] });
      console.log((await fabric.exec({ code: 'await pi.bash("true"); await pi.grep("x"); return 7' })).text); ${rest}`;
    return start(process.execPath, ["--input-type=module", "-e", source], { cwd: project.cwd, env: project.env });
  };

  it("is not prolonged by an idle Fabric", async () => {
    expect(await script(tempProject(), "").done).toEqual({ code: 0, stdout: "7\n", stderr: "" });
  });

  it("has no process left after close", async () => {
    const { child, output, done } = script(
      tempProject(),
      'await fabric.close(); console.log("closed"); setTimeout(() => {}, 60_000)',
    );
    await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain("closed");
    const left = childrenOf(child.pid);
    child.kill();
    await done;
    expect(left).toEqual([]);
  });

  it("cancels what runs on close, and refuses what comes after", async () => {
    const project = withDemo();
    const fabric = await project.fabric();
    const running = fabric.exec(
      { code: "await demo.hang()" },
      { onEvent: ({ type }) => type === "call_started" && fabric.close() },
    );
    expect((await running).status).toBe("cancelled");
    expect((await fabric.exec({ code: "return 1" })).error.code).toBe("closed");
    await expect(fabric.call("pi.ls")).rejects.toMatchObject({ code: "closed" });
  });
});

describe("outcomes", () => {
  it.each([
    ["\n\nnull.x", "program_error", 3],
    ["type A = {\n  a: 1\n};\nenum E { a }\nthrow 'text'", "program_error", 5],
    ["const load = () =>\n  pi.read('missing');\nawait load()", "ENOENT", 2],
    ["await pi.ls();\nawait new Promise(() => {})", "stalled", 2],
    ["await Promise.all([\n  pi.ls(),\n  demo.fail(),\n])", "action_failed", 3],
    ["function f() {\n  return f() + 1 }\nf()", "program_error", 2],
  ])("%j fails with its code and line", async (code, errorCode, line) => {
    const { runId, status, error, text } = await withDemo().exec(code);
    expect({ status, ...error }).toMatchObject({ status: "failed", code: errorCode, line });
    expect(text).toContain(runId);
  });

  it("lists the effects that are done and the calls in flight, and no reads", async () => {
    const { text } = await withDemo({}, { seen: "" }).exec(
      'await pi.read("seen"); await pi.write("a", "");\nawait Promise.all([demo.hang(), demo.fail()])',
    );
    expect(text).toContain("Already done: pi.write a.");
    expect(text).toContain("In flight, now cancelled: demo.hang.");
    expect(text).not.toContain("pi.read");
  });

  it("gives a plain success bare, and keeps logs out of it", async () => {
    expect(await withDemo().exec('print("a", 1); console.error({ b: 2 }); return { n: [1] }')).toMatchObject({
      text: '{"n":[1]}',
      logs: ["a 1", '{"b":2}'],
    });
  });

  it("shows a multi-line string verbatim, inside a fence that it cannot end", async () => {
    expect((await withDemo().exec("return { s: π.s }", { payloads: { s: 'a\\n"""\n\tb' } })).text).toBe(
      '{"s":""""\na\\n"""\n\tb\n""""}',
    );
  });

  it.each([100, 400, 5000])(
    "keeps both ends within %i characters, and saves the whole where a program can read it",
    async (maxOutputChars) => {
      const project = withDemo({ maxOutputChars });
      const { text, value } = await project.exec('return "start" + "😀".repeat(9000) + "end"');
      expect(text.length).toBeLessThanOrEqual(maxOutputChars);
      expect(text.isWellFormed()).toBe(true);
      if (maxOutputChars === 100) return;
      expect(text).toMatch(/^start😀.*😀end$/su);
      const [path] = /\/\S+\.txt/.exec(text);
      expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual([value, 0o600]);
      expect((await project.exec("return (await pi.read(π.path)).length", { payloads: { path } })).value).toBe(
        value.length,
      );
    },
  );

  it.each([
    [undefined, "must be an object"],
    [{ code: 5 }, "/code"],
    [{ code: "return 1", payloads: { a: 1 } }, "/payloads/a"],
    [{ code: "return 1", timeot: 5 }, "/timeot"],
    [{ code: "return 1", timeoutMs: 900_001 }, "executor.maxTimeoutMs"],
    [{ code: " ".repeat(300_000).concat("1") }, "payloads"],
  ])("refuses bad input %#", async (input, words) => {
    expect(await (await withDemo().fabric()).exec(input)).toMatchObject({
      status: "rejected",
      text: expect.stringContaining(words),
    });
  });

  it("runs nothing under a signal that is already aborted", async () => {
    const project = withDemo();
    expect((await project.exec('await pi.write("a", "")', {}, { signal: AbortSignal.abort() })).status).toBe(
      "cancelled",
    );
    expect(project.files()).toEqual({});
  });

  it("cancels any number of runs by one signal, with no warning", async () => {
    const project = withDemo();
    const controller = new AbortController();
    let started = 0;
    const options = { signal: controller.signal, onEvent: ({ type }) => type === "call_started" && started++ };
    const runs = Array.from({ length: 12 }, () => project.exec("await demo.hang()", {}, options));
    await expect.poll(() => started, { timeout: 20_000 }).toBe(12);
    expect(getEventListeners(controller.signal, "abort")).toHaveLength(1);
    controller.abort();
    expect((await Promise.all(runs)).map(({ status }) => status)).toEqual(Array(12).fill("cancelled"));
  });

  it("tells a listener of each step, and is not harmed by one that throws", async () => {
    const types = [];
    const onEvent = ({ type }) => {
      types.push(type);
      throw new Error("from the listener");
    };
    expect((await withDemo().exec('print("x"); await pi.ls(); return 1', {}, { onEvent })).value).toBe(1);
    expect(types).toEqual(["run_started", "log", "call_started", "call_ended", "run_ended"]);
  });
});
