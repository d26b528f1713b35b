import { expect, it } from "vitest";
import { defineAction, Type } from "../../../dist/index.js";
import { echoProject, inProcessProject, program, reportResults } from "../../support/agents.js";
import { tempProject } from "../../support/project.js";

function answer(task) {
  if (task.includes("break")) throw new Error("It broke.");
  return task.includes("count") ? '{"n": 0}' : `<${task}>`;
}

it.each(["quickjs", "native"])("agent gives the text or the value, and throws on failure, in %s", async (runtime) => {
  const project = echoProject({}, { answer, config: { executor: { runtime } } });
  const outcome = await project.exec(`
    const schema = { type: "object", properties: { n: { type: "number" } } };
    const text = await agent("hi", { label: "greeter" });
    const { n } = await agent("count", { schema });
    const typed = await workflow.agent<{ n: number }>({ task: "count", schema });
    const failure = await agent("break").catch((error) => [error.code, error.status, error.message]);
    return [text.trim(), n, typed.n, failure];`);
  expect(outcome.value, outcome.text).toEqual([
    "<hi>",
    0,
    0,
    ["agent_failed", "failed", expect.stringContaining("It broke.")],
  ]);
  expect(project.launches[0].name).toBe("greeter");
});

it("log logs text anywhere, and a number where its result is not used", async () => {
  const code = 'log("one", 3); log(3 + 4); [58].forEach((n) => log(n)); await parallel(["s"], (s) => log(s));';
  const guarded = "await Promise.reject(1).catch((error) => log(error)); Date.now() > 0 && log(2);";
  expect((await tempProject().exec(`${code} ${guarded} workflow.log(9)`)).logs).toEqual([
    "one 3",
    "7",
    "58",
    "s",
    "1",
    "2",
    "9",
  ]);
});

it("asks once for each child, and obeys a denial of agents.run", async () => {
  const asked = [];
  const approve = ({ ref }) => asked.push(ref) && "once";
  const code = 'await agent("a"); return (await council.run({ task: "b", roles: ["x"] })).status';
  expect((await echoProject({}, { allow: [], approve }).exec(code)).value).toBe("completed");
  expect(asked).toEqual(["agents.run", "agents.run", "agents.run"]);
  const denying = echoProject({}, { config: { approvals: { refs: { "agents.run": "deny" } } } });
  expect((await denying.exec(code)).error.code).toBe("denied");
  expect(denying.launches).toEqual([]);
});

it("a council merges its members' answers, lists them, or gives the member that failed", async () => {
  const project = echoProject({}, { answer });
  const { value, text } = await project.exec(`
    const merged = await council.run({ task: "Ship {it}?", roles: ["critic", "fan"], thinking: "low" });
    const listed = await council.run({ task: "t", roles: ["a", "break"], synthesize: false });
    const failed = await council.run("t", { roles: ["a", "break"] });
    const untyped = await council.run(JSON.parse('{"task": "t", "roles": ["a"]}'));
    return [merged.text, listed.map((one) => one.status), failed.name, failed.status, untyped.name];`);
  expect(value, text).toEqual([
    expect.stringMatching(/Ship \{it\}\?.*## critic\n\n<.*critic.*## fan\n\n<.*fan/s),
    ["completed", "failed"],
    "break",
    "failed",
    "council",
  ]);
  expect(project.launches).toHaveLength(9);
  expect(project.launches.slice(0, 3).map(({ thinking }) => thinking)).toEqual(["low", "low", "low"]);
});

it("a resumed run replays the children, and shows its phases again", async () => {
  const project = echoProject();
  const code = `phase("One");
    const texts = await pipeline(["a", "b"], (task) => agent(task), (text) => agent(text));
    await council.run({ task: "t", roles: ["x", "y"] });`;
  const first = await project.exec(`${code} throw new Error("late");`);
  const events = [];
  const onEvent = (event) => event.update && events.push(event.update);
  const second = await project.exec(`${code} return texts;`, { resume: first.runId }, { onEvent });
  expect(second.value, second.text).toEqual(["<<a>>", "<<b>>"]);
  expect(project.launches).toHaveLength(7);
  expect(events).toEqual([{ kind: "phase", name: "One", index: 0 }]);
});

it("gives a child with few tools the helpers, and no more rights through them", async () => {
  const code = 'await phase("In"); return agent("deeper").catch((error) => error.message)';
  const project = await inProcessProject({ top: [program(code), reportResults] });
  const { value } = await project.exec('return agent("top", { tools: ["read", "fabric_exec"] })');
  expect(value).toContain("not started with `recursive`");
});

it.each(["workflow", "council", "log", "agent", "phase", "budget", "parallel", "pipeline"])(
  "a user's provider named %s takes that name",
  async (name) => {
    const total = defineAction({ description: "Own.", risk: "read", input: Type.Object({}), run: () => "own" });
    const project = tempProject({}, { providers: [{ name, description: "Own.", actions: { total, run: total } }] });
    expect((await project.exec(`return [await ${name}.total(), await ${name}.run()]`)).value).toEqual(["own", "own"]);
  },
);
