import { expect, it } from "vitest";
import { actorProject } from "../../support/actors.js";
import {
  agentProject,
  call,
  echoProject,
  HANG,
  inProcessProject,
  program,
  reportResults,
} from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { withHosts } from "../durable/support.js";

/** Each answer costs 100 tokens that count, and more that are cached. */
function answer(task, launch) {
  launch.spent({ input: 60, output: 40, cacheRead: 1000, cacheWrite: 1000 });
  return task;
}
const USED_UP = expect.stringContaining("tokenBudget");
const attempt = (code) => `await ${code}.then(() => "started", (error) => error.message)`;

it.each(["quickjs", "native"])("counts input and output, and refuses every launch after, in %s", async (runtime) => {
  const project = echoProject({}, { answer, config: { executor: { runtime } } });
  const launches = [
    'agent("x")',
    'agents.run("x")',
    'agents.spawn("x")',
    'rlm.query("x")',
    'agents.followUp(first.id, "x")',
    'agents.parallel([{ task: "x" }])',
    'council.run({ task: "x", roles: ["a"] })',
    'agents.create({ name: "a", instructions: "x" })',
  ];
  const { value, text } = await project.exec(
    `const first = await agents.run("a");
    const seen = [budget.spent(), budget.remaining()];
    await agents.followUp(first.id, "b");
    await agents.wait(first.id);
    await agents.status(first.id);
    return [seen, budget.spent(), budget.remaining(), [${launches.map(attempt)}]];`,
    { tokenBudget: 150 },
  );
  expect(value, text).toEqual([[100, 50], 200, 0, launches.map(() => USED_UP)]);
  expect(project.launches).toHaveLength(2);
});

it("does not start the children that were queued when it ran out", async () => {
  const project = echoProject({}, { answer, config: { agents: { maxConcurrent: 1 } } });
  const code = 'return parallel([..."abcde"], (task) => agent(task).catch((error) => error.code))';
  const { value } = await project.exec(code, { tokenBudget: 200 });
  expect(value).toEqual(["a", "b", "limit_exceeded", "limit_exceeded", "limit_exceeded"]);
  expect(project.launches).toHaveLength(2);
});

it("counts only a run's own share of a child", async () => {
  const project = echoProject({}, { answer });
  const { id } = await project.agents.run({ task: "a" });
  const code = `await agents.wait("${id}"); const before = budget.spent();
    await agents.followUp("${id}", "b"); await agents.wait("${id}"); return [before, budget.spent()];`;
  expect((await project.exec(code)).value).toEqual([0, 100]);
});

it("is not renewed by a resume, even in another Fabric and for a child that was never awaited", async () => {
  const project = echoProject({}, { answer });
  const code = 'await agent("a"); const seen = budget.spent(); await agents.spawn("b");';
  const first = await project.exec(`${code} throw new Error("late");`, { tokenBudget: 200 });
  await (await project.fabric()).children.settled();
  const second = await (await project.open()).exec({
    code: `${code} return [seen, ${attempt('agent("c")')}, budget.spent()];`,
    resume: first.runId,
    tokenBudget: 200,
  });
  expect(second.value, second.text).toEqual([100, USED_UP, 200]);
  expect(project.launches).toHaveLength(2);
});

const DELEGATING = { top: [program(`return [${attempt('agent("one")')}, ${attempt('agent("two")')}]`), reportResults] };

it("holds for descendants, and counts them", async () => {
  const project = await inProcessProject(DELEGATING);
  const code = 'return [await agent("top", { recursive: true }), budget.spent()]';
  const { value } = await project.exec(code, { tokenBudget: 2000 });
  expect(value).toEqual([expect.stringMatching(/started.*tokenBudget of 2000/s), 4500]);
});

it("lets a child at work go on and be steered, and refuses it a follow-up", async () => {
  const project = await inProcessProject({ top: [call("ls", {}), HANG] });
  const { value, text } = await project.exec(
    `const { id } = await agents.spawn("top");
    while (budget.remaining() > 0) await agents.wait(id, { timeoutMs: 20 });
    return [${attempt('agents.followUp(id, "x")')}, (await agents.steer(id, "Wrap up.")).status];`,
    { tokenBudget: 1 },
  );
  expect(value, text).toEqual([USED_UP, "running"]);
});

it("refuses a follow-up to a child that is at work in another Fabric", async () => {
  const project = await inProcessProject({ busy: [HANG], quick: [{ text: "Done." }] });
  const { id } = await project.agents.spawn({ task: "busy" });
  const code = `await agent("quick"); return ${attempt(`agents.followUp("${id}", "x")`)};`;
  const { value, text } = await (await project.open()).exec({ code, tokenBudget: 1 });
  expect(value, text).toEqual(USED_UP);
});

it("counts and refuses messages to an actor", async () => {
  const project = actorProject();
  const { value, text } = await project.exec(
    `await agents.create({ name: "a", instructions: "Help." });
    await agents.tell("a", "one");
    await agents.ask("a", "two");
    return [${attempt('agents.ask("a", "x")')}, ${attempt('agents.tell("a", "x")')}, budget.spent()];`,
    { tokenBudget: 15 },
  );
  expect(value, text).toEqual([USED_UP, USED_UP, 20]);
  expect(project.heard).toHaveLength(2);
});

it("refuses an event that would wake an actor, and no other", async () => {
  const project = actorProject();
  const events = ['{ topic: "t" }', '{ topic: "other", to: "a" }', '{ topic: "other" }'];
  const { value, text } = await project.exec(
    `await agents.create({ name: "a", instructions: "Help.", topics: ["t"] });
    await agents.ask("a", "one");
    return [${events.map((event) => attempt(`mesh.publish(${event})`))}, (await mesh.read()).length];`,
    { tokenBudget: 5 },
  );
  expect(value, text).toEqual([USED_UP, USED_UP, "started", 1]);
});

describeWithPi("tokenBudget", () => {
  it("holds for a durable child's descendants, and counts that child", async () => {
    const project = await withHosts(await agentProject(DELEGATING));
    const code = `const { id } = await agents.spawn({ task: "top", recursive: true, residency: "durable" });
      return [(await agents.wait(id)).text, budget.spent(), ${attempt('agent("x")')}];`;
    const { value, text } = await project.exec(code, { tokenBudget: 2000 });
    expect(value, text).toEqual([expect.stringMatching(/started.*tokenBudget/s), 4500, USED_UP]);
  });
});
