import { expect, test, vi } from "vitest";
import { inProcessProject, program } from "../../support/agents.js";
import { tempProject } from "../../support/project.js";

const FOREVER = "await new Promise((resolve) => setTimeout(resolve, 600_000))";
const eventually = (check) => vi.waitFor(check, { timeout: 20_000 });
const statuses = async (fabric) => (await fabric.runs.list(100)).map(({ status }) => status).sort();

test("1,000 runs start at once, are joined by handle or id, and post nothing", { timeout: 180_000 }, async () => {
  const project = tempProject({}, { onResultWaiting() {} });
  const outcome = await project.exec(`
    const handles = await Promise.all(Array.from({ length: 1000 }, (_, n) =>
      runs.start({ code: "return Number(π.n)", payloads: { n: String(n) } })));
    const reports = await Promise.all(handles.map((handle, n) => (n % 2 ? runs.wait(handle) : runs.wait(handle.id))));
    return reports.reduce((sum, { value }) => sum + value, 0);`);
  expect(outcome, outcome.text).toMatchObject({ value: 499_500, conflicts: [] });
  expect((await project.fabric()).takeResults()).toEqual([]);
});

test("a result that nobody takes arrives once its starter has ended", async () => {
  const events = [];
  const code = 'await runs.start("return 41 + 1"); await runs.wait(await runs.start("return 1"))';
  await tempProject().exec(code, {}, { onEvent: (event) => events.push(event) });
  const results = () => events.filter(({ type }) => type === "background_result");
  await eventually(() => expect(results().map(({ outcome }) => outcome.value)).toEqual([42]));
});

test("a refused program rejects the call with the check's message", async () => {
  const { error } = await tempProject().exec("await runs.start(π.code)", { payloads: { code: "await pi.raed('a')" } });
  expect(error.message).toContain("raed");
});

test("a resume starts no run twice, and stopping it stops the earlier ones", async () => {
  const project = tempProject();
  const start = `const { id } = await runs.start(${JSON.stringify(FOREVER)});`;
  const first = await project.exec(`${start} throw new Error(id)`);
  const second = await project.exec(`await pi.write("new", ""); ${start} return id`, { resume: first.runId });
  expect(first.error.message).toContain(second.value);
  await (await project.fabric()).runs.stop(second.runId);
  expect(await statuses(await project.fabric())).toEqual(["cancelled", "completed", "failed"]);
});

test("a program that starts itself fails at the limit of depth", async () => {
  const self = `const { error } = await runs.wait(await runs.start({ code: π.self, payloads: { self: π.self } }));
    throw new Error(error?.message);`;
  const project = tempProject();
  expect((await project.exec(self, { payloads: { self } })).error.message).toContain("at most 4 deep");
  expect(await statuses(await project.fabric())).toHaveLength(5);
});

test.each(["agentBudget", "tokenBudget"])("a started run gets no part of the %s", async (budget) => {
  const payloads = { code: 'await agents.run({ task: "x", runner: "stub" })' };
  const runners = [{ name: "stub", capabilities: [], start: () => Promise.reject(new Error("It was started.")) }];
  const project = tempProject({}, { allow: ["agent"], agents: { runners } });
  const code = "return (await runs.wait(await runs.start(π.code))).error";
  expect((await project.exec(code, { payloads, [budget]: 5 })).value.message).toContain("agentBudget of 0");
});

test.each(["this Fabric", "another process", "a signal"])("a stop by %s reaches every level", async (how) => {
  const project = tempProject({}, { onResultWaiting() {} });
  const fabric = await project.fabric();
  const payloads = { middle: `await runs.start(${JSON.stringify(FOREVER)})`, forever: FOREVER };
  const code = `await runs.wait(await runs.start(π.middle)); await runs.start(π.forever); ${FOREVER}`;
  const cancel = new AbortController();
  let id: string;
  void project.exec(code, { payloads }, { signal: cancel.signal, onEvent: (event) => (id ??= event.runId) });
  await eventually(async () => expect(await fabric.runs.startedBy(id)).toHaveLength(2));
  if (how === "a signal") cancel.abort();
  else await (how === "this Fabric" ? fabric.runs.stop(id) : project.cli(["runs", "stop", id]));
  await eventually(async () =>
    expect(await statuses(fabric)).toEqual(["cancelled", "cancelled", "cancelled", "completed"]),
  );
});

test("a started run has its starter's principal, and ends with it", async () => {
  const project = tempProject();
  const end = new AbortController();
  const restrict = ({ ref }) => (ref === "pi.write" ? { deny: "it only reads" } : {});
  const caller = { id: "a", name: "a", cwd: project.cwd, conversation: {}, signal: end.signal, restrict };
  const code = "await runs.start(π.forever); return (await runs.wait(await runs.start(π.write))).error";
  const payloads = { forever: FOREVER, write: 'await pi.write("a", "")' };
  expect((await project.exec(code, { payloads }, { caller })).value.message).toContain("it only reads");
  end.abort();
  const fabric = await project.fabric();
  await fabric.startedRuns.settled();
  expect(await statuses(fabric)).toEqual(["cancelled", "completed", "failed"]);
  expect(fabric.takeResults()).toEqual([]);
});

test.each([[[]], [["--background"]]])("the CLI with %j waits for started runs", async (flags) => {
  const late = 'await new Promise((resolve) => setTimeout(resolve, 300)); await pi.write("done", "yes")';
  const project = tempProject({ "main.ts": `await runs.start(${JSON.stringify(late)})` });
  expect((await project.cli(["run", ...flags, "main.ts"])).code).toBe(0);
  await eventually(() => expect(project.read("done")).toBe("yes"));
});

test("Python starts Python", async () => {
  const project = tempProject({}, { config: { executor: { kernel: "python" } } });
  const code = 'handle = await runs.start(code="return 2 ** 5")\nreturn (await runs.wait(handle))["value"]';
  const outcome = await project.exec(code);
  expect(outcome.value, outcome.text).toBe(32);
});

test("a program that multiplies itself is stopped by the limit of runs at once", { timeout: 180_000 }, async () => {
  const self = `await Promise.all(Array.from({ length: 100 }, async () => {
    const { error } = await runs.wait(await runs.start({ code: π.self, payloads: { self: π.self } }));
    if (error) throw new Error(error.message);
  }));`;
  const project = tempProject();
  expect((await project.exec(self, { payloads: { self } })).error.message).toContain("at most");
  await (await project.fabric()).startedRuns.settled();
});

test("a child agent's started run ends with the child", async () => {
  const go = [program(`await runs.start(${JSON.stringify(FOREVER)})`), { text: "Done." }];
  const project = await inProcessProject({ go });
  await project.agents.run({ task: "go", recursive: true });
  await eventually(async () => expect(await statuses(await project.fabric())).toContain("cancelled"));
});
