import { expect, it } from "vitest";
import { repliesOf } from "../../support/actors.js";
import { HANG, userTexts } from "../../support/agents.js";
import { PATIENT, rejection } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { actor, durableProject, gone, mailOf, reconnect, wordsOf } from "./support.js";

/** Each actor answers with all the messages of its conversation, and never answers "hang". */
function actorProject(options) {
  const recount = (request) => ({ text: userTexts(request).map(wordsOf).join() });
  return durableProject(new Proxy({}, { get: (_, prompt) => [wordsOf(prompt) === "hang" ? HANG : recount] }), options);
}

describeWithPi("durable actors", () => {
  it("share a host, get Main's events, answer another session, and keep their replies for Main", async () => {
    const project = await actorProject({ config: { agents: { idleMs: 0 } } });
    let root = await project.join("one");
    const toMain = { delivery: "steer", triggerTurn: true };
    await root.agents.create(actor("a", { ...toMain, events: ["agent_settled"] }));
    await root.agents.create(actor("b"));
    const { pid } = await project.host();
    root.fabric.participant.emit("pi.agent_settled");
    expect(await mailOf(root)).toEqual(["host:agent_settled"]);
    await root.fabric.close();

    const other = await project.join("other");
    other.fabric.participant.emit("pi.agent_settled");
    expect(await other.agents.ask({ id: "b", message: "x" })).toMatchObject({ text: "x" });
    expect(await other.agents.ask({ id: "a", message: "y" })).toMatchObject({ text: "host:agent_settled,y" });
    await other.agents.tell({ id: "a", message: "z" });
    await expect.poll(() => repliesOf(other.agents), PATIENT).toHaveLength(3);
    root = await project.join("one");
    expect([root.texts(), other.texts()]).toEqual([["host:agent_settled,y,z"], []]);
    root = await reconnect(project, root);
    expect([root.texts(), (await project.host()).pid]).toEqual([[], pid]);

    for (const id of ["a", "b"]) await root.agents.remove({ id });
    await gone(pid);
    for (const table of ["actors", "messages", "hosts", "outbox"]) expect(project.rows(table), table).toEqual([]);
    expect(project.notices).toEqual([]);
  }, 60_000);

  it("keep their conversation, queue and topic cursor when the host is killed", async () => {
    const project = await actorProject();
    const root = await project.join("one");
    await root.agents.create(actor("a", { topics: ["news"] }));
    await root.mesh.publish({ topic: "news", text: "old" });
    await expect.poll(() => repliesOf(root.agents), PATIENT).toHaveLength(1);
    for (const message of ["hang", "queued"]) await root.agents.tell({ id: "a", message });
    await expect.poll(() => project.requests.length, PATIENT).toBe(2);
    await root.fabric.close();
    await project.killHosts();
    await (await project.fabric()).call("mesh.publish", { topic: "news", text: "new" });

    const { agents } = await project.join("other");
    await expect
      .poll(() => repliesOf(agents), PATIENT)
      .toMatchObject([{}, { outcome: "indeterminate" }, { text: "old,hang,queued" }, { text: "old,hang,queued,new" }]);
    expect(project.requests).toHaveLength(4);
  }, 60_000);

  it("are not started again in a project that has lost its trust, and say so", async () => {
    const project = await actorProject();
    await project.cli(["run", "--allow", "agent", "-e", `await agents.create(${JSON.stringify(actor("a"))})`]);
    await project.cli(["trust", "--revoke"]);
    await project.killHosts();
    await expect(project.agents.ask({ id: "a", message: "x" })).rejects.toMatchObject(
      rejection("not_delivered", "trusted project"),
    );
    await project.cli(["trust"]);
    const asked = await project.cli(["run", "--allow", "agent", "-e", 'return (await agents.ask("a", "y")).text']);
    expect(asked.stdout).toBe("y\n");
  }, 60_000);
});
