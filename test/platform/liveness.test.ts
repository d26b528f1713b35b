import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import Database from "libsql";
import { describe, expect, it, onTestFinished } from "vitest";
import { Owners } from "../../platform/locks/owners.js";
import { echoProject } from "../support/agents.js";
import { bank, PATIENT } from "../support/bank.js";
import { CONTAINER, embedded, LIBRARY } from "../support/embedded.js";
import { CLI, isAlive, start, tempProject } from "../support/project.js";

const HANG = 'await pi.write("begun", ""); await new Promise((resolve) => setTimeout(resolve, 100_000))';
const statuses = async (project) => (await (await project.fabric()).runs.list()).map(({ status }) => status);
const begun = (project) => expect.poll(() => project.read("begun"), PATIENT).toBeDefined();
const lockFiles = (project) => readdirSync(join(project.home, "locks"));

describe.skipIf(spawnSync(CONTAINER[0], [...CONTAINER.slice(1), "true"]).status !== 0)("with other pids", () => {
  /** `setUp` is a shell command that runs in the container first. */
  function contained(project, args, setUp = "true") {
    const shell = ["sh", "-c", `${setUp} && exec "$@"`, "sh", process.execPath, CLI];
    const started = start(CONTAINER[0], [...CONTAINER.slice(1), ...shell, ...args], project);
    onTestFinished(() => void started.child.kill("SIGKILL"));
    return started;
  }

  it.each([
    ["a container", "true"],
    ["a container whose home is read-only", 'mount --bind -o ro "$FABRIC_EXEC_HOME" "$FABRIC_EXEC_HOME"'],
  ])("%s tells a live run from a dead one", async (_, setUp) => {
    const project = tempProject();
    const { child, done } = project.startCli(["run", "-e", HANG]);
    await begun(project);
    const listed = async () => {
      const { stdout, stderr } = await contained(project, ["runs", "--json"], setUp).done;
      return stderr || JSON.parse(stdout)[0].status;
    };
    expect(await listed()).toBe("running");
    child.kill("SIGKILL");
    await done;
    expect(await listed()).toBe("interrupted");
  });

  it("a live run is neither resumed nor undone from outside its container", async () => {
    const project = tempProject();
    contained(project, ["run", "-e", HANG]);
    await begun(project);
    const fabric = await project.fabric();
    const [{ id }] = await fabric.runs.list();
    expect((await fabric.exec({ resume: id, code: "return 1" })).error?.code).toBe("resume_failed");
    await expect(fabric.undo(id)).rejects.toThrow("still running");
  });

  it("a child agent counts as running until its own Fabric is gone", async () => {
    const project = echoProject({}, { answer: () => new Promise(() => {}) });
    const { id } = await project.agents.spawn({ task: "dig" });
    const status = async () =>
      (await contained(project, ["run", "-e", `return (await agents.status("${id}")).status`]).done).stdout;
    expect(await status()).toMatch(/running|queued/);
    const file = join(project.home, "agents", readdirSync(join(project.home, "agents"))[0], id, "record.json");
    const whileRunning = readFileSync(file);
    await (await project.fabric()).close();
    writeFileSync(file, whileRunning);
    expect(await status()).toBe("failed\n");
  });

  it("without /proc, a reused pid does not keep a dead run alive", async () => {
    const project = tempProject();
    // Some builds of Node need /proc to start.
    const hideProc = '(await import("node:child_process")).execSync("mount -t tmpfs none /proc");';
    const withoutProc = (script) => embedded(project, hideProc + script, { wrapper: CONTAINER });
    const { child, output, done } = withoutProc(`
      const hang = action("write", () => new Promise(() => setInterval(() => console.log("begun"), 20)));
      await (await open({ hang })).call("host.hang");`);
    await expect.poll(() => output.stdout, PATIENT).toContain("begun");
    child.kill("SIGKILL");
    await done;
    const listing = withoutProc("console.log((await (await open({})).runs.list())[0].status)");
    expect((await listing.done).stdout).toBe("interrupted\n");
  });
});

it("a command that outlives its killed host does not keep the run alive", async () => {
  const project = tempProject();
  const script = `import { spawn } from "node:child_process";
    const leave = action("write", () => {
      console.log(spawn("sleep", ["100"], { detached: true, stdio: "ignore" }).pid);
      process.kill(process.pid, "SIGKILL");
    });
    await (await open({ leave })).call("host.leave");`;
  const pid = Number((await embedded(project, script).done).stdout);
  onTestFinished(() => void process.kill(pid, "SIGKILL"));
  expect([await statuses(project), isAlive(pid)]).toEqual([["interrupted"], true]);
});

