// What becomes of children that fail, or that outlive the program or the process that knew them.
import { expect, it } from "vitest";
import { agentProject, call, echoProject, HANG, userTexts } from "../../support/agents.js";
import { PATIENT } from "../../support/bank.js";
import { describeWithPi } from "../../support/pi.js";
import { isAlive } from "../../support/project.js";

/** The child with the task "flaky" fails that many times. */
function flakyProject(failures) {
  const project = echoProject(
    {},
    {
      answer(task) {
        if (task.startsWith("flaky") && failures-- > 0) throw new Error("overloaded");
        return "fine";
      },
    },
  );
  return Object.assign(project, { tasks: () => project.launches.map(({ task }) => task.split("\n")[0]) });
}

it.each([
  ["Promise.all", 'await Promise.all(["flaky", "a"].map((task) => agents.run(task)))'],
  ["a group", '(await agents.parallel([{ task: "flaky" }, { task: "a" }])).results'],
  ["a chain", '(await agents.chain([{ task: "a" }, { task: "flaky" }])).results'],
])("runs a failed child of %s again on resume, and no other", async (_, results) => {
  const project = flakyProject(2);
  let outcome = await project.exec(`if ((${results}).some(({ error }) => error)) throw 1; return "all done"`);
  for (const _ of [1, 2]) outcome = await project.exec(undefined, { resume: outcome.runId });
  expect(outcome.value).toBe("all done");
  expect(project.tasks().sort()).toEqual(["a", "flaky", "flaky", "flaky"]);
});

it("replays the rest of a large group while its failed child runs again", async () => {
  const project = flakyProject(1);
  const tasks = '["flaky", ...Array(200).keys()].map((n) => ({ task: String(n) }))';
  const { runId: resume } = await project.exec(`if ((await agents.parallel(${tasks})).error) throw 1`);
  expect((await project.exec(undefined, { resume })).status).toBe("completed");
  expect(project.tasks().slice(201)).toEqual(["flaky"]);
});

it("replays what followed a child that fails again", async () => {
  const project = flakyProject(2);
  const { runId: resume } = await project.exec('await agents.run("flaky"); await agents.run("a"); throw 1');
  await project.exec(undefined, { resume });
  expect(project.tasks()).toEqual(["flaky", "a", "flaky"]);
});

it("records a call whose child failed as failed, and still gives its result", async () => {
  const { value, calls, notes } = await flakyProject(3).exec(`
    const { id } = await agents.spawn("flaky");
    return [await agents.wait(id), await agents.run("flaky"), await agents.chain([{ task: "flaky" }]), await agents.status(id)]
      .map(({ status }) => status);`);
  expect([value, notes]).toEqual([Array(4).fill("failed"), []]);
  expect(calls.map(({ ref, outcome, error }) => [ref, outcome, error?.message.includes("overloaded")])).toEqual([
    ["agents.spawn", "succeeded", undefined],
    ["agents.wait", "failed", true],
    ["agents.run", "failed", true],
    ["agents.chain", "failed", true],
    ["agents.run", "failed", true],
    ["agents.status", "succeeded", undefined],
  ]);
});

it("leaves no call saying that its child is running", async () => {
  const last = new Map();
  const onEvent = ({ type, call, message }) => type === "call_progress" && last.set(call.ref, message);
  const project = echoProject({}, { answer: () => new Promise(() => {}) });
  // A wait whose time is up before it has begun shows no progress at all.
  await project.exec('await agents.wait((await agents.spawn("dig")).id, { timeoutMs: 1000 })', {}, { onEvent });
  expect([...last.values()]).toEqual(Array(2).fill("dig · left to work in the background"));
});

describeWithPi("a child of another process", () => {
  const hang = [call("bash", { command: "echo $$ > pid; sleep 300" })];

  it.each([
    ["runs stop", (runId) => ["runs", "stop", runId]],
    ["agents.stop", (_, id) => ["run", "-e", `return (await agents.stop("${id}")).status`]],
  ])("is ended by %s after its detached run has completed, and can go on", async (_, command) => {
    const project = await agentProject({ hang });
    const code = 'return (await agents.spawn("hang")).id';
    const runId = (await project.cli(["run", "--background", "--allow", "agent,execute", "-e", code])).stdout.trim();
    const { status, value: id } = await (await project.fabric()).runs.wait(runId);
    expect(status).toBe("completed");
    await expect.poll(() => project.read("pid"), PATIENT).toMatch(/\d/);
    expect(await project.cli(command(runId, id))).toMatchObject({ code: 0, stdout: expect.stringMatching(/stopped/i) });
    await expect.poll(() => isAlive(Number(project.read("pid"))), PATIENT).toBe(false);
    await project.agents.followUp({ id, message: "again" });
    expect(await project.agents.wait({ id })).toMatchObject({ status: "completed", text: "heard: again" });
  });

  it("is seen as it is now by the process that first ran it", async () => {
    const project = await agentProject();
    const { id } = await project.agents.run({ task: "one" });
    await project.cli(["run", "--allow", "agent", "-e", `await agents.followUp("${id}", "two")`]);
    expect(await project.agents.status({ id })).toMatchObject({ text: "heard: two", turns: 2 });
  });
});

describeWithPi("an interrupted Pi child", () => {
  it("reads the steering that it had not got to, once, before the next message", async () => {
    const project = await agentProject({ go: [HANG] });
    const { id } = await project.agents.spawn({ task: "go" });
    await expect.poll(() => project.requests.length, PATIENT).toBe(1);
    await project.agents.steer({ id, message: "/careful" });
    await project.agents.interrupt({ id, message: "instead" });
    expect(await project.agents.wait({ id })).toMatchObject({ status: "completed" });
    expect(userTexts(project.requests.at(-1))).toEqual(["go", "/careful\n\ninstead"]);
  });

  it("does not go on with its steering when it is given no message", async () => {
    const project = await agentProject({ go: [HANG] });
    const { id } = await project.agents.spawn({ task: "go" });
    await expect.poll(() => project.requests.length, PATIENT).toBe(1);
    await project.agents.steer({ id, message: "left" });
    await project.agents.interrupt({ id });
    expect(await project.agents.wait({ id })).toMatchObject({ status: "stopped" });
    expect(project.requests).toHaveLength(1);
  });
});
