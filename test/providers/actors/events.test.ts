import { describe, expect, it } from "vitest";
import { actorProject, holding, occupy, repliesOf, statusOf, withActor } from "../../support/actors.js";
import { PATIENT, rejection } from "../../support/peers.js";

const note = ({ source }) => `saw ${source}`;
const sourcesOf = ({ heard }) => heard.map(({ source }) => source);

describe("the session's events", () => {
  it("reach an actor that asks for them, until it asks for others", async () => {
    const { root, project, agents } = await withActor({ events: ["tool_error"] }, note);
    const emitBoth = () => {
      root.fabric.participant.emit("pi.turn_end", { turnIndex: 1 });
      root.fabric.participant.emit("pi.tool_error", { toolName: "bash" });
      return root.fabric.children.settled();
    };
    await emitBoth();
    await agents.setEvents({ id: "a", events: ["turn_end"] });
    await emitBoth();
    expect(sourcesOf(project)).toEqual(["host:tool_error", "host:turn_end"]);
    expect(project.heard[0].payload).toMatchObject({
      event: "tool_error",
      session: { id: "one", cwd: project.cwd },
      signal: { payload: { toolName: "bash" }, idle: true },
    });
  });

  it.each([
    [true, 2, [39, 39]],
    [false, 33, [39, 8]],
  ])(
    "with coalesce: %s are merged or queued, and a full queue says what it has replaced",
    async (coalesce, count, last) => {
      const answer = holding(note);
      const { root, project, agents } = await withActor({ events: ["turn_end"], coalesce }, answer);
      await occupy(agents);
      for (let turnIndex = 0; turnIndex < 40; turnIndex++) root.fabric.participant.emit("pi.turn_end", { turnIndex });
      await agents.setEvents({ id: "a", events: [] });
      answer.open();
      await root.fabric.children.settled();
      expect(project.heard).toHaveLength(count);
      expect([project.heard.at(-1).payload.signal.payload.turnIndex, project.heard.at(-1).replaces]).toEqual(last);
    },
  );

  it("that replace each other while the actor's process starts do not start it again", async () => {
    const { root, project, agents } = await withActor({ events: ["turn_end"] }, note);
    const { start } = project.runner;
    const starting = holding(() => {});
    project.runner.start = async (launch) => {
      const conversation = await start(launch);
      await starting({ payload: { message: "hold" } });
      return conversation;
    };
    for (let turnIndex = 0; turnIndex < 5; turnIndex++) {
      root.fabric.participant.emit("pi.turn_end", { turnIndex });
      await agents.setEvents({ id: "a", events: ["turn_end"] });
      await expect.poll(() => project.launches.length, PATIENT).toBeGreaterThan(0);
    }
    starting.open();
    await root.fabric.children.settled();
    expect(project.launches).toHaveLength(1);
    expect(project.heard).toMatchObject([{ replaces: 4, payload: { signal: { payload: { turnIndex: 4 } } } }]);
  });

  it.each([
    [{ apiKey: "s3cr3t", headers: { Authorization: "s3cr3t", "set-cookie": ["s3cr3t"] } }],
    ["curl -H 'X: Bearer s3cr3t.abcdef' https://me:s3cr3t@example.test/"],
    ['DB_PASSWORD=s3cr3t {"access_token": "s3cr3t and more"} {\\"secret\\":\\"s3cr3t\\"}'],
    ["sk-s3cr3t0123456789abcdef ghp_s3cr3t0123456789abcdef"],
    ["-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----"],
    ["s3cr3t".repeat(100)],
    ["Authorization: Token s3cr3t\nCookie: theme=dark; sid=s3cr3t"],
    [{ secretKey: "s3cr3t", env: "SECRET_KEY=s3cr3t\npassphrase   = s3cr3t\n'token' => 's3cr3t'" }],
    ["psql --db-password s3cr3t postgres://me:a@s3cr3t@example.test/"],
    ["-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\ns3cr3t\n-----END RSA PRIVATE KEY-----"],
    ["-----BEGIN PGP PRIVATE KEY BLOCK-----\ns3cr3t"],
    [JSON.stringify("keys:\nghp_s3cr3t0123456789abcdef\nBearer s3cr3t.abcdef")],
  ])("lose their credentials: %j", async (detail) => {
    const { root, project, agents } = await withActor({ events: ["tool_error"] }, note);
    root.fabric.participant.emit("pi.tool_error", { detail, inputTokens: 5, text: "basic understanding" });
    await root.fabric.children.settled();
    expect(JSON.stringify([project.heard, await agents.messages({ id: "a" })])).not.toContain("s3cr3t");
    expect(project.heard[0].payload.signal.payload).toMatchObject({ inputTokens: 5, text: "basic understanding" });
  });

  it("do not reach an adopted actor whose scope is narrower than the session's", async () => {
    const project = actorProject(note);
    const scope = { grants: [{ resource: "agents:*", actions: ["agent", "read", "write"] }] };
    const narrow = await project.join("one", { scope });
    await narrow.agents.create({ name: "a", instructions: "x", events: ["turn_end"] });
    narrow.fabric.participant.emit("pi.turn_end");
    await narrow.fabric.children.settled();
    await narrow.fabric.close();
    const wide = await project.join("two");
    await wide.agents.ask({ id: "a", message: "x" });
    wide.fabric.participant.emit("pi.turn_end");
    await wide.fabric.children.settled();
    expect(sourcesOf(project)).toEqual(["host:turn_end", "direct"]);
  });

  it("give their images to the model, and keep only an index of them and 40,000 characters", async () => {
    const { root, project, agents } = await withActor({ events: ["input"] }, note);
    const image = { type: "image", data: "aW1hZ2U=", mimeType: "image/png" };
    root.fabric.participant.emit("pi.input", { images: [image], text: "word ".repeat(1_000_000) });
    await root.fabric.children.settled();
    expect(project.heard[0].images).toEqual([image]);
    const [{ data }] = await agents.messages({ id: "a" });
    expect(data.signal.payload.images).toEqual([{ type: "image", mimeType: "image/png", mediaIndex: 0 }]);
    expect(data.signal.payload.text.length).toBeLessThan(40_000);
  });

  it("stop after Escape, which also aborts the run and holds what was told, until the user's next input", async () => {
    const { root, project, agents } = await withActor({ events: ["agent_settled", "turn_end"] }, holding(note));
    const { emit } = root.fabric.participant;
    await occupy(agents);
    emit("pi.turn_end");
    await agents.tell({ id: "a", message: "kept" });
    emit("pi.agent_settled", { aborted: true });
    emit("pi.input", { source: "extension" });
    emit("pi.turn_end");
    await root.fabric.children.settled();
    expect(await agents.actorStatus({ id: "a" })).toMatchObject({ status: "queued", queued: 1 });
    expect(await repliesOf(agents)).toMatchObject([{ stale: true }, { stale: true }]);
    expect((await agents.tell({ id: "a", message: "later" })).note).toContain("Escape");
    await agents.ask({ id: "a", message: "asked" });
    emit("pi.input", { source: "interactive" });
    await root.fabric.children.settled();
    expect(project.heard.map(({ payload }) => payload.message)).toEqual(["hold", "asked", "kept", "later"]);
  });
});

