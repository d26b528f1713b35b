import { expect, it } from "vitest";
import { withPeers } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";

/** A reply that the model gives once `open` is called. */
function held(reply) {
  let open: () => void;
  const promise = new Promise((resolve) => (open = () => resolve(reply)));
  return Object.assign(promise, { open });
}

/** A Pi in RPC mode, and a root in this process that sends to it. */
async function setUp(options = {}) {
  const project = withPeers(await piProject(options));
  const peer = await project.join("peer", { allow: ["agent"] });
  const pi = project.rpc();
  const { requests } = project.model;
  return Object.assign(project, {
    peer,
    pi,
    id: await joined(peer),
    asked: (count) => expect.poll(() => requests.length, PATIENT).toBe(count),
    /** What the model was last told by the user or in the user's place, in short. */
    told: () =>
      project.heard("user").flatMap((text) => {
        if (text.startsWith("<fabric-peers>")) return "notice";
        return text.includes("<fabric-agent-message")
          ? `mail ${[...text.matchAll(/">\n(.*)\n/g)].map(([, one]) => one)}`
          : text;
      }),
  });
}

async function joined(peer) {
  await expect.poll(() => peer.agents.peers(), PATIENT).toMatchObject([{ runner: "pi" }]);
  return (await peer.agents.peers())[0].id;
}

