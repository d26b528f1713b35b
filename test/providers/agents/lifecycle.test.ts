import { once } from "node:events";
import { describe, expect, it } from "vitest";
import {
  agentProject,
  call,
  describeWithEachRunner,
  gated,
  HANG,
  inProcessProject,
  program,
  reportResults,
  toolResults,
  userTexts,
} from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { isAlive, writeFiles } from "../../support/project.js";

const poll = (read) => expect.poll(read, { timeout: 20_000 });

/** Pi, a finished command's job and a running command, all of which ignore SIGTERM. */
async function sigtermIgnoringProject(options = {}) {
  const steps = [
    call("bash", { command: "trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $PPID $! > pids" }),
    call("bash", { command: "trap '' TERM; echo $$ >> pids; touch ready; sleep 600" }),
  ];
  const top = [program(`await pi.bash("sleep 600 >/dev/null 2>&1 & echo $! > job"); return agents.run("go")`)];
  const project = await agentProject({ go: steps, top }, { allow: ["all"], ...options });
  writeFiles(project.root, {
    ".pi/agent/extensions/ignore-sigterm.js": `export default (pi) => pi.on("agent_start", () => { process.removeAllListeners("SIGTERM").on("SIGTERM", () => {}); });`,
  });
  const alive = () => project.read("pids").trim().split(/\s+/).map(Number).filter(isAlive);
  const ready = async () => {
    await poll(() => project.read("ready")).toBe("");
    expect(alive()).toHaveLength(3);
  };
  return Object.assign(project, { alive, ready });
}

describe("a child's lifecycle", () => {
  it("queues beyond maxConcurrent, and never launches one that is stopped there", async () => {
    const held = gated({ text: "done" });
    const project = await inProcessProject({ a: [held] }, { config: { agents: { maxConcurrent: 1 } } });
    const { value: handles } = await project.exec(`
      const handles = [await agents.spawn("a")];
      for (const task of ["b", "c"]) handles.push(await agents.spawn({ task, queue: true }));
      return handles;`);
    await poll(() => project.requests.length).toBe(1);
    expect((await project.agents.list({})).map(({ status }) => status)).toEqual(["running", "queued", "queued"]);
    expect(await project.agents.stop({ id: handles[1].id })).toMatchObject({ status: "stopped", turns: 0 });
    held.open();
    expect(await project.agents.wait({ id: handles[2].id })).toMatchObject({ text: "heard: c" });
    expect(project.requests.flatMap(userTexts)).toEqual(["a", "c"]);
  });

  it("tells a child what its detached children found before it ends", async () => {
    const project = await inProcessProject(
      { top: [program(`await agents.spawn({ task: "dig", queue: true }); return "started"`), { text: "early" }] },
      { config: { agents: { maxConcurrent: 1 } } },
    );
    expect((await project.agents.run({ task: "top", recursive: true })).text).toMatch(
      /^heard: Agent "dig".*completed.\nheard: dig$/,
    );
    expect((await project.fabric()).takeResults()).toEqual([]);
  });

  it("counts launches at every level against agentBudget", async () => {
    const project = await inProcessProject({ top: [program(`return agents.run("deeper")`), reportResults] });
    const { value } = await project.exec(
      `const all = await Promise.allSettled(["a", "b", "c"].map((task) => agents.run(task))); return all.map((one) => one.status).sort()`,
      { agentBudget: 2 },
    );
    expect([value, project.requests.length]).toEqual([["fulfilled", "fulfilled", "rejected"], 2]);
    expect((await project.exec(`return (await rlm.query("top")).text`, { agentBudget: 1 })).value).toContain(
      "agentBudget of 1",
    );
    const none = await project.open({ config: { agents: { maxDepth: 0 } } });
    await expect(none.call("agents.run", { task: "x" })).rejects.toThrow(/maxDepth is 0/);
  });

  it("delivers a detached result once, unless wait or status has taken it", async () => {
    // The replies wait for the spawning run to end, since that run would otherwise be charged for them.
    const replies = { a: [gated({})], b: [gated({})], c: [gated({ text: "heard: c" })] };
    const project = await inProcessProject(replies);
    const fabric = await project.fabric();
    const { value: ids } = await project.exec(
      `return Promise.all(["a", "b", "c"].map(async (task) => (await agents.spawn(task)).id))`,
    );
    for (const [reply] of Object.values(replies)) reply.open();
    await fabric.children.settled();
    await project.agents.list({});
    const taker = await project.exec(
      `await agents.wait("${ids[0]}"); await agents.status("${ids[1]}"); return agents.wait("${ids[0]}")`,
    );
    expect(taker.usage.input).toBe(2000);
    expect(fabric.takeResults()).toMatchObject([{ id: ids[2], text: expect.stringContaining("heard: c") }]);
    expect(fabric.takeResults()).toEqual([]);

    const events = [];
    const onEvent = (event) => event.type === "agent_result" && events.push(event.result.text);
    await project.exec(
      `const { id } = await agents.spawn("taken"); await agents.log({ id, match: "never" }); await agents.wait(id); await agents.spawn("left")`,
      {},
      { onEvent },
    );
    await fabric.children.settled();
    expect([events, fabric.takeResults()]).toEqual([[expect.stringContaining("heard: left")], []]);
  });

  it("times out at the configured minimum, whatever less is asked for", async () => {
    const { agents } = await inProcessProject({ go: [HANG] }, { config: { agents: { timeoutMs: 400 } } });
    expect(await Promise.all([1, 700].map((timeoutMs) => agents.run({ task: "go", timeoutMs })))).toMatchObject(
      [400, 700].map((limit) => ({ status: "timed_out", error: `It did not finish in ${limit} ms.` })),
    );
  });

  it("frees the slot of a child that timed out only once that child is gone, though it ignores SIGTERM", async () => {
    const project = await agentProject({}, { config: { agents: { timeoutMs: 1500, maxConcurrent: 1 } } });
    const overlaps = "for pid in $(cat pids); do kill -0 $pid && touch overlapped; done";
    writeFiles(project.root, { "bin/pi": `#!/bin/sh\ntrap '' TERM\n${overlaps}\necho $$ >> pids\nsleep 600\n` });
    const results = await Promise.all(["a", "b"].map((task) => project.agents.run({ task })));
    expect(results.map(({ status }) => status)).toEqual(["timed_out", "timed_out"]);
    expect(project.files()).toEqual({ pids: expect.stringMatching(/^\d+\n\d+\n$/) });
  });

  it("replays a finished child when a failed program is resumed, and counts it against the budget", async () => {
    const project = await inProcessProject();
    const first = await project.exec(`const { text } = await agents.run("a"); throw new Error(text)`);
    const code = `const { text } = await agents.run("a"); return [text, await agents.run("b").catch((error) => error.code)]`;
    const second = await project.exec(code, { resume: first.runId, agentBudget: 1 });
    expect([second.value, second.usage, project.requests.length]).toEqual([
      ["heard: a", "limit_exceeded"],
      undefined,
      1,
    ]);
  });
});

