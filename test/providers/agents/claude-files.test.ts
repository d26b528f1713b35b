import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { resolveModel } from "../../../providers/agents/runners/models.js";
import { modelsOf } from "../../../providers/agents/runners/pi/catalog.js";
import { agentProject, echoProject, toolNames } from "../../support/agents.js";
import { describeWithPi, PI_RUNS } from "../../support/pi.js";
import { ROOT, writeFiles } from "../../support/project.js";

const PI_RESOLVER = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/core/model-resolver.js");
const md = (head) => `---\n${head}\n---\nBe brief.\n`;
const withAgent = (head, options) => echoProject({ ".claude/agents/a.md": md(head) }, options);
const run = (project, agent = "a", more = {}) => project.agents.run({ agent, task: "go", ...more });

describe("a loosely named model", () => {
  const listed = [
    ...["claude-sonnet-4-5", "claude-sonnet-4-6", "claude-sonnet-4-7-20260101", "claude-haiku-4-5-20251001"].map(
      (id) => ({ provider: "one", id }),
    ),
    { provider: "one", id: "claude-opus-4-6" },
    { provider: "two", id: "claude-opus-4-6" },
    { provider: "two", id: "one/other" },
    { provider: "two", id: "qwen:8b", name: "Small One" },
    { provider: "two", id: "qwen:9b-draft", rank: 1 },
  ];
  const resolve = (wanted, aliases = {}) => resolveModel(wanted, modelsOf(listed), aliases);

  it
    .skipIf(!PI_RUNS)
    .each([
      "sonnet",
      "Haiku",
      "sonnet:high",
      "claude-sonnet-4-5",
      "TWO/opus",
      "one/other",
      "qwen",
      "qwen:8b:low",
      "small one",
    ])("resolves %s as Pi does", async (text) => {
    const { resolveModelReference } = await import(PI_RESOLVER);
    const request = { text, thinkingSuffix: "strict", fuzzy: true };
    const { model, thinkingLevel } = resolveModelReference(request, listed, () => true);
    expect(resolve(text)).toEqual({ model: `${model.provider}/${model.id}`, thinking: thinkingLevel });
  });

  it("is refused, with the fix, if it fits none or two providers", () => {
    expect(() => resolve("opus")).toThrow(/one\/claude-opus-4-6.*two\/claude-opus-4-6.*models\.aliases/);
    for (const name of ["gpt", "constructor"]) expect(() => resolve(name)).toThrow(/No available.*models\.aliases/);
    expect(() => resolve("opus", { opus: "gpt" })).toThrow('models.aliases maps "opus" to "gpt"');
  });

  it("follows an alias first, and only one", () => {
    const aliases = { Sonnet: "qwen:high", qwen: "sonnet", opus: "inherit" };
    expect(resolve("sonnet", aliases)).toEqual({ model: "two/qwen:8b", thinking: "high" });
    expect(resolve("sonnet:low", aliases)).toEqual({ model: "two/qwen:8b", thinking: "low" });
    expect(resolve("opus", aliases)).toEqual({});
  });
});

describe("front matter", () => {
  it.each([
    ["Use it. Triggers on: ship, tag"],
    ["Fixes issue #12 in C# code"],
    ["[beta] Reviews {things}"],
    ["`git` helper:"],
    ['"Quoted" words: and \\n more'],
    ["One: first\n  two\n\n  Context: third", "One: first two Context: third"],
    ['"Quoted: whole" # note', "Quoted: whole"],
    [">-\n  Folded: text\n  # too", "Folded: text # too"],
  ])("reads the description %j whole", async (written, description = written) => {
    const project = withAgent(`description: ${written}\ntools: Read\ncolor: red`);
    const warnings = [expect.stringContaining(`a.md:${3 + written.split("\n").length}: color`)];
    expect(await project.agents.definitions()).toMatchObject([{ description, tools: ["read"], warnings }]);
  });

  it.each([
    ['tools: "*"', undefined],
    ["tools: *", undefined],
    ['tools: ["*"]\ndisallowedTools: Write, Edit, Bash', ["read", "grep", "find", "ls"]],
    ["tools: Read, Bash(git:*), mcp__x__*", ["read"]],
    ["tools: Read, Agent(a, write, b)", ["read"]],
    ["tools: [Read, Bash(git, ls, grep)]", ["read"]],
    ["tools: Read, mcp__x__drop, mcp__xy__get\ndisallowedTools: mcp__x", ["read", "mcp__xy__get"]],
  ])("gives no more than %j says", async (head, tools) => {
    const project = withAgent(head);
    await run(project);
    expect(project.launches[0].tools).toEqual(tools);
  });

  it("refuses an agent whose only tool is a pattern, unless the call gives tools", async () => {
    const project = withAgent("tools: Bash(git:*)");
    await expect(run(project)).rejects.toThrow(/None of the tools.*Bash\(git:\*\)/);
    expect(project.launches).toEqual([]);
    expect((await run(project, "a", { tools: ["ls"] })).warnings).toBeUndefined();
  });

  it("keeps an agent in plan mode from writing", async () => {
    const project = withAgent("permissionMode: plan");
    await run(project);
    expect(JSON.parse(project.launches[0].env.PI_FABRIC_WRITE_POLICY)).toMatchObject({ readOnly: true });
  });
});

