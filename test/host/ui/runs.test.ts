import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";
import { openView, PATIENCE } from "../../support/view.js";

const UNTIL_GO = 'while (!(await pi.exists("go"))) await new Promise((resolve) => setTimeout(resolve, 20));';
const idsOf = ({ runs }) => runs.map(({ id }) => id);

describe("the list", () => {
  it("is searched by code, result and changed path, in any case, and filtered", async () => {
    const project = tempProject();
    const ids = [];
    for (const code of [
      'await pi.write("Über" + "sicht.txt", "x")',
      'return "need" + "le [50%]"',
      'const haystack = 1; throw new Error("no" + haystack)',
    ])
      ids.push((await project.exec(code)).runId);
    const view = await openView(project);
    const found = async (query) => idsOf(await view.get("runs", query));
    await expect.poll(() => found({}), PATIENCE).toEqual(ids.toReversed());
    expect(await found({ search: "üBERSICHT" })).toEqual([ids[0]]);
    expect(await found({ search: "NEEDLE [50%]" })).toEqual([ids[1]]);
    expect(await found({ search: "haystack no1" })).toEqual([ids[2]]);
    expect(await found({ search: ids[1] })).toEqual([ids[1]]);
    for (const search of ["*", "?", "needle haystack", "' OR 1=1 --"]) expect(await found({ search })).toEqual([]);
    expect(await found({ status: "failed" })).toEqual([ids[2]]);
    expect(await found({ changed: true })).toEqual([ids[0]]);
    const first = await view.get("runs", { limit: 2 });
    expect([...idsOf(first), ...(await found({ cursor: first.next }))]).toEqual(ids.toReversed());
  });

  it("is searched past a NUL or a lone surrogate", async () => {
    const project = tempProject();
    const code = `// ${"x".repeat(200)} \0 \ud800 tail \\u0000\nreturn "\\0 res" + "ult"`;
    const { stdout } = await project.cli(["run", "--json", "-e", "return 1"]);
    const { runId } = await project.exec(code);
    const view = await openView(project);
    const found = async (search) => idsOf(await view.get("runs", { search }));
    await expect.poll(() => found(""), PATIENCE).toEqual([runId, JSON.parse(stdout).runId]);
    for (const search of ["tail", "result", "\\u0000", "\0tail"]) expect(await found(search)).toEqual([runId]);
  });

  it("has the runs of a repository's subfolders and worktrees, and no other project's", async () => {
    const project = tempProject({ "sub/a.txt": "a" });
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], project);
    git("init", "-q");
    git("commit", "-q", "--allow-empty", "-m", "start");
    const [worktree, other] = [join(project.root, "worktree"), join(project.root, "other")];
    git("worktree", "add", "-q", worktree);
    mkdirSync(other);
    const run = async (cwd) =>
      JSON.parse((await project.cli(["run", "--json", "-e", 'await pi.write("b.txt", "b")'], { cwd })).stdout).runId;
    const inSub = await run(project.path("sub"));
    const view = await openView(project);
    const [inWorktree, foreign] = [await run(worktree), await run(other)];
    expect((await view.get("runs")).runs).toMatchObject([
      { id: inWorktree, workspace: "../worktree", changedFiles: ["b.txt"] },
      { id: inSub, workspace: "sub" },
    ]);
    for (const route of ["", "/diff", "/undo"])
      await expect(view.get(`runs/${foreign}${route}`)).rejects.toThrow("belongs to another project");
    await expect(view.post(`runs/${foreign}/undo`)).rejects.toThrow("belongs to another project");
    await view.post(`runs/${inWorktree}/undo`);
    expect([worktree, other].map((folder) => existsSync(join(folder, "b.txt")))).toEqual([false, true]);
  });
});

