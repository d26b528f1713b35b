import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, it, onTestFinished } from "vitest";
import { agentProject, call, gated, reportResults } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { CLI } from "../../support/project.js";

describeWithPi("child agents behind the MCP server", () => {
  it.each(["legacy", { pin: "2026-07-28" }])(
    "ask the client, and have a late result attached once (%j)",
    async (mode) => {
      const late = gated({ text: "found it" });
      const project = await agentProject({ go: [call("bash", { command: "echo ran" }), reportResults], dig: [late] });
      const client = new Client(
        { name: "test", version: "1" },
        { capabilities: { elicitation: {} }, versionNegotiation: { mode } },
      );
      const questions = [];
      client.setRequestHandler(
        "elicitation/create",
        ({ params }) => questions.push(params.message) && { action: "accept", content: {} },
      );
      const { cwd, env } = project;
      await client.connect(
        new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp", "--allow", "agent"], cwd, env }),
      );
      onTestFinished(() => client.close());
      const run = async (code) =>
        (await client.callTool({ name: "fabric_exec", arguments: { code } })).content
          .map(({ text }) => text)
          .join("\n");

      expect(await run(`return (await agents.run("go", { name: "kid" })).text`)).toBe('["ran\\n"]');
      expect(questions).toEqual([expect.stringContaining('Allow pi.bash (execute) for the agent "kid"?')]);
      await run(`return agents.spawn("dig")`);
      late.open();
      await expect.poll(() => run("return 1"), { timeout: 20_000 }).toContain("found it");
      expect(await run("return 1")).toBe("1");
    },
  );
});
