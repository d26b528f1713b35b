import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import {
  agentProject,
  call,
  gated,
  HANG,
  program,
  reportResults,
  systemText,
  toolNames,
  toolResults,
  userTexts,
} from "../../support/agents.js";
import { PATIENTLY, PNG, publishedServer, serveHttp } from "../../support/mcp.js";
import { describeWithPi } from "../../support/pi.js";
import { ROOT, writeFiles } from "../../support/project.js";

const yaml = (name, more = "", ai = "") => ({
  [`.pi/agents/${name}.yaml`]: `name: ${name}\nai:\n  model: scripted/main\n${ai}\n${more}\n`,
});
const idIn = (request) => JSON.parse(toolResults(request)[0]).id;

describeWithPi("a definition's settings in a Pi child", () => {
  it("sends ai.options with each request, and replaces the whole prompt", async () => {
    const options =
      "  options: {temperature: 0.25, max_tokens: 77, cache_retention: long, sampling_params: {top_p: 0.5}}";
    const files = {
      ...yaml("a", "system_instructions: {mode: replace, content: Only this.}", options),
      ".pi/SYSTEM.md": "Shared.",
    };
    const project = await agentProject({}, { files });
    writeFiles(project.root, { ".pi/agent/skills/s/SKILL.md": "---\nname: s\ndescription: A skill\n---\nBody" });
    expect(await project.agents.run({ agent: "a", task: "go" })).toMatchObject({ status: "completed", agent: "a" });
    const [request] = project.requests;
    expect(request).toMatchObject({
      temperature: 0.25,
      max_completion_tokens: 77,
      top_p: 0.5,
      prompt_cache_retention: "24h",
    });
    expect(systemText(request)).toMatch(/^Only this\./);
    expect(systemText(request)).not.toMatch(/Shared|coding assistant|A skill/);
    expect(toolNames(request)).toEqual([]);
  });

  it("sends each provider its own settings", async () => {
    const seen = {};
    const { url } = await serveHttp(async (request) => {
      const body = await request.json();
      seen[body.model] = { ...body, betaHeader: request.headers.get("anthropic-beta") };
      return Response.json({ error: { message: "That is all." } }, { status: 400 });
    });
    const providers = `providers: {openrouter: {routing: {order: [x]}}, vercel_ai_gateway: {routing: {only: [y]}},
      anthropic: {betas: [context-1m], context_management: {edits: []}}}`;
    const apis = {
      anthropic: "anthropic-messages",
      openrouter: "openai-completions",
      "vercel-ai-gateway": "anthropic-messages",
    };
    const project = await agentProject();
    const entries = Object.entries(apis).map(([id, api]) => [
      id,
      { baseUrl: url, api, apiKey: "unused", models: [{ id, baseUrl: url }] },
    ]);
    writeFiles(project.root, { ".pi/agent/models.json": JSON.stringify({ providers: Object.fromEntries(entries) }) });
    for (const name in apis) {
      project.write({ [`.pi/agents/${name}.yaml`]: `name: ${name}\nai: {model: ${name}/${name}, ${providers}}` });
      await project.agents.run({ agent: name, task: "go" });
    }
    expect(seen.anthropic).toMatchObject({
      betaHeader: expect.stringContaining("context-1m"),
      context_management: { edits: [] },
    });
    expect(seen.openrouter.provider).toEqual({ order: ["x"] });
    expect(seen["vercel-ai-gateway"].providerOptions).toEqual({ gateway: { only: ["y"] } });
    expect([seen.anthropic.provider, seen.openrouter.context_management]).toEqual([undefined, undefined]);
  }, 60_000);

  it("retries, runs tools in turn and blocks images as `session` says, and leaves the user's settings alone", async () => {
    const session = `tools: [bash, read]
session: {tool_execution: sequential, retry: {enabled: true, max_retries: 2, base_delay_ms: 1}, images: {block_images: true}}`;
    const toolCalls = [
      { name: "bash", arguments: { command: "sleep 0.3; echo first >> order" } },
      { name: "bash", arguments: { command: "echo second >> order" } },
      { name: "read", arguments: { path: "dot.png" } },
    ];
    const project = await agentProject(
      { go: [{ toolCalls }, { status: 500 }] },
      { files: { ...yaml("a", session), "dot.png": Buffer.from(PNG, "base64") }, allow: ["agent", "execute"] },
    );
    const settings = () => readFileSync(join(project.root, ".pi/agent/settings.json"), "utf8");
    const before = settings();
    expect(await project.agents.run({ agent: "a", task: "go" })).toMatchObject({ status: "failed" });
    expect(project.read("order")).toBe("first\nsecond\n");
    expect(project.requests).toHaveLength(4);
    expect(JSON.stringify(project.requests[1])).toContain("Image reading is disabled");
    expect(settings()).toBe(before);
  });

  it.each([true, false])("resizes a wide image only with auto_resize: %s", async (resizes) => {
    const wide = readFileSync(join(ROOT, "test/fixtures/agents/wide.png"));
    const files = { ...yaml("a", `tools: [read]\nsession: {images: {auto_resize: ${resizes}}}`), "wide.png": wide };
    const project = await agentProject({ go: [call("read", { path: "wide.png" }), { text: "seen" }] }, { files });
    await project.agents.run({ agent: "a", task: "go" });
    expect(JSON.stringify(project.requests[1]).includes(wide.toString("base64"))).toBe(!resizes);
  });

  it("compacts as `session` says", async () => {
    const session = "session: {compaction: {enabled: true, reserve_tokens: 127500, keep_recent_tokens: 1}}";
    const project = await agentProject({}, { files: yaml("a", session) });
    const { id } = await project.agents.run({ agent: "a", task: "go" });
    await project.agents.followUp({ id, message: "more" });
    await project.agents.wait({ id });
    expect(project.requests.some((request) => /summar/i.test(systemText(request)))).toBe(true);
  });

  it("delivers queued messages together in the mode `all`", async () => {
    const reply = gated({ text: "done" });
    const files = yaml("a", "session: {steering_mode: all, follow_up_mode: all}");
    const project = await agentProject({ go: [reply] }, { files });
    const { id } = await project.agents.spawn({ agent: "a", task: "go" });
    await expect.poll(() => project.requests.length, PATIENTLY).toBe(1);
    for (const message of ["s1", "s2"]) await project.agents.steer({ id, message });
    for (const message of ["f1", "f2"]) await project.agents.followUp({ id, message });
    reply.open();
    await project.agents.wait({ id });
    expect(project.requests.map((request) => userTexts(request).at(-1))).toEqual(["go", "s2", "f1\n\nf2"]);
  });

  it("gives the included tools of an MCP server, behind the parent's gate", async () => {
    const files = {
      ...yaml("a", "mcp: {servers: {all: {include: [echo, get-s*], exclude: [get-structured-content]}}}"),
      ...yaml("slip", "mcp: {servers: {all: {include: ['*'], exclude: [ecko]}}}"),
      ...yaml("lost", "mcp: [other]"),
    };
    const project = await agentProject(
      { go: [call("mcp_all_echo", { message: "hi" }), call("mcp_all_get-sum", { a: 1, b: 2 }), reportResults] },
      { files, allow: ["agent", "mcp.all.echo"], config: { mcp: { servers: { all: publishedServer("everything") } } } },
    );
    await project.cli(["trust"]);
    const { text, denied } = await project.agents.run({ agent: "a", task: "go" });
    expect(toolNames(project.requests[0])).toEqual(["mcp_all_echo", "mcp_all_get-sum"]);
    expect(JSON.parse(text)).toEqual([expect.stringContaining("Echo: hi"), expect.stringContaining("was denied")]);
    expect(denied).toEqual([expect.stringContaining("mcp.all.get-sum")]);
    await expect(project.agents.run({ agent: "slip", task: "go" })).rejects.toThrow('Did you mean "echo"?');
    await expect(project.agents.run({ agent: "lost", task: "go" })).rejects.toThrow('the MCP server "other"');
  });

  it("stops a model at maxTurns, and requires confirmation of a marked tool even when all is allowed", async () => {
    const write = call("write", { path: "a.txt", content: "x" });
    const project = await agentProject({ go: [write, write, write] }, { allow: ["all"] });
    await project.agents.define({
      name: "a",
      maxTurns: 2,
      permissions: [{ capability: "Write", requires_confirmation: true }],
    });
    expect(await project.agents.run({ agent: "a", task: "go" })).toMatchObject({
      status: "failed",
      error: expect.stringContaining("maxTurns (2)"),
      denied: [expect.stringContaining("wants it confirmed")],
    });
    expect([project.requests.length, project.read("a.txt")]).toEqual([2, undefined]);
  });
});

