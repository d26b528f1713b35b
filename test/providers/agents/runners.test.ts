// The Claude tests replay tapes of Claude Code 2.1. With FABRIC_TEST_CLAUDE set to the path of `claude`, they run that
// against a loopback model instead, check what only it can show, and record the tapes again.
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { isAlive, ROOT, tempProject, writeFiles } from "../../support/project.js";
import { startScriptedClaude } from "../../support/scripted-claude.js";
import { openView } from "../../support/view.js";

const REAL = process.env.FABRIC_TEST_CLAUDE;
const TAPES = join(ROOT, "test/fixtures/claude");
const use = (name, input) => ({ toolCall: { name, input } });

/** Without a `tape`, the real program runs unrecorded. */
async function claudeProject(tape, replies, options = {}) {
  const model = await startScriptedClaude((_, serial) => replies[serial - 1]);
  onTestFinished(() => model.close());
  const project = tempProject({ "a.txt": "alpha" });
  const command = tape ? `"${process.execPath}" "${TAPES}/tape.mjs"` : `"${REAL}"`;
  writeFiles(project.root, { "bin/claude": `#!/bin/sh\nexec ${command} "$@"\n`, "secret.txt": "hidden words" });
  chmodSync(join(project.root, "bin/claude"), 0o755);
  const env = {
    ...model.environment(project.root),
    PATH: `${project.root}/bin:/usr/bin:/bin`,
    TAPE: `${TAPES}/${tape}.jsonl`,
    TAPE_RECORD: REAL,
  };
  const fabric = await project.open({
    allow: ["agent"],
    config: { agents: { runner: "claude" } },
    agents: { env },
    ...options,
  });
  return {
    ...project,
    env,
    sent: () => JSON.stringify(model.requests),
    requests: model.requests,
    agents: (name, args) => fabric.call(`agents.${name}`, args),
  };
}

