import { describe, expect, it } from "vitest";
import { PATIENT } from "../../support/bank.js";
import { tempProject } from "../../support/project.js";
import { jobRunner, post } from "./job-runner.mjs";
import { startHost, startScript } from "./support.js";

const TASK = { task: "count", runner: "jobs" };

/** `change` gets the runner, and gives the members to replace. */
async function hostedProject(change = () => ({})) {
  const url = await startScript("job-service.mjs").line;
  const runner = jobRunner(url);
  const project = tempProject({}, { allow: ["agent"], agents: { runners: [{ ...runner, ...change(runner) }] } });
  const service = (verb, input) => post(url, verb, input);
  const calls = async (id) => (await service("job", { id }))?.calls;
  const started = (id) => expect.poll(() => calls(id), PATIENT).toContain("start");
  const agents = async (name, args) => (await project.fabric()).call(`agents.${name}`, args);
  return Object.assign(project, {
    service,
    calls,
    agents,
    host: (code) => startHost(project, code, url),
    settle: (id, text = "done") => service("set", { id, state: "settled", text }),
    async spawn(more = {}) {
      const { id } = await agents("spawn", { ...TASK, ...more });
      await started(id);
      return id;
    },
    /** Gives a run whose host was killed. */
    async orphan() {
      const host = project.host(`return (await agents.spawn(${JSON.stringify(TASK)})).id`);
      const id = await host.value;
      await started(id);
      await host.kill();
      return id;
    },
  });
}

describe("a hosted run", () => {
  it("gets its messages in order while it works, and ends with one answer", async () => {
    const { agents, spawn, calls, settle, service } = await hostedProject();
    const id = await spawn({ schema: { type: "array" } });
    await agents("steer", { id, message: "left" });
    const { messageId } = await agents("followUp", { id, message: "then right" });
    await expect.poll(() => calls(id), PATIENT).toEqual(["start", "steer left", "followUp then right"]);
    await settle(id, "[1]");
    const report = await agents("wait", { id });
    expect([report.status, report.value, report.outcome]).toEqual(["completed", [1], undefined]);
    expect(await service("job", { id })).toMatchObject({ task: "count", calls: { length: 3 } });
    expect(await agents("receipt", { messageId })).toMatchObject({ state: "delivered" });
    await expect(agents("followUp", { id, message: "more" })).rejects.toMatchObject({ code: "unsupported" });
  });

  it("does not count a refused message as delivered, and takes no correction", async () => {
    const { agents, spawn, settle, service } = await hostedProject();
    const id = await spawn({ schema: { type: "array" } });
    await service("refuse", { verb: "steer" });
    const { messageId } = await agents("steer", { id, message: "left" });
    await settle(id, "1");
    expect((await agents("wait", { id })).error).toMatch(/^Its answer does not fit `schema`: /);
    expect(await agents("receipt", { messageId })).toMatchObject({ state: "undelivered" });
    expect((await agents("log", { id })).text).toContain("[steer was not delivered] The service refused steer.");
  });

  it("sleeps and wakes", async () => {
    const { agents, spawn, settle } = await hostedProject();
    const id = await spawn();
    for (const name of ["sleep", "wake"]) {
      expect(await agents(name, { id })).toEqual({ id, requested: true });
      const expected = { status: "running", sleeping: name === "sleep" };
      await expect.poll(() => agents("status", { id }), PATIENT).toMatchObject(expected);
    }
    await settle(id);
    expect((await agents("wait", { id })).sleeping).toBeUndefined();
    await expect(agents("sleep", { id })).rejects.toMatchObject({ code: "agent_ended" });
    await expect(agents("wake", { id: "nobody" })).rejects.toMatchObject({ code: "unknown_agent" });
  });

  it("refuses what its runner has no method for", async () => {
    const { agents, spawn } = await hostedProject(() => ({ steer: undefined, followUp: undefined, wake: undefined }));
    const id = await spawn();
    for (const name of ["steer", "followUp", "interrupt", "sleep", "wake"]) {
      const args = /steer|followUp/.test(name) ? { id, message: "x" } : { id };
      await expect(agents(name, args)).rejects.toMatchObject({ code: "unsupported" });
    }
  });

  it.each([
    [false, undefined, "cancelled"],
    [true, "indeterminate", "running"],
  ])("is stopped in its service (refused: %s)", async (isRefused, outcome, state) => {
    const { agents, spawn, service } = await hostedProject();
    const id = await spawn();
    await service("refuse", { verb: "stop", isRefused });
    await agents("stop", { id });
    const report = await agents("status", { id });
    expect([report.status, report.outcome]).toEqual(["stopped", outcome]);
    expect(await service("job", { id })).toMatchObject({ state });
  });

  it("is stopped only after a start that is under way", async () => {
    let release: () => void;
    const project = await hostedProject(({ start }) => ({
      start: (...args) => new Promise<void>((resolve) => (release = resolve)).then(() => start(...args)),
    }));
    const { id } = await project.agents("spawn", TASK);
    await expect.poll(() => release, PATIENT).toBeDefined();
    const closing = (await project.fabric()).close();
    await project.service("job", { id });
    release();
    await closing;
    expect(await project.calls(id)).toEqual(["start", "stop"]);
  });

  it.each([
    ["x".repeat(8191), "The runner's locator has 8,193 bytes, and the limit is 8,192."],
    [undefined, '`prepare` of the runner "jobs" must give a JSON locator.'],
  ])("is not started with an unusable locator (%#)", async (locator, error) => {
    const { agents, calls } = await hostedProject(() => ({ prepare: () => locator }));
    const report = await agents("run", TASK);
    expect([report.status, report.error, await calls(report.id)]).toEqual(["failed", error, undefined]);
  });

  it("fails when its service loses it", async () => {
    const { agents, spawn, service } = await hostedProject();
    const id = await spawn();
    await service("set", { id, state: "interrupted" });
    expect(await agents("wait", { id })).toMatchObject({ status: "failed", outcome: "indeterminate" });
  });
});

