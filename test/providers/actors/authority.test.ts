import { describe, expect, it } from "vitest";
import { defineAction, Type } from "../../../dist/index.js";
import { actorProject, holding, occupy, repliesOf, statusOf, withActor } from "../../support/actors.js";
import { PATIENT, rejection, withActions } from "../../support/peers.js";

/** The actor runs each message as a program. */
const obey = ({ payload }, { run }) => run(payload.message);
const asking = (agents) => async (message) => (await agents.ask({ id: "a", message })).text;
const AGENTS_ONLY = { grants: [{ resource: "agents:*", actions: ["agent", "read", "write"] }] };
const shop = (input = Type.Object({})) => ({
  name: "shop",
  description: "A shop.",
  actions: { order: defineAction({ description: "Order.", risk: "read", input, run: () => "ordered" }) },
});

describe("an actor's authority", () => {
  it.each([
    'agents.steer("main", "Wake up.", { triggerTurn: true })',
    'agents.setDeliveryPolicy({ id: "a", delivery: "steer", triggerTurn: true })',
    'agents.setTools("a", ["bash"])',
    'agents.create({ name: "b", instructions: "x" })',
    'agents.run("x")',
    'pi.write("a.txt", "x")',
  ])("does not reach %s", async (call) => {
    const { agents } = await withActor({ tools: ["read"] }, obey);
    expect(await asking(agents)(`await ${call}`)).toContain("denied");
  });

  it("stays its creator's in a session that has more", async () => {
    const project = actorProject(obey, { files: { ".env": "KEY=1" } });
    const creator = await project.join("one", { config: { approvals: { refs: { "pi.write": "deny" } } } });
    await creator.agents.create({ name: "a", instructions: "x" });
    await creator.fabric.close();
    const adopter = await project.join("two", { allow: ["all"], providers: [shop()] });
    const ask = asking(adopter.agents);
    for (const call of ['pi.write("a.txt", "x")', 'pi.bash("touch a.txt")', 'pi.read(".env")', "shop.order()"])
      expect(await ask(`return ${call}`)).toContain("denied");
    expect(await ask('return pi.exists("a.txt")')).toBe("false");
  });

  it("is not taken up by a session that has fewer rights, or allows no agents", async () => {
    const { project, root } = await withActor();
    await root.fabric.close();
    const grants = [{ resource: "agents:*", actions: ["agent", "read"] }];
    const scoped = await project.join("two", { scope: { grants } });
    await project.join("three", { config: { approvals: { agent: "deny" } } });
    await expect(scoped.agents.ask({ id: "a", message: "x" })).rejects.toMatchObject(
      rejection("not_delivered", "scope"),
    );
    expect(await scoped.agents.actorStatus({ id: "a" })).toMatchObject({ suspended: true, queued: 0 });
  });

  it("marks a sender that does not cover it, and shows that one no history", async () => {
    const { project, agents } = await withActor();
    const scoped = await project.join("two", { scope: AGENTS_ONLY });
    await scoped.agents.ask({ id: "a", message: "narrow" });
    await agents.ask({ id: "a", message: "wide" });
    expect(project.heard.map(({ untrusted }) => untrusted)).toEqual([true, undefined]);
    for (const verb of ["messages", "log", "stop", "remove"])
      await expect(scoped.agents[verb]({ id: "a" })).rejects.toMatchObject(rejection("denied", "fewer rights"));
  });

  it("is that of the child which has created it, whoever sets its tools", async () => {
    const create = 'await agents.create({ name: "a", instructions: "x" })';
    const project = actorProject((message, launch) => (message.payload ? obey(message, launch) : launch.run(create)));
    const { agents } = await project.join("one");
    await agents.run({ task: "Go.", recursive: true, tools: ["read", "write"], readOnly: true });
    expect(await agents.setTools({ id: "a", tools: ["write", "bash"] })).toMatchObject({ tools: ["write"] });
    expect(await asking(agents)('await pi.write("a.txt", "x")')).toContain("read-only");
  });

  it.each([
    [{ tools: ["read"] }, "not among"],
    [{ readOnly: true }, "read-only"],
  ])("has no more of the mesh than a child with %j, and its replies are marked", async (limits, reason) => {
    const create = 'await agents.create({ name: "a", instructions: "x", delivery: "nextTurn" })';
    const project = actorProject((message, launch) => (message.payload ? obey(message, launch) : launch.run(create)));
    const { agents, fabric } = await project.join("one");
    await agents.run({ task: "Go.", recursive: true, ...limits });
    await agents.tell({ id: "a", message: 'await mesh.publish("t", "x")' });
    await fabric.children.settled();
    const [{ text }] = fabric.takeResults();
    expect(text).toContain(reason);
    expect(text).toContain('untrusted="true"');
  });

  it.each([
    ['agents.create({ name: "a", instructions: "x", events: ["context"] })', "Main's conversation"],
    ['agents.setEvents((await agents.create("a", "x")).id, ["context"])', "Main's conversation"],
    ['agents.create({ name: "a", instructions: "x", topics: ["t"] })', "mesh.read is not among"],
  ])("shows a child nothing that it cannot read: %s", async (call, reason) => {
    const { agents } = await actorProject((_, { run }) => run(`await ${call}`)).join("one");
    expect((await agents.run({ task: "Go.", recursive: true, tools: ["read"] })).text).toContain(reason);
  });

  it("is closed to its own session once that is resumed with a narrower scope", async () => {
    const { project, root } = await withActor();
    await root.fabric.close();
    const { agents } = await project.join("one", { scope: AGENTS_ONLY });
    for (const call of [() => agents.messages({ id: "a" }), () => agents.setTools({ id: "a", tools: [] })])
      await expect(call()).rejects.toMatchObject(rejection("denied", "fewer rights"));
    await agents.tell({ id: "a", message: "x" });
    const wide = await project.join("two");
    expect((await wide.agents.messages({ id: "a" }))[0]).toMatchObject({ untrusted: true });
  });

  it("names at once what it requires and is missing", async () => {
    const { actor } = await withActor({ requires: ["pi.read", "pi.raed"] });
    expect(actor.missingCapabilities).toEqual(["pi.raed"]);
  });

  it("runs without what is optional, and may call it once it is there", async () => {
    const { agents, fabric } = await actorProject(obey).join("one");
    const code =
      'return agents.create({ name: "a", instructions: "x", requires: ["pi.ls", { ref: "shop.order", optional: true }] })';
    expect((await fabric.exec({ code })).value).toSatisfy((actor) => actor.id && !actor.missingCapabilities);
    expect(await asking(agents)("return 1")).toBe("1");
    fabric.register(shop());
    expect(await asking(agents)("return shop.order()")).toBe("ordered");
  });

  it("is limited to what it requires, and fails while that is missing or has changed", async () => {
    const project = actorProject(obey);
    const { agents, fabric } = await project.join("one");
    const remove = fabric.register(shop());
    expect(await agents.create({ name: "a", instructions: "x", tools: [], requires: ["shop.order"] })).toMatchObject({
      requirements: ["shop.order"],
      capabilityDigest: expect.stringMatching(/^[0-9a-f]{64}$/),
    });
    const ask = asking(agents);
    expect(await ask("return shop.order()")).toBe("ordered");
    expect(await ask('return tools.call({ ref: "pi.ls" })')).toContain("may call only shop.order");
    remove();
    await expect(ask("return 1")).rejects.toMatchObject(rejection("actor_failed", "shop.order"));
    expect(await agents.actorStatus({ id: "a" })).toMatchObject({ missingCapabilities: ["shop.order"], queued: 0 });
    const removeChanged = fabric.register(shop(Type.Object({ all: Type.Boolean() })));
    await expect(ask("return 1")).rejects.toMatchObject(rejection("actor_failed", "shop.order"));
    removeChanged();
    fabric.register(shop());
    expect(await ask("return 1")).toBe("1");
    expect((await agents.actorStatus({ id: "a" })).missingCapabilities).toBeUndefined();
  });
});

