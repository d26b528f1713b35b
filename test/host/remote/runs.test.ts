import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { describeWithTemporal, PATIENCE } from "../../support/temporal.js";

describeWithTemporal("background runs on Temporal", (remoteProject) => {
  it("a run goes to a worker, and its result comes back to the conversation once", async () => {
    const project = remoteProject({ "a.txt": "one\n" }, { allow: ["execute"] });
    const worker = await project.worker();
    const events = [];
    const code = `await pi.write("a.txt", π.text); print("written"); return (await pi.bash("echo $PPID")).output.trim()`;
    const id = await project.submit(code, { payloads: { text: "two\n" } }, { onEvent: (event) => events.push(event) });
    await expect.poll(() => events.filter(({ type }) => type === "background_result"), PATIENCE).toHaveLength(1);
    expect(events.at(-1).outcome).toMatchObject({
      runId: id,
      status: "completed",
      value: `${worker.child.pid}`,
      logs: ["written"],
      calls: [{ ref: "pi.write" }, { ref: "pi.bash" }],
    });
    const fabric = await project.fabric();
    expect(fabric.takeResults()).toEqual([]);
    expect((await fabric.runs.show(id)).diff).toContain("-one\n+two");
    await fabric.undo();
    expect(project.read("a.txt")).toBe("one\n");
  });

  it("a result that was waited for is not delivered, and a refused program is not sent", async () => {
    const project = remoteProject();
    await project.worker();
    const fabric = await project.fabric();
    const [waited, left] = [await project.submit("return 1"), await project.submit("return 2")];
    expect((await project.wait(waited)).value).toBe(1);
    const results = [];
    await expect.poll(() => results.push(...fabric.takeResults()), PATIENCE).toBe(1);
    expect(results).toMatchObject([{ id: left, text: `Background run ${left} completed:\n2` }]);
    expect((await project.exec("return pi.raed()", { background: true })).status).toBe("rejected");
    expect(JSON.parse((await project.cli(["runs", "--json"], project.elsewhere())).stdout)).toHaveLength(2);
  });

  it("list, show, wait and stop work from another machine", async () => {
    const project = remoteProject();
    await project.worker();
    const code = 'await pi.write("begun", ""); await pi.bash("echo working; sleep 600")';
    const id = (await project.cli(["run", "--background", "--allow", "execute", "-e", code])).stdout.trim();
    await project.until("begun");
    const other = project.elsewhere();
    const cli = async (...args) => (await project.cli(["runs", ...args], other)).stdout;
    await expect.poll(() => cli("list"), PATIENCE).toMatch(new RegExp(`${id} +running`));
    await expect.poll(() => cli("show", id), PATIENCE).toMatch(/Output so far\nworking/);
    const waiting = project.cli(["runs", "wait", id], project.elsewhere());
    expect(await cli("stop", id)).toBe(`Run ${id}: cancelled.\n`);
    expect(await waiting).toMatchObject({ code: 1, stderr: expect.stringContaining("Cut off") });
  });

  it("with no worker, a run waits and says so, and can be stopped", async () => {
    const project = remoteProject();
    const [stopped, kept] = [await project.submit('await pi.write("no", "")'), await project.submit("return 1")];
    expect(project.notices).toEqual([expect.stringContaining("No worker serves")]);
    expect((await (await project.fabric()).runs.stop(stopped)).status).toBe("cancelled");
    await project.worker();
    expect((await project.wait(kept)).value).toBe(1);
    expect(project.files()).toEqual({});
  });

  it("a fan-out joins on one slot, since a waiting run holds none", async () => {
    const project = remoteProject();
    await project.worker(["--slots", "1"]);
    const id = await project.submit(`
      const started = await Promise.all([1, 2, 3, 4, 5].map((n) => runs.start({ code: "return Number(π.n) ** 2", payloads: { n: String(n) } })));
      return Promise.all(started.map(async (run) => (await runs.wait(run)).value));`);
    expect(await project.wait(id)).toMatchObject({ status: "completed", value: [1, 4, 9, 16, 25] });
  });

  it("a wait's timeout and a timer both wake a run that holds no worker", async () => {
    const project = remoteProject();
    const worker = await project.worker(["--slots", "2"]);
    const id = await project.submit(`
      const slow = await runs.start({ code: "await new Promise((resolve) => setTimeout(resolve, 600_000))" });
      const { status } = await runs.wait({ id: slow.id, timeoutMs: 3000 });
      const first = await Promise.race([runs.wait(slow), new Promise((resolve) => setTimeout(() => resolve("timer"), 3000))]);
      return [status, first, (await runs.stop(slow)).status];`);
    expect((await project.wait(id)).value).toEqual(["running", "timer", "cancelled"]);
    expect(worker.output.stderr.match(/suspended/g).length).toBeGreaterThanOrEqual(2);
  });

  it("stopping a run stops those that it has started", async () => {
    const project = remoteProject();
    const worker = await project.worker();
    const id = await project.submit(
      'await runs.wait(await runs.start({ code: "await new Promise((resolve) => setTimeout(resolve, 600_000))" }))',
    );
    await worker.said(`Run ${id}: suspended`);
    const other = project.elsewhere();
    await project.cli(["runs", "stop", id], other);
    const listed = JSON.parse((await project.cli(["runs", "--json"], other)).stdout);
    expect(listed.map(({ status }) => status)).toEqual(["cancelled", "cancelled"]);
  });

  it("10 MB go in and come out, and a long text is saved on the reader's machine", async () => {
    const project = remoteProject();
    await project.worker();
    const text = Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString("hex");
    const code = `const parts = Array.from({ length: 1_250_000 }, () => Math.random().toString(16).slice(2, 10).padEnd(8));
      await pi.write("big.txt", parts.join("")); return (await pi.read("big.txt")) + π.text.length`;
    const id = await project.submit(code, { payloads: { text: text.repeat(84) } });
    const { value, text: shown } = await project.wait(id);
    expect(value === `${project.read("big.txt")}10080000`).toBe(true);
    const saved = /\/\S+\.txt/.exec(shown)[0];
    expect(saved.startsWith(project.home)).toBe(true);
    expect(readFileSync(saved, "utf8") === value).toBe(true);
  });
});
