// Actors of a real Pi session, which are real Pi too.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { HANG, systemText, toolNames, toolResults, userTexts } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";
import { ROOT } from "../../support/project.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const directive = (action, message = undefined) => ({ text: JSON.stringify({ action, message }) });
const isActor = (request) => systemText(request).includes("You are the actor");

/** `answer` gets each message that an actor's model does. Each of its calls costs $0.002, and Main's cost nothing. */
async function withActors(answer, options = {}) {
  const heard = [];
  const project = await piProject({
    config: { approvals: { agent: "allow" } },
    ...options,
    respond(request) {
      const free = { usage: { input: 0, output: 0 } };
      if (!isActor(request)) return { ...free, ...(project.replies.shift() ?? { text: "Done." }) };
      const message = JSON.parse(userTexts(request).findLast((text) => text.startsWith("{")));
      heard.push(message);
      return Promise.resolve(answer(message, request)).then((reply) => ({
        usage: { input: 1000, output: 500 },
        ...reply,
      }));
    },
  });
  const requests = (ofActor) => project.model.requests.filter((request) => isActor(request) === ofActor);
  return {
    ...project,
    heard,
    actorRequests: () => requests(true),
    mainRequests: () => requests(false),
    mail: () => userTexts(requests(false).at(-1)).filter((text) => text.includes("<fabric-agent-message")),
    sources: () => expect.poll(() => heard.map(({ source }) => source), PATIENT),
  };
}

async function reply(pi, command) {
  const count = pi.ofType("response").length;
  pi.send(command);
  await expect.poll(() => pi.ofType("response").length, PATIENT).toBeGreaterThan(count);
  return pi.ofType("response").at(-1).data;
}

const isResting = (pi) =>
  expect
    .poll(() => pi.requested("setStatus").findLast(({ statusKey }) => statusKey === "fabric")?.statusText, PATIENT)
    .toBeUndefined();
const create = (fields) => `await agents.create(${JSON.stringify({ name: "a", instructions: "Help.", ...fields })});`;