describe("one run", () => {
  it("has its code, failing line, calls, logs and what the model was shown", async () => {
    const project = tempProject({ "a.txt": "a" });
    const code = 'console.log(await pi.read("a.txt"));\nawait pi.read("missing.txt");';
    const { runId, text } = await project.exec(code);
    const view = await openView(project);
    // A run without effects is written a moment after its end.
    await expect
      .poll(() => view.get(`runs/${runId}`), PATIENCE)
      .toMatchObject({
        status: "failed",
        code,
        text,
        error: { line: 2 },
        logs: ["a"],
        calls: [{ ref: "pi.read", outcome: "succeeded" }, { outcome: "failed" }],
        can: { stop: false, undo: false, resume: true },
      });
  });

  it("is followed while it runs: its logs, its reads and a command's output", async () => {
    const project = tempProject({ "a.txt": "a" });
    const view = await openView(project);
    const events = await view.events();
    const code = `console.log("first"); await pi.read("a.txt");
      await pi.bash("echo working; until [ -e go ]; do sleep 0.05; done"); console.log("second");`;
    const running = project.cli(["run", "--allow", "execute", "-e", code]);
    const latest = () => events.findLast(({ name }) => name === "now")?.data.running;
    await expect
      .poll(latest, PATIENCE)
      .toMatchObject([{ callCount: 2, activeCalls: [{ output: expect.stringMatching(/working/) }] }]);
    const route = `runs/${latest()[0].id}`;
    await expect
      .poll(() => view.get(route), PATIENCE)
      .toMatchObject({
        logs: ["first"],
        calls: [{ outcome: "succeeded" }, { output: expect.stringMatching(/working/) }],
        can: { stop: true },
      });
    const { position } = await view.get(route);
    project.write({ go: "" });
    await running;
    await expect.poll(latest, PATIENCE).toEqual([]);
    const rest = await view.get(route, { after: position });
    expect(rest).toMatchObject({ status: "completed", logs: ["first", "second"], logsFrom: 0 });
    expect(rest.code).toBeUndefined();
    expect(rest.calls.at(-1)).toMatchObject({ index: 1, outcome: "succeeded" });
  });

  it("has a diff for each file, but not of a secret that only a command touched", async () => {
    const project = tempProject({ "a.txt": "one\n", "b.txt": "b\n", "c.txt": "c\n" }, { allow: ["execute"] });
    execFileSync("git", ["init", "-q"], project);
    const { runId } = await project.exec(`await pi.edit("a.txt", "one", "two"); await pi.edit("a.txt", "two", "three");
      await pi.move("b.txt", "d.txt"); await pi.remove("c.txt"); await pi.bash("echo KEY=hunter$((1+1)) > .env");`);
    const { files } = await (await openView(project)).get(`runs/${runId}/diff`);
    expect(files).toMatchObject([
      { path: ".env", diff: "", note: expect.stringMatching(/secrets/) },
      { path: "a.txt", diff: expect.stringContaining("-one\n+three") },
      { path: "c.txt", diff: expect.stringContaining("-c"), note: "Removed." },
      { path: "d.txt", note: "Moved from b.txt." },
    ]);
  });
});

describe("actions", () => {
  it("undo shows what it will change, and refuses once a file has changed again", async () => {
    const project = tempProject({ "a.txt": "one\n" });
    const { runId } = await project.exec('await pi.write("a.txt", "two\\n"); await pi.write("new.txt", "new\\n");');
    const view = await openView(project);
    const route = `runs/${runId}/undo`;
    expect((await view.get(route)).files).toMatchObject([
      { path: "a.txt", action: "restore", diff: expect.stringContaining("-two\n+one") },
      { path: "new.txt", action: "remove" },
    ]);
    expect(project.read("a.txt")).toBe("two\n");
    writeFileSync(project.path("a.txt"), "mine\n");
    for (const ask of [view.get, view.post]) await expect(ask(route)).rejects.toMatchObject({ code: "undo_failed" });
    writeFileSync(project.path("a.txt"), "two\n");
    await view.post(route);
    expect(project.files()).toEqual({ "a.txt": "one\n" });
    expect(await view.get(`runs/${runId}`)).toMatchObject({ undone: true, can: { undo: false } });
  });

  it("stops a run of another process, and resumes it without repeating its write", async () => {
    const project = tempProject();
    const view = await openView(project);
    const code = `await pi.write("a.txt", "once"); ${UNTIL_GO} return "done";`;
    const id = (await project.cli(["run", "--background", "-e", code])).stdout.trim();
    await expect.poll(() => project.read("a.txt"), PATIENCE).toBe("once");
    expect(await view.post(`runs/${id}/stop`)).toEqual({ message: `Run ${id}: cancelled.` });
    await expect(view.post(`runs/${id}/resume`, { code: "return pi.raed()" })).rejects.toThrow("raed");
    const { runId } = await view.post(`runs/${id}/resume`, { code: 'await pi.write("a.txt", "once"); return 2;' });
    await expect
      .poll(() => view.get(`runs/${runId}`), PATIENCE)
      .toMatchObject({
        text: expect.stringMatching(/^2/),
        status: "completed",
        resumes: id,
        calls: [{ replayed: true }],
      });
  });

  it("resumes a Python program in a workspace whose kernel is TypeScript", async () => {
    const project = tempProject({ "a.py": 'return await pi.read("b.txt")' });
    const failed = JSON.parse((await project.cli(["run", "--json", "a.py"])).stdout);
    project.write({ "b.txt": "found" });
    const view = await openView(project);
    const { runId } = await view.post(`runs/${failed.runId}/resume`);
    await expect
      .poll(() => view.get(`runs/${runId}`), PATIENCE)
      .toMatchObject({ kernel: "python", text: expect.stringMatching(/^found/) });
  });

  it("a run whose process is killed leaves Now, and can be resumed", async () => {
    const project = tempProject();
    const view = await openView(project);
    const { child } = project.startCli(["run", "-e", UNTIL_GO]);
    await expect.poll(async () => (await view.get("now")).running, PATIENCE).toHaveLength(1);
    child.kill("SIGKILL");
    await expect.poll(async () => (await view.get("now")).running, PATIENCE).toEqual([]);
    const [{ id }] = (await view.get("runs", { status: "interrupted" })).runs;
    expect((await view.get(`runs/${id}`)).can).toMatchObject({ stop: false, resume: true });
  });
});
