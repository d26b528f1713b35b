import { expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { writeFiles } from "../../support/project.js";

const AI = "ai: {model: a/b}";

/** `starts` counts how often the user's server was asked for its tools, which is what starts one. */
function withServer(files) {
  const seen = { starts: 0 };
  const tools = { get: { description: "", risk: "network", input: { type: "object" }, run() {} } };
  const providers = [{ name: "mcp.bank", description: "", actions: async () => ++seen.starts && tools }];
  const inProject = Object.entries(files).map(([name, text]) => [`.pi/agents/${name}`, text]);
  const project = echoProject(Object.fromEntries(inProject), { providers });
  writeFiles(project.root, { ".pi/agent/agents/own.yaml": `name: own\n${AI}\nmcp: [bank]` });
  return Object.assign(project, { seen });
}

it.each([
  ["mcp", { "a.yaml": `name: a\n${AI}\nmcp: [bank]` }],
  ["the user's agent", { "a.yaml": "name: a\nfrom: own" }],
  ["YAML tools", { "a.yaml": `name: a\n${AI}\ntools: [mcp.bank.get]` }],
  ["Markdown tools", { "a.md": "---\ntools: mcp.bank.get\n---\n" }],
  ["permissions", { "a.md": "---\npermissions: [{tool: mcp.bank.get, requiresConfirmation: true}]\n---\n" }],
  ["a chain", { "a.chain.md": "---\nsteps: [{task: go, tools: [mcp.bank.get]}]\n---\n" }],
])("starts no MCP server that a project names through %s until it is trusted", async (_, files) => {
  const project = withServer(files);
  const run = () =>
    "a.chain.md" in files ? project.agents.runChain({ name: "a" }) : project.agents.run({ agent: "a", task: "go" });
  await expect(run()).rejects.toMatchObject({
    code: "untrusted_definition",
    message: expect.stringContaining("trust`"),
  });
  expect(project.seen.starts).toBe(0);
  await project.cli(["trust"]);
  expect(await run()).toMatchObject({ status: "completed" });
  expect(project.seen.starts).toBeGreaterThan(0);
});

it("revokes trust when a file that an agent derives from changes", async () => {
  const project = withServer({ "a.yaml": "name: a\nfrom: b", "b.yaml": `name: b\n${AI}` });
  await project.cli(["trust"]);
  project.write({ ".pi/agents/b.yaml": `name: b\n${AI}\nmcp: [bank]` });
  await expect(project.agents.run({ agent: "a", task: "go" })).rejects.toMatchObject({ code: "untrusted_definition" });
});

it("needs no trust for the user's own agent, or when the caller chooses the tools", async () => {
  const project = withServer({ "a.yaml": `name: a\n${AI}\nmcp: [bank]` });
  await project.agents.run({ agent: "a", task: "go", tools: ["read"] });
  expect(project.seen.starts).toBe(0);
  await project.agents.run({ agent: "own", task: "go" });
  expect(project.launches.map(({ hostTools }) => hostTools.length)).toEqual([0, 1]);
});