describe("topics", () => {
  it("reach an actor by topic or by address, from any session, and only from its creation on", async () => {
    const project = actorProject(note);
    const [one, two] = [await project.join("one"), await project.join("two")];
    await two.mesh.publish({ topic: "builds", text: "old" });
    await one.agents.create({ name: "a", instructions: "x", topics: ["builds"] });
    for (const event of [{ topic: "builds" }, { topic: "builds/x" }, { topic: "other", to: "a" }])
      await two.mesh.publish(event);
    await one.fabric.children.settled();
    expect(sourcesOf(project)).toEqual(["mesh:builds", "mesh:other"]);
    expect(project.heard[0]).toMatchObject({ from: { id: two.id }, payload: { topic: "builds", sequence: 2 } });
    expect(await two.mesh.read({ topic: "other" })).toMatchObject([
      expect.not.objectContaining({ origin: expect.anything() }),
    ]);
  });

  it("wait for room in a full queue, and none is lost", async () => {
    const answer = holding(note);
    const { root, project, agents } = await withActor({ topics: ["t"] }, answer);
    await occupy(agents);
    const numbers = Array.from({ length: 50 }, (_, index) => index);
    for (const data of numbers) await root.mesh.publish({ topic: "t", data });
    await statusOf(agents).toMatchObject({ queued: 32 });
    answer.open();
    await root.fabric.children.settled();
    expect(project.heard.slice(1).map(({ payload }) => payload.data)).toEqual(numbers);
  });
});

