import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { agentProject, call, HANG, program, reportResults } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";

async function repository(scripts = {}, options = {}) {
  const project = await agentProject(scripts, { files: { "src/a.txt": "one\n", ".gitignore": "built\n" }, ...options });
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "Start"],
  ])
    project.git(args);
  return project;
}

const write = (path, content) => call("write", { path, content });

describeWithPi("a child in a worktree", () => {
  it("works apart from its parallel siblings and the checkout, and runs no hook", async () => {
    const names = ["w", "x", "y", "z"];
    const project = await repository(
      Object.fromEntries(names.map((name) => [name, [write("src/a.txt", `${name}\n`), write(`é\t${name}`, "1\n2\n")]])),
    );
    project.write({ ".git/hooks/post-checkout": `#!/bin/sh\ntouch "${project.path("hooked")}"\n` });
    chmodSync(project.path(".git/hooks/post-checkout"), 0o755);
    const { value } = await project.exec(`
      const results = await Promise.all(${JSON.stringify(names)}.map((task) => agents.run({ task, worktree: true })));
      return { results, texts: await Promise.all(results.map(({ worktree }) => pi.read(worktree + "/src/a.txt"))) };`);
    expect(value.texts).toEqual(names.map((name) => `${name}\n`));
    expect(value.results.map(({ worktreeResult }) => worktreeResult)).toEqual(
      value.results.map(({ id, name, worktree }) => ({
        path: worktree,
        branch: `fabric/${id}`,
        baseRef: project.git(["rev-parse", "HEAD"]),
        changedFiles: ["src/a.txt", `é\t${name}`],
        diffstat: { files: 2, insertions: 3, deletions: 1 },
        kept: true,
      })),
    );
    expect(project.git(["status", "--porcelain"])).toBe("");
  });

  it("keeps its place in the repository, its roots and its programs there", async () => {
    const steps = [program(`await pi.write("lib/b.txt", "b"); return "ok"`), write("c.txt", "c"), reportResults];
    const project = await repository({ go: steps });
    const result = await project.agents.run({
      task: "go",
      worktree: true,
      cwd: "src",
      writableRoots: ["lib"],
      recursive: true,
    });
    expect(result).toMatchObject({
      cwd: join(result.worktree, "src"),
      worktreeResult: { changedFiles: ["src/lib/b.txt"] },
    });
  });

  it("loses neither uncommitted work nor unmerged commits to cleanup", async () => {
    const project = await repository({ go: [write("new.txt", "work")] });
    const { id, worktree, worktreeResult } = await project.agents.run({ task: "go", worktree: true });
    const later = await project.open();
    const cleanup = () => later.call("agents.cleanup", { id });
    await expect(cleanup()).rejects.toThrow(/1 uncommitted file/);
    for (const args of [
      ["add", "."],
      ["commit", "-qm", "Work"],
    ])
      project.git(args, worktree);
    await expect(cleanup()).rejects.toThrow(/1 unmerged commit/);
    project.git(["merge", "-q", worktreeResult.branch]);
    for (const args of [
      ["checkout", "-q", "--detach"],
      ["commit", "-qm", "Adrift", "--allow-empty"],
    ])
      project.git(args, worktree);
    await expect(cleanup()).rejects.toThrow(/1 unmerged commit/);
    project.git(["checkout", "-q", worktreeResult.branch], worktree);
    expect(await cleanup()).toMatchObject({ worktreeResult: { kept: false } });
    expect([existsSync(worktree), project.git(["branch", "--list", "fabric/*"]), project.read("new.txt")]).toEqual([
      false,
      "",
      "work",
    ]);
  });

  it("discards work when told to, but not while the child runs", async () => {
    const project = await repository({ go: [write("new.txt", "work"), HANG] });
    const { id, worktree } = await project.agents.spawn({ task: "go", worktree: true });
    await project.agents.log({ id, match: "Successfully" });
    await expect(project.agents.cleanup({ id, force: true })).rejects.toThrow(/still at work/);
    expect((await project.agents.stop({ id })).worktreeResult.changedFiles).toEqual(["new.txt"]);
    await project.agents.cleanup({ id, force: true });
    expect(existsSync(worktree)).toBe(false);
    await expect(project.agents.status({ id })).rejects.toMatchObject({ code: "unknown_agent" });
  });

  it("cleans up after a worktree that was deleted by hand", async () => {
    const project = await repository();
    const { id, worktree } = await project.agents.run({ task: "go", worktree: true });
    rmSync(worktree, { recursive: true });
    await project.agents.cleanup({ id });
    expect(project.git(["worktree", "list"]).split("\n")).toHaveLength(1);
  });

  it("runs the setup first, as a command that needs approval unless the config names it", async () => {
    const project = await repository({}, { config: { agents: { worktree: { setup: "echo configured > built" } } } });
    const { worktree } = await project.agents.run({ task: "go", worktree: true });
    expect(readFileSync(join(worktree, "built"), "utf8")).toBe("configured\n");
    const request = { task: "never", worktree: true, worktreeSetup: "touch half; echo broken; exit 3" };
    await expect(project.agents.run(request)).rejects.toThrow(/pi.bash.*denied/);
    await expect((await project.open({ allow: ["all"] })).call("agents.run", request)).rejects.toThrow(
      /ended with 3.*broken/s,
    );
    expect(project.requestsFor("never")).toEqual([]);
    expect(project.git(["worktree", "list"]).split("\n")).toHaveLength(2);
  });

  it("takes no setup from a project that is not trusted", async () => {
    const project = await repository();
    project.write({
      ".fabric-exec/config.json": JSON.stringify({ agents: { maxDepth: 9, worktree: { setup: "touch built" } } }),
    });
    const { worktree } = await project.agents.run({ task: "go", worktree: true });
    expect(existsSync(join(worktree, "built"))).toBe(false);
    expect(project.notices).toEqual([expect.stringContaining("agents.maxDepth, agents.worktree.setup")]);
  });
});
