import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, it, onTestFinished } from "vitest";
import { PATIENT } from "../support/bank.js";
import { isAlive, tempProject } from "../support/project.js";
import { LACKS_BUN, NATIVE_RUNTIMES } from "../support/runtimes.js";

describe.each(NATIVE_RUNTIMES)("the runtime %s", (runtime) => {
  const native = (files = {}, executor = {}) => tempProject(files, { config: { executor: { runtime, ...executor } } });

  it("has Node's globals, built-ins and the workspace's modules, in a process of its own for each program", async () => {
    const project = native({
      "lib.mjs": "export const twice = (n) => n * 2",
      "node_modules/dep/index.js": "process.send?.(null); setInterval(() => {}, 1000).unref(); exports.name = 'dep'",
    });
    const { value, text } = await project.exec(`
    const fs = await import("node:fs/promises");
    const { twice } = await import("./lib.mjs");
    const dep = await import("dep");
    (globalThis as any).left = 1;
    return [Buffer.from("hi").toString("hex"), process.cwd(), twice(2), dep.name, (await fs.readdir(".")).length]`);
    expect(value, text).toEqual(["6869", project.cwd, 4, "dep", 2]);
    expect((await project.exec("return typeof (globalThis as any).left")).value).toBe("undefined");
  });

  it("has the whole of Node's Buffer and crypto", async () => {
    const { value, text } = await native().exec(`
    const key = await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
    return [key.type, Buffer.copyBytesFrom(new Uint8Array([1, 2])).readUInt16BE()]`);
    expect(value, text).toEqual(["secret", 258]);
  });

  it("keeps Node's own fetch for modules, and waits for a slow answer", async () => {
    const server = createServer((request, response) => setTimeout(() => response.end(request.url), 1200));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    const payloads = { url: `http://127.0.0.1:${server.address().port}` };
    const code =
      'const get = async (path: string) => (await globalThis.fetch(π.url + path)).text(); return await get("/a") + await get("/b")';
    expect((await native().exec(code, { payloads })).text).toBe("/a/b");
  });

  it("is checked, and its calls pass the gate, the journal and resume", async () => {
    const project = native({ a: "old" });
    expect((await project.exec('await pi.raed("a")')).status).toBe("rejected");
    const start = 'await pi.write("a", String(Math.random()));';
    const denied = await project.exec(`${start}\nawait pi.bash("true")`);
    expect(denied.error).toMatchObject({ code: "denied", line: 2 });
    expect((await project.exec(start, { resume: denied.runId })).calls).toMatchObject([{ replayed: true }]);
    await (await project.fabric()).undo();
    expect(project.read("a")).toBe("old");
  });

  it.each([
    ["await new Promise(() => {})", "stalled"],
    ['await (await import("node:fs/promises")).readdir("."); await pi.ls(); await new Promise(() => {})', "stalled"],
    ["process.exit(0)", "runtime_crashed"],
    ["const all = []; for (;;) all.push(new Array(1e5).fill(1))", "out_of_memory"],
    ['process.nextTick(() => { throw new Error("stray") }); await pi.ls()', "program_error"],
    ['(await import("node:fs/promises")).readFile("absent"); return 1', "ENOENT"],
  ])("%s fails as %s", async (code, expected) => {
    const { status, error, text } = await native({}, { memoryLimitBytes: 2 ** 26 }).exec(code);
    expect([status, error?.code], text).toEqual(["failed", expected]);
  });

  it("waits for Node's own timers, and logs what it prints", async () => {
    const { value, logs } = await native().exec(`
    console.log("one");
    process.stdout.write("two\\n");
    await (await import("node:timers/promises")).setTimeout(300);
    await (await import("node:util")).promisify(setTimeout)(1);
    return AbortSignal.timeout(1).aborted`);
    expect([value, logs.sort()]).toEqual([false, ["one", "two"]]);
  });

  const SPAWN = `const child = (await import("node:child_process")).spawn("sleep", ["60"]);
  await pi.write("pids", process.pid + " " + child.pid);`;
  const livePids = (project) => project.read("pids").split(" ").map(Number).filter(isAlive);

  it.each([
    ["completed", "return 1", {}],
    ["timed_out", "for (;;) {}", { timeoutMs: 3000 }],
    ["cancelled", "for (;;) {}", {}],
  ])("leaves no process of its group once it has %s", async (status, end, input) => {
    const project = native();
    const stop = new AbortController();
    const onEvent = ({ type }) => type === "call_ended" && status === "cancelled" && stop.abort();
    expect((await project.exec(SPAWN + end, input, { signal: stop.signal, onEvent })).status).toBe(status);
    await expect.poll(() => livePids(project), PATIENT).toEqual([]);
  });

  it("leaves none after kill -9 of its host either", async () => {
    const project = tempProject();
    const { child } = project.startCli(["run", "--runtime", runtime, "-e", `${SPAWN} for (;;) {}`]);
    await expect.poll(() => project.read("pids"), PATIENT).toBeDefined();
    expect(livePids(project)).toHaveLength(2);
    child.kill("SIGKILL");
    await expect.poll(() => livePids(project), PATIENT).toEqual([]);
  });

  it("is refused under a scope", () => expect(native().open({ scope: { grants: [] } })).rejects.toThrow("scope"));

  it("passes large values and odd text both ways", async () => {
    const text = "é😀\n".repeat(300_000);
    const { value } = await native({ large: text }).exec(`
    const rows = Array.from({ length: 30_000 }, (_, n) => ({ n, lone: "\\ud800", none: undefined, nan: NaN }));
    await store.set("rows", rows);
    await pi.write("copy", await pi.read("large"));
    return [(await store.get("rows")).at(-1), (await pi.stat("copy")).size, rows]`);
    expect(value.slice(0, 2)).toEqual([{ n: 29_999, lone: "\ud800", nan: "NaN" }, Buffer.byteLength(text)]);
    expect(value[2]).toHaveLength(30_000);
  });
});

describe("Bun", () => {
  it.skipIf(LACKS_BUN)("has its own global and imports TypeScript, but loads no .env or bunfig.toml", async () => {
    const files = {
      "lib.ts": "export const twice = (n: number) => n * 2",
      ".env": "FROM_FILE=1",
      "bunfig.toml": 'preload = ["./preload.js"]',
      "preload.js": "globalThis.preloaded = true",
    };
    const { value, text } = await tempProject(files, { config: { executor: { runtime: "bun" } } }).exec(`
      const { twice } = await import("./lib.ts");
      return [twice(2), await Bun.file(".env").text(), process.env.FROM_FILE ?? null, "preloaded" in globalThis]`);
    expect(value, text).toEqual([4, "FROM_FILE=1", null, false]);
    expect((await tempProject().exec("return Bun.version")).status).toBe("rejected");
  });

  it("is named in the error where it is missing", async () => {
    const project = tempProject();
    project.env.PATH = "/nowhere";
    const { code, stderr } = await project.cli(["run", "--runtime", "bun", "-e", "return 1"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("no `bun` is on PATH")]);
  });
});

it.each([{ runtime: "native" }, { executor: { runtime: "native" } }, { config: { executor: { runtime: "native" } } }])(
  "is not chosen by the input %j",
  async (input) => {
    expect((await tempProject().exec("return 1", input)).error.code).toBe("invalid_input");
  },
);
