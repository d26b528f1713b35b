// What a resumed program gets for the children that it had spawned.
import { once } from "node:events";
import { expect, it } from "vitest";
import { describeWithEachRunner, echoProject, HANG, userTexts } from "../../support/agents.js";
import { PATIENT } from "../../support/bank.js";

const SPAWN_BOTH = 'const [a, b] = [await agents.spawn("first"), await agents.spawn("second")];';
const TEXTS = `const results = [await agents.wait(a.id), await agents.wait(b.id)];`;
const REQUIRE_ALL = "if (results.some(({ error }) => error)) throw 1; return results.map(({ text }) => text)";

/** The first `times` answers to "first" come from `failure`. */
function flakyProject(failure, times = 1) {
  const answer = (task) => (task === "first" && times-- > 0 ? failure() : `<${task}>`);
  const project = echoProject({}, { answer, allow: ["agent", "execute"] });
  return Object.assign(project, { tasks: () => project.launches.map(({ task }) => task) });
}
const fail = () => Promise.reject(new Error("overloaded"));
const hang = () => new Promise(() => {});

it.each([
  ["", ""],
  [", also once they are cleaned up", "await agents.cleanup(a.id); await agents.cleanup(b.id);"],
])("starts a failed child again, and not the one beside it%s", async (_, cleanup) => {
  const project = flakyProject(fail, 2);
  const { runId: resume } = await project.exec(SPAWN_BOTH + TEXTS + cleanup + REQUIRE_ALL);
  expect((await project.exec(undefined, { resume })).text).toMatch(/Run again.*agents.spawn first/);
  for (const _ of ["fixed", "replayed"])
    expect((await project.exec(undefined, { resume })).value).toEqual(["<first>", "<second>"]);
  expect(project.tasks()).toEqual(["first", "second", "first", "first"]);
});

it("repeats what came after the child only once that has completed, and never what ran beside it", async () => {
  const project = flakyProject(fail, 2);
  const { runId: resume } = await project.exec(`
    const { id } = await agents.spawn("first");
    await pi.bash("echo beside >> log");
    await agents.wait(id);
    await pi.bash("echo after >> log");
    throw 1`);
  const logs = [];
  for (const _ of ["fails again", "completes", "replayed"]) {
    await project.exec(undefined, { resume });
    logs.push(project.read("log"));
  }
  expect(logs).toEqual(["beside\nafter\n", "beside\nafter\nafter\n", "beside\nafter\nafter\n"]);
});

it("runs a command again that is moved behind a replayed child", async () => {
  const project = flakyProject(fail, 0);
  const [test, fix] = ['await pi.bash("echo test >> log");', 'await agents.wait((await agents.spawn("fix")).id);'];
  const { runId: resume } = await project.exec(`${test} ${fix} throw 1`);
  await project.exec(fix + test, { resume });
  expect([project.read("log"), project.tasks()]).toEqual(["test\ntest\n", ["fix"]]);
});

it("starts a child again that was stopped with its Fabric", async () => {
  const project = flakyProject(hang);
  const earlier = await project.open();
  const { runId: resume } = await earlier.exec({ code: `${SPAWN_BOTH} await agents.wait(b.id); throw 1` });
  await earlier.close();
  expect((await project.exec(SPAWN_BOTH + TEXTS + REQUIRE_ALL, { resume })).value).toEqual(["<first>", "<second>"]);
  expect(project.tasks()).toEqual(["first", "second", "first"]);
});

it.each([
  ["is still running", "", "running"],
  ["it stopped itself", "await agents.stop(a.id);", "stopped"],
])("keeps a child that %s", async (_, stop, status) => {
  const project = flakyProject(hang);
  const start = `${SPAWN_BOTH} await agents.wait(b.id); ${stop}`;
  const { runId: resume } = await project.exec(`${start} throw 1`);
  expect((await project.exec(`${start} return (await agents.status(a.id)).status`, { resume })).value).toBe(status);
  expect(project.tasks()).toEqual(["first", "second"]);
});

it("counts a replayed child among those that a resumed run has left running", async () => {
  const project = flakyProject(hang);
  const { runId: resume } = await project.exec('await agents.spawn("first"); throw 1');
  const { runId } = await project.exec(undefined, { resume });
  const { children } = await project.fabric();
  expect([await children.stop(runId), children.active]).toEqual([1, 0]);
});

it("sends a failed follow-up again to the child that had answered", async () => {
  const project = flakyProject(fail);
  const { runId: resume } = await project.exec(`
    const { id } = await agents.spawn("start");
    await agents.wait(id);
    await agents.followUp(id, "first");
    const results = [await agents.wait(id)];
    ${REQUIRE_ALL}`);
  expect((await project.exec(undefined, { resume })).value).toEqual(["<first>"]);
  expect(project.tasks()).toEqual(["start", "first", "first"]);
  expect(new Set(project.launches.map(({ id }) => id)).size).toBe(1);
});