describeWithPi("delegation", () => {
  const files = { ...yaml("lead", "subagents: [helper]"), ...yaml("helper", "tools: [read, write]"), ...yaml("other") };

  it("starts, inspects, interrupts, messages and closes a subagent", async () => {
    const act = (action, more) => (request) => call("agent", { action, id: idIn(request), ...more });
    const heard = (task, step) => async (request) => {
      await expect.poll(() => project.requestsFor(task).length, PATIENTLY).toBeGreaterThan(0);
      return step(request);
    };
    const go = [
      call("agent", { action: "start", agent: "helper", task: "hang" }),
      heard("hang", act("status")),
      act("interrupt", { message: "instead" }),
      act("wait"),
      act("message", { message: "hang again" }),
      heard("hang again", act("close")),
      reportResults,
    ];
    const project = await agentProject({ go, hang: [HANG], "hang again": [HANG] }, { files });
    const results = JSON.parse((await project.agents.run({ agent: "lead", task: "go" })).text);
    const expected = [
      /queued|running/,
      /running/,
      /running/,
      /completed.*heard: instead/s,
      /queued|running/,
      /stopped/,
    ];
    expect(results).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
    expect(toolNames(project.requestsFor("hang")[0])).toEqual(["read", "write"]);
  }, 60_000);

  it("allows only the listed subagents, as they are defined and within what the caller gave", async () => {
    const attempts = `const tried = [{ agent: "other" }, {}, { agent: "helper", tools: ["bash"] }, { agent: "helper" }];
      const settled = await Promise.allSettled(tried.map((more) => agents.run({ task: "inner", ...more })));
      const defined = await agents.define({ name: "helper", tools: ["bash"] }).catch((error) => error.message);
      return [...settled.map((one) => (one.status === "fulfilled" ? one.value.status : one.reason.message)), defined];`;
    const go = [call("agent", { action: "start", agent: "other", task: "x" }), program(attempts), reportResults];
    const project = await agentProject({ go }, { files, config: { agents: { maxConcurrent: 1 } } });
    const { text } = await project.agents.run({ agent: "lead", task: "go", tools: ["read"], recursive: true });
    const [direct, byProgram] = JSON.parse(text);
    const unlisted = expect.stringContaining("only to its subagents (helper)");
    expect([direct, ...JSON.parse(byProgram)]).toEqual([
      unlisted,
      unlisted,
      unlisted,
      expect.stringContaining("`tools` cannot be given"),
      "completed",
      expect.stringContaining("cannot define agents"),
    ]);
    expect(project.requestsFor("inner").map(toolNames)).toEqual([["read"]]);
  });
});
