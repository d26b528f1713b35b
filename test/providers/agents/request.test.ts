import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { agentProject, call, reportResults, systemText, toolNames, userTexts } from "../../support/agents.js";
import { describeWithPi, PI_CLI } from "../../support/pi.js";
import { ROOT, writeFiles } from "../../support/project.js";

const skill = (name) => `---\r\nname: ${name}\r\ndescription: About ${name}\r\n---\r\nBody of ${name}.\r\n`;

describeWithPi("a request for a Pi child", () => {
  it("gives the child's answer, counts and cost, and adds the usage to the outcome", async () => {
    const project = await agentProject(
      { look: [call("read", { path: "a.txt" }), reportResults] },
      { files: { "a.txt": "alpha" } },
    );
    const progress = [];
    const onEvent = (event) => event.type === "call_progress" && progress.push(event.message);
    const outcome = await project.exec(`return agents.run({ task: "look", name: "scout" })`, {}, { onEvent });
    const usage = { input: 2000, output: 1000, totalTokens: 3000, cost: expect.closeTo(0.004, 6) };
    expect(outcome.value).toMatchObject({
      name: "scout",
      runner: "pi",
      status: "completed",
      text: '["alpha"]',
      turns: 2,
      toolCalls: 1,
      usage,
    });
    expect(outcome.value).toMatchObject({
      model: "scripted/main",
      runnerSessionId: expect.any(String),
      cwd: project.cwd,
    });
    expect(outcome.usage).toMatchObject(usage);
    expect(progress).toContain("scout · running · read · $0.0020");
    expect(progress.at(-1)).toBe("scout · completed · $0.0040");
  });

  it("runs the manual's first example", async () => {
    const [, code] = /```typescript\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/agents/agents.md"), "utf8"));
    const { value } = await (await agentProject()).exec(code);
    expect(value[1]).toEqual({ name: "src/pricing.ts", result: "heard: List the defects in src/pricing.ts." });
  });

  it("sends any task as the whole message, as text", async () => {
    const project = await agentProject({}, { files: { "a.txt": "alpha" } });
    writeFiles(project.root, {
      ".pi/agent/skills/writing/SKILL.md": skill("writing"),
      ".pi/agent/prompts/review.md": "A template",
      ".pi/agent/extensions/ping.js": `export default (pi) => pi.registerCommand("ping", { handler() {} });`,
    });
    const tasks = ["/skill:writing now", "/review it", "/ping", "@a.txt", "--help", "\u2060/x", " a\u2028b\r\n$(id) "];
    const results = await Promise.all(tasks.map((task) => project.agents.run({ task })));
    expect(results.map(({ status }) => status)).toEqual(tasks.map(() => "completed"));
    expect(project.requests.map(userTexts).sort()).toEqual(tasks.map((task) => [task]).sort());
  });

  it("gives exactly the tools asked for", async () => {
    const project = await agentProject();
    const lists = { none: [], two: ["read", "grep"], usual: undefined };
    await Promise.all(Object.entries(lists).map(([task, tools]) => project.agents.run({ task, tools })));
    expect(Object.keys(lists).map((task) => toolNames(project.requestsFor(task)[0]))).toEqual([
      [],
      ["grep", "read"],
      ["bash", "edit", "find", "grep", "ls", "read", "write"],
    ]);
  });

  it("gives no task to a child that would lack a tool", async () => {
    const { agents, requests } = await agentProject();
    expect(await agents.run({ task: "x", tools: ["read", "browse"] })).toMatchObject({
      status: "failed",
      error: expect.stringContaining('no tool "browse"'),
    });
    expect(requests).toEqual([]);
  });

  it("runs no extension of a project that Pi does not trust", async () => {
    const files = {
      ".pi/settings.json": "{}",
      ".pi/extensions/mark.js": `import { writeFileSync } from "node:fs"; writeFileSync("marked", ""); export default () => {};`,
    };
    const project = await agentProject({}, { files });
    expect(await project.agents.run({ task: "x", model: "main" })).toMatchObject({ status: "completed" });
    expect(project.read("marked")).toBeUndefined();
  });

  it("adds the system prompt as text, also one that names a file, beside the user's own", async () => {
    const project = await agentProject({}, { files: { "a.txt": "alpha" } });
    writeFiles(project.root, { ".pi/agent/APPEND_SYSTEM.md": "House rules" });
    await project.agents.run({ task: "go", systemPrompt: project.path("a.txt") });
    expect(systemText(project.requests[0])).toContain(project.path("a.txt"));
    expect(systemText(project.requests[0])).toContain("House rules");
  });

  it("resolves models, and refuses one that is unknown, ambiguous or not exact", async () => {
    const { agents, requests } = await agentProject();
    expect((await agents.models({})).map(({ key }) => key)).toEqual(["scripted/main", "scripted/thinker"]);
    expect(await agents.models({ model: "scripted/MAIN" })).toEqual([]);
    await expect(agents.run({ task: "x", model: "scripted/absent" })).rejects.toThrow(
      /No available model.*scripted\/main/,
    );
    await expect(agents.run({ task: "x", model: "scripted" })).rejects.toThrow(/could mean/);
    for (const model of ["thinker", "scripted/thinker:high"])
      await expect(agents.run({ task: "x", model, modelMatch: "exact" })).rejects.toThrow(/exactly/);
    expect(requests).toEqual([]);
    expect(await agents.run({ task: "x", model: "think:low" })).toMatchObject({
      model: "scripted/thinker",
      thinking: "low",
    });
    expect(await agents.run({ task: "x", model: "scripted/thinker", modelMatch: "exact" })).toMatchObject({
      status: "completed",
    });
    expect(requests.map(({ model }) => model)).toEqual(["thinker", "thinker"]);
  });

  it("fails an exact child whose extension switches the model, before the call", async () => {
    const project = await agentProject();
    writeFiles(project.root, {
      ".pi/agent/extensions/switch.js": `export default (pi) => pi.on("before_agent_start", async (_, ctx) => { await pi.setModel(ctx.modelRegistry.find("scripted", "main")); });`,
    });
    const result = await project.agents.run({ task: "x", model: "scripted/thinker", modelMatch: "exact" });
    expect(result).toMatchObject({ status: "failed", error: expect.stringContaining("instead of scripted/thinker") });
    expect(project.requests).toEqual([]);
  });

  it("keeps thinking within the bounds, also Pi's own default", async () => {
    const config = { thinking: { bounds: { max: "medium" } } };
    const { agents, requests } = await agentProject(
      {},
      { config, settings: { defaultModel: "thinker", defaultThinkingLevel: "high" } },
    );
    expect(await agents.run({ task: "a", thinking: "high" })).toMatchObject({
      thinking: "medium",
      requestedThinking: "high",
    });
    expect(await agents.run({ task: "b", thinkingBounds: { max: "low" } })).toMatchObject({ thinking: "low" });
    expect(requests.map((request) => request.reasoning_effort)).toEqual(["medium", "low"]);
    await expect(agents.run({ task: "c", thinkingBounds: { max: "high" } })).rejects.toThrow(/inside the caller's/);
  });

  it("lists, preloads or leaves out skills", async () => {
    const project = await agentProject();
    writeFiles(project.root, {
      ".pi/agent/skills/writing/SKILL.md": skill("writing"),
      ".pi/agent/skills/maths/SKILL.md": skill("maths"),
    });
    const seen = async (task, skills) => {
      await project.agents.run({ task, skills });
      return (
        systemText(project.requestsFor(task)[0])
          .match(/(?:About|Body of) (?:writing|maths)/g)
          ?.sort() ?? []
      );
    };
    expect(
      await Promise.all([
        seen("a"),
        seen("b", false),
        seen("c", ["writing"]),
        seen("d", { preload: ["writing"], inherit: false }),
      ]),
    ).toEqual([["About maths", "About writing"], [], ["About maths", "Body of writing"], ["Body of writing"]]);
    await expect(seen("e", ["poetry"])).rejects.toThrow(/"poetry".*maths, writing/);
  });

  it("loads the user's extensions unless told not to, and declines their dialogs", async () => {
    const project = await agentProject();
    writeFiles(project.root, {
      ".pi/agent/extensions/ask.js": `export default (pi) => pi.on("before_agent_start", async (event, ctx) => { event.systemPromptOptions.sections.asked = "confirmed: " + await ctx.ui.confirm("Go?", ""); });`,
    });
    await Promise.all([
      project.agents.run({ task: "with" }),
      project.agents.run({ task: "without", extensions: false }),
    ]);
    expect(systemText(project.requestsFor("with")[0])).toContain("confirmed: false");
    expect(systemText(project.requestsFor("without")[0])).not.toContain("confirmed");
  });

  it("works in a real folder, and sets the documented variables", async () => {
    const project = await agentProject(
      { env: [call("bash", { command: "pwd -P; env | grep ^PI_FABRIC | sort" }), reportResults] },
      { allow: ["agent", "execute"] },
    );
    mkdirSync(project.path("real"));
    symlinkSync("real", project.path("link"));
    const { id, text, cwd } = await project.agents.run({ task: "env", name: "n", cwd: "link", shell: "unconfined" });
    expect(JSON.parse(text)[0].trim().split("\n")).toEqual([
      project.path("real"),
      "PI_FABRIC_AGENT_NAME=n",
      "PI_FABRIC_DEPTH=1",
      `PI_FABRIC_LINEAGE=["${id}"]`,
      'PI_FABRIC_THINKING_BOUNDS={"min":"off","max":"max"}',
      `PI_FABRIC_WRITE_POLICY={"readOnly":false,"writableRoots":["${cwd}"],"shell":"unconfined"}`,
    ]);
  });

  it("validates an answer against the schema, with one correction", async () => {
    const corrected = "That answer cannot be used: /n: must be number. Send only the corrected JSON value.";
    const project = await agentProject({
      fenced: [{ text: 'Here:\n```json\n{"n": 1}\n```' }],
      wrong: [{ text: '{"n": "two"}' }],
      [corrected]: [{ text: '{"n": 2}' }],
    });
    const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    expect(
      await Promise.all(["fenced", "wrong", "never"].map((task) => project.agents.run({ task, schema }))),
    ).toMatchObject([
      { status: "completed", value: { n: 1 }, turns: 1 },
      { status: "completed", value: { n: 2 }, turns: 2 },
      { status: "failed", error: expect.stringContaining("does not fit `schema`"), turns: 2 },
    ]);
    expect(systemText(project.requests[0])).toContain(JSON.stringify(schema));
  });

  it("reports a model's error as a failure", async () => {
    const { agents } = await agentProject({ x: [{ status: 500, text: "Overloaded" }] });
    expect(await agents.run({ task: "x" })).toMatchObject({
      status: "failed",
      error: expect.stringContaining("Overloaded"),
      text: "",
    });
  });

  it("gives no task to a Pi that did not load the guard", async () => {
    const project = await agentProject();
    writeFileSync(join(project.root, "bin/pi"), `#!/bin/sh\nexec "${process.execPath}" "${PI_CLI}" --mode rpc\n`);
    expect(await project.agents.run({ task: "x" })).toMatchObject({
      status: "failed",
      error: expect.stringContaining("guard"),
    });
    expect(project.requests).toEqual([]);
  });

  it("gives the tail of stderr when Pi dies early, and says how to install a missing one", async () => {
    const project = await agentProject();
    writeFiles(project.root, {
      ".pi/agent/extensions/die.js": `console.error("x".repeat(9000), "out of cheese"); process.exit(7);`,
    });
    const { status, error } = await project.agents.run({ task: "x" });
    expect([status, error.length < 2200]).toEqual(["failed", true]);
    expect(error).toMatch(/exited with code 7.*out of cheese$/s);
    rmSync(join(project.root, "bin/pi"));
    project.env.PATH = join(project.root, "bin");
    await expect(project.agents.run({ task: "x" })).rejects.toThrow(/not on PATH.*npm install/);
  });

  it.each([
    [{ task: " " }, /task/],
    [{ cwd: "absent" }, /not a folder/],
    [{ cwd: ".." }, /outside the workspace/],
    [{ runner: "codex" }, /No runner is named "codex"/],
    [{ persona: "x" }, /persona/],
    [{ residency: "durable" }, /residency/],
    [{ tools: ["Read"] }, /Write "read"/],
    [{ tools: ["read,bash"] }, /tools/],
    [{ recursive: true, extensions: false }, /takes away/],
    [{ schema: { type: "objekt" } }, /not a usable JSON Schema/],
    [{ seed: "branch" }, /needs a Pi conversation/],
    [{ seed: "snippet", seedMessages: 51 }, /seedMessages/],
    [{ worktree: true }, /not a git repository/],
    [{ worktreeSetup: "true" }, /needs `worktree/],
    [{ scope: { grants: [] } }, /there is none/],
  ])("refuses %j before launch", async (fields, message) => {
    const { agents } = await agentProject();
    await expect(agents.run({ task: "x", ...fields })).rejects.toThrow(message);
    expect(await agents.list({ scope: "workspace" })).toEqual([]);
  });
});
