import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { describeInBrowser, textOf } from "../../support/browser.js";
import { tempProject } from "../../support/project.js";
import { describeWithTemporal, freePort, PATIENCE, startServer } from "../../support/temporal.js";
import { openView } from "../../support/view.js";

const now = (view, part) => expect.poll(async () => (await view.get("now"))[part], PATIENCE);
const page = (view, id) => expect.poll(() => view.get(`runs/${id}`), PATIENCE);

describeWithTemporal("the live view of runs on Temporal", (remoteProject, server) => {
  it("shows, finds and stops the runs of another machine's workspace", async () => {
    const project = remoteProject({}, { allow: ["execute"] });
    await project.worker();
    const flags = ["--temporal", server.address, "--task-queue", project.temporal.taskQueue];
    const view = await openView(tempProject(), flags);
    const id = await project.submit(
      'print("begun"); await runs.start({ code: "return 7" }); await pi.bash("echo needle; sleep 600")',
    );
    await now(view, "running").toMatchObject([{ id, workspace: project.cwd, activeCalls: [{ ref: "pi.bash" }] }]);
    await page(view, id).toMatchObject({
      logs: ["begun"],
      calls: expect.arrayContaining([expect.objectContaining({ output: expect.stringContaining("needle") })]),
    });
    const [started] = (await view.get(`runs/${id}`)).started;
    await page(view, started).toMatchObject({ status: "completed", text: "7" });
    expect((await view.get("runs")).runs).toHaveLength(2);
    expect((await view.get("runs", { search: "needle" })).runs).toMatchObject([{ id }]);
    expect(await view.post(`runs/${id}/stop`)).toEqual({ message: `Run ${id}: cancelled.` });
    await now(view, "running").toEqual([]);
    view.child.kill("SIGTERM");
    expect((await view.done).code).toBe(0);
  });

  it("lists a question with its diff, and takes a lasting answer", async () => {
    const project = remoteProject({ "a.txt": "one\n" }, { config: { approvals: { write: "ask" } } });
    await project.worker();
    const id = await project.submit('await pi.write("a.txt", "two\\n"); await pi.write("b.txt", "")');
    const view = await openView(project, [], project.elsewhere());
    await now(view, "questions").toMatchObject([{ runId: id, diff: expect.stringContaining("-one\n+two") }]);
    await view.post(`questions/${(await view.get("now")).questions[0].id}`, { answer: "session" });
    expect((await project.wait(id)).status).toBe("completed");
    expect(project.files()).toEqual({ "a.txt": "two\n", "b.txt": "" });
    await now(view, "questions").toEqual([]);
  });

  it("gives a checkout's diff by file, and offers no undo or resume", async () => {
    const project = remoteProject({ "a.txt": "one\n", "b.txt": "b\n", link: "x\n" });
    const git = "git init -q -b main && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first";
    execFileSync("sh", ["-c", git], { cwd: project.cwd });
    const url = `file://${project.cwd}`;
    await project.worker(["--allow", "execute", "--workspace", url]);
    const code = `await pi.edit("a.txt", "one", "two");
      await pi.bash("mv b.txt z.txt; head -c 9 /dev/zero > é.bin; ln -sf a.txt link"); throw new Error("no")`;
    const id = (await project.cli(["run", "--git", url, "--allow", "execute", "-e", code])).stdout.trim();
    const view = await openView(project);
    const changedFiles = ["a.txt", "b.txt", "link", "z.txt", "é.bin"];
    await page(view, id).toMatchObject({ status: "failed", workspace: url, changedFiles, changeCount: 1 });
    expect((await view.get(`runs/${id}`)).can).toEqual({ stop: false, undo: false, resume: false });
    expect((await view.get(`runs/${id}/diff`)).files).toMatchObject([
      { path: "a.txt", diff: expect.stringMatching(/^--- .*\n\+\+\+ .*\n@@.*\n-one\n\+two\n$/) },
      { path: "link", diff: expect.stringContaining("+a.txt") },
      { path: "z.txt", diff: "", note: expect.stringContaining("rename from b.txt") },
      { path: "é.bin", diff: "", note: expect.stringContaining("binary") },
    ]);
    expect((await view.get("runs", { changed: true })).runs).toMatchObject([{ id }]);
  });

  it("names a server that is away as a problem until it is there, and shows the rest", async () => {
    const [project, port] = [tempProject(), await freePort()];
    const { runId } = await project.exec("return 1");
    const view = await openView(project, ["--temporal", `127.0.0.1:${port}`]);
    await now(view, "problems").toEqual([expect.stringContaining(`127.0.0.1:${port}`)]);
    expect(await view.get(`runs/${runId}`)).toMatchObject({ text: "1" });
    const late = await startServer({ port });
    await now(view, "problems").toEqual([]).finally(late.close);
  });

  describeInBrowser("in a browser on another machine", (open) => {
    it("approves a call, and shows the run's result and changes", async () => {
      const project = remoteProject({ "a.txt": "one\n" }, { config: { approvals: { write: "ask" } } });
      await project.worker();
      const elsewhere = { startCli: (args) => project.startCli(args, project.elsewhere()) };
      const { region, button, go } = await open(elsewhere);
      const id = await project.submit('await pi.write("a.txt", "two\\n"); return 6 * 7');
      await textOf(region("Waiting for you").locator(".d2h-ins")).toContain("two");
      await button("Allow once").click();
      await go(`runs/${id}`);
      await textOf(region("Shown to the model")).toContain("42");
      await textOf(region("Changes").locator(".d2h-del")).toContain("one");
      expect(project.read("a.txt")).toBe("two\n");
    });
  });
});
