import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { call, inProcessProject, reportResults } from "../../support/agents.js";
import { tempProject, writeFiles } from "../../support/project.js";
import { hasSandbox } from "../../support/sandbox.js";
import { openView } from "../../support/view.js";

const ALL = { allow: ["all"] };
const approvals = (modes, more = {}) => ({ config: { approvals: modes }, ...more });
const shop = {
  name: "shop",
  description: "A shop.",
  actions: { list: { description: "List.", risk: "read", input: { type: "object" }, run: () => 1 } },
};
const BASH = 'await pi.bash("echo hi")';
const WRITE = 'await pi.write("a", "")';
const OUTSIDE = 'await pi.read("../beyond")';
const started = (code) =>
  `const { error } = await runs.wait(await runs.start(${JSON.stringify(code)})); if (error) throw new Error(error.message);`;

/** A submitter and a worker with one workspace and a home each. The submitter answers every question with `answer`. */
async function pair(submitterOptions, workerOptions, answer = "session") {
  const project = tempProject({ ".env": "TOKEN=1" });
  writeFiles(project.root, { beyond: "text" });
  const submitter = await (await project.open(submitterOptions)).authority();
  const asked = [];
  const approve = (request) => asked.push(request) && answer;
  const home = join(project.root, "worker-home");
  return {
    project,
    asked,
    home,
    submitter,
    worker: await project.open({ ...workerOptions, home, submitter, approve }),
  };
}

// The submitter's options, the worker's, the program, the error if any, and the number of questions.
test.each([
  ["both allow", ALL, ALL, BASH, undefined, 0],
  ["the submitter asks, once for a session", {}, ALL, `${BASH}; ${BASH}`, undefined, 1],
  ["the worker would ask", ALL, {}, BASH, "Start the worker with --allow execute", 0],
  ["both would ask", {}, {}, BASH, "Start the worker with --allow execute", 0],
  ["the worker denies", ALL, approvals({ write: "deny" }, ALL), WRITE, "the worker's setting", 0],
  ["the submitter denies", approvals({ write: "deny" }), ALL, WRITE, 'approvals.write is "deny"', 0],
  ["the submitter denies a command", approvals({ refs: { "pi.bash(echo *)": "deny" } }, ALL), ALL, BASH, '"deny"', 0],
  [
    "an answer lifts no rule of the worker",
    {},
    { allow: ["pi.bash(echo *)"] },
    `${BASH}; await pi.bash("ls")`,
    "worker",
    1,
  ],
  ["outside on the worker", ALL, {}, OUTSIDE, "--allow outside", 0],
  ["outside for the submitter", {}, ALL, OUTSIDE, undefined, 1],
  ["a secret file on the worker", ALL, {}, 'await pi.read(".env")', "--allow outside", 0],
  ["unconfined on the worker", {}, { allow: ["sandbox"] }, 'await pi.bash("ls", { unconfined: true })', "worker", 0],
  ["a confinement that cannot be kept", approvals({ read: "ask" }), { allow: ["sandbox"] }, BASH, "worker", 0],
  ["only the worker has the action", ALL, { providers: [shop] }, "await shop.list()", "no such action", 0],
  ["both have the action", { providers: [shop] }, { providers: [shop] }, "await shop.list()", undefined, 0],
  ["the submitter's scope", { scope: { grants: [] } }, ALL, WRITE, "the scope does not grant", 0],
  ["the submitter's schema.mode", { config: { schema: { mode: "enforce" } } }, ALL, WRITE, "denied", 0],
  ["a native worker", ALL, { config: { executor: { runtime: "native" } } }, 'await import("node:net")', "import", 0],
  [
    "the submitter's maxDepth",
    { config: { agents: { maxDepth: 0 } }, ...ALL },
    ALL,
    'await agents.run("x")',
    "maxDepth",
    0,
  ],
  ["a started run on the worker", ALL, {}, started(BASH), "Start the worker with --allow execute", 0],
  ["a started run for the submitter", {}, ALL, started(BASH), undefined, 1],
  ["an actor", ALL, ALL, 'await agents.create({ name: "a", instructions: "x" })', "A run on a worker cannot", 0],
])("%s", async (_, submitterOptions, workerOptions, code, error, questions) => {
  const { worker, asked } = await pair(submitterOptions, workerOptions);
  const outcome = await worker.exec({ code });
  expect(outcome.error?.message, outcome.text).toEqual(error && expect.stringContaining(error));
  expect(asked).toHaveLength(questions);
});

