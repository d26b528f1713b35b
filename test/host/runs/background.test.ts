import { describe, expect, it } from "vitest";
import { bank, PATIENT } from "../../support/bank.js";
import { isAlive, tempProject } from "../../support/project.js";

describe("in the library", () => {
  async function started(code = 'await bank.wait("go"); return 7', options = {}) {
    const { provider, gate } = bank();
    const project = tempProject({}, { providers: [provider], ...options });
    const results = [];
    const stop = new AbortController();
    const onEvent = (event) => event.type === "background_result" && results.push(event.outcome);
    const outcome = await project.exec(code, { background: true }, { onEvent, signal: stop.signal });
    stop.abort();
    return { project, fabric: await project.fabric(), outcome, id: outcome.runId, results, go: gate("go").open };
  }

  it("checks the program first", async () => {
    const { outcome, results } = await started("await pi.raed('a')");
    expect([outcome.status, results]).toEqual(["rejected", []]);
  });

  it("returns at once, and gives the result once as an event", async () => {
    const { fabric, outcome, id, results, go } = await started();
    expect(outcome).toMatchObject({ status: "running", text: expect.stringContaining(id) });
    expect((await fabric.call("runs.get", { id })).status).toBe("running");
    expect((await fabric.call("runs.wait", { id, timeoutMs: 20 })).status).toBe("running");
    go();
    await expect.poll(() => results, PATIENT).toMatchObject([{ runId: id, value: 7 }]);
    expect((await fabric.runs.wait(id)).value).toBe(7);
    expect([results.length, fabric.takeResults()]).toEqual([1, []]);
  });

  it("hands the images of a result to the program that takes it", async () => {
    const { project, id, go } = await started('await bank.wait("go"); return pi.read("dot.gif")');
    const data = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
    project.write({ "dot.gif": Buffer.from(data, "base64") });
    const onEvent = ({ type }) => type === "call_started" && setTimeout(go, 20);
    const { images } = await project.exec(`return runs.wait("${id}")`, {}, { onEvent });
    expect(images).toEqual([{ type: "image", mimeType: "image/gif", data }]);
  });

  it("gives no event for a result that runs.wait took", async () => {
    const { project, fabric, id, results, go } = await started();
    const onEvent = ({ type }) => type === "call_started" && setTimeout(go, 20);
    expect(
      (await project.exec("return (await runs.wait({ id: π.id })).value", { payloads: { id } }, { onEvent })).value,
    ).toBe(7);
    await fabric.close();
    expect([results, fabric.takeResults()]).toEqual([[], []]);
  });

  it.each([
    ["get", 0],
    ["show", 1],
  ])("after runs.%s, %i result is still waiting", async (method, count) => {
    let waiting = false;
    const { fabric, id } = await started("return 7", { onResultWaiting: () => (waiting = true) });
    await expect.poll(() => waiting, PATIENT).toBe(true);
    await fabric.runs[method](id);
    expect(fabric.takeResults()).toHaveLength(count);
  });

  it("has the agents' deadline, which executor.maxTimeoutMs does not cap", async () => {
    const config = { executor: { timeoutMs: 1, maxTimeoutMs: 1 }, agents: { timeoutMs: 300 } };
    const { fabric, id } = await started(undefined, { config });
    expect(await fabric.runs.wait(id)).toMatchObject({ status: "timed_out", text: expect.stringContaining("300 ms") });
    const { runId } = await fabric.exec({
      code: "await new Promise((r) => setTimeout(r, 400))",
      background: true,
      timeoutMs: 20_000,
    });
    expect((await fabric.runs.wait(runId)).status).toBe("completed");
  });

  it("ends by runs.stop, or with its Fabric", async () => {
    const { project, fabric, id } = await started();
    expect((await fabric.call("runs.stop", { id })).status).toBe("cancelled");
    const { runId } = await project.exec("for (;;) {}", { background: true });
    await fabric.close();
    expect((await (await project.open()).runs.get(runId)).status).toBe("cancelled");
  });
});

describe("in the CLI", () => {
  const COMMAND = 'await pi.bash("echo x >> log"); await pi.bash("sleep 60 & echo $PPID $$ $! > pids; wait"); return 7';

  async function detached() {
    const project = tempProject();
    const { stdout } = await project.cli(["run", "--background", "--allow", "execute", "-e", COMMAND]);
    await expect.poll(() => project.read("pids"), PATIENT).toMatch(/\n$/);
    return { project, id: stdout.trim(), pids: project.read("pids").split(" ").map(Number) };
  }

  it("refuses a bad program or flag before it detaches", async () => {
    const project = tempProject();
    expect((await project.cli(["run", "--background", "-e", "pi.raed()"])).code).toBe(1);
    expect((await project.cli(["run", "--background", "--allow", "nope", "-e", "return 1"])).code).toBe(2);
  });

  it("gives the result to another process", async () => {
    const project = tempProject();
    const code =
      'while (!(await pi.read("go").catch(() => ""))) await new Promise((r) => setTimeout(r, 20)); return "done"';
    const id = (await project.cli(["run", "--background", "-e", code])).stdout.trim();
    expect(await project.cli(["runs", "wait", id, "--timeout-ms", "10"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("still running"),
    });
    const waiting = project.cli(["runs", "wait", id]);
    project.write({ go: "1" });
    expect(await waiting).toMatchObject({ code: 0, stdout: "done\n" });
  });

  it("is stopped from another process, with its commands and its owner", async () => {
    const { project, id, pids } = await detached();
    expect((await project.cli(["runs", "stop", id])).stdout).toContain("cancelled");
    await expect.poll(() => pids.filter(isAlive), PATIENT).toEqual([]);
  });

  it("after kill -9 of its owner is interrupted, leaves no command alive, and can be resumed", async () => {
    const { project, id, pids } = await detached();
    const waiting = project.cli(["runs", "wait", id]);
    process.kill(pids[0], "SIGKILL");
    await expect.poll(() => pids.filter(isAlive), PATIENT).toEqual([]);
    expect(await waiting).toMatchObject({ code: 1, stderr: expect.stringContaining("interrupted") });
    expect((await project.cli(["runs"])).stdout).toMatch(new RegExp(`${id} +interrupted`));
    expect((await project.cli(["runs", "resume", id, "--allow", "execute"])).stderr).toContain("indeterminate");
    const corrected = await project.cli(["runs", "resume", id, "-e", 'await pi.bash("echo x >> log"); return 7']);
    expect([corrected.stdout, project.read("log")]).toEqual(["7\n", "x\n"]);
  });
});