describeWithPi("actors in a Pi session", () => {
  it("the example's supervisor is silent through good turns, steers after a tool error, and is paid for", async () => {
    const project = await withActors(({ source }) =>
      source === "host:tool_error" ? directive("message", "The file is called auth.ts.") : directive("silent"),
    );
    const pi = project.rpc();
    const code = readFileSync(join(ROOT, "examples/supervisor.ts"), "utf8");
    await pi.prompt(program(code, { payloads: { goal: "Migrate auth." } }));
    await project.sources().toEqual(["host:agent_settled"]);
    await isResting(pi);
    await pi.prompt(program('await pi.write("auth.ts", "")'));
    await project.sources().toHaveLength(2);
    await isResting(pi);
    expect(project.heard[1].payload.digest).toEqual({
      filesTouched: ["auth.ts"],
      openErrors: 0,
      lastUserRequest: "Go.",
    });
    expect([project.mainRequests().length, project.mail()]).toEqual([4, []]);

    await pi.prompt(program('return pi.read("auht.ts"); // Basic dXNlcjpwYXNz'));
    await expect.poll(project.mail, PATIENT).toEqual([expect.stringMatching(/"supervisor".*auth\.ts\./s)]);
    expect(project.heard.filter(({ source }) => source === "host:tool_error")).toMatchObject([
      { payload: { event: "tool_error", digest: { lastError: expect.stringContaining("auht.ts") } } },
    ]);
    const last = project.actorRequests().at(-1);
    expect(systemText(last)).toContain("Migrate auth.");
    expect(JSON.stringify(last)).not.toContain("dXNlcjpwYXNz");
    expect(userTexts(last).length).toBeGreaterThanOrEqual(3);

    const unpaid = async () => (await reply(pi, { type: "get_session_stats" })).cost - project.heard.length * 0.002;
    await expect.poll(unpaid, PATIENT).toBeCloseTo(0, 6);
  });

  it("Escape ends an actor's run, and keeps it quiet until the next input", async () => {
    const project = await withActors((_, request) =>
      project.heard.length === 1 ? HANG : { text: `${userTexts(request).length}` },
    );
    const pi = project.rpc();
    const watching = create({ events: ["tool_error", "agent_settled"] });
    project.replies.push(program(`${watching} throw new Error("No.")`), HANG);
    pi.send({ type: "prompt", message: "Go." });
    await project.sources().toEqual(["host:tool_error"]);
    pi.send({ type: "abort" });
    await pi.settled(1);
    await isResting(pi);
    const history = await pi.prompt(
      program('return (await agents.messages("a")).map((m) => m.reason ?? m.source).join()'),
    );
    expect(history).toBe("host:tool_error,The user pressed Escape.");
    await project.sources().toEqual(["host:tool_error", "host:agent_settled"]);
  });

  it("an input's image reaches the actor's model but not its history, and `nextTurn` waits for the user", async () => {
    const project = await withActors(() => ({ text: "It is one pixel." }));
    const pi = project.rpc();
    await pi.prompt(program(create({ events: ["input"], delivery: "nextTurn" })));
    pi.send({ type: "prompt", message: "Look.", images: [{ type: "image", data: PIXEL, mimeType: "image/png" }] });
    await pi.settled(2);
    await project.sources().toEqual(["host:input"]);
    await expect
      .poll(() => pi.requested("setStatus").map(({ statusText }) => statusText), PATIENT)
      .toContain("fabric: 1 unread message");
    expect(JSON.stringify(project.actorRequests()[0].messages.at(-1))).toContain(`data:image/png;base64,${PIXEL}`);
    expect([pi.ofType("agent_start").length, project.mail()]).toEqual([2, []]);
    const history = await pi.prompt(program('return JSON.stringify((await agents.messages("a"))[0])'));
    expect(JSON.parse(history).data.signal.media).toEqual([{ type: "image", mediaIndex: 0, mimeType: "image/png" }]);
    expect(history).not.toContain(PIXEL);
    expect(project.mail()).toEqual([expect.stringContaining("It is one pixel.")]);
  });

  it("an actor's programs pass the session's hooks, and its conversation goes on in another session", async () => {
    const before = `pi.on("tool_call", ({ input }) => (input.path?.endsWith("b.txt") ? { block: true, reason: "Not b." } : undefined));`;
    const answer = ({ payload }, request) =>
      request.messages.at(-1).role === "tool"
        ? { text: toolResults(request).at(-1) }
        : program(`return pi.read("${payload.message}").catch((error) => error.message)`);
    const project = await withActors(answer, { before, files: { "a.txt": "alpha", "b.txt": "beta" } });
    const ask = (file) => `return (await agents.ask("a", "${file}")).text`;
    const said = async (code) => {
      await project.print([program(code)]);
      return toolResults(project.mainRequests().at(-1)).at(-1);
    };
    expect(await said(create({ tools: ["read"], delivery: "steer", triggerTurn: true }) + ask("a.txt"))).toBe("alpha");
    expect(project.mail()).toEqual([]);
    expect(await said(ask("b.txt"))).toContain("Not b.");
    const last = project.actorRequests().at(-1);
    expect([toolNames(last), toolResults(last)[0]]).toEqual([["fabric_exec", "read"], "alpha"]);
  });

  it("print mode waits for the reply to a `tell`", async () => {
    const project = await withActors(() => ({ text: "Late advice.", delayMs: 300 }));
    const code = `${create({ delivery: "followUp", triggerTurn: true })} await agents.tell("a", "x")`;
    const { stdout } = await project.print([program(code), { text: "First." }, { text: "Second." }]);
    expect([stdout.trim(), project.mail()]).toEqual(["Second.", [expect.stringContaining("Late advice.")]]);
  });
});