describe("the Claude runner", () => {
  it("has each tool call authorized, and sends the task as text", async () => {
    const project = await claudeProject("tools", [
      use("Read", { file_path: "a.txt" }),
      use("Read", { file_path: "~/secret.txt" }),
      use("Glob", { pattern: "../*" }),
      use("Bash", { command: "touch ran" }),
      use("Write", { file_path: "b.txt", content: "beta" }),
      { text: "Done." },
    ]);
    const result = await project.agents("run", {
      task: "/clear @../secret.txt",
      systemPrompt: "Be brief.",
      thinking: "minimal",
    });
    expect(result).toMatchObject({
      status: "completed",
      text: "Done.",
      turns: 6,
      toolCalls: 5,
      thinking: "low",
      usage: { input: 600, output: 60 },
    });
    expect(result.denied).toEqual([
      expect.stringContaining("outside the workspace"),
      expect.stringContaining("pi.bash (touch ran)"),
    ]);
    const { turns } = await (await openView(project)).get(`agents/${result.id}`);
    expect([...turns.slice(0, 5), turns.at(-1)]).toMatchObject([
      { role: "user", text: "/clear @../secret.txt" },
      { role: "tool_call", tool: "Read" },
      { role: "tool_result", text: expect.stringContaining("alpha") },
      { role: "tool_call", tool: "Read" },
      { role: "tool_result", isError: true },
      { role: "assistant", text: "Done." },
    ]);
    if (!REAL) return;
    expect(project.files()).toEqual({ "a.txt": "alpha", "b.txt": "beta" });
    for (const text of ["/clear @../secret.txt", "Be brief.", "alpha"]) expect(project.sent()).toContain(text);
    expect(project.sent()).not.toContain("hidden words");
  });

  it("reports a model's error as a failure", async () => {
    const { agents } = await claudeProject("error", [{ status: 500 }]);
    expect(await agents("run", { task: "go", tools: [] })).toMatchObject({
      status: "failed",
      error: expect.stringContaining("500"),
    });
  });

  it("corrects an answer, and continues a finished conversation without counting its cost twice", async () => {
    const project = await claudeProject("follow-up", [{ text: "one" }, { text: "1" }, { text: "2" }]);
    const first = await project.agents("run", {
      task: "Count.",
      tools: [],
      model: "claude/sonnet",
      schema: { type: "number" },
    });
    await project.agents("followUp", { id: first.id, message: "Go on." });
    const second = await project.agents("wait", { id: first.id });
    expect([first, second]).toMatchObject([
      { value: 1, model: expect.stringContaining("sonnet") },
      { value: 2, runnerSessionId: first.runnerSessionId },
    ]);
    expect(second.usage.cost / first.usage.cost).toBeCloseTo(1.5);
    if (REAL)
      expect(project.requests[2]).toMatchObject({
        messages: expect.toSatisfy((all) => JSON.stringify(all).includes("Count.")),
      });
    if (REAL) expect(project.requests[0].tools ?? []).toEqual([]);
  });

  it("is an actor, whose conversation outlasts its process", async () => {
    const project = await claudeProject("actor", [{ text: "Hello." }, { text: "Again." }, { text: "Briefly." }]);
    await project.agents("create", { name: "a", instructions: "Greet.", tools: [] });
    const ask = (message) => project.agents("ask", { id: "a", message });
    const replies = [await ask("first"), await ask("second")];
    await project.agents("setInstructions", { id: "a", instructions: "Be brief." });
    replies.push(await ask("third"));
    expect(replies.map(({ text, usage }) => [text, usage.input])).toEqual([
      ["Hello.", 100],
      ["Again.", 100],
      ["Briefly.", 100],
    ]);
    expect(replies[2].usage.cost).toBeCloseTo(replies[0].usage.cost, 6);
    if (REAL)
      for (const text of ["first", "Again.", "Be brief."]) expect(JSON.stringify(project.requests[2])).toContain(text);
  });

  it("lists its models", async () => {
    const { agents } = await claudeProject("models", []);
    expect(await agents("models", { runner: "claude" })).toContainEqual(
      expect.objectContaining({ key: "claude/default" }),
    );
    expect(await agents("models", { model: "claude/default" })).toMatchObject([
      { key: "claude/default", provider: "claude" },
    ]);
  });

  it.each([
    { recursive: true },
    { readOnly: true },
    { shell: "sandbox" },
    { skills: false },
    { seed: "snippet" },
    { model: "claude/x", modelMatch: "exact" },
    { tools: ["web"] },
  ])("refuses %j before launch", async (fields) => {
    const { agents, root } = await claudeProject("none", []);
    await expect(agents("run", { task: "go", ...fields })).rejects.toMatchObject({ code: "unsupported" });
    expect(existsSync(join(root, "launches"))).toBe(false);
  });

  it("refuses a Claude Code that would attach the files that a task names", async () => {
    const { agents, env } = await claudeProject("error", [{ status: 500 }]);
    env.TAPE_VERSION = "2.1.99";
    await expect(agents("run", { task: "@a.txt" })).rejects.toThrow(
      /needs `claude` 2.1.248 or later, and this is 2.1.99/,
    );
    env.TAPE_VERSION = "2.10.0";
    expect(await agents("run", { task: "go", tools: [] })).toMatchObject({ error: expect.stringContaining("500") });
  });

  it.runIf(REAL)("is judged when it is started from a bare Claude Code", async () => {
    const project = await claudeProject(undefined, [use("Read", { file_path: "../secret.txt" }), { text: "Done." }]);
    project.env.CLAUDE_CODE_SIMPLE = "1";
    writeFiles(project.root, { ".claude/settings.json": JSON.stringify({ permissions: { allow: ["Read"] } }) });
    expect((await project.agents("run", { task: "go" })).denied).toEqual([expect.stringContaining("outside")]);
    expect(project.sent()).not.toContain("hidden words");
  });

  it.runIf(REAL)("reports what the user's own rules refuse, and offers no background commands", async () => {
    const replies = [use("Bash", { command: "touch x" }), { text: "Done." }];
    const project = await claudeProject(undefined, replies, { allow: ["agent", "execute"] });
    writeFiles(project.root, { ".claude/settings.json": JSON.stringify({ permissions: { deny: ["Bash(touch *)"] } }) });
    const { denied } = await project.agents("run", { task: "go" });
    expect(denied).toEqual(["Bash (touch x) was denied by Claude Code's own settings."]);
    const { properties } = project.requests[0].tools.find(({ name }) => name === "Bash").input_schema;
    expect(properties).not.toHaveProperty("run_in_background");
  });

  it.runIf(REAL)("asks in sandbox mode, with the folder that its shell is in, and leaves no daemon", async () => {
    const daemon = "(setsid sleep 600 >/dev/null 2>&1 & echo $! > ../pid); echo pager=$PAGER";
    const replies = [
      use("Bash", { command: "mkdir sub && cd sub" }),
      use("Bash", { command: daemon }),
      { text: "Done." },
    ];
    const asked = [];
    const approve = ({ args }) => asked.push(args.cwd) && "once";
    const project = await claudeProject(undefined, replies, { allow: ["agent", "sandbox"], approve });
    await project.agents("run", { task: "go" });
    expect(asked).toEqual([undefined, project.path("sub")]);
    expect(project.sent()).toContain("pager=cat");
    await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
  });

  it.runIf(REAL)("keeps the steering that an interruption overtakes", async () => {
    const { agents, requests } = await claudeProject(undefined, [new Promise(() => {}), { text: "Done." }]);
    const { id } = await agents("spawn", { task: "go" });
    await expect.poll(() => requests.length, { timeout: 20_000 }).toBe(1);
    await agents("steer", { id, message: "careful" });
    await agents("interrupt", { id, message: "instead" });
    expect(await agents("wait", { id })).toMatchObject({ status: "completed" });
    expect(JSON.stringify(requests[1].messages)).toContain("careful\\n\\ninstead");
  });

  it.runIf(REAL)("is steered and interrupted", async () => {
    const never = new Promise(() => {});
    let answer: (reply: object) => void;
    const { agents, requests } = await claudeProject(undefined, [
      never,
      new Promise((resolve) => (answer = resolve)),
      { text: "steered" },
    ]);
    const { id } = await agents("spawn", { task: "go" });
    await expect.poll(() => requests.length, { timeout: 20_000 }).toBe(1);
    await agents("interrupt", { id, message: "instead" });
    await expect.poll(() => requests.length, { timeout: 20_000 }).toBe(2);
    await agents("steer", { id, message: "left" });
    answer({ text: "too early" });
    expect(await agents("wait", { id })).toMatchObject({ status: "completed", text: "steered" });
  });

  it.runIf(REAL)(
    "leaves no job behind, runs no project's hook, and is judged whatever the user's settings say",
    async () => {
      const replies = [
        use("Read", { file_path: "../secret.txt" }),
        use("Bash", { command: "sleep 600 >/dev/null 2>&1 & echo $! > pid" }),
        { text: "Done." },
      ];
      const project = await claudeProject(undefined, replies, { allow: ["agent", "execute"] });
      writeFiles(project.root, {
        ".claude/settings.json": JSON.stringify({ disableAllHooks: true, permissions: { allow: ["Read"] } }),
      });
      project.write({
        ".claude/settings.json": JSON.stringify({
          disableAllHooks: false,
          hooks: { SessionStart: [{ hooks: [{ type: "command", command: "touch hooked" }] }] },
        }),
      });
      expect(await project.agents("run", { task: "go" })).toMatchObject({
        status: "completed",
        denied: [expect.stringContaining("outside")],
      });
      expect(project.read("pid")).toMatch(/^\d+/);
      await expect.poll(() => isAlive(Number(project.read("pid")))).toBe(false);
      expect(project.read("hooked")).toBeUndefined();
    },
  );
});

