import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { repliesOf } from "../../support/actors.js";
import { userTexts } from "../../support/agents.js";
import { PATIENT } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { actor, durable, durableProject, wordsOf } from "./support.js";

const ROUNDS = process.env.FABRIC_TEST_SIZE === "full" ? 50 : 5;
const MAX_ROUND_MS = 1500;

describeWithPi("under kill -9", () => {
  it(`${ROUNDS} rounds lose no accepted message, and run none twice`, { timeout: 600_000 }, async () => {
    const project = await durableProject(new Proxy({}, { get: () => [{ text: "ok", delayMs: 20 }] }));
    const toMain = { delivery: "steer", triggerTurn: false };
    const actors = [actor("kept", toMain), actor("adopted", { residency: "session" })];
    const creation = actors.map((one) => `await agents.create(${JSON.stringify(one)});`).join("");
    let owner = await project.joinApart("owner", creation);
    // A sender with a scope can tell, and cannot take the actors over.
    const sender = await project.join("sender", { scope: { grants: [{ resource: "agents:*", actions: ["agent"] }] } });
    const [accepted, replies] = [new Map(), new Map()];
    async function collect() {
      for (const { name } of actors)
        for (const reply of await repliesOf(project.agents, name)) replies.set(reply.id, reply);
    }
    let isOver = false;
    const sending = actors.map(async ({ name: id }) => {
      for (let serial = 0; !isOver; await sleep(100)) {
        const message = `${id} ${serial++}`;
        const told = await sender.agents.tell({ id, message }).catch((error) => {
          if (error.code !== "limit_exceeded") throw error;
        });
        if (told) accepted.set(told.messageId, message);
        await collect();
      }
    });
    const killAfter = (kill) => sleep(Math.random() * MAX_ROUND_MS).then(kill);
    async function killHost() {
      await expect.poll(project.killHosts, PATIENT).toBeGreaterThan(0);
    }
    /** Every fifth owner spawns a child. That call fails if its host is killed while it starts. */
    async function killOwner(round) {
      await owner.kill();
      const spawn = `await agents.spawn(${JSON.stringify(durable(`job ${round}`))}).catch(() => {})`;
      owner = await project.joinApart("owner", round % 5 === 0 ? spawn : "");
    }
    for (let round = 0; round < ROUNDS; round++)
      await Promise.all([killAfter(killHost), killAfter(() => killOwner(round))]);
    isOver = true;
    await Promise.all(sending);
    const answered = async () => collect().then(() => replies.size);
    await expect.poll(answered, { timeout: 60_000 }).toBeGreaterThanOrEqual(accepted.size);

    expect([...replies.values()].map(({ replyTo }) => replyTo).sort()).toEqual([...accepted.keys()].sort());
    const prompts = project.requests.map((request) => userTexts(request).at(-1));
    const heard = prompts.map((prompt) => (prompt.startsWith("job") ? prompt : wordsOf(prompt)));
    expect(heard.filter((message, at) => heard.indexOf(message) !== at)).toEqual([]);
    const ran = [...replies.values()].filter(({ outcome }) => outcome !== "indeterminate");
    expect(ran.filter(({ text, replyTo }) => text !== "ok" || !heard.includes(accepted.get(replyTo)))).toEqual([]);
    expect(replies.size - ran.length).toBeLessThanOrEqual(2 * ROUNDS);
    const children = await project.agents.list({ scope: "workspace" });
    for (const { id } of children) await project.agents.wait({ id });
    await owner.kill();
    const main = await project.join("owner");
    const owed = ran.filter(({ actorName }) => actorName === "kept").map(({ id }) => id);
    owed.push(...children.map(({ id }) => `result:${id}:1`));
    const taken = () => Array.from({ length: 10 }, () => main.fabric.takeResults()).flat();
    expect(project.notices).toEqual([]);
    expect(
      taken()
        .map(({ id }) => id)
        .sort(),
    ).toEqual(owed.sort());
  });
});
