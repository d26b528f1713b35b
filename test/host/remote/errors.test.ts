import { expect, it } from "vitest";
import { writeFiles } from "../../support/project.js";
import { describeWithTemporal, freePort, PATIENCE } from "../../support/temporal.js";

describeWithTemporal("errors about Temporal", (newProject) => {
  it.each([
    [["--temporal", "http://127.0.0.1:1"], "must be host:port"],
    [["--temporal", "127.0.0.1:99999"], "must be host:port"],
    [["--task-queue", 'a"b'], "A task queue's name cannot have"],
    [["--namespace", "absent"], /Namespace.*not found/],
  ])("%j gives a submitter and a worker one line", async (flags, message) => {
    const project = newProject();
    for (const command of [["run", "--background", "-e", "return 1"], ["worker"]]) {
      const { code, stderr } = await project.cli([...command, ...flags]);
      expect(code).not.toBe(0);
      expect(stderr.replace("Refused; nothing ran.\n", "").trim().split("\n")).toEqual([
        expect.stringMatching(message),
      ]);
    }
  });

  it("with no server, the cause is named", async () => {
    const { stderr } = await newProject().cli(["runs", "--temporal", `127.0.0.1:${await freePort()}`]);
    expect(stderr).toMatch(/^fabric-exec: The Temporal server at \S+ cannot be used: connect ECONNREFUSED [^\n]+\n$/);
  });

  it("an unknown id is named, and a run's id without a server names the server", async () => {
    const project = newProject({}, { temporal: { taskQueue: "it's é %" } });
    const id = await project.submit("return 1");
    expect((await project.cli(["runs", "wait", "abcdefghijkl"])).stderr).toContain('No run has the id "abcdefghijkl"');
    await expect.poll(async () => (await project.cli(["runs"], project.elsewhere())).stdout, PATIENCE).toContain(id);
    writeFiles(project.home, { "config.json": "{}" });
    expect((await project.cli(["runs", "wait", id])).stderr).toContain(`Pass --temporal ${project.temporal.address}`);
  });
});
