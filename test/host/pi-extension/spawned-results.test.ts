import { expect, it } from "vitest";
import { withHosts } from "../../providers/durable/support.js";
import { following, gated, HANG, userTexts } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";

const isMain = (request) => userTexts(request)[0] === "Go.";
const ERROR = { status: 400, text: "Refused." };

async function setUp(scripts) {
  const project = await withHosts(
    await piProject({ respond: (request) => (isMain(request) ? undefined : following(scripts)(request)) }),
  );
  const mainRequests = () => project.model.requests.filter(isMain);
  return Object.assign(project, { pi: project.rpc(), mainRequests });
}

describeWithPi("a spawned child's result in Pi", () => {
  it("is noticed at once, comes in one batch after the tool turn unless it is read, and wakes an idle session", async () => {
    const [early, late] = [gated({ text: "early answer" }), gated({ text: "late answer" })];
    const project = await setUp({ a: [early], b: [early], c: [early], d: [late] });
    const { pi, replies, mainRequests } = project;
    const step = gated(program('await agents.join((await agents.list()).find(({ name }) => name === "c")!.id)'));
    const spawning = 'for (const task of ["a", "b", "c", "d"]) await agents.status((await agents.spawn(task)).id)';
    replies.push(program(spawning), step());
    pi.send({ type: "prompt", message: "Go." });
    await expect.poll(mainRequests, PATIENT).toHaveLength(2);
    early.open();
    await expect
      .poll(
        () =>
          pi
            .requested("notify")
            .map(({ message }) => message.replace(/ \(\w+\)/, ""))
            .sort(),
        PATIENT,
      )
      .toEqual(["a", "b", "c"].map((name) => `Agent "${name}" ended as completed.`));
    step.open();
    await pi.settled(1);
    late.open();
    await pi.settled(2);
    const reported = (request) =>
      userTexts(request)
        .flatMap((text) => /^Agent "(\w)"/.exec(text)?.[1] ?? [])
        .sort()
        .join("");
    expect(mainRequests().map(reported)).toEqual(["", "", "ab", "abd"]);
  }, 60_000);

  it.each([
    ["Escape", "session", HANG],
    ["an error", "session", ERROR],
    ["an error", "durable", ERROR],
  ])(
    "starts no turn after %s (residency: %s), and comes with the next prompt",
    async (_, residency, reply) => {
      const held = gated({ text: "the answer" });
      const { pi, replies, mainRequests } = await setUp({ work: [held] });
      replies.push(program(`await agents.spawn({ task: "work", residency: "${residency}" })`), reply);
      pi.send({ type: "prompt", message: "Go." });
      await expect.poll(mainRequests, PATIENT).toHaveLength(2);
      if (reply === HANG) pi.send({ type: "abort" });
      await pi.settled(1);
      const seen = pi.events.length;
      held.open();
      await expect.poll(() => JSON.stringify(pi.events.slice(seen)), PATIENT).toMatch(/the answer|1 unread message/);
      await pi.prompt();
      expect([pi.ofType("agent_start").length, mainRequests().length]).toEqual([2, 3]);
      const told = userTexts(mainRequests()[2]);
      expect(told.filter((text) => text === "Go.")).toHaveLength(2);
      expect(told.filter((text) => text.includes("the answer"))).toHaveLength(1);
    },
    60_000,
  );

  it("does not keep a peer from waking the session after an error", async () => {
    const { pi, join, mainRequests } = await setUp({});
    const peer = await join("peer", { allow: ["agent"] });
    await pi.prompt(ERROR);
    const [{ id }] = await peer.agents.peers();
    await peer.agents.steer({ id, message: "Try again.", triggerTurn: true });
    await pi.settled(2);
    expect(userTexts(mainRequests().at(-1)).at(-1)).toContain("Try again.");
  }, 60_000);
});