test("no answer that would be saved is offered or taken", async () => {
  const { worker, asked, home } = await pair({}, ALL, "project-rule");
  expect((await worker.exec({ code: BASH })).error.code).toBe("denied");
  expect(asked[0].choices.map(({ answer }) => answer)).toEqual(["session-rule", "session"]);
  expect(existsSync(join(home, "approvals.json"))).toBe(false);
});

test("a search leaves out what only one side may see", async () => {
  for (const sides of [
    [ALL, {}],
    [{}, ALL],
  ]) {
    const { worker } = await pair(...sides);
    expect((await worker.exec({ code: 'return pi.grep("TOKEN")' })).value).not.toContain("TOKEN=1");
  }
});

test("a worker hands on the submitter's authority, narrowed by its own", async () => {
  const { project, worker } = await pair(approvals({ write: "deny" }, ALL), {});
  const next = await project.open({ ...ALL, submitter: await worker.authority(), approve: () => "once" });
  expect((await next.exec({ code: WRITE })).error.message).toContain('"deny"');
  expect((await next.exec({ code: BASH })).error.message).toContain("worker");
});

test("the sandbox gets only the paths that both add, if the submitter confines", async () => {
  const sandbox = (paths, more) => ({ config: { sandbox: paths }, ...more });
  const workers = sandbox({ write: ["/a", "/b", "/c"] });
  const { worker } = await pair(sandbox({ read: ["/a"], write: ["/b"] }, { allow: ["sandbox"] }), workers);
  expect(worker.config.sandbox).toEqual({ read: ["/a", "/b"], write: ["/b"] });
  expect((await pair(ALL, workers)).worker.config.sandbox.write).toHaveLength(3);
});

test("a scope is refused in a workspace at another path", async () => {
  const { submitter } = await pair({ scope: { grants: [] } }, {});
  await expect(tempProject().open({ submitter })).rejects.toThrow("The submitter's scope is for");
});

test("an authority holds no secret, and a host with `adapt` has none", async () => {
  const servers = { x: { command: "none", env: { TOKEN: "hunter2" } } };
  const trustedCommands = { test: { command: "hunter2" } };
  const { project, submitter } = await pair({ config: { mcp: { servers }, schema: { trustedCommands } } }, {});
  expect(JSON.stringify(submitter)).not.toContain("hunter2");
  expect((await (await project.open({ adapt: (one) => one })).authority()).reason).toContain("adapt");
});

test("a child's own tools are held to both sides", async () => {
  const go = [call("bash", { command: "touch ran" }), call("write", { path: "a", content: "" }), reportResults];
  const submitter = await (await tempProject({}, approvals({ write: "deny" }, ALL)).fabric()).authority();
  const project = await inProcessProject({ go }, { submitter, approve: () => "once" });
  expect(JSON.parse((await project.agents.run({ task: "go" })).text)).toEqual([
    expect.stringContaining("Start the worker with --allow execute"),
    expect.stringContaining('approvals.write is "deny"'),
  ]);
  expect(project.files()).toEqual({});
});

test("a live view on the worker's machine is not asked", async () => {
  const project = tempProject();
  await openView(project);
  const worker = await project.open({ ...ALL, submitter: await (await project.fabric()).authority() });
  expect((await worker.exec({ code: BASH })).error.message).toContain("nobody to ask");
});

describe.runIf(hasSandbox)("a confinement on either side holds", () => {
  const SANDBOX = { allow: ["sandbox"] };
  test.each([
    [SANDBOX, ALL, false],
    [ALL, SANDBOX, false],
    [{}, SANDBOX, false],
    [ALL, ALL, true],
  ])("%j and %j", async (submitterOptions, workerOptions, isSeen) => {
    const { worker } = await pair(submitterOptions, workerOptions);
    const { text } = await worker.exec({ code: 'return pi.bash("cat ../beyond; echo ran")' });
    expect([text.includes("ran"), text.includes("textran")]).toEqual([true, isSeen]);
  });
});
