import { expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";

const FILES = Object.fromEntries(["a", "b", "c"].map((name) => [`.pi/agents/${name}.md`, `You are ${name}.`]));
const failing = (task) => (task.startsWith("fail") ? Promise.reject(new Error("It broke.")) : `<${task}>`);
const team = (options) => echoProject(FILES, { answer: failing, ...options });
const tasksOf = (project) => project.launches.map(({ task }) => task);

it("fills placeholders in once, and appends the previous output where there is none", async () => {
  const { final, results, status } = await team().agents.chain({
    input: "{previous} $& {x}",
    steps: [
      ["a", "1 {input} {json}"],
      { parallel: [["b", "2"], { agent: "c", task: "3 {input}", name: "third" }], as: "x" },
      { agent: "a", task: "4 {input}" },
      ["b", "{x}|{previous}"],
    ],
  });
  const one = "<1 {previous} $& {x} {json}>";
  expect([status, results.map(({ name }) => name)]).toEqual(["completed", ["a", "b", "third", "a", "b"]]);
  expect(final).toBe(`<## 1. b\n\n<2\n\n${one}>\n\n## 2. third\n\n<3 {previous} $& {x}>|<4 {previous} $& {x}>>`);
});

it.each([
  ["c", "Merge these results into one answer.\n\n"],
  [["c", "Sum up."], "Sum up.\n\n"],
  [{ agent: "c", task: "All: {previous}" }, "All: "],
])("synthesizes with %j", async (synthesize, lead) => {
  const tasks = [["a", "{input}"], { agent: "b", task: "2" }];
  expect(await team().agents.parallel({ tasks, synthesize })).toMatchObject({
    final: `<${lead}## 1. a\n\n<{input}>\n\n## 2. b\n\n<2>>`,
    results: [{ agent: "a" }, { agent: "b" }],
    synthesis: { agent: "c" },
  });
});

it("lets a failed step's siblings finish, then stops and keeps the results", async () => {
  const project = team();
  const steps = [
    ["a", "1"],
    {
      parallel: [
        ["b", "fail"],
        ["c", "3"],
      ],
    },
    ["a", "never"],
  ];
  const { results, ...rest } = await project.agents.chain({ steps, synthesize: "a" });
  expect(results.map(({ status }) => status)).toEqual(["completed", "failed", "completed"]);
  expect(rest).toEqual({ status: "failed", error: "steps.1.parallel.0 (b) ended as failed: It broke." });
  expect(project.launches).toHaveLength(3);
});

it.each([
  [
    {
      steps: [
        ["a", "1"],
        ["nobody", "2"],
      ],
    },
    'No agent is named "nobody"',
  ],
  [{ steps: [["a", "1"]], synthesize: "nobody" }, 'No agent is named "nobody"'],
  [
    {
      steps: [
        ["a", "1"],
        ["b", "{input}"],
      ],
    },
    "steps.1.task uses {input}, but `input` is not given",
  ],
  [{ steps: [["a", "{x}"], { task: "2", as: "x" }] }, "that step has not run by then"],
  [{ steps: [{ task: "1", as: "previous" }] }, '"previous" is taken'],
  [{ steps: [{ parallel: [["a", "1"]], readOnly: true }] }, "steps.0.readOnly belongs in one of the group's steps"],
])("refuses %j before the first launch", async (chain, complaint) => {
  const project = team();
  await expect(project.agents.chain(chain)).rejects.toThrow(complaint);
  expect(project.launches).toEqual([]);
});

it("types its steps for programs, and repairs their spelling", async () => {
  const project = team();
  const { value } = await project.exec(`const tasks = ["a", "b"].map((name) => [name, "1"]);
    const merged = await agents.parallel(tasks, { synthesize: { agent: "c", task: "{previous}", readOnly: true } });
    return merged.results.map(({ text }) => text)`);
  expect(value).toEqual(["<1>", "<1>"]);
  expect(await project.exec(`return agents.chain([{ parallel: [{ agent: "a", tools: 1 }] }])`)).toMatchObject({
    status: "rejected",
  });
  expect((await project.agents.parallel({ tasks: [{ agent_name: "a", prompt: "2" }] })).results).toMatchObject([
    { text: "<2>" },
  ]);
});

it("asks once for each child, and counts each against the budget", async () => {
  const asked = [];
  const project = team({ allow: [], approve: ({ ref, args }) => asked.push([ref, args.agent]) && "once" });
  const { value } = await project.exec(`return agents.chain([["a", "1"], ["b", "2"]])`, { agentBudget: 1 });
  expect(asked).toEqual([
    ["agents.run", "a"],
    ["agents.run", "b"],
  ]);
  expect(value).toMatchObject({
    status: "failed",
    error: expect.stringContaining("agentBudget"),
    results: [{ text: "<1>" }, { id: "" }],
  });
  await expect(team({ allow: [] }).agents.parallel({ tasks: [["a", "1"]] })).rejects.toThrow("--allow agent");
});

it("stops its children when it is cancelled, and is resumed without its finished steps", async () => {
  let hangs = true;
  const project = team({ answer: (task) => (hangs && task.startsWith("2") ? new Promise(() => {}) : `<${task}>`) });
  const code = `await agents.define({ name: "d" }); return (await agents.chain([["a", "1"], ["d", "2"], ["d", "3"]])).final`;
  const cancel = new AbortController();
  const running = project.exec(code, {}, { signal: cancel.signal });
  await expect.poll(() => project.launches.length, { timeout: 15_000 }).toBe(2);
  cancel.abort();
  const { runId } = await running;
  expect(await project.agents.list()).toMatchObject([{ status: "completed" }, { status: "stopped" }]);

  hangs = false;
  const later = await project.open();
  const doubt = await later.exec({ resume: runId });
  expect(doubt.error).toMatchObject({ code: "indeterminate" });
  const done = await later.exec({ resume: doubt.runId });
  expect(done.value).toBe("<3\n\n<2\n\n<1>>>");
  const changed = await later.exec({ code: code.replace('"3"', '"4"'), resume: done.runId });
  expect(changed.value).toBe("<4\n\n<2\n\n<1>>>");
  expect(tasksOf(project).map((task) => task[0])).toEqual(["1", "2", "2", "3", "4"]);
});

it("runs a large group without a process warning", async () => {
  const warnings = [];
  const note = (warning) => warnings.push(warning);
  process.on("warning", note);
  const { results } = await team().agents.parallel({ tasks: Array.from({ length: 40 }, () => ["a", "1"]) });
  process.off("warning", note);
  expect([results.length, warnings]).toEqual([40, []]);
});

it("keeps to maxConcurrent, and to the order of its tasks", async () => {
  let [working, most] = [0, 0];
  const answer = async (task) => {
    most = Math.max(most, ++working);
    await new Promise((resolve) => setTimeout(resolve, 30));
    working--;
    return task;
  };
  const project = team({ answer, config: { agents: { maxConcurrent: 2 } } });
  const { results, final } = await project.agents.parallel({ tasks: [..."12345"].map((task) => ["a", task]) });
  expect([results.map(({ text }) => text).join(""), final]).toEqual([
    "12345",
    expect.stringMatching(/^## 1. a\n\n1.*5$/s),
  ]);
  expect(most).toBeLessThanOrEqual(2);
});

it.each([
  ["Answer {input}", "Answer why\n\n## 1. a\n\n<one why>"],
  ["Answer {input} from {previous}", "Answer why from <one why>"],
])("gives the outputs to a synthesis with the task %j", async (task, sent) => {
  const project = echoProject();
  await project.agents.chain({ input: "why", steps: [{ name: "a", task: "one {input}" }], synthesize: { task } });
  expect(project.launches.at(-1).task).toBe(sent);
});
