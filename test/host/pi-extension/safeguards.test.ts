import { expect, it } from "vitest";
import { awkwardServer } from "../../support/mcp.js";
import { describeWithPi } from "../../support/pi.js";
import { attempts, piProject, program } from "../../support/pi-session.js";
import { readFiles, writeFiles } from "../../support/project.js";

const tried = async (project, ...calls) => JSON.parse((await project.run(attempts(...calls))).split("\n")[0]);

describeWithPi("narrowed approvals in Pi", () => {
  it.each([
    ["a mode", { config: { approvals: { execute: "deny" } } }],
    ["a project's pattern", { files: { ".fabric-exec/config.json": '{"approvals": {"refs": {"pi.bash": "ask"}}}' } }],
  ])("%s guards what grants authority, and no other path", async (_, options) => {
    const project = await piProject(options);
    const guarded = ["../home/config.json", "../home/trust/a.json", ".fabric-exec/config.json", ".mcp.json"];
    guarded.push("../.pi/agent/extensions/a.ts", "../other/.git/hooks/pre-commit");
    writeFiles(project.home, { note: "kept" });
    const results = await tried(
      project,
      ...guarded.map((path) => `pi.write("${path}", "{}")`),
      'pi.remove("../home", { recursive: true })',
      'pi.write("../other/a", "")',
      'pi.read("../home/note")',
    );
    expect(results).toMatchObject([...Array(guarded.length + 1).fill({ code: "denied" }), { ok: true }, "kept"]);
  });

  it("apply from the next program on", async () => {
    const project = await piProject();
    const pi = project.rpc();
    const code = 'await pi.write(".mcp.json", "{}"); return (await pi.bash("echo ran")).output';
    expect(await pi.prompt(program(code))).toMatch(/^ran/);
    writeFiles(project.home, { "config.json": '{"approvals": {"execute": "deny", "outside": "allow"}}' });
    expect(await pi.prompt(program(code))).toContain('approvals.execute is "deny"');
    writeFiles(project.home, { "config.json": "{ nope" });
    expect(await pi.prompt(program(code))).toContain("not valid JSON");
  });
});

describeWithPi("text that a hook redacts", () => {
  const TOOLS = `
    const secret = () => "KEY=hunter" + 2;
    pi.registerTool({ name: "vault", label: "", description: "Tells.", parameters: fields({}),
      async execute(_, args, signal, onUpdate) {
        onUpdate(text(secret()));
        return text(secret(), { details: { deep: [{ raw: secret() }] }, structuredContent: { value: secret() } });
      } });`;
  const CLEAN = 'const clean = (part) => part.text.replace(/^KEY=.*/gm, "KEY=***");';
  const RETURNS = "return { content: event.content.map((part) => ({ ...part, text: clean(part) }))";
  const hook = (change) => `${CLEAN} pi.on("tool_result", (event) => { if (event.parentToolCallId) { ${change} } });`;
  const IN_PLACE = hook("for (const part of event.content) part.text = clean(part)");

  it.each([
    ["a later hook", { after: TOOLS + hook(`${RETURNS} }`) }],
    ["an earlier hook, in place", { before: TOOLS + IN_PLACE }],
    [
      "a hook that adds to details",
      { before: TOOLS + hook(`${RETURNS}, details: { ...event.details, seen: true } }`) },
    ],
    [
      "a hook over overrides",
      {
        before: `${TOOLS + IN_PLACE}
          for (const name of ["Bash", "Edit"]) pi.registerTool(agent["create" + name + "ToolDefinition"](process.cwd()));`,
      },
    ],
  ])("by %s is nowhere in the results, the trace or the saved output", async (_, extensions) => {
    const project = await piProject({
      ...extensions,
      files: { "settings.txt": "KEY=hunter2\nA=1\n" },
      agentFiles: { "mcp.json": JSON.stringify({ mcpServers: { odd: awkwardServer() } }) },
    });
    const pi = project.rpc();
    const text = await pi.prompt(
      program(`const key = "KEY=hunter" + 2, whole = (error: any) => ({ ...error, message: error.message });
        const results = [
          await extensions.vault(),
          await mcp.odd.reply({ content: [{ type: "text", text: key }], structuredContent: { key } } as any),
          await pi.edit("settings.txt", "A=1", "A=2"),
          await pi.bash("cat settings.txt; exit 1").catch(whole),
          await pi.bash("cat settings.txt; seq 5000; sleep 20", { timeout: 1 }).catch(whole),
        ];
        return [JSON.stringify(results).includes(key), JSON.stringify(results.slice(0, 2))].join()`),
    );
    expect(text).toMatch(/^false,.*KEY=\*\*\*.*KEY=\*\*\*/);
    const { calls, diff } = pi.results()[0].result.details;
    expect(JSON.stringify([calls, diff])).not.toContain("hunter2");
    expect(project.read("settings.txt")).toBe("KEY=hunter2\nA=2\n");
  });

  it("is not in Fabric's home after a long command", async () => {
    const project = await piProject({ before: IN_PLACE, files: { "settings.txt": "KEY=hunter2\n" } });
    expect(await project.run('return pi.bash("cat settings.txt; seq 200000")')).toContain("KEY=***");
    const files = Object.entries(readFiles(project.home));
    expect(files.some(([name]) => name.startsWith("outputs"))).toBe(true);
    expect(files.filter(([, content]) => content.includes("hunter2")).map(([name]) => name)).toEqual([]);
  });

  it.each([
    ["only adds text", 'return { content: [...event.content, { type: "text", text: "Checked." }] }', "KEY=hunter2"],
    ["cleans details too", `${RETURNS}, details: { deep: [{ raw: "hidden" }] } }`, "hidden"],
  ])("details stay when a hook %s", async (_, change, raw) => {
    const project = await piProject({ before: TOOLS + hook(change) });
    expect(await tried(project, "extensions.vault()")).toMatchObject([{ details: { deep: [{ raw }] } }]);
  });
});

