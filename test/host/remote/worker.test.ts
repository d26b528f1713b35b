import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { agentProject, call, committed } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { describeWithTemporal, PATIENCE } from "../../support/temporal.js";

const ALLOWED = { allow: ["execute"] };
const UNTIL_GO = 'while (!(await pi.exists("go"))) await new Promise((resolve) => setTimeout(resolve, 50));';

describeWithTemporal("which worker takes a run", (newProject, server) => {
  const startIn = async (project, folder, code) => {
    mkdirSync(project.path(folder), { recursive: true });
    return (
      await project.cli(["run", "--background", "--allow", "execute", "--cwd", folder, "-e", code])
    ).stdout.trim();
  };

  it("a run waits for the worker of its workspace, and fails only if it has not begun and there is none", async () => {
    const project = newProject({ "a/file": "", "b/file": "" });
    const workerOf = (folder) => project.worker(["--allow", "execute", "--slots", "1", "--workspace", folder]);
    const [a, b] = [await workerOf("a"), await workerOf("b")];
    const pid = 'return Number((await pi.bash("echo $PPID")).output)';
    const long = await startIn(project, "b", `await pi.write("begun", ""); ${UNTIL_GO} ${pid}`);
    await project.until("b/begun");
    const queued = await startIn(project, "b", pid);
    expect((await project.wait(await startIn(project, "a", pid))).value).toBe(a.child.pid);
    expect((await project.wait(await startIn(project, "c", pid))).text).toContain("No worker serves");
    await project.cli(["runs", "stop", queued]);
    expect((await project.wait(queued)).status).toBe("cancelled");

    b.child.kill("SIGTERM");
    await b.done;
    await a.said(`Run ${long}: left to another worker`);
    project.write({ "b/go": "" });
    const next = await workerOf("b");
    expect((await project.wait(long)).value).toBe(next.child.pid);
  });

  it("a run that is cancelled between two workers keeps its calls, and can be undone", async () => {
    const project = newProject({ "a.txt": "one" }, ALLOWED);
    const busy = await project.worker(["--slots", "1"]);
    await project.submit(`await pi.write("busy", ""); ${UNTIL_GO}`);
    await project.until("busy");
    const dead = await project.worker();
    const id = await startIn(project, ".", 'await pi.write("a.txt", "two"); await pi.bash("touch begun; sleep 600")');
    await project.until("begun");
    dead.child.kill("SIGKILL");
    const described = async () => (await server.temporal("workflow", "describe", "-w", `fabric-exec/${id}`)).stdout;
    await expect.poll(described, { ...PATIENCE, interval: 500 }).toMatch(/State +Scheduled/);
    await server.temporal("workflow", "cancel", "-w", `fabric-exec/${id}`);
    await server.temporal("workflow", "result", "-w", `fabric-exec/${id}`);
    expect(await project.wait(id)).toMatchObject({ status: "cancelled" });
    expect(busy.output.stderr).not.toContain(id);
    await project.cli(["undo", id]);
    expect(project.read("a.txt")).toBe("one");
  });
});

describeWithTemporal("the end of a run on a worker", (newProject, server) => {
  it("names the background tasks that it stops, and many runs make the worker warn of no leak", async () => {
    const project = newProject({}, ALLOWED);
    const worker = await project.worker();
    const id = await project.submit('await pi.bash("sleep 600", { background: true })');
    expect((await project.wait(id)).text).toContain("Stopping 1 background task");
    await Promise.all(Array.from({ length: 12 }, () => project.submit("return 1").then(project.wait)));
    expect(worker.output.stderr).not.toContain("memory leak");
  });

  it("a stop does not wait for a clone", async () => {
    const project = newProject();
    const silent = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
    onTestFinished(() => void silent.close());
    await once(silent, "listening");
    const url = `git://127.0.0.1:${silent.address().port}/shop`;
    await project.worker(["--workspace", url]);
    const cloning = once(silent, "connection");
    const id = (await project.cli(["run", "--git", url, "--commit", "main", "-e", "return 1"])).stdout.trim();
    await cloning;
    expect((await project.cli(["runs", "stop", id])).stdout).toBe(`Run ${id}: cancelled.\n`);
  });

  describeWithPi("with children", () => {
    it("a patch has what a child wrote after the program ended", async () => {
      const project = committed(await agentProject({ late: [call("write", { path: "late.txt", content: "x" })] }));
      const remote = ["--temporal", server.address, "--task-queue", "children"];
      project.startCli(["worker", ...remote, "--allow", "agent"]);
      const flags = [...remote, "--allow", "agent", "--git", project.cwd, "--commit", "HEAD"];
      const id = (await project.cli(["run", ...flags, "-e", 'await agents.spawn({ task: "late" })'])).stdout.trim();
      await project.cli(["runs", "wait", id, ...remote]);
      expect((await project.cli(["runs", "patch", id, ...remote])).stdout).toContain("+++ b/late.txt");
    });
  });
});

describeWithTemporal(
  "a workflow that continues as new",
  (newProject, server) => {
    it("still joins its children, and puts their questions to a reader that comes later", async () => {
      const project = newProject();
      const worker = await project.worker();
      const code = `const child = await runs.start({ code: 'return (await pi.bash("echo hi")).output' });
        await runs.wait({ id: child.id, timeoutMs: 4000 });
        await pi.write("woken", "");
        return (await runs.wait(child)).value`;
      const id = (await project.cli(["run", "--background", "-e", code])).stdout.trim();
      await project.until("woken");
      const history = async () => (await server.temporal("workflow", "show", "-w", `fabric-exec/${id}`)).stdout;
      await expect.poll(() => worker.output.stderr.split(`Run ${id}: suspended`).length, PATIENCE).toBeGreaterThan(2);
      await expect.poll(history, PATIENCE).not.toContain("Signaled");
      const { runs } = await project.open({ approve: () => "once" });
      expect(await runs.wait(id)).toMatchObject({ status: "completed", value: "hi\n" });
    });
  },
  { flags: ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=1"] },
);
