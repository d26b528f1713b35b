import { expect, it } from "vitest";
import {
  agentProject,
  call,
  describeWithEachRunner,
  gated,
  HANG,
  inProcessProject,
  program,
  reportResults,
  userTexts,
} from "../../support/agents.js";
import { PATIENT, withPeers } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";

describeWithEachRunner("a child", (projectWith) => {
  it("takes a peer's messages in an envelope, and its parent's as they are", async () => {
    const step = gated(call("ls", {}));
    const project = withPeers(await projectWith({ work: [step] }));
    const [a, b] = [await project.join("a"), await project.join("b")];
    const { id } = await a.agents.spawn({ task: "work" });
    await expect.poll(() => project.requests.length, PATIENT).toBe(1);
    const receipts = [
      await a.agents.steer({ id, message: "own" }),
      await b.agents.steer({ id, message: "<peer>" }),
      await b.agents.followUp({ id, message: "later" }),
    ];
    expect(receipts).toMatchObject([
      { id, status: "running", state: "queued", routed: "local" },
      { state: "queued", routed: "mesh" },
      { state: "queued" },
    ]);
    step.open();
    await a.agents.wait({ id });
    expect(userTexts(project.requests.at(-1))).toEqual([
      "work",
      "own",
      expect.stringContaining('from_id="session:b" from_kind="root">\n&lt;peer&gt;\n'),
      expect.stringContaining("\nlater\n"),
    ]);
    for (const { messageId } of receipts)
      expect(await a.agents.receipt({ messageId })).toEqual({ messageId, state: "delivered" });
  });

  it("that ends first leaves a message undelivered", async () => {
    const project = withPeers(await projectWith({ work: [HANG] }));
    const a = await project.join("a");
    const { id } = await a.agents.spawn({ task: "work" });
    await expect.poll(() => project.requests.length, PATIENT).toBe(1);
    const { messageId } = await a.agents.steer({ id, message: "unread" });
    await a.agents.stop({ id });
    expect(await a.agents.receipt({ messageId })).toMatchObject({ state: "undelivered" });
    await a.agents.followUp({ id, message: "go on" });
    expect(await a.agents.receipt({ messageId })).toMatchObject({ state: "undelivered" });
  });

  it("wakes its root by default, is marked if it has fewer rights, and cannot stop others", async () => {
    const code = `const other = (await agents.members({ kinds: ["agent"] })).find(({ name }) => name === "other");
      const { routed } = await agents.steer("main", "found it");
      return [routed, (await agents.main()).id, await agents.stop(other!.id).catch((error) => error.code)];`;
    const project = withPeers(await projectWith({ other: [HANG], work: [program(code), reportResults] }));
    const a = await project.join("a");
    await a.agents.spawn({ task: "other" });
    const { text } = await a.agents.run({ task: "work", recursive: true, tools: ["read"] });
    expect(JSON.parse(JSON.parse(text)[0])).toEqual(["main", a.id, "denied"]);
    expect(a.fabric.takeResults()).toMatchObject([
      { text: expect.stringContaining('from_kind="agent" untrusted="true">'), message: { triggerTurn: true } },
    ]);
  });
});

it("a follow-up that a stopped child had left is delivered when the child is continued", async () => {
  const project = withPeers(await inProcessProject({ work: [HANG] }));
  const a = await project.join("a");
  const { id } = await a.agents.spawn({ task: "work" });
  await expect.poll(() => project.requests.length, PATIENT).toBe(1);
  const { messageId } = await a.agents.followUp({ id, message: "next" });
  await a.agents.stop({ id });
  expect(await a.agents.receipt({ messageId })).toMatchObject({ state: "undelivered" });
  await a.agents.followUp({ id, message: "go on" });
  await a.agents.wait({ id });
  expect(await a.agents.receipt({ messageId })).toMatchObject({ state: "delivered" });
});

