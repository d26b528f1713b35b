// Every input of a child has a limit, and a refusal that names it.
import { readFileSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { tempProject, writeFiles } from "../../support/project.js";

const TOO_LONG = "x".repeat(4_000_001);
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const refusal = (text) => ({ code: "limit_exceeded", message: expect.stringContaining(text) });
const never = () => new Promise(() => {});

describe("a request", () => {
  it.each([
    ["task", { task: TOO_LONG }, "limit is 4,000,000"],
    ["system prompt", { systemPrompt: TOO_LONG }, "limit is 4,000,000"],
    ["schema's text", { schema: { description: "x".repeat(140_000) } }, "limit is 131,072"],
    ["schema", { schema: { anyOf: times(1000, (at) => ({ const: at })) } }, "limit is 1,000"],
    ["tools", { tools: times(5001, (at) => `t${at}`) }, "limit is 5,000"],
    ["skills", { skills: times(5001, (at) => `s${at}`) }, "limit is 5,000"],
  ])("is refused for too large a %s", async (_, fields, text) => {
    const project = echoProject();
    await expect(project.agents.run({ task: "go", ...fields })).rejects.toMatchObject(refusal(text));
    expect(project.launches).toEqual([]);
  });

  it("keeps a schema's own allOf and not, and does not count braces in its texts", async () => {
    const schema = { description: "{".repeat(2000), allOf: [{ type: "number" }], not: { const: 2 } };
    const run = (answer) => echoProject({}, { answer: () => answer }).agents.run({ task: "go", schema });
    const results = await Promise.all(["1", "2", '"a"'].map(run));
    expect(results.map(({ status }) => status)).toEqual(["completed", "failed", "failed"]);
  });

  it("is refused when too many messages wait for the child", async () => {
    const { agents } = echoProject({}, { answer: never });
    const { id } = await agents.spawn({ task: "go" });
    await expect(agents.followUp({ id, message: TOO_LONG })).rejects.toMatchObject(refusal("4,000,000"));
    for (const message of times(100, String)) await agents.followUp({ id, message });
    await expect(agents.followUp({ id, message: "more" })).rejects.toMatchObject(refusal("limit is 100"));
  });
});

describe("a composition", () => {
  it("is refused for too many steps in all", async () => {
    const steps = times(11, () => ({ parallel: times(1000, () => ({ task: "go" })) }));
    await expect(echoProject().agents.chain({ steps })).rejects.toMatchObject(refusal("limit is 10,000"));
  });

  it("keeps its results when a task would grow past the limit", async () => {
    const { agents } = echoProject({}, { answer: () => "x".repeat(1_000_000) });
    const { error, results } = await agents.chain({ steps: [{ task: "go" }, { task: "{previous}".repeat(1000) }] });
    expect(error).toContain("limit is 4,000,000");
    expect(results.map(({ status }) => status)).toEqual(["completed", "failed"]);
  });

  it.each(["chain", "parallel"])("lets the host's other work in between the steps of a %s", async (kind) => {
    let turn = 0;
    const turns = new Set();
    const count = () => {
      turn++;
      counting = setImmediate(count);
    };
    let counting = setImmediate(count);
    const { agents } = echoProject({}, { answer: () => turns.add(turn) && "ok" });
    await agents[kind]({ steps: times(100, () => ({ task: "go" })) }).finally(() => clearImmediate(counting));
    expect(turns.size).toBe(100);
  });
});

describe("a child's output", () => {
  /** The child is a script. It answers with a line that has `text`. */
  async function runScript(script) {
    const start = async (launch) => ({
      ask() {
        let program: { whileAlive(work: unknown): unknown };
        const answer = new Promise((resolve) => {
          program = launch.spawn(["-e", script], ({ text }) => text && resolve(text), {}, /^\{"skip"/);
        });
        return program.whileAlive(answer);
      },
    });
    const runners = [{ name: "pi", capabilities: [], program: { name: process.execPath, install: "" }, start }];
    const project = tempProject();
    const fabric = await project.open({ allow: ["agent"], agents: { runners, env: project.env } });
    return fabric.call("agents.run", { task: "go" });
  }
  const ANSWER = `console.log('{"text":"é\\\\u2028done"}')`;

  it.each([
    ["noise", `"noise\\n{\\n".repeat(20_000)`],
    ["events", `'{"n":1}\\n'.repeat(200_000)`],
    ["a huge line of a kind that is not read", `'{"skip":"' + "x".repeat(33e6) + '"}'`],
  ])("is read to its answer after a flood of %s, though it exits at once", async (_, flood) => {
    expect(await runScript(`console.log(${flood}); ${ANSWER}`)).toMatchObject({ text: "é\u2028done" });
  });

  it("fails the child when a line never ends", async () => {
    const { error } = await runScript(`const more = () => process.stdout.write("x".repeat(1e6), more); more()`);
    expect(error).toContain("limit of 32,000,000 characters");
  });

  it("fails the child when its answer is too long", async () => {
    const { status, error } = await echoProject({}, { answer: () => TOO_LONG }).agents.run({ task: "go" });
    expect([status, error]).toEqual(["failed", expect.stringContaining("limit is 4,000,000")]);
  });

  it("is logged with long lines cut, up to the limit, and the child goes on", async () => {
    const answer = (_, { log }) => {
      log(`a\r\n${"b".repeat(20_000)}\nc\n${"d".repeat(16_384)}\n${"e".repeat(16_385)}`);
      for (let count = 0; count < 70; count++) log(`${"x".repeat(1023)}\n`.repeat(1024));
      return "done";
    };
    const project = echoProject({}, { answer });
    const { id, text } = await project.agents.run({ task: "go" });
    const lines = (await project.agents.log({ id })).text.split("\n", 5);
    expect(lines.map((line) => line.replace(/(.)\1+/, (run, one) => `${one}×${run.length}`))).toEqual([
      "a",
      "b×16383…",
      "c",
      "d×16384",
      "e×16383…",
    ]);
    const file = join(project.launches[0].folder, "log");
    expect([text, Math.floor(statSync(file).size / 2 ** 20)]).toEqual(["done", 64]);
    expect(readFileSync(file).subarray(-50).toString()).toContain("its limit of 64.0MB");
  });
});

describe("a conversation to start from", () => {
  function seeded(content) {
    const asked = [];
    const runner = {
      name: "pi",
      capabilities: ["seed"],
      start: async () => ({ ask: async (task) => `${asked.push(task)}` }),
    };
    const project = tempProject({ "session.jsonl": content });
    const env = { ...project.env, PI_SESSION_FILE: project.path("session.jsonl") };
    const opening = project.open({ allow: ["agent"], agents: { runners: [runner], env } });
    return {
      asked,
      file: env.PI_SESSION_FILE,
      run: async () => (await opening).call("agents.run", { task: "go", seed: "snippet" }),
    };
  }
  const said = (id, parentId) =>
    JSON.stringify({ type: "message", id, parentId, message: { role: "user", content: id } });

  it("is read past a damaged line, as Pi reads it", async () => {
    const { asked, run } = seeded(
      `{"type":"session","id":"s"}\r\n${said("a", null)}\r\n{"type":"mess\n${said("b", "a")}\n{"ty`,
    );
    await run();
    expect(asked).toEqual(["<earlier_conversation>\n[user]\na\n\n[user]\nb\n</earlier_conversation>\n\ngo"]);
  });

  it("is refused past its limit", async () => {
    const { file, run } = seeded("");
    truncateSync(file, 2 ** 28 + 1);
    await expect(run()).rejects.toMatchObject(refusal("limit is 268,435,456"));
  });
});

describe("definitions", () => {
  async function errorsOf(files) {
    const project = echoProject();
    writeFiles(project.path(".pi/agents"), files);
    return (await project.agents.definitions({})).flatMap(({ error }) => error ?? []);
  }
  const derived = (at) => [`a${at}.yaml`, `name: a${at}\n${at ? `from: a${at - 1}` : "ai: {model: a/b}"}`];

  it.each([
    ["size", { "a.md": "x".repeat(2 ** 20 + 1) }, "over 1.0MB"],
    ["keys", { "a.md": `---\n${times(12_000, (at) => `k${at}: 1\n`).join("")}---\n` }, "over 10,000 tokens"],
    ["number", Object.fromEntries(times(2001, (at) => [`${at}.md`, "x"])), "over 2,000 definitions"],
    ["depth", Object.fromEntries(times(34, derived)), "more than 32 agents"],
    ["unclosed blank lines", { "a.md": `---${"\n".repeat(1_000_000)}x` }, "no closing"],
  ])("are refused for their %s", async (_, files, text) => {
    expect(await errorsOf(files)).toEqual([expect.stringContaining(text)]);
  });

  it.each([
    ["CRLF and a BOM", Buffer.from("\ufeff---\r\nname: s\r\n---\r\nBe\r\nbrief.\r\n")],
    ["CR", Buffer.from("---\rname: s\r---\rBe\rbrief.")],
    ["blank lines first", Buffer.from("\n\n--- \nname: s\n...\nBe\nbrief.")],
  ])("get the same text from an agent and a skill saved with %s", async (_, bytes) => {
    const project = echoProject({ ".pi/agents/s.md": bytes, ".pi/skills/s/SKILL.md": bytes });
    await project.agents.run({ agent: "s", task: "go", skills: ["s"] });
    expect(project.launches[0].systemPrompt).toMatch(
      /complete\.\n\nBe\nbrief\.\n\n<skill [^>]*>\nBe\nbrief\.\n<\/skill>$/,
    );
  });
});