describeWithPi("a Pi session", () => {
  it("joins at its start, and is told of its peers only when they change", async () => {
    const { pi, peer, told, join, heard } = await setUp();
    expect(await peer.agents.peers()).toMatchObject([{ status: "idle", model: "scripted/main", canWake: true }]);
    await pi.prompt();
    await pi.prompt();
    expect(told()).toEqual(["Go.", "notice", "Go."]);
    await join("third");
    await pi.prompt();
    expect(told()).toEqual(["Go.", "notice", "Go.", "Go.", "notice"]);
    expect(heard("user").at(-1)).toContain("- WOR-1 session:peer\n- WOR-3 session:third\n");
  });

  it("reads steering after its tool calls, in one batch, and a follow-up after its answer", async () => {
    const { pi, peer, id, told, asked, model } = await setUp();
    const step = held(program("return 1"));
    const prompting = pi.prompt(step, { text: "Answer." });
    await asked(1);
    await expect.poll(() => peer.agents.status({ id }), PATIENT).toMatchObject({ status: "running" });
    await peer.agents.followUp({ id, message: "later" });
    const { messageId, state } = await peer.agents.steer({ id, message: "one" });
    await peer.agents.steer({ id, message: "two" });
    step.open();
    await prompting;
    expect(told()).toEqual(["Go.", "notice", "mail one,two", "mail later"]);
    expect(model.requests.map(({ messages }) => messages.at(-2).role)).toEqual(["user", "tool", "assistant"]);
    expect([state, await peer.agents.receipt({ messageId })]).toEqual(["queued", { messageId, state: "delivered" }]);
  });

  it("reads the user's words before a peer's", async () => {
    const { pi, peer, id, told, asked } = await setUp();
    const step = held(program("return 1"));
    const prompting = pi.prompt(step);
    await asked(1);
    await peer.agents.steer({ id, message: "peer" });
    pi.send({ type: "steer", message: "Mine." });
    await expect.poll(() => pi.ofType("response").length, PATIENT).toBe(2);
    step.open();
    await prompting;
    expect(told()).toEqual(["Go.", "notice", "Mine.", "mail peer"]);
  });

  it("is woken only by triggerTurn, and not after Escape, which loses nothing", async () => {
    const { pi, peer, id, told, asked, replies, model } = await setUp();
    expect((await peer.agents.steer({ id, message: "passive" })).note).toContain("idle");
    await expect.poll(() => pi.requested("setStatus").at(-1)?.statusText, PATIENT).toBe("fabric: 1 unread message");
    expect(model.requests).toEqual([]);
    replies.push({ delayMs: 600_000 });
    await peer.agents.steer({ id, message: "wake", triggerTurn: true });
    await asked(1);
    expect(told().at(-1)).toBe("mail passive,wake");

    await peer.agents.steer({ id, message: "before", triggerTurn: true });
    pi.send({ type: "abort" });
    await expect.poll(() => peer.agents.status({ id }), PATIENT).toMatchObject({ status: "idle", canWake: false });
    expect((await peer.agents.steer({ id, message: "after", triggerTurn: true })).note).toContain("cannot be woken");
    await pi.prompt();
    expect([model.requests.length, told().slice(-3)]).toEqual([2, ["Go.", "notice", "mail before,after"]]);
  });

  it.each([
    ["a reply", { delayMs: 600_000 }],
    ["a tool call", program('await mesh.put("started", true); await mesh.read({ timeoutMs: 600000 })')],
  ])("stays asleep if it is restarted after Escape in %s", async (_, reply) => {
    const { pi, peer, id, asked, replies, rpc, told } = await setUp();
    replies.push(reply);
    pi.send({ type: "prompt", message: "Go." });
    await asked(1);
    if (reply.toolCalls) await expect.poll(() => peer.mesh.get({ key: "started" }), PATIENT).not.toBeNull();
    pi.send({ type: "abort" });
    await pi.settled(1);
    await peer.agents.steer({ id, message: "wake", triggerTurn: true });
    pi.child.kill("SIGKILL");
    await expect.poll(() => peer.agents.peers(), PATIENT).toEqual([]);
    const resumed = rpc({ flags: ["--continue"] });
    await joined(peer);
    expect(await peer.agents.peers()).toMatchObject([{ status: "idle", canWake: false }]);
    await resumed.prompt();
    expect(told().slice(-2)).toEqual(["Go.", "mail wake"]);
  });

  it("is not woken ahead of a prompt that Pi is still preparing", async () => {
    const after = `pi.on("input", async (_, ctx) => void (await ctx.ui.confirm("Hold", "")));`;
    const { pi, peer, id, told } = await setUp({ after });
    const prompting = pi.prompt();
    await expect.poll(() => pi.requested("confirm"), PATIENT).toHaveLength(1);
    await peer.agents.steer({ id, message: "wake", triggerTurn: true });
    pi.send({ type: "extension_ui_response", id: pi.requested("confirm")[0].id, confirmed: true });
    await prompting;
    expect(told()).toEqual(["Go.", "notice", "mail wake"]);
  });

  it("gets its unread mail when it is resumed after kill -9, and nothing twice", async () => {
    const { pi, peer, id, told, rpc } = await setUp();
    await peer.agents.steer({ id, message: "read" });
    await pi.prompt();
    await peer.agents.steer({ id, message: "unread" });
    pi.child.kill("SIGKILL");
    await expect.poll(() => peer.agents.peers(), PATIENT).toEqual([]);
    const resumed = rpc({ flags: ["--continue"] });
    expect(await joined(peer)).toBe(id);
    await resumed.prompt();
    expect(told()).toEqual(["Go.", "notice", "mail read", "Go.", "mail unread"]);
  });

  it("reports its lifecycle to a subscriber", async () => {
    const { pi, peer, id } = await setUp();
    const events = ["pi.input", "pi.agent_start", "pi.tool_error", "pi.agent_end", "pi.agent_settled"];
    await peer.agents.subscribe({ from: id, events, delivery: "steer", triggerTurn: false });
    await pi.prompt(program('await pi.read("missing")'));
    const heard = [];
    await expect
      .poll(() => heard.push(...peer.fabric.takeResults().map(({ message }) => message.data)), PATIENT)
      .toBe(5);
    expect(heard.map(({ event }) => event)).toEqual(events);
    expect(heard).toMatchObject([
      { data: { source: "rpc" } },
      { status: "running" },
      { data: { toolName: "fabric_exec" } },
      {},
      { status: "idle" },
    ]);
  });

  it("keeps its answer in print mode", async () => {
    const project = withPeers(await piProject());
    const peer = await project.join("peer", { allow: ["agent"] });
    const step = held({ text: "The answer." });
    const printing = project.print([step]);
    await expect.poll(() => project.model.requests.length, PATIENT).toBe(1);
    const { messageId } = await peer.agents.steer({ id: await joined(peer), message: "aside" });
    step.open();
    expect([(await printing).stdout, project.heard("user")]).toEqual(["The answer.\n", ["Go."]]);
    expect(await peer.agents.receipt({ messageId })).toMatchObject({
      state: "queued",
      note: expect.stringContaining("resumed"),
    });
  });

  it("lists its children and peers in /fabric, with their logs", async () => {
    const { pi, peer, id, asked, replies } = await setUp();
    await peer.agents.steer({ id, message: "hello" });
    await pi.prompt();
    replies.push(
      program(
        'const { id } = await agents.spawn({ task: "Work.", name: "helper" }); await agents.log(id, { match: "sleep" });',
      ),
      { text: "Looking.", toolCalls: [{ name: "bash", arguments: { command: "sleep 600" } }] },
    );
    await pi.prompt();
    await asked(4);
    const shown = async (command) => {
      await pi.command(command);
      return pi.requested("notify").at(-1).message;
    };
    const list = await shown("/fabric list");
    expect(list).toMatch(/^WOR-1 +root \(library\) +peer +idle/m);
    const [, childId] = /^(a\w+) +agent \(pi\) +helper +running, bash/m.exec(list);
    expect(await shown(`/fabric log ${childId}`)).toContain("Looking.");
    expect(await shown("/fabric log WOR-1")).toContain("(steer, delivered): hello");
  });
});