describeWithEachRunner("a child's conversation", (createProject) => {
  it("steers a running child, and follows up on a running and a finished one", async () => {
    const first = gated(call("ls", {}));
    const { agents, requests } = await createProject({ go: [first] });
    const { id, status } = await agents.spawn({ task: "go" });
    expect(status).toBe("running");
    await poll(() => requests.length).toBe(1);
    await agents.followUp({ id, message: "then this" });
    await agents.steer({ id, message: "/skill:left" });
    first.open();
    expect(await agents.wait({ id })).toMatchObject({ status: "completed", text: "heard: then this" });
    await expect(agents.steer({ id, message: "late" })).rejects.toThrow(/has ended.*followUp/);
    await agents.followUp({ id, message: "once more" });
    expect(await agents.join({ id })).toMatchObject({ text: "heard: once more", turns: 4 });
    expect(userTexts(requests.at(-1))).toEqual(["go", "/skill:left", "then this", "once more"]);
  });

  it("interrupts a turn, with a message or to stop", async () => {
    const { agents, requests } = await createProject({ go: [HANG], again: [HANG] });
    const { id } = await agents.spawn({ task: "go" });
    await poll(() => requests.length).toBe(1);
    await agents.interrupt({ id, message: "instead" });
    expect(await agents.wait({ id })).toMatchObject({ status: "completed", text: "heard: instead" });
    await agents.followUp({ id, message: "again" });
    await poll(() => requests.length).toBe(3);
    expect(await agents.wait({ id, timeoutMs: 10 })).toMatchObject({ status: "running" });
    await agents.interrupt({ id });
    expect(await agents.wait({ id })).toMatchObject({ status: "stopped" });
  });

  it("reads the log after a cursor, and waits for a line", async () => {
    const last = gated({ text: "all done" });
    const { agents } = await createProject({ go: [{ text: "first\nREADY on 80\nthird", ...call("ls", {}) }, last] });
    const { id } = await agents.spawn({ task: "go" });
    const page = await agents.log({ id, match: "READY on \\d+" });
    expect(page).toMatchObject({ text: "first\nREADY on 80\n", matched: "READY on 80", status: "running" });
    await expect(agents.log({ id, match: "(" })).rejects.toThrow(/`match`/);
    last.open();
    const rest = await agents.log({ id, cursor: page.cursor, match: "never" });
    expect(rest).toMatchObject({
      text: "third\n> ls {}\n(empty directory)\nall done\n",
      status: "completed",
      more: false,
    });
    expect((await agents.log({ id, cursor: rest.cursor })).text).toBe("");
  });

  it("recurses two levels on one slot, past the program's deadline, and no deeper", async () => {
    const project = await createProject(
      {
        top: [{ ...program(`return (await rlm.query("middle")).text`), delayMs: 400 }, reportResults],
        middle: [
          program("const { depth, lineage } = await agents.self(); return [depth, lineage.length]"),
          program(`return agents.run("bottom")`),
          reportResults,
        ],
      },
      { config: { agents: { maxConcurrent: 1 } } },
    );
    // This loads the provider and the sandbox, whose first start would use up the short deadline.
    await project.exec("return agents.list()");
    const outcome = await project.exec(`return Promise.all([rlm.query("top"), agents.run("other")])`, {
      timeoutMs: 300,
    });
    expect(outcome.value.map(({ status }) => status)).toEqual(["completed", "completed"]);
    expect(toolResults(project.requestsFor("middle").at(-1))).toEqual([
      "[2,2]",
      expect.stringContaining("agents.maxDepth is 2"),
    ]);
    expect([outcome.value[0].usage.input, outcome.usage.input]).toEqual([5000, 6000]);
  });

  it("does not pay again, on resume, for children that finished before the host died", async () => {
    const project = await createProject({ slow: [HANG] });
    const code = `
      const ran = await agents.run("ran");
      const [quick, slow] = [await agents.spawn("quick"), await agents.spawn("slow")];
      await agents.log({ id: quick.id, match: "never" });
      return [ran.text, (await agents.wait(quick.id)).text, (await agents.wait(slow.id)).text];`;
    const { child } = project.startHost(code);
    const states = async () => (await project.agents.list({ scope: "workspace" })).map(({ status }) => status);
    await poll(async () => [await states(), project.requests.length]).toEqual([
      ["completed", "completed", "running"],
      3,
    ]);
    // A child can be at work before the journal has the result of the call that spawned it.
    const fabric = await project.fabric();
    const running = (await fabric.runs.list(1000)).find(({ status }) => status === "running");
    const outcomes = async () => (await fabric.runs.show(running.id)).calls.slice(0, 3).map(({ outcome }) => outcome);
    await poll(outcomes).toEqual(Array(3).fill("succeeded"));
    child.kill("SIGKILL");
    await once(child, "exit");
    const { id } = (await fabric.runs.list(1000)).find(({ status }) => status === "interrupted");
    const slow = (await project.agents.list({ scope: "workspace" })).at(-1);
    const refused = await fabric.exec({ resume: id });
    expect([slow.outcome, refused.error.code]).toEqual(["indeterminate", "indeterminate"]);
    expect(refused.text).toContain(slow.id);
    await project.agents.followUp({ id: slow.id, message: "go on" });
    expect((await fabric.exec({ resume: refused.runId })).value).toEqual([
      "heard: ran",
      "heard: quick",
      "heard: go on",
    ]);
    expect(project.requests.slice(3).map(userTexts)).toEqual([["slow", "go on"]]);
  });
});