describe("loops between actors", () => {
  async function ring(names, code, fields = {}) {
    const project = actorProject((_, { run, name }) => run(code(names.find((other) => other !== name))));
    const root = await project.join("one");
    for (const name of names) await root.agents.create({ name, instructions: "x", ...fields });
    return { project, root };
  }

  it("end after 16 tells in a row, at a cost that each shows", async () => {
    const { project, root } = await ring(["a", "b"], (other) => `return agents.tell("${other}", "ping")`);
    await root.agents.tell({ id: "a", message: "go" });
    await root.fabric.children.settled();
    expect(project.heard).toHaveLength(17);
    expect((await repliesOf(root.agents)).at(-1).text).toContain("16 times in a row");
    expect((await root.agents.actors()).map(({ usage }) => usage.cost)).toEqual([4.5, 4]);
  });

  it("end after 100 messages where each leads to several, and no actor hears itself", async () => {
    const { project, root } = await ring(["a", "b", "c"], () => 'await mesh.publish("t", "ping")', { topics: ["t"] });
    await root.agents.tell({ id: "a", message: "go" });
    await root.fabric.children.settled();
    expect(project.heard).toHaveLength(101);
    expect(project.heard.filter(({ from, to }) => from.name === to)).toEqual([]);
    expect(await repliesOf(root.agents)).toContainEqual(
      expect.objectContaining({ stale: true, reason: expect.stringContaining("100") }),
    );
  });

  it("refuse an ask that would wait for itself, also with one slot", async () => {
    const project = actorProject(
      (_, { run, name }) => run(`return (await agents.ask("${name === "a" ? "b" : "a"}", "x")).text`),
      {
        config: { agents: { maxConcurrent: 1 } },
      },
    );
    const { agents } = await project.join("one");
    for (const name of ["a", "b"]) await agents.create({ name, instructions: "x" });
    expect((await agents.ask({ id: "a", message: "go" })).text).toContain("is waiting for the caller");
  });
});

describe("validWhile", () => {
  async function created(field, answer) {
    const project = actorProject(answer);
    const root = await project.join("one");
    const code = `const limit = 1; await agents.create({ name: "a", instructions: "x", delivery: "steer", triggerTurn: true, ${field} });`;
    return { project, root, outcome: await root.fabric.exec({ code }) };
  }

  it.each([
    ["validWhile: ({ activation }) => activation.sequence < 2", "was false"],
    ['validWhile({ activation }) { return { valid: activation.sequence < 2, reason: "Late." }; }', "Late."],
    [
      'validWhile: function (facts: any): boolean { if (facts.activation.sequence > 1) throw new Error("No."); return true; }',
      "No.",
    ],
    ["validWhile: ({ activation }) => { while (activation.sequence > 1); return true; }", "did not return"],
  ])("drops a message before its run: %s", async (field, reason) => {
    const { project, root, outcome } = await created(field);
    expect(outcome.status).toBe("completed");
    await root.agents.ask({ id: "a", message: "one" });
    await expect(root.agents.ask({ id: "a", message: "two" })).rejects.toMatchObject(
      rejection("stale_message", reason),
    );
    expect(project.heard).toHaveLength(1);
  });

  it("drops a reply that the user's next request has outdated", async () => {
    const answer = holding();
    const { root } = await created("validWhile: ({ current }) => current.taskRevision === 0", answer);
    await occupy(root.agents);
    root.fabric.participant.emit("pi.input");
    await root.agents.setEvents({ id: "a", events: [] });
    answer.open();
    await root.fabric.children.settled();
    expect(root.texts()).toEqual([]);
    expect(await repliesOf(root.agents)).toMatchObject([{ action: "silent", stale: true, usage: { cost: 0.5 } }]);
  });

  it.each([
    ["validWhile: ({ activation }) => activation.sequence < limit", "limit"],
    ["validWhile: (async () => true) as any", "async"],
    ["validWhile: () => pi !== undefined", "pi"],
    ['validWhile: "nonsense here"', "validWhile"],
  ])("is refused if it could never run: %s", async (field, text) => {
    expect((await created(field)).outcome.error).toMatchObject(rejection("invalid_arguments", text));
  });
});
