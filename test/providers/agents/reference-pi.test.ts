// The rules of `agents.*` that only a real Pi can show.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { agentProject, call, program, reportResults, toolNames, userTexts } from "../../support/agents.js";
import { PATIENT, withPeers } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject } from "../../support/pi-session.js";
import { actor, durable, durableProject, mailOf } from "../durable/support.js";

describeWithPi("a Pi child", () => {
  it("with an exact model fails, before the call, if its request names another model", async () => {
    const project = await agentProject();
    const file = join(project.env.PI_CODING_AGENT_DIR, "models.json");
    const catalog = JSON.parse(readFileSync(file, "utf8"));
    catalog.providers.scripted.models[1].samplingParams = { model: "main" };
    writeFileSync(file, JSON.stringify(catalog));
    const request = { task: "x", modelMatch: "exact" };
    await expect(project.agents.run({ ...request, model: "scripted/absent" })).rejects.toThrow(/exactly/);
    expect(await project.agents.run({ ...request, model: "scripted/thinker" })).toMatchObject({
      status: "failed",
      error: expect.stringContaining("main instead of scripted/thinker"),
    });
    expect(project.requests).toEqual([]);
  });

  it("that is durable has only those of its tools that its caller has, and can start from a snippet", async () => {
    const leaf = durable("leaf", { tools: ["read", "bash"], seed: "snippet" });
    const project = await durableProject({ top: [program(`await agents.spawn(${JSON.stringify(leaf)})`)] });
    const root = await project.join("one");
    await root.agents.run({ task: "top", recursive: true, tools: ["read", "ls"] });
    await mailOf(root);
    const request = project.requests.find((one) => userTexts(one)[0].endsWith("leaf"));
    expect([toolNames(request), userTexts(request)]).toEqual([
      ["read"],
      ["<earlier_conversation>\n[user]\ntop\n</earlier_conversation>\n\nleaf"],
    ]);
  }, 60_000);
});

describeWithPi("a durable actor", () => {
  it("keeps its creator's scope, also for a message from a session that has none", async () => {
    const reads = [call("read", { path: "in/a.txt" }), call("read", { path: "out.txt" }), reportResults];
    const files = { "in/a.txt": "alpha", "out.txt": "beta" };
    const project = await durableProject(new Proxy({}, { get: () => reads }), { files });
    const grants = [
      { resource: "fs:in/**", actions: ["read"] },
      { resource: "agents:*", actions: ["agent", "read", "write"] },
    ];
    await (await project.join("scoped", { scope: { grants } })).agents.create(actor("a"));
    const { text } = await (await project.join("wide")).agents.ask({ id: "a", message: "x" });
    expect(JSON.parse(text)).toEqual(["alpha", expect.stringContaining("scope")]);
  }, 60_000);
});

describeWithPi("a Pi session", () => {
  it("reports a compaction to a subscriber", async () => {
    const project = withPeers(await piProject({ settings: { compaction: { keepRecentTokens: 1 } } }));
    const { agents, texts } = await project.join("peer", { allow: ["agent"] });
    const pi = project.rpc();
    await pi.prompt();
    await pi.prompt();
    const [{ id }] = await agents.peers();
    await agents.subscribe({ from: id, events: ["pi.session_compact"], delivery: "steer", triggerTurn: false });
    pi.send({ type: "compact" });
    await expect.poll(texts, PATIENT).toEqual([expect.stringContaining("pi.session_compact")]);
  }, 60_000);
});
