import { expect, it } from "vitest";
import { actorProject } from "../../support/actors.js";
import { agentProject, echoProject, program, reportResults } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { tempProject } from "../../support/project.js";

const inKernel = (kernel, more = {}) => ({ config: { executor: { kernel, ...more } } });
const IN_PYTHON = program("return not None");
const IN_TYPESCRIPT = program("return null === null");

describeWithPi("the kernel of a Pi child", () => {
  it("is inherited, also in another folder, and a request changes it for that child's descendants only", async () => {
    const scripts = {
      same: [IN_PYTHON, reportResults],
      other: [
        program('const { kernel, text } = await agents.run({ task: "leaf", recursive: true }); return kernel + text'),
        reportResults,
      ],
      leaf: [IN_TYPESCRIPT, reportResults],
    };
    const project = await agentProject(scripts, { files: { "sub/a": "" }, ...inKernel("python") });
    const { value, text } =
      await project.exec(`other = await agents.run(task="other", kernel="typescript", recursive=True)
handle = await agents.spawn({"task": "same", "recursive": True, "cwd": "sub"})
return [(one["kernel"], one["text"]) for one in (other, await agents.wait(id=handle["id"]))]`);
    expect(value, text).toEqual([
      ["typescript", JSON.stringify(['typescript["true"]'])],
      ["python", '["true"]'],
    ]);
    const toolOf = (task) => JSON.stringify(project.requestsFor(task)[0].tools);
    expect(toolOf("same")).toContain("Run Python");
    expect(toolOf("leaf")).toContain("Run a TypeScript");
  });

  it("may be Python under a TypeScript root, from a named agent, and stays so for a follow-up", async () => {
    const files = { ".pi/agents/snake.md": "---\nruntimes:\n  fabric:\n    kernel: python\n---\nUse Python." };
    const project = await agentProject(
      { go: [IN_PYTHON, reportResults], again: [IN_PYTHON, reportResults] },
      { files },
    );
    const { value, text } = await project.exec(`const { id } = await agents.run({ agent: "snake", task: "go" });
      await agents.followUp(id, "again");
      return agents.wait(id);`);
    expect(value, text).toMatchObject({ kernel: "python", text: '["true","true"]' });
  });
});

it("a child without fabric_exec refuses a concrete kernel, and reports none", async () => {
  const plain = { name: "plain", capabilities: ["approvals"], start: async () => ({ ask: async () => "done" }) };
  const fabric = await tempProject(
    {},
    { allow: ["agent"], agents: { runners: [plain] }, ...inKernel("python") },
  ).fabric();
  const run = (fields) => fabric.call("agents.run", { task: "t", ...fields });
  await expect(run({ runner: "plain", kernel: "python" })).rejects.toThrow("`kernel`");
  expect((await run({ runner: "plain", kernel: "inherit" })).kernel).toBeUndefined();

  const { agents } = echoProject({}, inKernel("python"));
  await expect(agents.run({ task: "t", extensions: false, kernel: "python" })).rejects.toThrow("`extensions=False`");
  expect((await agents.run({ task: "t", extensions: false })).kernel).toBeUndefined();
});

it("native Python is refused to a child under a write policy, and under a scope", async () => {
  const answer = async (_, { hostTools, signal }) => (await hostTools[0].run({ code: "return not None" }, signal)).text;
  const { agents } = echoProject({}, { answer, ...inKernel("python", { runtime: "native" }) });
  expect((await agents.run({ task: "t", recursive: true })).text).toBe("true");
  expect((await agents.run({ task: "t", recursive: true, readOnly: true })).text).toContain("without a sandbox");
  const scoped = tempProject({}, { scope: { grants: [] }, ...inKernel("python", { runtime: "native" }) });
  await expect(scoped.fabric()).rejects.toThrow("scope");
});

it("an actor keeps the kernel that it was created with, in a Fabric with another", async () => {
  const project = actorProject((_, { run }) => run("return not None"));
  const first = await project.open(inKernel("python"));
  expect(await first.call("agents.create", { name: "a", instructions: "Answer." })).toMatchObject({ kernel: "python" });
  await first.close();
  const second = await project.open();
  expect(await second.call("agents.ask", { id: "a", message: "go" })).toMatchObject({ text: "true" });
  expect(await second.call("agents.setTools", { id: "a", tools: ["read"] })).toMatchObject({ kernel: "python" });
});
