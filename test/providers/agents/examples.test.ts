import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import {
  agentProject,
  call,
  reportResults,
  systemText,
  toolNames,
  toolResults,
  userTexts,
} from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { ROOT, readFiles, start } from "../../support/project.js";

const example = (path) => join(ROOT, "examples", path);

/** An example's files below `folder`, with scripted models for the real ones. */
function copyOf(path, folder) {
  const scripted = (text) =>
    text.replace(/anthropic\/claude-sonnet\S+/, "scripted/thinker").replace(/anthropic\/\S+/, "scripted/main");
  return Object.fromEntries(
    Object.entries(readFiles(example(path))).map(([name, text]) => [join(folder, name), scripted(text)]),
  );
}

describeWithPi("the examples", () => {
  const team = () => agentProject({}, { files: copyOf("team/agents", ".pi/agents") });

  it("runs and spawns Markdown agents, with the call's fields on top", async () => {
    const project = await team();
    const { value } = await project.exec(readFileSync(example("team/review.ts"), "utf8"));
    expect(value).toEqual([
      "critic: heard: Review src/orders.ts for security defects.",
      "scout: heard: Map how orders are stored.",
    ]);
    const [critic] = project.requestsFor("Review src/orders.ts for security defects.");
    const [scout] = project.requestsFor("Map how orders are stored.");
    expect([toolNames(critic), toolNames(scout)]).toEqual([["read"], ["find", "grep", "ls", "read"]]);
    expect(systemText(critic)).toContain("Name concrete defects only");
    expect(systemText(scout)).toContain("Give no opinions.");
    expect(systemText(scout)).not.toContain("Name concrete defects only");
  });

  it("threads outputs through a fan-in, a chain and a saved chain", async () => {
    const project = await team();
    const { value, usage } = await project.exec(readFileSync(example("team/compose.ts"), "utf8"));
    const both = (scout, critic) => `## 1. scout\n\nheard: ${scout}\n\n## 2. critic\n\nheard: ${critic}`;
    const change = "a move to integer cents";
    const tasks = [
      `Make one brief of these.\n\n${both("Find where prices are rounded.", "Find faults in the pricing tests.")}`,
      "Plan how to make it a setting.\n\nheard: Find every use of the tax rate.",
      `Plan ${change}, given:\n${both(`Collect what this project has on ${change}.`, `List the risks of ${change}.`)}`,
    ];
    expect(value).toEqual({
      answers: tasks.map((task) => `heard: ${task}`),
      available: ["critic", "planner", "scout", "writer", "research-and-plan"],
    });
    const [writer, planner] = tasks.map((task) => project.requestsFor(task)[0]);
    expect(systemText(writer)).toContain("Keep every disagreement visible.");
    expect(systemText(planner)).toContain("Write a numbered plan");
    expect(toolNames(planner)).toEqual([]);
    expect(usage.cost).toBeCloseTo(8 * 0.002);
  }, 90_000);

  it("has a recipe's default agent delegate to its reviewer, and runs a variant", async () => {
    const scripts = {
      "Draft it.": [
        call("agent", { action: "start", agent: "reviewer", task: "Check it." }),
        (request) => call("agent", { action: "wait", id: JSON.parse(toolResults(request)[0]).id }),
        (request) => ({ text: toolResults(request)[1] }),
      ],
      "Check it.": [call("ls", { path: "desk/skills" }), reportResults],
    };
    const project = await agentProject(scripts, { files: copyOf("refund-desk", "desk") });
    const run = (...args) => project.cli(["agents", "run", "--recipe", "desk", ...args]);
    expect(await project.cli(["agents", "check", "--files-only", "--recipe", example("refund-desk")])).toMatchObject({
      code: 0,
    });
    expect(await run("Draft it.")).toMatchObject({ code: 0, stdout: expect.stringContaining('["refund-policy/"]') });

    const [[lead], [reviewer]] = ["Draft it.", "Check it."].map(project.requestsFor);
    expect(lead).toMatchObject({ model: "thinker", reasoning_effort: "medium", max_completion_tokens: 4096 });
    expect(systemText(lead)).toMatch(/^You work at the refund desk.*Quote the rule.*returned for 30 days/s);
    expect(toolNames(lead)).toEqual(["agent", "grep", "read"]);
    expect(JSON.stringify(lead.tools)).toContain("reviewer: Gives a second opinion");
    expect(JSON.stringify(lead.tools)).not.toContain("agent-fast");
    expect(systemText(reviewer)).toMatch(/^You work at the refund desk.*Compare the draft/s);
    expect(systemText(reviewer)).not.toMatch(/Quote the rule|30 days/);
    expect(toolNames(reviewer)).toEqual(["ls", "read"]);

    expect(await run("--agent", "agent-fast", "Be", "quick.")).toMatchObject({ code: 0, stdout: "heard: Be quick.\n" });
    const [fast] = project.requestsFor("Be quick.");
    expect([fast.model, toolNames(fast), systemText(fast).includes("Quote the rule")]).toEqual([
      "main",
      toolNames(lead),
      true,
    ]);
    expect(fast.max_completion_tokens).not.toBe(4096);
  }, 90_000);

  it("defines agents whose tools are a library's actions", async () => {
    const mailing = (to) => [
      call("desk_notes", { topic: "chains" }),
      (request) => call("desk_mail", { to, body: JSON.parse(toolResults(request)[0])[0] }),
      { text: `Sent to ${to}.` },
    ];
    const reminder = "Remind ada@example.com to look after the chain.";
    const project = await agentProject({ [reminder]: mailing("ada"), "Tell Bo how often to oil.": mailing("bo") });
    const { cwd, env } = project;
    const { stdout, stderr } = await start(process.execPath, [example("support-bot.mjs")], { cwd, env }).done;
    expect(stdout.trim().split("\n"), stderr).toEqual([
      "mail to ada: On chains: chains need oil every 300 km.",
      "Sent to ada.",
      "approved agents.define for this program",
      "approved desk.mail for support_bot",
      "mail to bo: On chains: chains need oil every 300 km.",
      "Sent to bo. (2 tool calls)",
    ]);
    const [first] = project.requests;
    expect([userTexts(first), toolNames(first)]).toEqual([[reminder], ["desk_mail", "desk_notes"]]);
    expect(systemText(first)).toContain("Write two friendly sentences");
    expect(systemText(project.requests.at(-1))).toContain("Answer from the desk's notes alone.");
    expect(await project.agents.definitions("support_bot")).toMatchObject([
      { scope: "project", tools: ["desk.notes", "desk.mail"], systemPrompt: "Answer from the desk's notes alone." },
    ]);
  }, 60_000);
});
