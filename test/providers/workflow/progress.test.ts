import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { agentProject } from "../../support/agents.js";
import { PATIENTLY } from "../../support/mcp.js";
import { describeWithPi } from "../../support/pi.js";
import { CLI, tempProject } from "../../support/project.js";

const SHOWING = `workflow.configure({ name: "Audit" });
  phase("Scan\\x1b[2J\\nall", { id: "s", total: 2 });
  workflow.item({ id: "a", label: "a.ts", total: 3 });
  phase("Fix");
  workflow.event("Slow", { level: "warning", data: { ms: 5 } });
  workflow.item({ id: "a", status: "completed", completed: 3 });`;
const SPENDING = `const text = await agent("hi");
  return [text, budget.spent(), await council.run({ task: "t", roles: ["a"] }).catch((error) => error.code)].join();`;

it("the library gets each update whole", async () => {
  const updates = [];
  await tempProject().exec(SHOWING, {}, { onEvent: (event) => event.update && updates.push(event.update) });
  const item = { kind: "item", id: "a", label: "a.ts", phase: "Scan\x1b[2J\nall", total: 3 };
  expect(updates).toEqual([
    { kind: "configure", name: "Audit" },
    { kind: "phase", name: "Scan\x1b[2J\nall", index: 0, id: "s", total: 2 },
    { ...item, status: "running" },
    { kind: "phase", name: "Fix", index: 1 },
    { kind: "event", message: "Slow", level: "warning", data: { ms: 5 } },
    { ...item, status: "completed", completed: 3 },
  ]);
});

describeWithPi("a workflow", () => {
  it("shows in the CLI as text, and obeys --token-budget and --agent-budget", async () => {
    const project = await agentProject();
    const run = (...flags) => project.cli(["run", "--allow", "agent", ...flags, "-e", SHOWING + SPENDING]);
    const { stdout, stderr } = await run("--token-budget", "1500");
    expect(stdout.trim()).toBe("heard: hi,1500,limit_exceeded");
    expect(stderr.split("\n").slice(0, 6)).toEqual([
      "Audit",
      "Phase 1: Scan\\u001b[2J all",
      "  a.ts · running · 0/3",
      "Phase 2: Fix",
      "warning · Slow",
      "  a.ts · completed · 3/3",
    ]);
    expect((await run("--agent-budget", "0")).stderr).toContain("agentBudget of 0");
  });

  it("shows in MCP progress, and obeys tokenBudget", async () => {
    const project = await agentProject();
    const client = new Client({ name: "test", version: "1" });
    const args = [CLI, "mcp", "--allow", "agent"];
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args, cwd: project.cwd, env: project.env }),
    );
    onTestFinished(() => client.close());
    const waiting = 'while (!(await pi.exists("go"))) await new Promise((done) => setTimeout(done, 50));';
    const messages = [];
    const result = client.callTool(
      { name: "fabric_exec", arguments: { code: SHOWING + waiting + SPENDING, tokenBudget: 1500 } },
      { onprogress: ({ message }) => messages.push(message) },
    );
    await expect.poll(() => messages.join("\n"), PATIENTLY).toContain("[Phase 2: Fix] [a.ts · completed · 3/3] ");
    project.write({ go: "" });
    expect((await result).content[0].text).toBe("heard: hi,1500,limit_exceeded");
  });
});
