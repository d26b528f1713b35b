import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { actorProject, holding, occupy, repliesOf, statusOf, withActor } from "../../support/actors.js";
import { PATIENT, rejection } from "../../support/peers.js";

const STEER = { delivery: "steer", triggerTurn: true };

describe("an actor", () => {
  it("answers a program, by its name or the start of its id, from one warm process", async () => {
    const project = actorProject();
    const outcome = await project.exec(`
      const actor = await agents.create({ name: "a", instructions: "Help." });
      const first = await agents.ask("a", "one", { data: [1] });
      const second = await agents.ask({ id: actor.id.slice(0, 9), message: "two" });
      const history = await agents.messages("a");
      return [actor.status, first.text, second.text, history.map((one) => one.direction + " " + one.text)];`);
    expect(outcome.value).toEqual(["idle", "<one>", "<two>", ["in one", "out <one>", "in two", "out <two>"]]);
    expect(outcome.usage).toMatchObject({ input: 20, cost: 1 });
    expect(project.heard[0]).toMatchObject({ source: "direct", payload: { message: "one", data: [1] } });
    expect(project.launches).toHaveLength(1);
    expect(project.launches[0].systemPrompt).toContain("Help.");
  });

  it("wakes for a message or an event after it was idle through another's work", async () => {
    const { project, root, agents } = await withActor({ topics: ["t"] });
    await agents.create({ name: "b", instructions: "Help." });
    for (const message of ["one", "two"]) await agents.ask({ id: "b", message });
    await root.mesh.publish({ topic: "t", text: "event" });
    await root.fabric.children.settled();
    expect(project.heard.at(-1)).toMatchObject({ to: "a", payload: { text: "event" } });
    for (const message of ["three", "four"]) await agents.ask({ id: "b", message });
    expect((await agents.ask({ id: "a", message: "five" })).text).toBe("<five>");
  });

  it("cannot require a ref that is too long to be one", async () => {
    const creating = withActor({ requires: [{ ref: "x".repeat(1001), optional: true }] });
    await expect(creating).rejects.toMatchObject(rejection("invalid_arguments", "1000 characters"));
  });

  it("has no process before its first message, nor once it is idle", async () => {
    const { project, agents } = await withActor({}, undefined, { config: { agents: { idleMs: 0 } } });
    expect(project.launches).toEqual([]);
    await agents.ask({ id: "a", message: "one" });
    await expect.poll(() => project.launches[0].signal.aborted, PATIENT).toBe(true);
    expect((await agents.ask({ id: "a", message: "two" })).text).toBe("<two>");
  });

  it("takes one message at a time, in order, and refuses the 33rd that waits", async () => {
    const answer = holding();
    const { project, agents, root } = await withActor({}, answer);
    await occupy(agents);
    const texts = Array.from({ length: 32 }, (_, index) => `m${index}`);
    for (const message of texts) await agents.tell({ id: "a", message });
    await expect(agents.tell({ id: "a", message: "more" })).rejects.toMatchObject(rejection("limit_exceeded", "32"));
    expect(project.heard).toHaveLength(1);
    answer.open();
    await root.fabric.children.settled();
    expect(project.heard.map(({ payload }) => payload.message)).toEqual(["hold", ...texts]);
  });

  it("gives an asker the whole reply, once, and keeps the last 100 messages cut short", async () => {
    const { agents, root } = await withActor(STEER, ({ payload }) => payload.message.repeat(50_000));
    for (let count = 0; count < 51; count++)
      expect((await agents.ask({ id: "a", message: "x" })).text).toHaveLength(50_000);
    const kept = await agents.messages({ id: "a", limit: 500 });
    expect([kept.length, kept.at(-1).text.length]).toEqual([100, 40_000]);
    await root.fabric.children.settled();
    expect(root.fabric.takeResults()).toEqual([]);
  });

  it.each([
    [{}, []],
    [STEER, [["steer", true]]],
    [{ delivery: "followUp", triggerTurn: false }, [["followUp", false]]],
    [{ delivery: "nextTurn" }, [["nextTurn", false]]],
  ])("with %j delivers the reply to a tell as %j", async (policy, expected) => {
    const { agents, root } = await withActor(policy);
    await agents.tell({ id: "a", message: "hi" });
    await root.fabric.children.settled();
    const mail = root.fabric.takeResults();
    expect(mail.map(({ message }) => [message.delivery, message.triggerTurn])).toEqual(expected);
    for (const { text } of mail) expect(text).toMatch(/from_name="a".*from_kind="actor">\n&lt;hi&gt;/);
  });

  it.each(["steer", "followUp"])("takes agents.%s as a tell", async (verb) => {
    const { agents, root } = await withActor();
    expect(await agents[verb]({ id: "a", message: "hi" })).toMatchObject({ queued: true });
    await root.fabric.children.settled();
    expect(await repliesOf(agents)).toMatchObject([{ text: "<hi>" }]);
  });

  it("stays alive after a failure, which an asker is told of, and the user for a tell", async () => {
    const { agents, project, root } = await withActor({}, ({ payload }) =>
      payload.message === "ok" ? " " : Promise.reject(new Error("No model.")),
    );
    await expect(agents.ask({ id: "a", message: "x" })).rejects.toMatchObject(rejection("actor_failed", "No model."));
    expect(project.notices).toEqual([]);
    await agents.tell({ id: "a", message: "x" });
    await root.fabric.children.settled();
    expect(project.notices).toEqual(['The actor "a" failed: No model.']);
    expect(await agents.actorStatus({ id: "a" })).toMatchObject({ status: "idle", lastError: "No model." });
    expect(await agents.ask({ id: "a", message: "ok" })).toMatchObject({ action: "silent" });
    expect((await agents.actorStatus({ id: "a" })).lastError).toBeUndefined();
  });

  it("fails a message that is not answered in time", async () => {
    const { agents } = await withActor({}, holding(), { config: { agents: { timeoutMs: 50 } } });
    await expect(agents.ask({ id: "a", message: "hold" })).rejects.toMatchObject(rejection("actor_failed", "50 ms"));
  });

  it("drops a cancelled ask from the queue, and aborts one that is running", async () => {
    const { agents, project, root } = await withActor({}, holding());
    const ask = (message, { signal }) =>
      root.fabric.call("agents.ask", { id: "a", message }, { signal }).catch(({ code }) => code);
    const [first, second] = [new AbortController(), new AbortController()];
    const asked = [ask("hold", first)];
    await statusOf(agents).toMatchObject({ status: "running" });
    asked.push(ask("never", second));
    await statusOf(agents).toMatchObject({ queued: 1 });
    second.abort();
    await statusOf(agents).toMatchObject({ queued: 0 });
    first.abort();
    expect(await Promise.all(asked)).toEqual(["cancelled", "cancelled"]);
    expect((await agents.ask({ id: "a", message: "next" })).text).toBe("<next>");
    expect(project.heard.map(({ payload }) => payload.message)).toEqual(["hold", "next"]);
    expect(project.launches.map(({ signal }) => signal.aborted)).toEqual([true, false]);
  });

  it("is stopped with its run and its askers, replaced under its name, and removed with its files", async () => {
    const { agents, project, actor } = await withActor({}, holding());
    await expect(agents.create({ name: "a", instructions: "x" })).rejects.toMatchObject(rejection("agent_running"));
    await occupy(agents);
    const asked = agents.ask({ id: "a", message: "x" }).catch(({ code }) => code);
    await statusOf(agents).toMatchObject({ queued: 1 });
    expect(await agents.stop({ id: "a" })).toMatchObject({ id: actor.id, status: "stopped" });
    expect([await asked, project.launches[0].signal.aborted]).toEqual(["agent_ended", true]);
    await expect(agents.tell({ id: "a", message: "x" })).rejects.toMatchObject(rejection("agent_ended"));
    expect(await agents.members({ kinds: ["actor"] })).toEqual([]);

    expect((await agents.create({ name: "a", instructions: "x" })).id).not.toBe(actor.id);
    await agents.ask({ id: "a", message: "x" });
    expect([await agents.remove({ id: "a" }), await agents.remove({ id: "a" })]).toEqual([
      { removed: true },
      { removed: false },
    ]);
    expect(project.launches.map(({ folder }) => existsSync(folder))).toEqual([false, false]);
    expect(await agents.actors()).toEqual([]);
  });

  it("pages through its log from the end, or through one run", async () => {
    const { agents } = await withActor();
    const { runId } = await agents.ask({ id: "a", message: "one" });
    await agents.ask({ id: "a", message: "two" });
    const last = await agents.log({ id: "a", lines: 1 });
    expect(last).toMatchObject({ text: "<two>\n", status: "idle" });
    expect((await agents.log({ id: "a", lines: 2, before: last.before })).text).toMatch(/^<one>\n< .*"two".*\n$/);
    expect((await agents.log({ id: "a", runId })).text).toMatch(/^< .*"one".*\n<one>\n$/);
    expect((await agents.log({ id: "a", type: "run" })).text).toMatch(/^< .*"two".*\n<two>\n$/);
    await expect(agents.log({ id: "a", runId: "x" })).rejects.toMatchObject(rejection("invalid_arguments"));
  });

  it.each([
    [{ name: "-a" }, "invalid_arguments", "name"],
    [{ name: "main" }, "invalid_arguments", "root"],
    [{ instructions: " " }, "invalid_arguments", "instructions"],
    [{ delivery: "steer" }, "invalid_arguments", "needs `triggerTurn`"],
    [{ delivery: "nextTurn", triggerTurn: true }, "invalid_arguments", "starts no turn"],
    [{ events: ["tool_eror"] }, "invalid_arguments", "tool_error"],
    [{ events: ["tool_error"] }, "unsupported", "Pi session"],
    [{ cwd: "." }, "invalid_arguments", "cwd"],
    [{ tools: ["Read"] }, "invalid_arguments", '"read"'],
    [{ residency: "durable" }, "unsupported", "own runner"],
  ])("is not created with %j", async (fields, code, text) => {
    const fabric = await actorProject().fabric();
    const creating = fabric.call("agents.create", { name: "a", instructions: "Help.", ...fields });
    await expect(creating).rejects.toMatchObject(rejection(code, text));
    expect(await fabric.call("agents.actors")).toEqual([]);
  });
});