const ASK = "const ask = async (id, message) => agents.wait((await agents.followUp(id, message)).id);";

it.each([
  ["", ""],
  [", also after a run that did not get to them", `${SPAWN_BOTH} throw 1`],
])("gives each wait its own answer while another child starts again%s", async (_, between) => {
  const project = flakyProject(fail, 2);
  const code = `${ASK} ${SPAWN_BOTH}
    const results = [await agents.wait(b.id), await ask(b.id, "more")];
    await agents.wait(a.id);
    return results.map(({ text }) => text)`;
  const { runId: resume, value } = await project.exec(code);
  if (between) await project.exec(between, { resume });
  for (const _ of ["once", "again"]) expect((await project.exec(code, { resume })).value).toEqual(value);
});

it("sends what was queued behind a follow-up again with it", async () => {
  let [failures, waited, release] = [1];
  const answer = async (task) => {
    if (task === "slow") await waited;
    return task === "queued" && failures-- > 0 ? fail() : `<${task}>`;
  };
  const project = echoProject({}, { answer });
  const onEvent = ({ type, call }) => {
    if (call?.ref === "agents.run") waited = new Promise((resolve) => (release = resolve));
    if (call?.ref === "agents.wait" && type === "call_started") release();
  };
  const code = `
    const { id } = await agents.run("start");
    await agents.followUp(id, "slow");
    await agents.followUp(id, "queued");
    return (await agents.wait(id)).text`;
  const { runId: resume } = await project.exec(code, {}, { onEvent });
  expect((await project.exec(code, { resume }, { onEvent })).value).toBe("<queued>");
});

it("does not send a follow-up again for a steer that is refused again", async () => {
  const project = flakyProject(fail, 0);
  const { runId: resume } = await project.exec(`${ASK}
    const { id } = await agents.run("start");
    await agents.steer(id, "more").catch(() => ask(id, "more"));
    throw 1`);
  await project.exec(undefined, { resume });
  expect(project.tasks()).toEqual(["start", "more"]);
});

it.each([
  ["a run", 'await agents.run("first")'],
  ["a spawn", 'await agents.wait((await agents.spawn("first")).id)'],
  ["a follow-up", 'await ask((await agents.run("start")).id, "first")'],
])("replays the failure of %s that the program went on to fix", async (_, failing) => {
  const project = flakyProject(fail);
  const code = `${ASK} const failed = ${failing}; return [failed.status, (await ask(failed.id, "go on")).text]`;
  const { runId: resume } = await project.exec(code);
  const tasks = project.tasks();
  for (const _ of ["once", "again"])
    expect((await project.exec(undefined, { resume })).value).toEqual(["failed", "<go on>"]);
  expect(project.tasks()).toEqual(tasks);
});

it("repeats what came after a run that now completes, though a follow-up had failed too", async () => {
  const project = flakyProject(fail, 2);
  const { runId: resume } = await project.exec(`${ASK}
    const { id, error } = await agents.run("first");
    if (error) await ask(id, "first");
    await pi.bash("echo after >> log")`);
  await project.exec(undefined, { resume });
  expect(project.read("log")).toBe("after\nafter\n");
});

it("replays the wait for a child that the program stopped and cleaned up", async () => {
  const project = flakyProject(hang);
  const { runId: resume } = await project.exec(`
    const { id } = await agents.spawn("first");
    await agents.stop(id);
    const { status } = await agents.wait(id);
    await agents.cleanup(id);
    return status`);
  expect((await project.exec(undefined, { resume })).value).toBe("stopped");
});

describeWithEachRunner("children whose host was killed", (createProject) => {
  it("are reported, and all started again when that run is resumed", async () => {
    const scripts = { first: [HANG], second: [HANG] };
    const project = await createProject(scripts);
    const { child } = project.startHost(SPAWN_BOTH + TEXTS + REQUIRE_ALL);
    await expect.poll(() => project.requests.length, PATIENT).toBe(2);
    child.kill("SIGKILL");
    await once(child, "exit");
    Object.assign(scripts, { first: [], second: [] });
    const fabric = await project.fabric();
    const refused = await fabric.exec({ resume: (await fabric.runs.list(1))[0].id });
    expect([refused.error.code, project.requests.length]).toEqual(["indeterminate", 2]);
    expect(refused.text).toMatch(/\(first\).*\(second\)/);
    expect((await fabric.exec({ resume: refused.runId })).value).toEqual(["heard: first", "heard: second"]);
    expect(project.requests.slice(2).map(userTexts).sort()).toEqual([["first"], ["second"]]);
  });
});