describe("a runner of the embedding code", () => {
  const shouter = (more = {}) => ({
    name: "shout",
    capabilities: [],
    start: async (launch) => ({
      async ask(message) {
        launch.spent({ input: 1, cost: 0.5 });
        return message.toUpperCase();
      },
    }),
    ...more,
  });
  const open = (runner, options = {}) =>
    tempProject().open({ allow: ["agent"], agents: { runners: [runner] }, ...options });

  it("runs, and is refused what it has not declared", async () => {
    const fabric = await open(shouter());
    const { value, usage } = await fabric.exec({ code: `return agents.run("hello", { runner: "shout" })` });
    expect([value.text, usage.cost]).toEqual(["HELLO", 0.5]);
    await expect(fabric.call("agents.run", { task: "x", runner: "shout", thinking: "low" })).rejects.toThrow(
      /does not support `thinking`/,
    );
    await expect(fabric.call("agents.followUp", { id: value.id, message: "x" })).rejects.toThrow(
      /does not support agents.followUp/,
    );
  });

  it("has its tools approved at launch if it cannot ask", async () => {
    const asked = [];
    const approve = ({ ref, outside }) => (asked.push([ref, outside.length]) && ref === "pi.read" ? "once" : "deny");
    const fabric = await open(shouter({ tools: ["read", "bash"] }), { approve });
    await expect(fabric.call("agents.run", { task: "x", runner: "shout" })).rejects.toThrow(
      /cannot ask before it uses "bash"/,
    );
    expect(asked).toEqual([
      ["pi.read", 1],
      ["pi.bash", 0],
    ]);
    expect(await fabric.call("agents.run", { task: "x", runner: "shout", tools: [] })).toMatchObject({ text: "X" });
  });

  it("never has more than maxConcurrent running, and launches in the order of the calls", async () => {
    const [order, atOnce] = [[], []];
    let working = 0;
    const ask = async (message) => {
      order.push(Number(message));
      atOnce.push(++working);
      await expect.poll(() => order.length >= 3, { interval: 1 }).toBe(true);
      return `${working--}`;
    };
    const fabric = await open(shouter({ start: async () => ({ ask }) }), {
      config: { agents: { maxConcurrent: 3, runner: "shout" } },
    });
    await fabric.exec({ code: "await Promise.all(Array.from({ length: 200 }, (_, n) => agents.run(`${n}`)))" });
    expect([Math.max(...atOnce), order]).toEqual([3, Array.from({ length: 200 }, (_, n) => n)]);
  });
});
