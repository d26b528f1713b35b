import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { committed, inProcessProject, program, reportResults } from "../../support/agents.js";
import { writeFiles } from "../../support/project.js";

const SANDBOX = { allow: ["agent", "sandbox"] };

describe("rules", () => {
  it("allow a setup, but never the whole shell of a runner that cannot ask", async () => {
    const blind = { name: "blind", capabilities: [], tools: ["bash"], start: async () => ({ ask: async () => "" }) };
    const project = committed(await inProcessProject({}, { allow: ["agent", "pi.bash(*A*)"] }));
    const run = (worktreeSetup) => project.agents.run({ task: "go", worktree: true, worktreeSetup });
    expect((await run("touch A")).worktreeResult.changedFiles).toEqual(["A"]);
    await expect(run("touch b")).rejects.toMatchObject({ code: "denied" });
    const other = await project.open({ agents: { runners: [blind] } });
    await expect(other.call("agents.run", { task: "go", runner: "blind" })).rejects.toThrow(/cannot ask/);
    const config = { approvals: { refs: { "pi.bash(rm *)": "deny" } } };
    const denying = await project.open({ agents: { runners: [blind] }, allow: ["all"], config });
    await expect(denying.call("agents.run", { task: "go", runner: "blind" })).rejects.toThrow("pi.bash(rm *)");
  });
});

describe("a worktree's setup in sandbox mode", () => {
  const SETUP = 'git log --format=%s > built; cat "$OUTSIDE_FILE" >> built';

  async function repository(worktree) {
    const project = await inProcessProject({}, { ...SANDBOX, config: { agents: { worktree } } });
    writeFiles(project.root, { "secret.txt": "hidden" });
    Object.assign(project.env, { OUTSIDE_FILE: join(project.root, "secret.txt") });
    return committed(project);
  }

  it.each([
    ["a request", {}, { worktreeSetup: SETUP }],
    ["config", { setup: SETUP }, {}],
    ["a request, whatever config says of its own", { setup: "true", unconfined: true }, { worktreeSetup: SETUP }],
  ])("is confined if it comes from %s", async (_, config, request) => {
    const project = await repository(config);
    await expect(project.agents.run({ task: "go", worktree: true, ...request })).rejects.toThrow(
      /secret.txt: No such file.*agents.worktree.unconfined/s,
    );
  });

  it("is not held to the child's write policy", async () => {
    const project = await repository({});
    const { worktree } = await project.agents.run({
      task: "go",
      worktree: true,
      readOnly: true,
      worktreeSetup: "touch built",
    });
    expect(existsSync(join(worktree, "built"))).toBe(true);
  });

  it("leaves the sandbox if config says so, and logs that", async () => {
    const project = await repository({ setup: SETUP, unconfined: true });
    const { id, worktree } = await project.agents.run({ task: "go", worktree: true });
    expect(readFileSync(join(worktree, "built"), "utf8")).toBe("Start\nhidden");
    expect(JSON.stringify(await project.agents.log({ id }))).toContain("outside the sandbox");
  });

  it("is held to the limits of the child that asks for it", async () => {
    const go = [program('await agents.run({ task: "x", worktree: true, worktreeSetup: "true" })'), reportResults];
    const project = committed(await inProcessProject({ go }, SANDBOX));
    const result = await project.agents.run({ task: "go", recursive: true, tools: ["read"] });
    expect(result.text).toMatch(/was denied: .*not among this agent's tools/);
  });
});
