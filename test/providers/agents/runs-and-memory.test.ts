import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { agentProject, call, program, reportResults } from "../../support/agents.js";
import { PATIENT } from "../../support/bank.js";
import { describeWithPi } from "../../support/pi.js";
import { isAlive } from "../../support/project.js";

/** A recursive child that sends one program, and answers with its result. */
async function delegating(options = {}) {
  const scripts = {};
  const project = await agentProject(scripts, options);
  async function inChild(code, request = {}) {
    scripts.go = [program(code), reportResults];
    return JSON.parse((await project.agents.run({ task: "go", recursive: true, ...request })).text)[0];
  }
  return { project, inChild };
}

describeWithPi("child agents with runs and memory", () => {
  it.each([
    ["in the resumed run", []],
    ["in a run between", ['await agents.followUp(id, "two"); throw 1']],
  ])("does not replay a child's earlier answer after a follow-up %s", async (_, between) => {
    const project = await agentProject();
    const spawn = 'const { id } = await agents.spawn("one");';
    const { runId: resume } = await project.exec(`${spawn} await agents.wait(id); throw 1`);
    for (const code of between) await project.exec(spawn + code, { resume });
    const code = `${spawn} await agents.followUp(id, "two"); return (await agents.wait(id)).text`;
    expect((await project.exec(code, { resume })).value).toBe("heard: two");
    expect(project.requests).toHaveLength(2);
  });

  it("ends the children of a detached run that is stopped", async () => {
    const project = await agentProject({ hang: [call("bash", { command: "echo $$ > pid; sleep 300" })] });
    const code = 'await agents.wait((await agents.spawn("hang")).id)';
    const id = (await project.cli(["run", "--background", "--allow", "agent,execute", "-e", code])).stdout.trim();
    await expect.poll(() => project.read("pid"), PATIENT).toMatch(/\d/);
    await project.cli(["runs", "stop", id]);
    await expect.poll(() => isAlive(Number(project.read("pid"))), PATIENT).toBe(false);
  });

  it("leaves a background result to the parent when a child looks at it", async () => {
    const { project, inChild } = await delegating();
    const { runId } = await project.exec('return "late"', { background: true });
    expect(await inChild(`return (await runs.wait("${runId}")).value`)).toBe("late");
    expect((await project.fabric()).takeResults()).toMatchObject([{ id: runId }]);
  });

  it.each(["sub", "../other"])("gives a child in %s its parent's project as its memory", async (cwd) => {
    const { project, inChild } = await delegating({ allow: ["agent", "outside"], files: { "sub/a": "" } });
    const other = join(project.root, "other");
    mkdirSync(other);
    await (await project.open({ cwd: other })).exec({ code: 'return "pass" + "word theirs"' });
    await project.exec('return "pass" + "word ours"');
    const recall = 'return (await memory.recall("password")).hits.map((hit) => hit.snippet).join()';
    expect(await inChild(recall, { cwd })).toBe("password ours");
  });
});