describe("an actor that gives directives", () => {
  const directed = (answer) => withActor({ responseMode: "directive", ...STEER }, answer);

  it("reaches Main only with a message, and ends itself after its last one", async () => {
    const { agents, root } = await directed(({ payload }) => payload.data);
    const directives = [
      { action: "silent", message: "unsaid" },
      { action: "message", message: "Look.", data: 1, delivery: "followUp" },
      { action: "stop", message: "Done." },
    ];
    for (const data of directives) await agents.tell({ id: "a", message: "x", data });
    await root.fabric.children.settled();
    expect(root.fabric.takeResults().map(({ message }) => message)).toMatchObject([
      { text: "Look.", data: 1, delivery: "steer" },
      { text: "Done." },
    ]);
    expect(await agents.actorStatus({ id: "a" })).toMatchObject({ status: "stopped" });
  });

  it.each(["Sure.", { action: "shout" }, { action: "message" }])(
    "gets one correction for %j, and is then silent",
    async (answer) => {
      const { agents, project } = await directed(() => answer);
      expect(await agents.ask({ id: "a", message: "x" })).toMatchObject({
        action: "silent",
        error: expect.stringContaining("correction"),
      });
      expect(project.heard).toHaveLength(2);
    },
  );
});

describe("an actor's settings", () => {
  it("change from the next message on", async () => {
    const answer = holding();
    const { agents, project, root } = await withActor({ tools: ["read"] }, answer);
    await occupy(agents);
    await agents.setInstructions({ id: "a", instructions: "Be brief." });
    await agents.setTools({ id: "a", tools: [] });
    expect(await agents.setDeliveryPolicy({ id: "a", ...STEER })).toMatchObject({ ...STEER, tools: [] });
    answer.open();
    await agents.ask({ id: "a", message: "x" });
    const summary = ({ systemPrompt, tools, hostTools }) => [
      systemPrompt.includes("Be brief."),
      tools,
      hostTools[0].name,
    ];
    expect(project.launches.map(summary)).toEqual([
      [false, ["read"], "fabric_exec"],
      [true, [], "fabric_exec"],
    ]);
    expect(root.texts()).toEqual([]);
  });

  it("take the model from the call, the session, the project and the default, in that order", async () => {
    const { agents, project } = await withActor();
    const other = await project.join("two");
    const used = async (by, more = {}) => {
      await by.ask({ id: "a", message: "x", ...more });
      return `${project.heard.at(-1).model} ${project.heard.at(-1).thinking}`;
    };
    expect([await used(agents, { model: "call" }), await used(agents)]).toEqual(["call off", "usual off"]);
    await agents.setModel({ id: "a", model: "shared", scope: "project" });
    await other.agents.setModel({ id: "a", model: "own" });
    await other.agents.setThinking({ id: "a", thinking: "high" });
    expect([await used(agents), await used(other.agents), await used(other.agents, { thinking: "low" })]).toEqual([
      "shared off",
      "own high",
      "own low",
    ]);
    expect(await other.agents.setModel({ id: "a" })).toMatchObject({ model: "shared", binding: { thinking: "high" } });
    await expect(other.agents.setModel({ id: "a", model: "x", scope: "project" })).rejects.toMatchObject(
      rejection("denied", "session:one"),
    );
    await expect(other.agents.setInstructions({ id: "a", instructions: "x" })).rejects.toMatchObject(
      rejection("denied"),
    );
  });
});