describe(".claude/agents", () => {
  it("comes after Pi's folder of the same scope, and holds only Markdown", async () => {
    const project = echoProject({ ".claude/agents/notes.yaml": "x: 1" });
    const paths = ["workspace/.pi", "workspace/.claude", ".pi/agent", ".claude"].map((home) => `${home}/agents/a.md`);
    writeFiles(project.root, Object.fromEntries(paths.map((path) => [path, md("name: a")])));
    const [path, ...shadows] = paths.map((one) => join(project.root, one));
    expect(await project.agents.definitions()).toMatchObject([{ path, shadows }]);
  });

  it("has the trust and the write protection of .pi/agents", async () => {
    const head = "runtimes: {fabric: {recursive: true}}";
    const project = withAgent(head);
    writeFiles(project.root, { "diary.txt": "Private." });
    await expect(run(project)).rejects.toThrow("needs a trusted project");
    expect((await project.cli(["trust"])).stdout).toContain(".claude/agents/a.md");
    expect(await run(project)).toMatchObject({ status: "completed" });
    expect((await project.exec('await pi.write(".claude/agents/a.md", "")')).text).toContain("grants authority");
    project.write({ ".claude/agents/a.md": md(`${head}\nname: a`) });
    await expect(run(project)).rejects.toThrow("needs a trusted project");
    symlinkSync(join(project.root, "diary.txt"), project.path(".claude/agents/b.md"));
    await expect(run(project, "b")).rejects.toThrow("links out of the project");
  });

  it("is neither changed nor hidden by agents.define", async () => {
    const project = withAgent("tools: Read", { allow: ["all"] });
    await expect(project.agents.define({ name: "a", scope: "project", model: "m" })).rejects.toThrow("Claude Code's");
    expect(project.files()).toEqual({ ".claude/agents/a.md": md("tools: Read") });
  });
});

describeWithPi("another program's agents in Pi", () => {
  it("launch with the tools that Pi has, and `agents check` reports those that cannot", async () => {
    const files = {
      ".claude/agents/a.md": md("model: sonnet\ntools: Read, WebFetch, lookup, mcp__gone__get"),
      ".claude/agents/served.md": md("tools: mcp__my_docs__get"),
      ".claude/agents/web.md": md("tools: WebFetch, mcp__gone__get"),
      ".claude/agents/big.md": md("model: opus"),
      ".claude/agents/skilled.md": md("skills: absent"),
      ".pi/agents/c.chain.md": md("steps: [{task: go, model: haiku}]"),
    };
    const config = { models: { aliases: { sonnet: "think" } } };
    const project = await agentProject({}, { files, config });
    writeFiles(project.home, { "config.json": JSON.stringify(config) });
    writeFiles(project.root, {
      ".pi/agent/extensions/lookup.js": `export default (pi) => pi.registerTool({ name: "lookup", label: "", description: "Looks.", parameters: { type: "object", properties: {} }, execute() {} });`,
    });
    const warnings = [expect.stringMatching(/not given WebFetch,? (and )?mcp__gone__get/)];
    expect(await run(project)).toMatchObject({ status: "completed", model: "scripted/thinker", warnings });
    expect(toolNames(project.requests[0])).toEqual(["lookup", "read"]);
    await expect(run(project, "a", { modelMatch: "exact" })).rejects.toThrow('exactly "sonnet"');
    await expect(run(project, "web")).rejects.toThrow('None of the tools of "web"');

    writeFiles(project.root, { ".pi/agent/mcp.json": '{"mcpServers": {"my-docs": {"command": "true"}}}' });
    const { code, stdout } = await project.cli(["agents", "check", "--json"]);
    const errors = [
      /big\.md.*"opus".*models\.aliases/,
      /skilled\.md.*No skill/,
      /web\.md.*None of/,
      /c\.chain.*"haiku"/,
    ];
    expect(JSON.parse(stdout)).toEqual({ errors: errors.map((error) => expect.stringMatching(error)), warnings });
    expect([code, project.requests.length]).toEqual([1, 1]);
  });
});
