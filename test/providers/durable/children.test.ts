import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { call, committed, gated, HANG, program, reportResults, toolResults, userTexts } from "../../support/agents.js";
import { PATIENT, rejection } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { charged, durable, durableProject, gone, mailOf, reconnect } from "./support.js";

const asked = (project, task, count = 1) => expect.poll(() => project.requestsFor(task).length, PATIENT).toBe(count);
const waitFor = (root, id) => charged(root, `agents.wait("${id}")`);

describeWithPi("a durable child", () => {
  it("is watched, steered, continued and cleaned up across reconnects, and paid for once", async () => {
    const held = gated(call("ls", {}));
    const project = await durableProject({ work: [call("ls", {}), held] });
    let root = await project.join("one");
    const { id, residency } = await root.agents.spawn(durable("work"));
    expect(residency).toBe("durable");
    await asked(project, "work", 2);
    root = await reconnect(project, root);
    expect(await root.agents.status({ id })).toMatchObject({ status: "running", toolCalls: 1, usage: { cost: 0.002 } });
    expect(await root.agents.list()).toMatchObject([{ id }]);
    expect(await root.agents.steer({ id, message: "turn left" })).toMatchObject({ routed: "mesh" });
    await expect(root.agents.cleanup({ id })).rejects.toMatchObject(rejection("agent_running"));
    held.open();
    expect(await waitFor(root, id)).toMatchObject({ text: expect.stringContaining("turn left"), charged: 0.006 });
    expect(await waitFor(root, id)).toMatchObject({ status: "completed", charged: 0 });
    expect(await root.agents.list()).toMatchObject([{ id }]);

    root = await reconnect(project, root);
    expect(root.texts()).toEqual([]);
    expect(JSON.stringify(await root.agents.log({ id }))).toContain("turn left");
    await root.agents.followUp({ id, message: "more" });
    expect(await mailOf(root)).toEqual([expect.stringContaining("heard: more")]);
    expect(userTexts(project.requests.at(-1))[0]).toBe("work");
    expect((await waitFor(root, id)).charged).toBeCloseTo(0.002);
    root = await reconnect(project, root);
    expect(root.texts()).toEqual([]);
    await root.agents.cleanup({ id });
    await expect(root.agents.status({ id })).rejects.toMatchObject(rejection("unknown_agent"));
    expect([...project.rows("outbox"), ...project.rows("launches"), ...project.notices]).toEqual([]);
  }, 60_000);

  it("keeps each result and its cost for its own root, whatever another session does with the child", async () => {
    const held = gated({ text: "first answer" });
    const project = await durableProject({ work: [held] });
    const spawner = await project.joinApart("one", `await agents.spawn(${JSON.stringify(durable("work"))})`);
    await spawner.kill();
    held.open();
    const other = await project.join("other");
    const [{ id }] = await other.agents.list({ scope: "workspace" });
    expect(await waitFor(other, id)).toMatchObject({ text: "first answer", charged: 0 });
    await Promise.all(["a", "b"].map((message) => other.agents.followUp({ id, message })));
    expect((await waitFor(other, id)).charged).toBeCloseTo(0.004);

    let root = await project.join("one");
    await other.agents.cleanup({ id });
    root = await reconnect(project, root);
    expect(root.texts()).toEqual([expect.stringContaining("first answer")]);
    expect((await reconnect(project, root)).texts()).toEqual([]);
    expect(other.texts()).toEqual([]);
  }, 60_000);

  it("works in a worktree, gives a structured answer, and takes a message right after its start", async () => {
    const held = gated(call("write", { path: "new.txt", content: "new" }));
    const project = committed(await durableProject({ slow: [HANG] }));
    const root = await project.join("one");
    const slow = await root.agents.spawn(durable("slow"));
    await root.agents.followUp({ id: slow.id, message: "later" });
    expect(await root.agents.stop({ id: slow.id })).toMatchObject({ status: "stopped" });
    await root.fabric.close();

    const scripts = new Proxy({}, { get: () => [held, { text: '{"count": 1}' }] });
    const second = committed(await durableProject(scripts));
    const schema = { type: "object", properties: { count: { type: "number" } }, required: ["count"] };
    const first = await second.join("one");
    const { id } = await first.agents.spawn(durable("write", { worktree: true, schema }));
    const { agents } = await reconnect(second, first);
    held.open();
    const { value, cwd, worktreeResult } = await agents.wait({ id });
    expect(value).toEqual({ count: 1 });
    expect(JSON.stringify(worktreeResult)).toContain("new.txt");
    expect([existsSync(join(cwd, "new.txt")), second.read("new.txt")]).toEqual([true, undefined]);
    await expect(agents.cleanup({ id })).rejects.toThrow();
    await agents.cleanup({ id, force: true });
    expect(existsSync(cwd)).toBe(false);
    expect((await project.join("one")).texts()).toEqual([]);
  }, 60_000);

  it("is indeterminate once its host is killed, and goes on only for a follow-up", async () => {
    const project = await durableProject({ work: [call("ls", {}), HANG] });
    let root = await project.join("one");
    const done = await root.agents.spawn(durable("quick"));
    const { id } = await root.agents.spawn(durable("work"));
    await asked(project, "work", 2);
    await expect.poll(() => root.fabric.participant.waiting, PATIENT).toHaveLength(1);
    await root.fabric.close();
    expect(await project.killHosts()).toBe(1);
    root = await project.join("one");
    expect(await mailOf(root, 2)).toEqual([expect.stringContaining("heard: quick"), expect.stringContaining("died")]);
    expect(await waitFor(root, id)).toMatchObject({ status: "failed", outcome: "indeterminate", charged: 0.002 });
    expect(await root.agents.status({ id: done.id })).toMatchObject({ status: "completed" });
    expect(await project.hosts()).toEqual([]);
    await root.agents.followUp({ id, message: "go on" });
    expect(await root.agents.wait({ id })).toMatchObject({ status: "completed", text: "heard: go on" });
    expect(project.requests.map((request) => userTexts(request).join()).sort()).toEqual([
      ...["quick", "work", "work", "work,go on"],
    ]);
  }, 60_000);

  it("writes to its root as main, and its own durable children share its host", async () => {
    const code = `await agents.steer("main", "halfway"); await agents.spawn(${JSON.stringify(durable("leaf"))});`;
    const project = await durableProject({ work: [program(code), (request) => ({ text: `${toolResults(request)}` })] });
    const root = await project.join("one");
    await root.agents.spawn(durable("work", { recursive: true }));
    const texts = await mailOf(root, 3);
    expect(texts).toEqual(expect.arrayContaining(["halfway", expect.stringContaining("heard: leaf")]));
    expect(await project.hosts()).toHaveLength(1);
  }, 60_000);

  it("is answered for a message to main only once that is stored, so that killing its host loses none", async () => {
    const held = gated(program('await agents.steer("main", "halfway")'));
    const project = await durableProject({ work: [held, HANG] });
    const root = await project.join("one");
    await root.agents.spawn(durable("work", { recursive: true }));
    await asked(project, "work");
    await root.fabric.close();
    const [mesh, actors] = [project.database("mesh"), project.database("actors")];
    actors.exec("BEGIN IMMEDIATE");
    held.open();
    const taken = mesh.prepare("SELECT reply FROM mail WHERE body LIKE '%halfway%' AND state != 'queued'");
    await expect.poll(() => taken.all(), PATIENT).toHaveLength(1);
    expect(taken.all()).toEqual([{ reply: null }]);
    actors.exec("ROLLBACK");
    await asked(project, "work", 2);
    await project.killHosts();
    expect(await mailOf(await project.join("one"), 2)).toEqual(expect.arrayContaining(["halfway"]));
  }, 60_000);

  it("shares its program's agentBudget with its descendants, its siblings and that program", async () => {
    const launching = (code) => program(`return ${code}.then(() => "launched", (error) => error.message)`);
    const project = await durableProject({
      a: [launching('agents.run("leaf")'), reportResults],
      b: [
        launching('agents.run("leaf")'),
        launching(`agents.spawn(${JSON.stringify(durable("leaf"))})`),
        reportResults,
      ],
    });
    const { fabric } = await project.join("one");
    const code = `const texts: string[] = [];
      for (const task of ["a", "b"]) {
        const { id } = await agents.spawn({ task, residency: "durable", recursive: true });
        texts.push(...JSON.parse((await agents.wait(id)).text));
      }
      return [...texts, await agents.run("own").catch((error) => error.message)];`;
    const refused = expect.stringContaining("agentBudget of 4");
    expect((await fabric.exec({ code, agentBudget: 4 })).value).toEqual(["launched", "launched", refused, refused]);
    expect(project.requestsFor("leaf")).toHaveLength(2);
  }, 60_000);
});