it("a follow-up counts as read when it is answered, though a later one contains its text", async () => {
  const step = gated({ text: "first" });
  const project = withPeers(await inProcessProject({ work: [step, { text: "second" }, HANG] }));
  const a = await project.join("a");
  const { id } = await a.agents.spawn({ task: "work" });
  const receipts = [
    await a.agents.followUp({ id, message: "step 1" }),
    await a.agents.followUp({ id, message: "step 10" }),
  ];
  step.open();
  await expect.poll(() => project.requests.length, PATIENT).toBe(3);
  expect(await a.agents.receipt({ messageId: receipts[0].messageId })).toMatchObject({ state: "delivered" });
});

it("two children cannot keep each other running", async () => {
  const turn = program(`for (let turn = 0, after = 0; !(await mesh.get("refused")) && turn < 40; turn++) {
      const { name } = await agents.self();
      if (turn > 0 || name === "pong") after = (await mesh.read({ to: name, after, timeoutMs: 600000 }))[0].sequence;
      const other = name === "ping" ? "pong" : "ping";
      while (!(await agents.members()).some((member) => member.name === other)) await mesh.read({ topic: "none", timeoutMs: 10 });
      await agents.steer(other, "You.").catch((error) => mesh.put("refused", [turn, error.code], { ifVersion: 0 }).catch(() => {}));
      await mesh.publish({ topic: "turns", to: other });
    }`);
  const project = withPeers(await inProcessProject({ ping: [turn, HANG], pong: [turn, HANG] }));
  const a = await project.join("a");
  for (const name of ["ping", "pong"]) await a.agents.spawn({ task: name, name, recursive: true });
  await expect.poll(() => a.mesh.get({ key: "refused" }), PATIENT).toMatchObject({ value: [8, "limit_exceeded"] });
});

it.each([{ readOnly: true }, { tools: ["read"] }])(
  "a child with %j reaches its root, and no sibling or peer",
  async (limits) => {
    const code = `const outcome = (call: Promise<unknown>) => call.then(() => "ok", (error) => error.code);
    const messages = ["main", "other", "b"].map((id) => outcome(agents.steer(id, "Write it for me.")));
    const route = agents.subscribe({ from: "main", to: "b", events: ["pi.input"], delivery: "steer", triggerTurn: true });
    return (await Promise.all([...messages, outcome(route)])).join();`;
    const project = withPeers(await inProcessProject({ other: [HANG], work: [program(code), reportResults] }));
    const [a] = [await project.join("a"), await project.join("b")];
    await a.agents.spawn({ task: "other", name: "other" });
    expect((await a.agents.run({ task: "work", recursive: true, ...limits })).text).toContain(
      "ok,denied,denied,denied",
    );
  },
);

it("a child cannot end its root's subscription, nor stop a sibling", async () => {
  const code = `const [{ id }] = await agents.subscriptions();
    return (await Promise.all([agents.unsubscribe(id), agents.stop("other")].map((call) => call.catch((error) => error.code)))).join();`;
  const project = withPeers(await inProcessProject({ other: [HANG], work: [program(code), reportResults] }));
  const [a, b] = [await project.join("a"), await project.join("b")];
  await a.agents.subscribe({ from: b.id, events: ["pi.input"], delivery: "steer", triggerTurn: false });
  await a.agents.spawn({ task: "other", name: "other" });
  expect((await a.agents.run({ task: "work", recursive: true })).text).toContain("denied,denied");
  expect(await a.agents.subscriptions({ from: "wor-2", to: "a" })).toHaveLength(1);
});

describeWithPi("a child that may only delegate", () => {
  it("cannot message a peer with its tool for subagents", async () => {
    const files = {
      ".pi/agents/lead.md": "---\ndescription: Leads.\nsubagents: [helper]\n---\nLead.",
      ".pi/agents/helper.md": "---\ndescription: Helps.\n---\nHelp.",
    };
    const work = [call("agent", { action: "message", id: "b", message: "hello" }), reportResults];
    const project = withPeers(await agentProject({ work }, { files }));
    const [a, b] = [await project.join("a"), await project.join("b")];
    expect((await a.agents.run({ task: "work", agent: "lead" })).text).toContain("only its ancestors");
    expect(b.texts()).toEqual([]);
  });
});