describe("a hosted run whose host was killed", () => {
  it("is attached to by exactly one of several Fabrics, and all get its result", async () => {
    const { orphan, host, agents, calls, settle } = await hostedProject();
    const id = await orphan();
    const hosts = [1, 2].map(() => host(`return (await agents.status("${id}")).status`).value);
    const own = [1, 2].map(async () => (await agents("status", { id })).status);
    expect(await Promise.all([...hosts, ...own])).toEqual(Array(4).fill("running"));
    await settle(id);
    expect(await agents("wait", { id })).toMatchObject({ status: "completed", text: "done" });
    expect(await calls(id)).toEqual(["start", "attach"]);
  });

  it.each([
    ["settled", "completed", undefined],
    ["sleeping", "running", undefined],
    ["cancelled", "stopped", undefined],
    ["interrupted", "failed", "indeterminate"],
    ["unknown", "failed", "indeterminate"],
  ])("and is %s has the status %s at once, and is not started again", async (state, status, outcome) => {
    const { orphan, agents, service, calls } = await hostedProject();
    const id = await orphan();
    await service("set", { id, state, text: "done" });
    for (const _ of [1, 2]) {
      const report = await agents("status", { id });
      expect([report.status, report.outcome, report.sleeping]).toEqual([
        status,
        outcome,
        state === "sleeping" || undefined,
      ]);
    }
    expect((await calls(id)).filter((call) => call === "start")).toHaveLength(1);
  });

  it("outlives a Fabric without its runner, and one that only looks, until it is stopped", async () => {
    const { orphan, open, agents, calls } = await hostedProject();
    const id = await orphan();
    expect(await (await open({ agents: {} })).call("agents.status", { id })).toMatchObject({
      outcome: "indeterminate",
      error: expect.stringContaining('has the runner "jobs"'),
    });
    const looking = await open();
    await looking.call("agents.status", { id });
    await looking.close();
    expect(await agents("stop", { id })).toMatchObject({ status: "stopped" });
    expect(await calls(id)).toEqual(["start", "attach", "attach", "stop"]);
  });

  it("waits for a service that cannot be reached", async () => {
    const { orphan, agents, service, settle } = await hostedProject(({ attach }) => ({
      attach: (...args) => attach(...args).finally(() => service("refuse", { verb: "attach", isRefused: false })),
    }));
    const id = await orphan();
    await settle(id);
    await service("refuse", { verb: "attach" });
    expect(await agents("wait", { id })).toMatchObject({ status: "completed", text: "done" });
  });

  it("is waited for again by its resumed program", async () => {
    const project = await hostedProject();
    const host = project.host(`return (await agents.wait((await agents.spawn(${JSON.stringify(TASK)})).id)).text`);
    await host.value;
    const [{ id }] = await project.agents("list", { scope: "workspace" });
    await expect.poll(() => project.calls(id), PATIENT).toEqual(["start"]);
    await host.kill();
    await project.settle(id);
    const { id: resume } = (await (await project.fabric()).runs.list()).find(({ status }) => status !== "completed");
    expect(await project.exec(undefined, { resume })).toMatchObject({ value: "done" });
    expect(await project.calls(id)).toEqual(["start", "attach"]);
  });
});