describe("limits", () => {
  it.each([{ message: "word ".repeat(100_000) }, { message: "word", data: "word ".repeat(100_000) }])(
    "cut a long reply on its way to Main (%#)",
    async (reply) => {
      const { root, agents } = await withActor(
        { responseMode: "directive", delivery: "nextTurn" },
        () => ({ action: "message", ...reply }),
        { config: { executor: { maxOutputChars: 5000 } } },
      );
      await agents.tell({ id: "a", message: "x" });
      await root.fabric.children.settled();
      const [{ text, message }] = root.fabric.takeResults();
      expect(message.text).toMatch(/^word.*cut short/s);
      expect(text.length).toBeLessThan(5300);
    },
  );

  it("count only the actors that the caller can see and remove", { timeout: 120_000 }, async () => {
    const project = actorProject();
    const [one, two] = [await project.join("one"), await project.join("two")];
    const create = ({ agents }, name) => agents.create({ name, instructions: "x", scope: "session" });
    await Promise.all(Array.from({ length: 256 }, (_, index) => create(one, `a${index}`)));
    await expect(create(one, "b")).rejects.toMatchObject(rejection("limit_exceeded", "256"));
    expect(await create(two, "b")).toMatchObject({ status: "idle" });
  });

  it("refuse a `limit` that is no count of messages", async () => {
    const { agents } = await withActor();
    await expect(agents.messages({ id: "a", limit: 1e30 })).rejects.toMatchObject(rejection("invalid_arguments"));
  });
});
