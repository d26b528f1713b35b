import { expect, it } from "vitest";
import { agentProject, call, gated, inProcessProject } from "../../support/agents.js";
import { PATIENT, peerProject, rejection, withPeers } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";

const route = (from, events, more) => ({ from, events, delivery: "followUp", triggerTurn: true, ...more });

/** Gathers a root's events until there are `count`. */
async function eventsOf({ fabric }, count) {
  const events = [];
  const gather = () => events.push(...fabric.takeResults().flatMap(({ message }) => message?.data ?? []));
  await expect.poll(gather, PATIENT).toBeGreaterThanOrEqual(count);
  return events;
}

it("delivers the chosen events in order, from the start of the subscription to its end", async () => {
  const project = peerProject();
  const [a, b] = [await project.join("a"), await project.join("b")];
  const { emit } = b.fabric.participant;
  const always = await a.agents.subscribe(route("WOR-2", ["pi.turn_end", "pi.tool_error"]));
  expect(always).toMatchObject({ from: b.id, to: a.id, createdBy: a.id, once: false, sourceStatus: "idle" });
  await a.agents.subscribe(route(b.id, ["pi.agent_settled"], { once: true }));
  emit("pi.input");
  emit("pi.turn_end", { turnIndex: 0 });
  emit("pi.agent_settled");
  emit("pi.agent_settled");
  emit("pi.turn_end", { turnIndex: 1 });
  expect(await eventsOf(a, 3)).toMatchObject([
    { version: 1, event: "pi.turn_end", sequence: 1, source: { id: b.id, kind: "root" }, data: { turnIndex: 0 } },
    { event: "pi.agent_settled" },
    { event: "pi.turn_end", sequence: 2, data: { turnIndex: 1 } },
  ]);
  expect(await b.agents.subscriptions({ from: "main" })).toMatchObject([{ id: always.id, afterSequence: 2 }]);
  expect(await b.agents.subscriptions({ to: "main" })).toEqual([]);
  expect([await a.agents.unsubscribe({ id: always.id }), await a.agents.unsubscribe({ id: always.id })]).toEqual([
    { removed: true },
    { removed: false },
  ]);
  emit("pi.turn_end");
  await b.agents.steer({ id: a.id, message: "last" });
  expect(a.texts()).toEqual(["last"]);
});

it.each([
  [{ events: [] }, "invalid_arguments", "/events"],
  [{ events: ["pi.settled"] }, "invalid_arguments", "pi.agent_settled"],
  [{ from: "main" }, "invalid_arguments", "the same"],
  [{ from: "nobody" }, "unknown_agent", "nobody"],
  [{ to: "nobody" }, "unknown_agent", "nobody"],
])("refuses %j", async (more, code, text) => {
  const project = peerProject();
  const [a, b] = [await project.join("a"), await project.join("b")];
  await expect(a.agents.subscribe(route(b.id, ["pi.input"], more))).rejects.toMatchObject(rejection(code, text));
});

it("keeps the events of a subscriber that is away, and of a source that has since ended", async () => {
  const project = peerProject();
  const b = await project.join("b");
  const a = await project.joinApart("a", `await agents.subscribe(${JSON.stringify(route(b.id, ["pi.agent_end"]))})`);
  await a.kill();
  b.fabric.participant.emit("pi.agent_end");
  await b.fabric.close();
  const resumed = await project.join("a");
  expect(await eventsOf(resumed, 2)).toMatchObject([{ event: "pi.agent_end" }, { event: "participant.ended" }]);
  expect(await resumed.agents.subscriptions()).toEqual([]);
});

it("gives an event to the process that has subscribed, if two have one session open", async () => {
  const project = peerProject();
  const [a, b, twin] = [await project.join("a"), await project.join("b"), await project.join("a")];
  await a.agents.subscribe(route(b.id, ["pi.agent_end"]));
  b.fabric.participant.emit("pi.agent_end");
  expect([await eventsOf(a, 1), twin.texts()]).toMatchObject([[{ event: "pi.agent_end" }], []]);
  await expect(b.agents.steer({ id: a.id, message: "x" })).rejects.toMatchObject(rejection("unknown_agent", "WOR-3"));
  await b.agents.steer({ id: "WOR-3", message: "twin" });
  expect([a.texts(), twin.texts()]).toEqual([[], ["twin"]]);
});

it("tells a subscriber that its source has died, though nobody looks", async () => {
  const project = peerProject();
  const [a, b] = [await project.join("a"), await project.joinApart("b")];
  await a.agents.subscribe(route(b.id, ["pi.agent_settled"]));
  await b.kill();
  expect(await eventsOf(a, 1)).toMatchObject([{ event: "participant.ended", data: { ownerDied: true } }]);
});

it("ends a subscription whose events nobody reads, and says so", async () => {
  const project = peerProject();
  const [a, b] = [await project.join("a"), await project.join("b")];
  await a.agents.subscribe(route(b.id, ["pi.turn_end"]));
  for (let count = 0; count < 1010; count++) b.fabric.participant.emit("pi.turn_end");
  await expect.poll(() => a.agents.subscriptions(), PATIENT).toEqual([]);
  const texts = [];
  await expect.poll(() => texts.push(...a.texts()), PATIENT).toBe(1001);
  expect(texts.at(-1)).toContain("too many events are unread");
});

it("reports the end of another root's child once", async () => {
  const step = gated({ text: "done" });
  const project = withPeers(await inProcessProject({ work: [step] }));
  const [a, b] = [await project.join("a"), await project.join("b")];
  const { id } = await a.agents.spawn({ task: "work" });
  await expect.poll(() => b.agents.members({ kinds: ["agent"] }), PATIENT).toHaveLength(1);
  await b.agents.subscribe(route(id, ["run.completed", "run.failed"]));
  step.open();
  expect(await eventsOf(b, 1)).toMatchObject([{ event: "run.completed", status: "completed" }]);
  expect([await b.agents.subscriptions(), b.texts()]).toEqual([[], []]);
});

describeWithPi("a Pi child", () => {
  it("reports Pi's events", async () => {
    const step = gated(call("read", { path: "missing" }));
    const project = withPeers(await agentProject({ work: [step, { text: "done" }] }));
    const a = await project.join("a");
    const { id } = await a.agents.spawn({ task: "work" });
    await expect.poll(() => project.requests.length, PATIENT).toBe(1);
    await a.agents.subscribe(route(id, ["pi.tool_error", "pi.turn_end", "pi.agent_end", "run.completed"]));
    step.open();
    expect(await eventsOf(a, 5)).toMatchObject([
      { event: "pi.tool_error", data: { toolName: "read" } },
      { event: "pi.turn_end", data: { turnIndex: 0 } },
      { event: "pi.turn_end", data: { turnIndex: 1 } },
      { event: "pi.agent_end" },
      { event: "run.completed" },
    ]);
  });
});
