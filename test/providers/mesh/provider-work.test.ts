import { expect, it } from "vitest";
import { PATIENT, peerProject, rejection } from "../../support/peers.js";

/** `jobs.start` registers a piece of work. `heard` lists what its functions were called with. */
async function setUp(stop = () => ({ confirmed: true })) {
  const heard = [];
  const handles = {};
  function run({ id, detached }, { participants }) {
    handles[id] = participants.register({
      id,
      label: `Job ${id}`,
      detached,
      stop: (reason) => heard.push([id, reason]) && stop(),
      steer: (message, data) => heard.push([message, data]),
    });
    return handles[id].ref;
  }
  const start = { description: "", risk: "read", input: { type: "object" }, run };
  const project = peerProject();
  const a = await project.join("a", { providers: [{ name: "jobs", description: "", actions: { start } }] });
  return { a, b: await project.join("b"), heard, handles, start: (id) => a.fabric.call("jobs.start", { id }) };
}

it("is listed, steered and stopped from another Fabric", async () => {
  const { a, b, heard, handles, start } = await setUp();
  const id = await start("1");
  handles[1].update({ phase: "linking" });
  await expect
    .poll(() => b.agents.members({ kinds: ["provider"] }), PATIENT)
    .toMatchObject([
      {
        id: "provider:jobs:1",
        name: "Job 1",
        provider: "jobs",
        parentId: a.id,
        phase: "linking",
        capabilities: ["steer", "stop"],
      },
    ]);
  await expect(start("1")).rejects.toMatchObject(rejection("invalid_provider", "running already"));
  expect(await b.agents.steer({ id, message: "faster", data: 2 })).toMatchObject({ state: "delivered" });
  await expect(b.agents.followUp({ id, message: "x" })).rejects.toMatchObject({ code: "unsupported" });
  await expect(b.agents.steer({ id, message: "x".repeat(20_001) })).rejects.toMatchObject({ code: "limit_exceeded" });
  expect(await b.agents.stop({ id })).toEqual({ ref: id, outcome: "confirmed" });
  expect(heard).toEqual([
    ["faster", 2],
    ["1", "stopped by session:b"],
  ]);
  expect(await a.agents.status({ id })).toMatchObject({ status: "stopped" });
  handles[1].dispose();
  await expect.poll(() => b.agents.members({ kinds: ["provider"] }), PATIENT).toEqual([]);
});

it.each([
  ["run.completed", "run.completed", "dispose"],
  ["run.failed", "participant.ended", "keep"],
])("tells a subscriber to %s that it has completed", async (asked, event, then) => {
  const { a, b, handles, start } = await setUp();
  const route = { from: await start("1"), events: [asked], delivery: "steer", triggerTurn: false };
  await expect.poll(() => b.agents.members({ kinds: ["provider"] }), PATIENT).toHaveLength(1);
  await b.agents.subscribe(route);
  handles[1].settle({ status: "completed" });
  if (then === "dispose") handles[1].dispose();
  else await expect(a.agents.subscribe(route)).rejects.toMatchObject({ code: "agent_ended" });
  await expect.poll(() => b.texts(), PATIENT).toEqual([`provider:jobs:1 (Job 1): ${event}.`]);
  expect(await b.agents.subscriptions()).toEqual([]);
});

it("may be an object of a class, is stopped before its provider closes, and cannot keep the Fabric open", async () => {
  const steps = [];
  class Job {
    readonly #steps = steps;
    id = "1";
    label = "Job";
    steer() {
      this.#steps.push("steer");
      return new Promise(() => {});
    }
    stop() {
      this.#steps.push("stop");
      return { confirmed: true };
    }
  }
  const run = (_, { participants }) => participants.register(new Job()).ref;
  const actions = { start: { description: "", risk: "read", input: { type: "object" }, run } };
  const jobs = { name: "jobs", description: "", actions, close: () => void steps.push("close") };
  const project = peerProject();
  const [a, b] = [await project.join("a", { providers: [jobs] }), await project.join("b")];
  const id = await a.fabric.call("jobs.start", {});
  await expect.poll(() => b.agents.members({ kinds: ["provider"] }), PATIENT).toHaveLength(1);
  const steering = b.agents.steer({ id, message: "x" }).catch(({ code }) => code);
  await expect.poll(() => steps, PATIENT).toEqual(["steer"]);
  await a.fabric.close();
  expect([steps, await steering]).toEqual([["steer", "stop", "close"], "indeterminate"]);
});

it.each([
  ["declined", () => ({ confirmed: false })],
  ["error", () => Promise.reject(new Error("no"))],
])("a stop that is not confirmed says why: %s", async (detail, stop) => {
  const { a, start } = await setUp(stop);
  expect(await a.agents.stop({ id: await start("1") })).toEqual({
    ref: "provider:jobs:1",
    outcome: "unconfirmed",
    detail,
  });
});

it("is stopped with a cancelled program unless it is detached, and with its Fabric", async () => {
  const { a, heard, handles, start } = await setUp();
  await start("done");
  const controller = new AbortController();
  const code =
    'await jobs.start({ id: "tied" }); await jobs.start({ id: "free", detached: true }); await mesh.read({ timeoutMs: 600000 })';
  const running = a.fabric.exec({ code }, { signal: controller.signal });
  await expect.poll(() => handles.free, PATIENT).toBeDefined();
  controller.abort();
  await running;
  expect(heard).toEqual([["tied", "program_cancelled"]]);
  handles.done.settle({ status: "completed" });
  await a.fabric.close();
  expect(heard.slice(1)).toEqual([["free", "closed"]]);
});

it("is limited in number, and only the latest ended ones stay listed", async () => {
  const { a, handles, start } = await setUp();
  for (let id = 0; id < 256; id++) await start(`${id}`);
  await expect(start("more")).rejects.toMatchObject({ code: "limit_exceeded" });
  for (const handle of Object.values(handles)) handle.settle({ status: "completed", summary: "ok" });
  await start("more");
  expect(await a.agents.members({ kinds: ["provider"] })).toHaveLength(65);
});