describe("an actor whose session ends", () => {
  it("is adopted by one other, which runs what was queued and repeats nothing", async () => {
    const { project, root, agents } = await withActor(
      { events: ["turn_end"], delivery: "steer", triggerTurn: true },
      holding(),
    );
    const others = [await project.join("two"), await project.join("three")];
    await occupy(agents);
    root.fabric.participant.emit("pi.turn_end");
    await agents.tell({ id: "a", message: "next" });
    await root.fabric.close();
    await expect
      .poll(() => repliesOf(others[0].agents), PATIENT)
      .toMatchObject([{ outcome: "indeterminate" }, { stale: true, source: "host:turn_end" }, { text: "<next>" }]);
    for (const { fabric } of others) await fabric.children.settled();
    expect(others.flatMap(({ texts }) => texts())).toEqual(["<next>"]);
    expect(project.heard.map(({ payload }) => payload.message)).toEqual(["hold", "next"]);
    await expect.poll(() => others[0].agents.members({ kinds: ["actor"] }), PATIENT).toHaveLength(1);
  });

  it("leaves a message that comes during that end to its next owner", async () => {
    const { project, root } = await withActor();
    const other = await project.join("two");
    let heardWhileClosing: number | undefined;
    async function stop() {
      await other.agents.tell({ id: "a", message: "late" });
      await root.fabric.children.settled();
      heardWhileClosing = project.heard.length;
      return { confirmed: true };
    }
    const run = (_, { participants }) => participants.register({ id: "1", label: "Job", stop }).ref;
    const start = { description: "", risk: "read", input: { type: "object" }, run };
    root.fabric.register({ name: "jobs", description: "", actions: { start } });
    await root.fabric.call("jobs.start", {});
    await root.fabric.close();
    await expect.poll(() => repliesOf(other.agents), PATIENT).toMatchObject([{ text: "<late>" }]);
    expect(heardWhileClosing).toBe(0);
  });

  it("goes back to that session when it is resumed", async () => {
    const { project, root } = await withActor();
    await root.fabric.close();
    const other = await project.join("two");
    const rootOfActor = () =>
      expect.poll(async () => (await other.agents.members({ kinds: ["actor"] })).map(({ rootId }) => rootId), PATIENT);
    await rootOfActor().toEqual(["session:two"]);
    await project.join("one");
    await rootOfActor().toEqual(["session:one"]);
  });

  it("waits for that session if it is private to it", async () => {
    const { project, root, agents } = await withActor({ scope: "session" }, holding());
    const other = await project.join("two");
    await occupy(agents);
    await agents.tell({ id: "a", message: "next" });
    await root.fabric.close();
    expect(await other.agents.actors()).toEqual([]);
    await expect(other.agents.ask({ id: "a", message: "x" })).rejects.toMatchObject(rejection("unknown_agent"));
    const resumed = await project.join("one");
    await statusOf(resumed.agents).toMatchObject({ status: "idle", messages: 4 });
  });

  it("is not adopted while the host that created it lives, also if that has not joined", async () => {
    const project = actorProject();
    const { agents } = withActions(await project.fabric());
    await agents.create({ name: "first", instructions: "x" });
    await project.joinApart("two");
    for (let count = 0; count < 40; count++) {
      const { id } = await agents.create({ name: `a${count}`, instructions: "x" });
      expect(await agents.setInstructions({ id, instructions: "y" })).toMatchObject({ id });
    }
  });

  it("is taken up by a host that has not joined only when that writes to it", async () => {
    const { project, root } = await withActor();
    await root.fabric.close();
    const outcome = await project.exec(
      'return [(await agents.actorStatus("a")).suspended, (await agents.ask("a", "x")).text]',
    );
    expect(outcome.value).toEqual([true, "<x>"]);
  });
});