describeWithPi("a Pi child's processes", () => {
  it("ends every process on stop", async () => {
    const project = await sigtermIgnoringProject();
    const { id } = await project.agents.spawn({ task: "go" });
    await project.ready();
    expect(await project.agents.stop({ id })).toMatchObject({ status: "stopped" });
    await poll(project.alive).toEqual([]);
    expect((await project.fabric()).takeResults()).toEqual([]);
  });

  it("ends every process when the program is cancelled", async () => {
    const project = await sigtermIgnoringProject();
    const cancel = new AbortController();
    const running = project.exec(`return agents.run("go")`, {}, { signal: cancel.signal });
    await project.ready();
    cancel.abort();
    expect((await running).status).toBe("cancelled");
    await poll(project.alive).toEqual([]);
  });

  it("ends a child's children, and the jobs of its programs, with it", async () => {
    const project = await sigtermIgnoringProject();
    const { id } = await project.agents.spawn({ task: "top", recursive: true });
    await project.ready();
    const job = Number(project.read("job"));
    expect(isAlive(job)).toBe(true);
    await project.agents.stop({ id });
    expect((await project.agents.list({})).map(({ status }) => status)).toEqual(["stopped", "stopped"]);
    await poll(() => [project.alive(), isAlive(job)]).toEqual([[], false]);
  });

  it("ends every process on close", async () => {
    const project = await sigtermIgnoringProject();
    await project.agents.spawn({ task: "go" });
    await project.ready();
    await (await project.fabric()).close();
    await poll(project.alive).toEqual([]);
  });

  it("ends every process when the host is killed", async () => {
    const project = await sigtermIgnoringProject();
    const { child } = project.startCli(["run", "--allow", "all", "-e", `return agents.run("go")`]);
    await project.ready();
    child.kill("SIGKILL");
    await poll(project.alive).toEqual([]);
  });

  it("shows children in the CLI, which waits for detached ones", async () => {
    const project = await agentProject({ go: [call("ls", {})] });
    const code = `await agents.run({ task: "go", name: "scout" }); await agents.spawn("later"); return "ok"`;
    const { code: exit, stdout, stderr } = await project.cli(["run", "--allow", "agent", "-e", code]);
    expect([exit, stdout]).toEqual([0, "ok\n"]);
    expect(stderr).toContain("scout · running · ls · $0.0020");
    expect(stderr.match(/heard: later/g)).toHaveLength(1);
  });
});
