import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { awkwardServer, logged, PATIENTLY } from "../../support/mcp.js";
import { isAlive, tempProject, writeFiles } from "../../support/project.js";

const FILE = ".fabric-exec/config.json";
const WRITE = 'await pi.write("a", "")';
const configure = (project, config) => writeFiles(project.home, { "config.json": JSON.stringify(config) });

describe("a running Fabric", () => {
  it("follows a config that appears, changes within one clock tick, and goes", async () => {
    const project = tempProject();
    const fabric = await project.fabric();
    const write = () =>
      fabric.call("pi.write", { path: "a", content: "" }).then(
        ({ ok }) => ok,
        ({ code }) => code,
      );
    expect(await write()).toBe(true);
    for (let round = 0; round < 10; round++) {
      project.write({ [FILE]: '{"approvals":{"write":"allow"}}' });
      expect(await write()).toBe(true);
      project.write({ [FILE]: '{"approvals":{"write": "deny"}}' });
      expect(await write()).toBe("denied");
    }
    rmSync(project.path(FILE));
    expect(await write()).toBe(true);
  });

  it("refuses programs while the config is invalid", async () => {
    const project = tempProject();
    await project.exec("return 1");
    for (const config of [{ approvals: { wirte: "deny" } }, { approvals: { refs: { "pi.wrte": "deny" } } }]) {
      configure(project, config);
      for (const outcome of [await project.exec(WRITE), await project.exec(WRITE)])
        expect(outcome).toMatchObject({
          status: "rejected",
          error: { code: "invalid_config" },
          text: expect.stringContaining("config.json"),
        });
      await expect((await project.fabric()).call("pi.ls", {})).rejects.toMatchObject({ code: "invalid_config" });
    }
    expect(project.files()).toEqual({});
    configure(project, {});
    expect((await project.exec(WRITE)).status).toBe("completed");
  });

  it("follows limits", async () => {
    const project = tempProject();
    const code = "return new Uint8Array(40_000_000).length";
    expect((await project.exec(code)).status).toBe("completed");
    const executor = { memoryLimitBytes: 32 * 2 ** 20, maxOutputChars: 500 };
    configure(project, { executor, journal: { maxBytes: 2 ** 20 } });
    expect((await project.exec(code)).text).toContain("memory");
    expect((await project.exec('return "x".repeat(5000)')).text.length).toBeLessThanOrEqual(500);
    expect((await project.exec('await store.set("k", "x".repeat(2e6))')).text).toContain("journal.maxBytes");
  });

  it("follows the agents' settings", async () => {
    let [working, most] = [0, 0];
    const answer = async () => {
      most = Math.max(most, ++working);
      await sleep(20);
      return `${working--}`;
    };
    const project = echoProject({}, { answer });
    await project.agents.run("first");
    configure(project, { agents: { maxConcurrent: 1 } });
    await Promise.all(["a", "b", "c"].map((task) => project.agents.run(task)));
    expect([project.launches.length, most]).toEqual([4, 1]);
    configure(project, { agents: { maxDepth: 0 } });
    await expect(project.agents.run("last")).rejects.toThrow("maxDepth");
  });

  it("leaves the native runtime when trust is revoked, and lets a started program finish", async () => {
    const project = tempProject({ [FILE]: '{"executor": {"runtime": "native"}}' });
    const probe = async () => (await project.exec("return typeof (globalThis as any).process?.pid")).value;
    expect(await probe()).toBe("undefined");
    await project.cli(["trust"]);
    expect(await probe()).toBe("number");
    const running = project.exec(
      'while (!(await pi.exists("go"))) await new Promise((r) => setTimeout(r, 50)); return 1',
    );
    await project.cli(["trust", "--revoke"]);
    expect(await probe()).toBe("undefined");
    project.write({ go: "" });
    expect((await running).value).toBe(1);
  });

  it("does not switch to the native runtime under a scope", async () => {
    const project = tempProject({}, { scope: { grants: [] } });
    await project.exec("return 1");
    configure(project, { executor: { runtime: "native" } });
    expect((await project.exec("return 1")).text).toContain("A scope cannot confine");
  });

  it("adds and stops MCP servers, and keeps those that have not changed", async () => {
    const project = tempProject({}, { allow: ["network"] });
    const call = async (name) => (await project.exec(`await mcp.${name}.tree({})`)).status;
    expect(await call("s")).toBe("rejected");
    project.write({ ".mcp.json": JSON.stringify({ mcpServers: { s: awkwardServer() } }) });
    await project.cli(["trust"]);
    expect(await call("s")).toBe("completed");
    configure(project, { mcp: { servers: { t: awkwardServer("other") } } });
    expect([await call("s"), await call("t")]).toEqual(["completed", "completed"]);
    const starts = logged(project, "start");
    expect(starts).toHaveLength(1);
    await project.cli(["trust", "--revoke"]);
    expect([await call("s"), await call("t")]).toEqual(["rejected", "completed"]);
    await expect.poll(() => isAlive(Number.parseInt(starts[0], 10)), PATIENTLY).toBe(false);
    expect(project.notices).toEqual([expect.stringContaining("is not trusted")]);
  });

  it("keeps a session answer until a rule denies its action", async () => {
    let questions = 0;
    const project = tempProject({}, { approve: () => ++questions && "session" });
    const run = async (config) => {
      configure(project, config);
      return [(await project.exec('await pi.bash("true")')).status, questions];
    };
    expect(await run({})).toEqual(["completed", 1]);
    expect(await run({ approvals: { network: "deny" } })).toEqual(["completed", 1]);
    expect(await run({ approvals: { execute: "deny" } })).toEqual(["failed", 1]);
    expect(await run({})).toEqual(["completed", 2]);
  });
});

describe.each([
  ["a link to a device", (path) => symlinkSync("/dev/zero", path)],
  ["a FIFO", (path) => execFileSync("mkfifo", [path])],
  [
    "huge",
    (path) => {
      writeFileSync(path, "");
      truncateSync(path, 2 ** 30);
    },
  ],
])("a file that is %s", (_, make) => {
  it.each([
    [FILE, ["run", "-e", "return 1"], 2],
    [".mcp.json", ["run", "-e", "return 1"], 0],
    [".pi/agents/a.md", ["agents", "check"], 1],
    [".pi/agents/a.md", ["trust"], 2],
    [".pi/settings.json", ["run", "-e", 'return memory.recall({ query: "anything" })'], 0],
  ])("is named and not read: %s in %j", async (name, args, status) => {
    const project = tempProject();
    mkdirSync(dirname(project.path(name)), { recursive: true });
    make(project.path(name));
    const { code, stdout, stderr } = await project.cli(args);
    expect([code, stdout + stderr]).toEqual([status, expect.stringContaining(name)]);
  });

  it("trusts nothing as a trust record", async () => {
    const project = tempProject({ [FILE]: '{"approvals": {"execute": "allow"}}' });
    await project.cli(["trust"]);
    const record = join(project.home, "trust", readdirSync(join(project.home, "trust"))[0]);
    rmSync(record);
    make(record);
    const { code, stderr } = await project.cli(["run", "-e", 'await pi.bash("true")']);
    expect([code, stderr]).toEqual([1, expect.stringContaining(record)]);
  });
});
