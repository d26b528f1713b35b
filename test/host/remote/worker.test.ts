import { mkdirSync } from "node:fs";
import { expect, it } from "vitest";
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
