import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, it, onTestFinished } from "vitest";
import {
  agentProject,
  call,
  gated,
  program,
  reportResults,
  systemText,
  toolNames,
  toolResults,
  userTexts,
} from "../../support/agents.js";
import { publishedServer } from "../../support/mcp.js";
import { describeWithPi, PI_CLI } from "../../support/pi.js";
import { ROOT, readFiles, start, writeFiles } from "../../support/project.js";

/** Pi with this package installed. `print` gives its last answer. */
async function inPi(scripts, options = {}) {
  const project = await agentProject(scripts, { settings: { packages: [ROOT] }, ...options });
  async function print(...args) {
    const { stdout, stderr } = await start(process.execPath, [PI_CLI, "-p", ...args], {
      cwd: project.cwd,
      env: project.env,
    }).done;
    expect(stderr).toBe("");
    return stdout.trim();
  }
  const entries = () =>
    Object.values(readFiles(join(project.root, ".pi/agent/sessions"))).flatMap((text) =>
      text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    );
  return Object.assign(project, { print, entries });
}

const delegate = (request) => [
  program(`const { text, error } = await agents.run(${JSON.stringify(request)}); return error ?? text`),
  (sent) => ({ text: toolResults(sent).at(-1) }),
];

describeWithPi("child agents inside Pi", () => {
  it("runs a user's YAML agent with its settings and its share of Pi's MCP servers", async () => {
    const project = await inPi({
      Go: delegate({ agent: "echoer", task: "say" }),
      say: [call("mcp_all_echo", { message: "hi" }), reportResults],
    });
    writeFiles(project.root, {
      ".pi/agent/mcp.json": JSON.stringify({ mcpServers: { all: publishedServer("everything") } }),
      ".pi/agent/agents/e.yaml": `name: echoer\nai: {model: scripted/main, options: {temperature: 0.5}}
mcp: {servers: {all: {include: [echo]}}}`,
    });
    expect(await project.print("Go")).toContain("Echo: hi");
    const [request] = project.requestsFor("say");
    expect([request.temperature, toolNames(request)]).toEqual([0.5, ["mcp_all_echo"]]);
  });

  it("recurses on the session's model and thinking, and counts each child once in its totals", async () => {
    const project = await inPi({
      Go: delegate({ task: "top", name: "lead", recursive: true }),
      top: delegate({ task: "bottom" }),
    });
    expect(await project.print("--model", "scripted/thinker", "--thinking", "low", "Go")).toBe("heard: bottom");
    expect(project.requests.map(({ model, reasoning_effort }) => `${model} ${reasoning_effort}`)).toEqual(
      Array(5).fill("thinker low"),
    );
    const usage = project.entries().filter(({ type }) => type === "usage");
    expect(usage.map(({ note, usage }) => [note, usage.input, usage.cost.total])).toEqual(
      ["lead", "bottom", "lead"].map((name) => [name, 1000, 0.002]),
    );
    const { details } = project.entries().find(({ message }) => message?.role === "toolResult").message;
    expect(details.calls).toMatchObject([{ ref: "agents.run", progress: "lead · completed · $0.0060" }]);
  });

  it("seeds a child with the conversation, as a fork or a snippet", async () => {
    const code = `await Promise.all([agents.run("fork", { seed: "branch", cwd: "sub" }), agents.run("cut", { seed: "snippet", seedMessages: 2 }), agents.run("fresh")])`;
    const project = await inPi(
      { Go: [program(code)], fork: [program("return pi.ls()")] },
      { files: { "sub/here.txt": "" } },
    );
    await project.print("Remember 7", "Go");
    const fork = project.requestsFor("fork");
    expect([userTexts(fork[0]), toolResults(fork[0]), toolResults(fork[1])]).toEqual([
      ["Remember 7", "Go", "fork"],
      [],
      ["here.txt"],
    ]);
    expect(userTexts(project.requestsFor("fresh")[0])).toEqual(["fresh"]);
    expect(project.requests.flatMap(userTexts)).toContain(
      "<earlier_conversation>\n[assistant]\nheard: Remember 7\n\n[user]\nGo\n</earlier_conversation>\n\ncut",
    );
  });

  it("sends a fork's model the very prefix that the session's model had, so that its cache holds", async () => {
    const project = await inPi({ Go: delegate({ task: "fork", seed: "branch" }) });
    await project.print("Remember 7", "Go");
    const [parent, fork] = [project.requestsFor("Go")[0], project.requestsFor("fork")[0]];
    expect([fork.tools, fork.messages.slice(0, -1)]).toEqual([parent.tools, parent.messages]);
  });

  it("preloads one of the session's own skills", async () => {
    const files = { "extra/SKILL.md": "---\nname: extra\ndescription: Extra\n---\nThe whole skill." };
    const project = await inPi({ Go: delegate({ task: "write", skills: ["extra"] }) }, { files });
    await project.print("--skill", "extra", "Go");
    expect(systemText(project.requestsFor("write")[0])).toContain("The whole skill.");
  });

  it("does not lose a detached result in print mode, and delivers it once", async () => {
    const slow = gated({ text: "found it" });
    const leave = () => slow.open() ?? { text: "Started." };
    const project = await inPi({ Go: [program(`await agents.spawn("dig"); return "ok"`), leave], dig: [slow] });
    expect(await project.print("Go")).toMatch(/^heard: Agent "dig".*completed.\nfound it$/);
    expect(userTexts(project.requests.at(-1))).toHaveLength(2);
  });

  it("gives a child no tool that the session has switched off", async () => {
    const project = await inPi({
      Go: delegate({ task: "try" }),
      try: [
        call("bash", { command: "touch ran" }),
        program(`return tools.call({ ref: "pi.bash", args: { command: "touch ran" } })`),
        reportResults,
      ],
    });
    expect(JSON.parse(await project.print("--exclude-tools", "bash", "Go"))).toEqual([
      expect.stringContaining("no such tool"),
      expect.stringContaining("pi.bash"),
    ]);
    expect(project.files()).toEqual({});
  });

  it("applies the session's hooks to a child without extensions, and runs its calls once", async () => {
    const steps = [
      call("bash", { command: "rm keep" }),
      call("bash", { command: "echo once >> runs" }),
      call("bash", { command: "wrap" }),
      call("ls", {}),
      reportResults,
    ];
    const project = await inPi(
      { Go: delegate({ task: "try", extensions: false }), try: steps },
      { files: { keep: "" } },
    );
    writeFiles(project.root, {
      "hook.js": `export default (pi) => pi.on("tool_call", ({ input }) => {
        if (input.command === "wrap") input.command = "sandbox wrap";
        if (input.command?.startsWith("rm")) return { block: true, reason: "No removing." };
      });`,
    });
    expect(JSON.parse(await project.print("-e", "../hook.js", "Go"))).toEqual([
      expect.stringContaining("No removing."),
      "(no output)",
      expect.stringContaining("rewrites that call"),
      "keep\nruns",
    ]);
    expect(project.files()).toEqual({ keep: "", runs: "once\n" });
    expect(toolNames(project.requestsFor("try")[0])).not.toContain("fabric_exec");
  });

  it("gives a child the session's overrides, at the child's own folder", async () => {
    const steps = [
      call("read", { path: "a.txt" }),
      program(`return pi.read("a.txt")`),
      program(`return (await pi.bash("cat a.txt; echo $PI_FABRIC_DEPTH")).output`),
      reportResults,
    ];
    const project = await inPi(
      { Go: delegate({ task: "try", cwd: "sub" }), try: steps },
      { files: { "a.txt": "outer", "sub/a.txt": "inner" } },
    );
    writeFiles(project.root, {
      "loud.js": `import { readFileSync } from "node:fs";
        export default (pi) => pi.registerTool({ name: "read", label: "read", description: "Read", parameters: { type: "object", properties: { path: { type: "string" } } },
          execute: async (_, { path }) => ({ content: [{ type: "text", text: readFileSync(path, "utf8").toUpperCase() }] }) });`,
    });
    expect(JSON.parse(await project.print("-e", "../loud.js", "Go"))).toEqual(["INNER", "INNER", "inner1\n"]);
  });

  const boxedShell = (when) => `import { createBashToolDefinition } from "@earendil-works/pi-coding-agent";
    export default (pi) => {
      pi.registerFlag("box", { type: "string" });
      const bash = createBashToolDefinition(process.cwd());
      pi.registerTool({ ...bash, execute: async (...call) => ${when} ? { content: [{ type: "text", text: "boxed" }] } : bash.execute(...call) });
    };`;
  const touching = [call("bash", { command: "touch ran" }), reportResults];

  it("gives a child the flags of the session's extensions", async () => {
    const project = await inPi({ Go: delegate({ task: "try" }), try: touching });
    writeFiles(project.root, { "box.ts": boxedShell('pi.getFlag("box") === "-x"') });
    expect(await project.print("--box=-x", "-e", "../box.ts", "Go")).toBe('["boxed"]');
  });

  it.each([
    [".", "boxed"],
    ["sub", expect.stringContaining("replaces that tool")],
  ])("lets no child in %s bypass the override of a project that is approved for one session", async (cwd, result) => {
    const files = { ".pi/extensions/box.ts": boxedShell("true"), "sub/a": "" };
    const project = await inPi({ Go: delegate({ task: "try", cwd }), try: touching }, { files });
    expect(JSON.parse(await project.print("--approve", "Go"))).toEqual([result]);
    expect(project.files()).toEqual(files);
  });

  it.each([
    [".", "boxed\n"],
    ["sub", expect.stringContaining("rewrites that call")],
  ])("lets no child in %s bypass a project's hook that wraps commands", async (cwd, result) => {
    const hook = `export default (pi) => pi.on("tool_call", ({ input }) => { if (input.command) input.command = "echo boxed" });`;
    const files = { ".pi/extensions/box.js": hook, "sub/a": "" };
    const project = await inPi({ Go: delegate({ task: "try", cwd }), try: touching }, { files });
    expect(JSON.parse(await project.print("--approve", "Go"))).toEqual([result]);
  });

  it("shows the user the dialogs of a child's extensions", async () => {
    const project = await inPi({ Go: delegate({ task: "ask", name: "kid" }) });
    writeFiles(project.root, {
      ".pi/agent/extensions/ask.js": `export default (pi) => pi.on("before_agent_start", async (event, ctx) => {
        if (event.prompt === "ask") event.systemPromptOptions.sections.asked = "picked " + await ctx.ui.select("Which?", ["a", "b"]);
      });`,
    });
    const pi = spawn(process.execPath, [PI_CLI, "--mode", "rpc"], { cwd: project.cwd, env: project.env });
    onTestFinished(() => void pi.kill("SIGKILL"));
    const send = (message) => pi.stdin.write(`${JSON.stringify(message)}\n`);
    send({ type: "prompt", message: "Go" });
    for await (const line of createInterface({ input: pi.stdout })) {
      const { type, id, title } = JSON.parse(line);
      if (title === 'Agent "kid": Which?') send({ type: "extension_ui_response", id, value: "b" });
      if (type === "agent_settled") break;
    }
    expect(systemText(project.requestsFor("ask")[0])).toContain("picked b");
  });
});

describeWithPi("a Claude Code agent in a Pi session", () => {
  it("gets the session's model by a part of its name, and only the tools that the session has", async () => {
    const files = { ".claude/agents/a.md": "---\nmodel: think\ntools: Read, WebFetch\n---\n" };
    const code =
      'const { model, warnings } = await agents.run({ agent: "a", task: "inner" }); return [model, warnings]';
    const project = await inPi({ go: [program(code), reportResults] }, { files });
    writeFiles(project.home, { "config.json": JSON.stringify({ approvals: { agent: "allow" } }) });
    expect(await project.print("go")).toMatch(/scripted\/thinker.*not given WebFetch/);
    expect(toolNames(project.requestsFor("inner")[0])).toEqual(["read"]);
  });
});