it("a run stays alive while other Fabrics of its process look at it and close", async () => {
  const project = tempProject();
  await project.exec(HANG, { background: true });
  for (let round = 0; round < 3; round++) {
    const other = await project.open();
    await other.call("pi.write", { path: "other", content: `${round}` });
    expect((await other.runs.list()).at(-1).status).toBe("running");
    await other.close();
  }
  expect((await project.cli(["runs"])).stdout).toContain("running");
});

it("a run on a worker thread lives as long as that thread", async () => {
  const project = tempProject();
  const source = `import(${JSON.stringify(LIBRARY)}).then(async ({ createFabric }) => {
    const { workerData, parentPort } = require("node:worker_threads");
    const run = () => new Promise(() => parentPort.on("message", () => {}).postMessage("begun"));
    const actions = { hang: { description: "For tests.", risk: "write", input: { type: "object" }, run } };
    const providers = [{ name: "host", description: "For tests.", actions }];
    await (await createFabric({ ...workerData, providers })).call("host.hang");
  })`;
  const worker = new Worker(source, { eval: true, workerData: { cwd: project.cwd, home: project.home } });
  onTestFinished(() => worker.terminate());
  await once(worker, "message");
  expect(await statuses(project)).toEqual(["running"]);
  expect((await project.cli(["runs"])).stdout).toContain("running");
  await worker.terminate();
  expect(await statuses(project)).toEqual(["interrupted"]);
});

it("the lock files of killed processes are removed by the next writer, and its own when it closes", async () => {
  const project = tempProject();
  const script = `const die = action("write", (_, { whileLocked, cwd }) => whileLocked([cwd], () => process.kill(process.pid, "SIGKILL")));
    await (await open({ die })).call("host.die");`;
  for (let round = 0; round < 3; round++) await embedded(project, script).done;
  expect(lockFiles(project)).toHaveLength(2);
  await project.cli(["run", "-e", 'await pi.write("a", "")']);
  expect([lockFiles(project), project.files()]).toEqual([[], { a: "" }]);
});

it("a new owner keeps the files of live owners, and removes those of a closed one in the same thread", () => {
  const folder = join(tempProject().home, "locks");
  const [live, closed, next] = [new Owners(folder), new Owners(folder), new Owners(folder)];
  const [liveId, closedId] = [live.self(), closed.self()];
  for (const id of [liveId, closedId]) writeFileSync(live.signalFile(id, "stop"), "");
  closed.close();
  const kept = [liveId, `${liveId}.stop`, next.self()];
  expect(readdirSync(folder).sort()).toEqual(kept.sort());
  for (const owners of [live, next]) owners.close();
});

it("a Fabric whose home was removed is alive in the new one", async () => {
  const project = tempProject();
  await project.exec('await pi.write("a", "")');
  rmSync(project.home, { recursive: true });
  await project.exec(HANG, { background: true });
  expect((await project.cli(["runs"])).stdout).toContain("running");
});

it("a child agent's record of version 1 opens, and its child can continue", async () => {
  const project = echoProject();
  const { id } = await project.agents.run({ task: "one" });
  await (await project.fabric()).close();
  const file = join(project.home, "agents", readdirSync(join(project.home, "agents"))[0], id, "record.json");
  const record = JSON.parse(readFileSync(file, "utf8"));
  const report = { ...record.report, status: "running" };
  writeFileSync(file, JSON.stringify({ ...record, report, version: 1, owner: `${spawnSync("true").pid}:1` }));
  const later = await project.open();
  expect(await later.call("agents.status", { id })).toMatchObject({ status: "failed", outcome: "indeterminate" });
  await later.call("agents.followUp", { id, message: "two" });
  expect(await later.call("agents.wait", { id })).toMatchObject({ status: "completed", text: "<two>" });
});

it.runIf(process.platform === "linux")(
  "an owner that release 0.1.0 stored is judged by its pid and start",
  async () => {
    const project = tempProject({}, { providers: [bank().provider] });
    await project.exec('await bank.pay("ann")');
    const started = readFileSync("/proc/self/stat", "latin1").split(") ").at(-1).split(" ")[19];
    const seen = [];
    for (const owner of [`${process.pid}:${started}`, `${process.pid}:1`, `${spawnSync("true").pid}:${started}`]) {
      const database = new Database(join(project.home, "journal.db"));
      database.exec(`PRAGMA busy_timeout = 5000; UPDATE runs SET status = 'running', owner = '${owner}'`);
      database.close();
      seen.push(...(await statuses(project)));
    }
    expect(seen).toEqual(["running", "interrupted", "interrupted"]);
  },
);