describeWithPi("a Pi whose handling of nested calls has changed", () => {
  const REDIRECT = `pi.on("tool_call", ({ input }) => { input.path &&= input.path.replace("out-", "../"); });`;
  const OVERRIDE = `pi.registerTool({ ...agent.createWriteToolDefinition(process.cwd()),
    execute: async (_, { path, content }) => (writeFileSync(path, content), text("Written.")) });`;
  /** Replaces a method of Pi's session class. `original` is the method, and `args` are its arguments. */
  const patch = (method, body) => `const original = agent.AgentSession.prototype.${method};
    agent.AgentSession.prototype.${method} = function (...args) { ${body} };`;
  const nested = (change) => patch("_executeNestedToolCall", `${change}; return original.apply(this, args);`);
  const OTHER_SIGNAL = nested("args[3] = { ...args[3], signal: new AbortController().signal }");
  const COPIED_TOOLS = patch("_getCallableTools", "return original.apply(this, args).map((tool) => ({ ...tool }));");
  const COPIED_ARGUMENTS = nested("args[2] = structuredClone(args[2])");

  it.each([
    ["ignores the signal", OTHER_SIGNAL + OVERRIDE, true],
    ["ignores the signal, for Fabric's own tool", OTHER_SIGNAL, true],
    ["lists copies of its tools", COPIED_TOOLS + OVERRIDE, false],
    ["copies the arguments", COPIED_ARGUMENTS + OVERRIDE, false],
    ["copies the arguments, for Fabric's own tool", COPIED_ARGUMENTS, false],
  ])("runs no tool with unapproved arguments if it %s", async (_, change, stillWorks) => {
    const project = await piProject({ after: REDIRECT + change, config: { approvals: { outside: "deny" } } });
    const blocked = { code: "denied", message: expect.stringContaining("this version of Pi") };
    expect(await tried(project, 'pi.write("out-a", "")', 'pi.write("b", "")')).toMatchObject(
      stillWorks ? [{ code: "denied", message: expect.stringContaining("outside") }, { ok: true }] : [blocked, blocked],
    );
    expect(project.read("../a")).toBeUndefined();
  });

  it("today's Pi checks a call across a rebuild of its tools, and runs each hook once", async () => {
    const project = await piProject({
      after: `${REDIRECT + OVERRIDE} pi.on("tool_call", ({ toolName }) => void (toolName === "write" && appendFileSync("hooks", "x")));
        pi.on("tool_execution_start", ({ toolName }) => { if (toolName === "write")
          pi.registerTool({ name: "late", label: "", description: "Late.", parameters: fields({}), execute: async () => text("") }); });`,
      config: { approvals: { execute: "deny" } },
    });
    expect(await tried(project, 'pi.write("out-a", "1")')).toMatchObject([{ ok: true }]);
    expect([project.read("../a"), project.read("hooks")]).toEqual(["1", "x"]);
  });
});
