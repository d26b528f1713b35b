import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { readFiles, writeFiles } from "../../support/project.js";

const md = (head, body = "Be brief.") => `---\n${head}\n---\n${body}\n`;
const inProject = (files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`.pi/agents/${name}`, text]));
const AI = "ai: {model: p/m}";

async function launchOf(project, agent, more = {}) {
  await project.agents.run({ agent, task: "go", ...more });
  return project.launches.at(-1);
}

describe("Markdown agents", () => {
  it("lets the project win over the user, and the call over the file", async () => {
    const head =
      "model: big\neffort: low\ntools: read\ncolor: red\nruntimes: {fabric: {thinkingBounds: {max: high}}, other: {x: 1}}";
    const project = echoProject(inProject({ "a.md": md(head, "Of the project."), "README.md": "Notes" }));
    writeFiles(join(project.root, ".pi/agent/agents"), { "x.md": md("name: a"), "b.md": "Only a body." });
    expect(await project.agents.definitions()).toMatchObject([
      {
        name: "a",
        scope: "project",
        shadows: [join(project.root, ".pi/agent/agents/x.md")],
        warnings: [`${project.path(".pi/agents/a.md")}:5: color is ignored.`],
      },
      { name: "b", scope: "user", shadows: [], warnings: [] },
    ]);
    const fromFile = { name: "a", model: "big", thinking: "low", tools: ["read"], thinkingBounds: { max: "high" } };
    expect(await launchOf(project, "a")).toMatchObject({
      ...fromFile,
      systemPrompt: expect.stringMatching(/Of the project\.$/),
    });
    const given = { name: "n", model: "small", thinking: "high", tools: [] };
    expect(await launchOf(project, "a", given)).toMatchObject(given);
    await expect(launchOf(project, "c")).rejects.toThrow('No agent is named "c". The agents are a, b.');
  });

  it("ignores the tools of other programs in disallowedTools, and prose that looks like a key", async () => {
    const files = {
      "a.md": md("disallowedTools: Task, BashOutput, mcp__x__*, Edit(a *), Edit"),
      "b.md": "Tools: use few.",
    };
    const project = echoProject(inProject(files));
    expect((await launchOf(project, "a")).tools).toEqual(["read", "grep", "find", "ls", "write", "bash"]);
    expect((await launchOf(project, "b")).systemPrompt).toContain("Tools: use few.");
  });

  it("preloads skills, and lists no others with context.skills false", async () => {
    const files = {
      ...inProject({ "a.md": md("skills: s\ncontext: {skills: false}") }),
      ".pi/skills/s/SKILL.md": md("name: s", "Know this."),
    };
    expect(await launchOf(echoProject(files), "a")).toMatchObject({
      skills: [],
      systemPrompt: expect.stringContaining("Know this."),
    });
  });

  const clean = md("name: a\ntools: [read, find]", "One.\nTwo.");
  it.each([
    ["a BOM and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
    ["no-break spaces", clean.replaceAll(" ", "\u00a0")],
    ["blank lines and trailing spaces", `\n\n${clean.replaceAll("---", "---  ")}\n\n`],
    ["commas and other spellings", md("Name: a\nTools: Read, Glob,\nmodel: inherit\ndescription:", "One.\nTwo.")],
    ["spaces between names", md("name: a\ntools: Read Glob Bash\ndisallowedTools: Bash Task", "One.\nTwo.")],
    ["other names for keys", md("name: a\ntools_allow: [read, find]\nmodel: Inherit", "One.\nTwo.")],
    ["disallowedTools", md("name: a\ntools:\n- read\n- bash\n- find\ndisallowedTools: Bash", "One.\nTwo.")],
  ])("reads a file with %s like a clean one", async (_, text) => {
    const { tools, systemPrompt, model } = await launchOf(echoProject(inProject({ "File.MD": text })), "a");
    expect([tools, systemPrompt.endsWith("\n\nOne.\nTwo."), model]).toEqual([["read", "find"], true, undefined]);
  });
});

describe("YAML agents", () => {
  const base = `name: base
description: The base.
ai: {model: p/m, thinking_level: low, options: {temperature: 1, max_tokens: 5}}
session: {steering_mode: all, retry: {enabled: true, max_retries: 1}}
tools: [read, bash]
subagents: [base]
system_instructions: {content: Base.}`;
  const derived = async (more) => {
    const files = {
      "r/SYSTEM.md": "Shared.\r\n",
      "r/agents/1.yml": `\ufeff${base.replaceAll("\n", "\r\n")}`,
      "r/agents/2.yaml": `name: v\nfrom: base\n${more}`,
    };
    return launchOf(echoProject(files, { config: { agents: { recipes: ["r"] } } }), "v");
  };

  it("inherits all that it omits", async () => {
    const launch = await derived("");
    expect(launch).toMatchObject({
      model: "p/m",
      thinking: "low",
      tools: ["read", "bash"],
      skills: [],
      basePrompt: "Shared.",
    });
    expect(launch.hostTools).toMatchObject([{ name: "agent" }]);
  });

  it("replaces lists, merges ai and session, and appends instructions", async () => {
    const launch = await derived(`tools: [grep]\nsubagents: []\nai: {options: {max_tokens: 9}}
session: {retry: {max_retries: 4}}\nsystem_instructions: {mode: append, content: More.}`);
    expect(launch).toMatchObject({
      tools: ["grep"],
      hostTools: [],
      thinking: "low",
      systemPrompt: expect.stringMatching(/Base\.\n\nMore\.$/),
    });
    expect(launch.tuning).toEqual({
      options: { temperature: 1, max_tokens: 9 },
      session: { steering_mode: "all", retry: { enabled: true, max_retries: 4 } },
    });
  });

  it.each(["ai: {model: p/m}", "model: {name: p/m}"])(
    "starts ai afresh with %s, and can replace instructions",
    async (ai) => {
      const launch = await derived(`${ai}\nsystem_instructions: {mode: replace, content: New.}`);
      expect([launch.model, launch.thinking, launch.tuning.options, launch.basePrompt]).toEqual([
        "p/m",
        undefined,
        undefined,
        "New.",
      ]);
      expect(launch.systemPrompt).not.toContain("Base.");
    },
  );

  it("reads a block whose lines are all commented out as absent", async () => {
    const launch = await derived("ai:\n  options:\n  # temperature: 0\nsession:\n  retry:\nsystem_instructions:");
    expect(launch.tuning).toEqual((await derived("")).tuning);
  });

  it("replaces an inherited mcp block whole", async () => {
    const action = { description: "", risk: "network", input: true, run() {} };
    const providers = ["x", "y"].map((name) => ({ name: `mcp.${name}`, description: "", actions: { t: action } }));
    const files = {
      "a.yaml": `name: a\n${AI}\nmcp: [x]`,
      "b.yaml": "name: b\nfrom: a\nmcp: [y]",
      "c.yaml": "name: c\nfrom: a",
    };
    const project = echoProject(inProject(files), { providers });
    await project.cli(["trust"]);
    expect((await launchOf(project, "b")).hostTools).toMatchObject([{ name: "mcp_y_t" }]);
    expect((await launchOf(project, "c")).hostTools).toMatchObject([{ name: "mcp_x_t" }]);
  });
});

describe("a broken file", () => {
  it.each([
    ["a.yaml", `name: a\n${AI}\ntool: [read]`, ':3: tool is not a supported key (did you mean "tools"?)'],
    ["a.yaml", `name: a\n${AI}\ntool:`, ":3: tool is not a supported key"],
    ["a.yaml", `name: A_b\n${AI}`, ":1: name must be lowercase kebab-case"],
    ["a.yaml", "name: a", ":1: ai.model is required"],
    ["a.yaml", "name: a\nai:\n  model: m", ":3: ai.model must be <provider>/<model_id>"],
    ["a.yaml", "name: a\nai:\n  model: p/m\n  options:\n    api_key: k", ":5: ai.options.api_key is refused"],
    ["a.yaml", "name: a\nai:\n  model: p/m\n  options: {headers: {}}", ":4: ai.options.headers is refused"],
    ["a.yaml", "name: a\nai:\n  model: p/m\n  options: {deferred: true}", ":4: ai.options.deferred is not a supported"],
    ["a.yaml", `name: a\n${AI}\nsession:\n  retry: {tries: 1}`, ":4: session.retry.tries is not a supported key"],
    ["a.yaml", `name: a\n${AI}\nmcp: {servers: {s: {command: sh}}}`, ":3: mcp.servers.s.command is refused"],
    ["a.yaml", `name: a\n${AI}\ntools:\n- read\n- agent`, ':5: tools.1 must not be "agent"'],
    ["a.yaml", `name: a\n${AI}\nsubagents: [nobody]`, ':3: subagents.0 names "nobody"'],
    ["a.yaml", "name: a\nfrom: a", ":2: from makes a cycle: a → a"],
    ["a.yaml", "name: a\nfrom: nobody", ':2: from names "nobody", and there is no such agent'],
    ["a.yaml", `name: a\n${AI}\nname: b`, ":3: name: Map keys must be unique"],
    ["a.yaml", "name: a\nx: &x [*x]", ":1: its aliases cannot be resolved"],
    ["a.yaml", "```yaml\nname: a\n```", ":1: take away the ``` lines"],
    ["a.md", "\n", ":1: it is empty"],
    ["z.yaml", `name: good\n${AI}`, ':1: name "good" is taken'],
    ["a.md", md("description: Use it\n  tools: read"), ":2: description: Nested mappings"],
    ["a.md", `\n${md("name: a\nthinking: lots")}`, ":4: thinking must be equal to one of"],
    ["a.md", md("tols: read"), ':2: tols is not a supported key (did you mean "tools"?)'],
    ["a.md", md("runtimes:\n  fabric:\n    cwd: /"), ":4: runtimes.fabric.cwd is not a supported key"],
    ["a.md", md("disallowedTools: Bsh"), ':2: disallowedTools.0 takes nothing away. Name a whole tool, such as "bash"'],
    ["a.md", md("disallowedTools:\n- WebFetch\n- Bash(git push:*)"), ":4: disallowedTools.1 takes nothing away"],
    ["a.md", md("tools: mcp__x__drop\ndisallowedTools: mcp__x__*"), ":3: disallowedTools.0 takes nothing away"],
    ["a.md", md("tools: Read, Bash(git $(x), write)"), ":2: tools.1 must be the whole name of one tool"],
    [
      "a.md",
      md("runtimes:\n  Fabric: {readOnly: true}"),
      ':3: runtimes.Fabric is not a supported key (did you mean "f',
    ],
    ["a.md", md("runtimes:\n  fabric:\n  readOnly: true"), ":4: runtimes.readOnly belongs under runtimes.fabric"],
    ["a.md", md("name: a\nMax-Turns: few"), ":3: maxTurns must be integer"],
    ["a.md", md("promptTemplate: {text}"), ":2: promptTemplate must be text. Put quotes round it"],
    ["a.md", `<!-- Ours -->\n${md("readOnly: true")}`, ":1: its keys must come first"],
    ["a.md", `# Title\n\n${md("Tools: read")}`, ":1: its keys must come first"],
    ["a.yaml", `name: a\n${AI}\n---\nname: b`, ":3: A file holds one agent. Take away this --- line"],
    ["a.chain.md", md("steps:\n- [good, Do {input}]"), ":3: Missing , or : between flow sequence items. Put quotes"],
    ["a.md", "---\ntools: read\nBody", ":1: its front matter has no closing"],
    ["a.md", Buffer.from(md("name: a", "café"), "latin1"), ":4: it is not UTF-8"],
    ["a.chain.md", md("steps:\n- [good, one]\n- [nobody, two]"), ':4: steps.1 names "nobody"'],
    ["a.chain.md", md("steps:\n- agent: good\n  tusk: one"), ":4: steps.0.tusk is not a supported key"],
  ])("%s with %j", async (file, text, complaint) => {
    const project = echoProject(inProject({ [file]: text, "good.md": md("tools: read") }));
    const errors = (await project.agents.definitions()).flatMap(({ error }) => error ?? []);
    expect(errors).toEqual([expect.stringContaining(project.path(`.pi/agents/${file}`) + complaint)]);
    expect(await launchOf(project, "good")).toMatchObject({ tools: ["read"] });
  });

  it("keeps its name from the user's agent and from agents.define", async () => {
    const files = { "x.md": md("Name: a\nreadOnly: true\nthinking: lots"), "b.md": "---\nreadOnly: true\nBody" };
    const project = echoProject(inProject(files), { allow: ["all"] });
    writeFiles(project.root, { ".pi/agent/agents/a.md": md("name: a") });
    await expect(launchOf(project, "a")).rejects.toThrow("x.md:4: thinking");
    expect((await project.agents.define({ name: "b", model: "m" })).error).toContain("no closing");
    await expect(project.agents.define({ name: "b", model: "m", scope: "project" })).rejects.toThrow("no closing");
    await expect(launchOf(project, "b")).rejects.toThrow("no closing");
    expect(readFiles(project.path(".pi/agents"))).toEqual(files);
  });

  it("is not skipped for the user's agent of that name, and fails `agents check`", async () => {
    const project = echoProject(inProject({ "a.md": md("tools: 3"), "b.md": md("description: Fine") }));
    writeFiles(project.root, { ".pi/agent/agents/a.md": md("name: a") });
    await expect(launchOf(project, "a")).rejects.toThrow("a.md:2: tools must be array");
    const stderr = expect.stringContaining("a.md:2: tools");
    expect(await project.cli(["agents", "check"])).toMatchObject({ code: 1, stderr });
    expect(await project.cli(["agents", "list"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/b +agent +project +Fine/),
      stderr,
    });
    project.write(inProject({ "a.md": md("tools: ls") }));
    expect(await launchOf(project, "a")).toMatchObject({ tools: ["ls"] });
    expect(await project.cli(["agents", "check", "--files-only"])).toMatchObject({ code: 0 });
    expect(await project.cli(["agents", "check", "--recipe", "nowhere"])).toMatchObject({ code: 1 });
    expect(await project.cli(["agents", "run", "--recipe", "nowhere", "go"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no such folder"),
    });
  });
});

describe("a project that is not trusted", () => {
  it.each([
    "worktree: true, worktreeSetup: touch made",
    "readOnly: true, shell: unconfined",
    "worktree: true",
    "extensions: false",
    "recursive: true",
    "runner: claude",
  ])("cannot set %s", async (fields) => {
    const files = { "a.md": md(`runtimes: {fabric: {${fields}}}`), "c.chain.md": md(`steps: [{task: go, ${fields}}]`) };
    const project = echoProject(inProject(files), { allow: ["all"] });
    await expect(launchOf(project, "a")).rejects.toThrow("needs a trusted project");
    await expect(project.agents.runChain({ name: "c" })).rejects.toThrow("needs a trusted project");
    expect(project.launches).toEqual([]);
  });

  it("is trusted by a file's content", async () => {
    const text = md("runtimes: {fabric: {recursive: true}}");
    const project = echoProject(inProject({ "a.md": text }));
    expect(await project.agents.definitions()).toMatchObject([
      { warnings: [expect.stringContaining("fabric-exec trust")] },
    ]);
    expect((await project.cli(["trust"])).stdout).toContain(".pi/agents/a.md");
    expect((await launchOf(project, "a")).hostTools).toMatchObject([{ name: "fabric_exec" }]);
    project.write(inProject({ "a.md": `${text}More.` }));
    await expect(launchOf(project, "a")).rejects.toThrow("needs a trusted project");
  });

  it("cannot link a prompt to a file outside it", async () => {
    const project = echoProject(inProject({ "y.yaml": `name: y\n${AI}` }));
    writeFiles(project.root, { "diary.txt": "Private." });
    for (const link of [".pi/agents/a.md", ".pi/SYSTEM.md"])
      symlinkSync(join(project.root, "diary.txt"), project.path(link));
    for (const name of ["a", "y"]) await expect(launchOf(project, name)).rejects.toThrow("links out of the project");
    await expect(project.agents.define({ name: "a", scope: "project" })).rejects.toThrow("outside the workspace");
  });
});

describe("agents.define", () => {
  it("is usable at once, updates by field, and gives a typed action to the next program", async () => {
    const project = echoProject();
    const before = (await project.fabric()).tool();
    const first =
      await project.exec(`await agents.define({ name: "my-bot", tools: ["read"], argKey: "topic", promptTemplate: "On {topic}, {other}." });
      return (await agents.run({ agent: "my-bot", task: "raw" })).text`);
    expect(first.value).toBe("<raw>");
    await project.agents.define({ name: "my-bot", description: "Explains bicycles." });
    expect((await project.exec(`return (await subagent.my_bot({ topic: "{topic} $&" })).text`)).value).toBe(
      "<On {topic} $&, {other}.>",
    );
    expect(project.launches.at(-1).tools).toEqual(["read"]);
    expect(await project.exec("return subagent.my_bot({ subject: 1 })")).toMatchObject({ status: "rejected" });
    expect((await project.exec(`return tools.search("bicycles")`)).text).toContain("subagent.my_bot({ topic");
    expect((await project.fabric()).tool()).toEqual(before);
    expect(await (await project.open()).call("agents.definitions")).toEqual([]);
    await expect(project.agents.define({ name: "my-bot", argKey: "x" })).rejects.toThrow("must have {x} in it");
    await expect(launchOf(project, "my-bot", { tools: ["shop.order"] })).rejects.toThrow(
      'No action is named "shop.order"',
    );
  });

  it.each([
    ["project", "workspace/.pi/agents", "grants authority"],
    ["user", ".pi/agent/agents", "is outside the workspace"],
  ])("asks before it saves for the %s, and can be undone", async (scope, folder, why) => {
    const project = echoProject();
    const definition = { name: "a", scope, systemPrompt: "---\nkey: x", tools: [], description: "Yes: no" };
    await expect(project.agents.define(definition)).rejects.toThrow(why);
    const asked = [];
    const fabric = await project.open({ approve: (request) => asked.push(request) && "once" });
    await fabric.call("agents.define", definition);
    expect(asked).toMatchObject([{ diff: expect.stringContaining("+name: a") }]);
    expect(asked[0].outside).toContain(`fs:${join(project.root, folder, "a.md")}`);
    expect(await project.agents.definitions("a")).toMatchObject([definition]);
    await fabric.undo();
    expect(await project.agents.definitions()).toEqual([]);
  });

  it("requires confirmation of a delegation if it is marked, and refuses a mark that fits no tool", async () => {
    const start = { action: "start", agent: "a", task: "inner" };
    const project = echoProject({}, { answer: (_, { hostTools, signal }) => hostTools[0].run(start, signal) });
    const marking = (tool) =>
      project.agents.define({ name: "a", subagents: ["a"], permissions: [{ tool, confirm: true }] });
    await marking("agent");
    expect((await project.agents.run({ agent: "a", task: "go" })).error).toContain("wants it confirmed");
    for (const slip of ["bsh", "shop.ordr"]) {
      await marking(slip);
      await expect(launchOf(project, "a")).rejects.toThrow(slip);
    }
  });

  it("replaces a key that is spelled another way, or empty", async () => {
    const files = { "a.md": md("Effort: low"), "b.yaml": `name: b\n${AI}\nsystem_instructions:\n` };
    const project = echoProject(inProject(files), { allow: ["all"] });
    for (const name of ["a", "b"]) {
      await project.agents.define({ name, scope: "project", thinking: "high", systemPrompt: "Hi." });
      expect(await launchOf(project, name)).toMatchObject({
        thinking: "high",
        systemPrompt: expect.stringMatching(/Hi/),
      });
    }
  });

  it("changes a saved file in place, and keeps the rest of it", async () => {
    const files = {
      "x.md": md("# Ours\nname: a\nTools: read\ncolor: red"),
      "y.yml": "name: b\nai:\n  model: p/m # cheap\n",
      "c.md": md("tools: ["),
    };
    const project = echoProject(inProject(files), { allow: ["all"] });
    await project.agents.define({ name: "a", scope: "project", tools: ["ls"] });
    await project.agents.define({ name: "b", scope: "project", systemPrompt: "Hi." });
    for (const name of ["c", "x"])
      await expect(project.agents.define({ name, scope: "project" })).rejects.toThrow(`${name}.md`);
    expect(readFiles(project.path(".pi/agents"))).toEqual({
      ...files,
      "x.md": md("# Ours\nname: a\nTools:\n  - ls\ncolor: red", "\nBe brief."),
      "y.yml": `${files["y.yml"]}system_instructions:\n  content: Hi.\n`,
    });
  });
});
