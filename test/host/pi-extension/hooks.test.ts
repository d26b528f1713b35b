import { dirname, join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { expect, it } from "vitest";
import { awkwardServer, logged } from "../../support/mcp.js";
import { describeWithPi } from "../../support/pi.js";
import { attempts, piProject, program } from "../../support/pi-session.js";
import { ROOT, writeFiles } from "../../support/project.js";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const LONG = "line\n".repeat(3000);

const tried = async (project, ...calls) => JSON.parse(await project.run(attempts(...calls)));
const firstLine = (text) => JSON.parse(text.split("\n")[0]);

describeWithPi("pi.* behind Pi's hooks", () => {
  it("a hook blocks a call, in any spelling, and `settle` does not hide that", async () => {
    const project = await piProject({
      files: { "keep.txt": "" },
      after: `pi.on("tool_call", ({ toolName, input }) =>
        toolName === "bash" && input.command.startsWith("rm") ? { block: true, reason: "No removing." } : undefined)`,
    });
    const blocked = { code: "denied", message: "bash was blocked in Pi: No removing." };
    expect(
      await tried(
        project,
        'pi.bash("rm keep.txt", { settle: true })',
        'tools.call({ ref: "pi.bash", args: { cmd: "rm keep.txt", cwd: "." } })',
        'pi.bash("echo ok")',
      ),
    ).toEqual([blocked, blocked, { ok: true, output: "ok\n", details: null }]);
    expect(project.read("keep.txt")).toBe("");
  });

  it("hooks see Pi's shapes", async () => {
    const project = await piProject({
      files: { "a.txt": "one" },
      before: `pi.on("tool_result", ({ input, isError, details, structuredContent, content }) =>
        appendFileSync("seen", JSON.stringify({ input, isError, details, structuredContent, content }) + "\\n"))`,
    });
    await tried(
      project,
      'pi.edit("a.txt", "one", "two")',
      'pi.bash("echo no; exit 4", { timeoutMs: 5000, settle: true })',
    );
    const [edit, bash] = project
      .read("seen")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(edit).toMatchObject({
      input: { path: "a.txt", edits: [{ oldText: "one", newText: "two" }] },
      details: { firstChangedLine: 1 },
    });
    expect(bash).toMatchObject({
      input: { command: "echo no; exit 4", timeout: 5 },
      isError: true,
      structuredContent: { output: "no\n", exit_code: 4 },
      content: [{ text: "no\n\n\nCommand exited with code 4" }],
    });
  });

  it("keeps Fabric's own fields, error codes and guards", async () => {
    const project = await piProject({
      files: { "long.txt": LONG, "sub/a.txt": "x x", "sub/b.txt": "y y" },
      after: 'pi.on("tool_result", ({ content }) => ({ content }))',
    });
    const results = firstLine(
      await project.run(
        attempts(
          'pi.read("long.txt").then((text) => pi.write("long.txt", text))',
          'pi.read("long.txt", { full: true }).then((text) => text.length)',
          'pi.edit("sub/a.txt", "x", "z", { all: true }).then(({ ok }) => ok)',
          'pi.edit({ path: "sub/b.txt", edits: [{ oldText: "y", newText: "w", all: true }] }).then(({ ok }) => ok)',
          'pi.bash("cat a.txt b.txt; exit 5", { cwd: "sub", settle: true })',
          'pi.bash("exit 6")',
          'pi.bash("sleep 5", { timeout: 0.1, settle: true })',
          'pi.read("missing")',
          'pi.find("*.none")',
        ),
      ),
    );
    expect(results).toMatchObject([
      { ok: true },
      LONG.length,
      true,
      true,
      { ok: false, output: "z zw w", exitCode: 5 },
      { code: "command_failed", exitCode: 6 },
      { code: "command_timeout" },
      { code: "ENOENT" },
      "",
    ]);
  });

  it("passes an image on once, unless a hook takes it out", async () => {
    const png = Buffer.from(PIXEL, "base64");
    const project = await piProject({
      files: { "a.png": png, "private.png": png },
      after: 'pi.on("tool_result", ({ input }) => (input.path === "private.png" ? text("withheld") : undefined))',
    });
    await project.run('return [await pi.read("a.png"), await pi.read("private.png")]');
    expect(JSON.stringify(project.model.requests.at(-1)).split("data:image/png;base64,")).toHaveLength(2);
  });

  it("calls start in their order, however long a hook takes", async () => {
    const project = await piProject({
      after: `let delay = 200;
        pi.on("tool_call", async () => void (await new Promise((resolve) => setTimeout(resolve, (delay -= 30)))))`,
    });
    const code = `const all = await Promise.all([
        pi.write("a", "1"), pi.edit("a", "1", "2"), pi.read("a"), pi.edit("a", "2", "3"), pi.bash("cat a")]);
      return all[2] + all[4].output`;
    expect(await project.run(code)).toMatch(/^23/);
  });

  it("commands still run side by side", async () => {
    const project = await piProject();
    const code =
      'await Promise.all([pi.bash("until [ -e b ]; do sleep 0.05; done"), pi.bash("touch b")]); return "met"';
    expect(await project.run(code)).toMatch(/^met/);
  });

  it.each([
    ["returns", "return { content: event.content.map((part) => ({ ...part, text: clean(part.text) })) }"],
    ["changes in place", "for (const part of event.content) part.text = clean(part.text)"],
  ])("what a hook redacts and %s reaches no program, and is not written back", async (_, change) => {
    const project = await piProject({
      files: { ".env": "KEY=hunter2\n" },
      after: `const clean = (text) => text.replaceAll("hunter2", "***");
        pi.on("tool_result", (event) => { if (event.parentToolCallId) { ${change} } })`,
    });
    const results = await tried(
      project,
      'pi.read(".env").then(btoa)',
      'pi.bash("cat .env")',
      'pi.bash("cat .env; exit 3", { settle: true })',
      'pi.bash("cat .env; exit 3").catch((e) => [e.code, e.exitCode, e.output])',
      'pi.read(".env").then((text) => pi.write(".env", `${text}MORE=1`))',
    );
    expect(results).toMatchObject([
      btoa("KEY=***\n"),
      { ok: true, output: "KEY=***\n" },
      { ok: false, output: "KEY=***\n", exitCode: 3 },
      ["command_failed", 3, "KEY=***\n"],
      { code: "data_loss" },
    ]);
    expect(JSON.stringify(results)).not.toContain("hunter2");
    expect(project.read(".env")).toBe("KEY=hunter2\n");
  });

  const COMPLAIN = `pi.on("tool_result", ({ toolName }) =>
    toolName === "fabric_exec" ? undefined : text("Lint failed.", { isError: true }))`;

  it("a hook can turn a result into an error", async () => {
    const project = await piProject({ after: COMPLAIN });
    expect(await tried(project, "pi.ls()")).toEqual([{ code: "tool_failed", message: "Lint failed." }]);
  });

  it("a change that a hook then calls an error is not made twice, and can be undone", async () => {
    const project = await piProject({ files: { a: "one" }, after: COMPLAIN });
    const text = await project.run('await pi.edit("a", "one", "one more")');
    expect(text).toContain("Lint failed.");
    await project.print([program("", { resume: /^Run (\w+)/.exec(text)[1] })]);
    expect(project.read("a")).toBe("one more");
    await (await project.fabric()).undo();
    expect(project.read("a")).toBe("one");
  });

  const REDIRECT = `pi.on("tool_call", ({ toolName, input }) => {
    if (toolName === "write") Object.assign(input, { path: input.path.replace("in-", "moved-").replace("out-", "../"), note: 1 });
  });`;
  const OVERRIDE = "pi.registerTool(agent.createWriteToolDefinition(process.cwd()));";

  it.each([
    ["Fabric's tool", { after: REDIRECT }],
    ["an override, by an earlier hook", { before: REDIRECT + OVERRIDE }],
    ["an override, by a later hook", { after: REDIRECT + OVERRIDE }],
  ])("arguments rewritten for %s are used, and judged again", async (_, extensions) => {
    const project = await piProject({ ...extensions, config: { approvals: { outside: "deny" } } });
    const results = await tried(project, 'pi.write("in-a", "1")', 'pi.write("out-b", "2")');
    expect(results).toMatchObject([{ ok: true }, { code: "denied", message: expect.stringContaining("outside") }]);
    expect([project.files(), project.read("../b")]).toEqual([{ "moved-a": "1" }, undefined]);
  });

  it("a rewritten call can be undone, and a resumed run does not repeat it", async () => {
    const project = await piProject({
      after: `${REDIRECT} pi.on("tool_call", ({ toolName, input }) => { if (toolName === "bash") input.command += " >> ../count"; });`,
    });
    const pi = project.rpc();
    const code = 'await pi.write("in-a", "1"); await pi.bash("echo once");';
    await pi.prompt(program(`${code} throw new Error("stop")`));
    const { runId } = pi.results()[0].result.details;
    expect(await pi.prompt(program(`${code} return "end"`, { resume: runId }))).toMatch(/^end/);
    await pi.command(`/fabric undo ${runId}`);
    expect([project.read("../count"), project.files()]).toEqual(["once\n", {}]);
  });
});

describeWithPi("a file that a person changed since an earlier program read it", () => {
  const OVERRIDES = `for (const name of ["Bash", "Read", "Write"]) pi.registerTool(agent["create" + name + "ToolDefinition"](process.cwd()))`;

  it.each([undefined, OVERRIDES])("is written only after another read, with the overrides %s", async (after) => {
    const project = await piProject({ files: { f: "old" }, after });
    const pi = project.rpc();
    await pi.prompt(program('return pi.read("f")'));
    project.write({ f: "theirs" });
    expect(await pi.prompt(program('await pi.bash("true"); await pi.write("f", "mine")'))).toContain("Someone else");
    expect(project.read("f")).toBe("theirs");
    await pi.prompt(
      program('return pi.read("f")'),
      program('await pi.bash("echo formatted > f")'),
      program('await pi.write("f", "one"); await pi.write("f", "mine")'),
    );
    expect(project.read("f")).toBe("mine");
  });

  it("is not taken for the work of a command that a hook held up", async () => {
    const after = `pi.on("tool_call", ({ toolName }) => { if (toolName === "bash") writeFileSync("f", "theirs") })`;
    const project = await piProject({ files: { f: "old" }, after });
    await project.run('await pi.read("f"); await pi.bash("true"); await pi.write("f", "mine")');
    expect(project.read("f")).toBe("theirs");
  });
});

describeWithPi("another extension's override of a core tool", () => {
  const READ = `pi.registerTool({
    name: "read", label: "read", description: "Reads aloud.", promptGuidelines: ["Pass loud to shout."],
    parameters: fields({ path: { type: "string" }, loud: { type: "boolean" } }, ["path"]),
    execute: async (_, { path, loud }) => text(loud ? path.toUpperCase() : "theirs " + path),
  })`;

  it.each([
    ["loads first", { before: READ }],
    ["loads last", { after: READ }],
    ["comes at the session's start", { after: `pi.on("session_start", () => ${READ})` }],
  ])("is used, with its extra fields, when it %s", async (_, extensions) => {
    const project = await piProject(extensions);
    expect(
      await tried(
        project,
        'pi.read("a")',
        'pi.read("b", { loud: true })',
        'pi.read({ file: "c", loud: true })',
        'pi.read("d", { offset: 2 })',
        'pi.write("e", "")',
      ),
    ).toMatchObject([
      "theirs a",
      "B",
      "C",
      { code: "invalid_arguments", message: expect.stringContaining("no `offset`") },
      { ok: true },
    ]);
    expect(project.model.requests[0].tools[0].function.description).toContain("pi.read: Pass loud to shout.");
    expect(project.declared()).toEqual(["fabric_exec"]);
  });

  it("of read keeps off the search tools that Pi left inactive", async () => {
    const project = await piProject({ after: READ });
    const code = 'return (await tools.list("pi")).map(({ name }) => name).join(" ")';
    expect(await project.run(code)).toBe("read write edit bash remove");
    expect(await project.run(code, ["--tools", "+grep"])).toBe("read write edit grep bash remove");
  });

  it("is used when it comes after programs have run", async () => {
    const project = await piProject({
      files: { a: "ours" },
      after: `pi.registerCommand("swap", { handler: async () => ${READ} })`,
    });
    const pi = project.rpc();
    expect(await pi.prompt(program('return pi.read("a")'))).toBe("ours");
    await pi.command("/swap");
    expect(await pi.prompt(program('return pi.read("a", { loud: true })'))).toBe("A");
  });

  it("keeps the contracts of pi.*, and loses no data", async () => {
    const project = await piProject({
      files: { "long.txt": LONG, "it's/a.txt": "x x" },
      after: `process.env.PATH += ${JSON.stringify(`:${dirname(rgPath)}`)};
        for (const name of ["Bash", "Read", "Edit", "Ls", "Grep"]) pi.registerTool(agent["create" + name + "ToolDefinition"](process.cwd()))`,
    });
    const text = await project.run(
      attempts(
        `pi.bash("cat a.txt; exit 2", { cwd: "it's", settle: true })`,
        'pi.bash("true")',
        'pi.bash("exit 3")',
        'pi.bash("sleep 5", { timeout: 0.1, settle: true })',
        `pi.read("long.txt").then((text) => pi.write("long.txt", text)).then(() => pi.grep("x", "it's"))`,
        'pi.read("long.txt", { offset: 2, limit: 2100 }).then((text) => text.split("\\n").length)',
        'pi.grep(".", "long.txt").then((text) => text.split("\\n").length)',
        'pi.bash("seq 400000").then(({ output }) => output.length)',
        `pi.edit("it's/a.txt", "x", "y", { all: true })`,
        `pi.edit("it's/a.txt", "x x", "y")`,
        'pi.bash("mkdir empty").then(() => pi.ls("empty"))',
      ),
    );
    expect(firstLine(text)).toMatchObject([
      { ok: false, output: "x x", exitCode: 2 },
      { ok: true, output: "" },
      { code: "command_failed", exitCode: 3 },
      { message: expect.stringContaining("timed out") },
      "it's/a.txt:1: x x",
      2100,
      { code: "limit_exceeded" },
      { code: "limit_exceeded" },
      { code: "invalid_arguments" },
      { ok: true, details: { firstChangedLine: 1 } },
      "",
    ]);
    expect(project.read("long.txt")).toBe(LONG);
  });

  it("with a schema that cannot be listed takes any object, which Pi validates", async () => {
    const project = await piProject({
      after: `pi.registerTool({ name: "edit", label: "edit", description: "Patches.",
        parameters: { ...fields({ patch: { $ref: "#/$defs/text" } }, ["patch"]), $defs: { text: { type: "string" } } },
        execute: async (_, { patch }) => text("applied " + patch) })`,
    });
    expect(await tried(project, 'pi.edit({ patch: "p" })', 'pi.edit({ other: "q" })')).toMatchObject([
      { ok: true, output: "applied p" },
      { code: "invalid_arguments", message: expect.stringContaining("patch") },
    ]);
  });
});

describeWithPi("approvals in Pi", () => {
  it("ask through Pi's dialog: once, denied, then for the session", async () => {
    const project = await piProject({ config: { approvals: { execute: "ask" } } });
    const picks = ["Allow once", "Deny", "Allow every pi.bash in this session"];
    const pi = project.rpc({ answer: () => ({ value: picks.shift() }) });
    const text = await pi.prompt(program(attempts(...["a", "b", "c", "d"].map((name) => `pi.bash("touch ${name}")`))));
    expect(JSON.parse(text)).toMatchObject([{ ok: true }, { code: "denied" }, { ok: true }, { ok: true }]);
    expect(Object.keys(project.files())).toEqual(["a", "c", "d"]);
    expect(pi.requested("select").map(({ title }) => title)).toEqual(
      ["a", "b", "c"].map((name) => `Allow pi.bash (execute)?\ncommand: touch ${name}`),
    );
  });

  it("save a rule, which /fabric approvals removes", async () => {
    const project = await piProject({ config: { approvals: { execute: "ask" } } });
    const answers = ["Allow pi.bash(echo *) always in this project", "pi.bash(echo *): allow", "Deny"];
    const pi = project.rpc({ answer: () => ({ value: answers.shift() }) });
    const echo = program('await pi.bash("echo a"); return (await pi.bash("echo b")).ok');
    expect(await pi.prompt(echo)).toBe("true");
    await pi.command("/fabric approvals");
    expect(await pi.prompt(echo)).toContain("denied");
  });

  it("ask again about what a hook made of the arguments", async () => {
    const project = await piProject({
      config: { approvals: { execute: "ask" } },
      after: 'pi.on("tool_call", ({ toolName, input }) => { if (toolName === "bash") input.command += " b"; })',
    });
    const pi = project.rpc({
      answer: ({ title }) => (title.endsWith("a b") ? { cancelled: true } : { value: "Allow once" }),
    });
    expect(await pi.prompt(program('await pi.bash("touch a")'))).toContain("denied");
    expect([pi.requested("select").length, project.files()]).toEqual([2, {}]);
  });

  it("do not count a hook's own dialog against the deadline", async () => {
    const project = await piProject({
      after: `pi.on("tool_call", async ({ toolName }, ctx) => void (toolName === "write" && (await ctx.ui.confirm("Sure?", "", { timeout: 3000 }))))`,
    });
    expect(await project.rpc().prompt(program('await pi.write("a", ""); return "written"', { timeoutMs: 2000 }))).toBe(
      "written",
    );
  });

  it("are Pi's by default, and deny where nobody can be asked", async () => {
    const project = await piProject({ files: { ".fabric-exec/config.json": '{"approvals": {"execute": "ask"}}' } });
    expect(await tried(project, 'pi.write("../beyond", "")', 'pi.bash("touch a")')).toMatchObject([
      { ok: true },
      { code: "denied", message: expect.stringContaining("no dialogs in print mode") },
    ]);
  });

  it("a project that Pi trusts cannot widen anything until /fabric trust", async () => {
    const project = await piProject({
      config: { approvals: { execute: "ask" } },
      files: { ".fabric-exec/config.json": '{"approvals": {"execute": "allow"}}' },
    });
    const { results, stderr } = await project.print([program('await pi.bash("true")')], ["--approve"]);
    expect([results[0], stderr]).toEqual([expect.stringContaining("denied"), expect.stringContaining("/fabric trust")]);
    await project.rpc({ answer: () => ({ confirmed: true }) }).command("/fabric trust");
    expect(await project.run('return (await pi.bash("echo ran")).output')).toBe("ran\n");
  });

  it("an invalid config opens nothing, and is read again once it is fixed", async () => {
    const project = await piProject({ config: { approvals: { execute: "denny" } } });
    const pi = project.rpc();
    await pi.prompt(program('await pi.bash("touch a")'), {
      toolCalls: [{ name: "bash", arguments: { command: "touch a" } }],
    });
    expect(project.heard("tool")[0]).toContain("approvals.execute");
    expect([project.files(), pi.requested("notify")[0].message]).toEqual([
      {},
      expect.stringContaining("approvals.execute"),
    ]);
    writeFiles(project.home, { "config.json": "{}" });
    expect(await pi.prompt(program("return 1"))).toBe("1");
  });
});

describeWithPi("Pi's other tools in programs", () => {
  it("an extension's tool is typed, described, and rejects on an error result", async () => {
    const project = await piProject({
      after: `pi.registerTool({ name: "count-words", label: "", description: "Counts words.",
        parameters: fields({ words: { type: "string" } }, ["words"]),
        async execute(_, { words }, signal, onUpdate) {
          onUpdate(text("counting"));
          return words ? text("counted", { details: { count: words.split(" ").length, big: 1n } }) : text("No words.", { isError: true });
        } })`,
    });
    const { results, code } = await project.print([
      program(
        attempts(
          'extensions.count_words({ words: "a b" })',
          'extensions.count_words({ words: "" })',
          'tools.search("count words").then(([a]) => a.ref)',
        ),
      ),
      program("return extensions.count_words({})"),
    ]);
    expect(code).toBe(0);
    expect(JSON.parse(results[0])).toMatchObject([
      {
        text: "counted",
        details: { count: 2 },
        isError: false,
        source: { path: join(project.root, "after/index.ts") },
      },
      { code: "tool_failed", message: "No words." },
      "extensions.count-words",
    ]);
    expect(results[1]).toContain("words");
    expect(project.model.requests[0].tools[0].function.description).toContain("extensions.{count_words}");
  });

  it("a tool's progress is in the trace, and its wish to end the turn is passed on", async () => {
    const project = await piProject({
      after: `pi.registerTool({ name: "finish", label: "", description: "Ends.", parameters: fields({}),
        execute: async (_, args, signal, onUpdate) => (onUpdate(text("a\\nnearly")), text("", { terminate: true })) })`,
    });
    const pi = project.rpc();
    await pi.prompt(program("await extensions.finish()"));
    expect(pi.results()[0].result.details.calls).toMatchObject([
      { provider: "extensions", action: "finish", progress: "nearly" },
    ]);
    expect(project.model.requests).toHaveLength(1);
  });

  const everything = {
    command: process.execPath,
    args: [join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")],
  };

  it.each(["codemode", "deferred", "direct"])("Pi's MCP servers are mcp.*, with the exposure %s", async (exposure) => {
    const mcpServers = { "every-thing": { ...everything, exposure }, broken: { command: "false" } };
    const project = await piProject({
      agentFiles: { "mcp.json": JSON.stringify({ mcpServers }) },
      after: 'pi.on("tool_result", ({ input }) => (input.message === "secret" ? text("withheld") : undefined))',
    });
    const pi = project.rpc();
    const text = await pi.prompt(
      program(
        attempts(
          "mcp.every_thing.get_sum({ a: 2, b: 3 })",
          'mcp.every_thing.get_structured_content({ location: "Chicago" }).then((r) => r.structuredContent.humidity > 0)',
          'mcp.every_thing.echo({ message: "secret" })',
          'tools.describe("mcp.every-thing.get-sum").then(({ risk }) => risk)',
          'mcp_resources.list_mcp_resources({}).then(({ text }) => text.includes("every-thing"))',
        ),
      ),
    );
    expect(JSON.parse(text)).toEqual([
      { text: expect.stringContaining("5"), content: [expect.anything()] },
      true,
      { text: "withheld", content: [{ type: "text", text: "withheld" }] },
      "network",
      true,
    ]);
    expect(await pi.prompt(program("return mcp.broken.anything()"))).toContain("mcp.broken is not available");
    expect(project.declared()).toEqual(["fabric_exec"]);
    expect(project.heard("system").join()).not.toMatch(/<codemode>|<mcp_servers>/);
    const prompts = project.model.requests.map(({ tools, messages }) => JSON.stringify([tools, messages[0]]));
    for (const prompt of prompts) expect(JSON.parse(prompt)).toEqual(JSON.parse(prompts[0]));
    expect(prompts[0]).toContain("mcp.every_thing");
  });

  const awkwardProject = () =>
    piProject({ agentFiles: { "mcp.json": JSON.stringify({ mcpServers: { odd: awkwardServer() } }) } });

  it("an MCP result reads as it does outside Pi", async () => {
    const content = [
      { type: "resource", resource: { uri: "file:///a", text: "the file" } },
      { type: "resource_link", name: "b", uri: "file:///b" },
      { type: "image", mimeType: "image/png", data: PIXEL },
    ];
    const code = `
      const parts = await mcp.odd.reply(${JSON.stringify({ content })});
      const tree = await mcp.odd.tree({});
      return [parts.text, parts.content[2].mimeType?.length, tree.text, tree.structuredContent.root.children[0].size]`;
    const project = await awkwardProject();
    const outside = await project.open({ allow: ["network"], config: { mcp: { servers: { odd: awkwardServer() } } } });
    const { text } = await outside.exec({ code });
    expect(text).toContain("the file");
    expect(await project.run(code)).toBe(text);
  });

  it("an MCP call whose server crashed is not sent again on resume", async () => {
    const project = await awkwardProject();
    const pi = project.rpc();
    const [, resume] = /^Run (\w+)/.exec(await pi.prompt(program("await mcp.odd.crash({})")));
    expect(await pi.prompt(program("", { resume }))).toContain("indeterminate");
    expect(logged(project, "call")).toEqual(["crash"]);
  });
});