describeWithPi("the resident host", () => {
  it("starts when needed, leaves when it has no work, and starts again", async () => {
    const held = gated({ text: "done" });
    const project = await durableProject({ work: [held] }, { config: { agents: { idleMs: 0 } } });
    const root = await project.join("one");
    expect(await project.hosts()).toEqual([]);
    const { id } = await root.agents.spawn(durable("work"));
    const { pid, ownerIdentityId } = await project.host();
    expect(ownerIdentityId).toBe(root.id);
    held.open();
    await gone(pid);
    expect(project.rows("hosts")).toEqual([]);
    expect(await root.agents.wait({ id })).toMatchObject({ text: "done" });
    expect(await root.agents.wait(await root.agents.spawn(durable("again")).then(({ id }) => ({ id })))).toMatchObject({
      text: "heard: again",
    });
  }, 60_000);

  it("serves the command line, which shows it, waits for its child, and stops it with nothing left", async () => {
    const held = gated({ text: "the answer" });
    const project = await durableProject({ work: [held], slow: [HANG] });
    const code = `await agents.create({ name: "helper", instructions: "Help.", residency: "durable" });
      await agents.spawn(${JSON.stringify(durable("slow"))});
      return (await agents.spawn(${JSON.stringify(durable("work"))})).id`;
    const { stdout, stderr } = await project.cli(["run", "-q", "--allow", "agent", "-e", code]);
    const id = stdout.trim();
    expect(stderr).toContain(`\`fabric-exec peers wait ${id}\``);
    const waiting = project.cli(["peers", "wait", id]);
    held.open();
    expect(await waiting).toEqual({ code: 0, stdout: "the answer\n", stderr: "" });

    const host = await project.host();
    const listed = (await project.cli(["peers"])).stdout;
    for (const text of [host.id, "resident host", "helper", "slow"]) expect(listed).toContain(text);
    const [slow] = await project.agents.list({ scope: "workspace" });
    expect(await project.cli(["peers", "stop", host.id])).toEqual({ code: 0, stdout: "It has ended.\n", stderr: "" });
    await gone(host.pid);
    expect(await project.cli(["peers", "wait", slow.id])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("stopped"),
    });
    expect(await project.agents.actors()).toMatchObject([{ status: "stopped" }]);
    await (await project.join("next")).fabric.close();
    expect((await project.cli(["peers", "--json"])).stdout.trim()).toBe("[]");
    expect([...project.rows("hosts"), ...project.rows("launches")]).toEqual([]);
    // The locks that remain are those of the Fabrics in this process.
    expect(new Set(readdirSync(join(project.home, "locks")).map((name) => name.split("-")[0])).size).toBe(1);
  }, 60_000);
});
