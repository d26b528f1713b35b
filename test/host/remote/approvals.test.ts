import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { CLI } from "../../support/project.js";
import { describeWithTemporal, PATIENCE } from "../../support/temporal.js";

const append = (word) => `await pi.bash("echo ${word} >> log");`;

describeWithTemporal("approvals of runs on Temporal", (remoteProject) => {
  /** Its approver leaves each question open until the test answers it. */
  function askingProject() {
    const asked = [];
    const approve = (request, { signal }) => new Promise((answer) => asked.push({ ...request, signal, answer }));
    const project = remoteProject({}, { approve });
    const question = async (count) => {
      await expect.poll(() => asked.length, PATIENCE).toBe(count);
      return asked.at(-1);
    };
    return Object.assign(project, { asked, question });
  }

  it("a question holds no slot, outlasts its worker, and `once` covers one call", async () => {
    const project = askingProject();
    const first = await project.worker(["--allow", "execute", "--slots", "1"]);
    const id = await project.submit(
      `${append("a")} ${append("a")} try { ${append("a")} } catch (error) { return error.code }`,
    );
    (await project.question(1)).answer("once");
    const second = await project.question(2);
    expect(second).toMatchObject({ runId: id, ref: "pi.bash" });
    expect((await project.wait(await project.submit("return 1"))).value).toBe(1);
    first.child.kill("SIGKILL");
    second.answer("once");
    await project.worker();
    (await project.question(3)).answer("deny");
    expect((await project.wait(id)).value).toBe("denied");
    expect(project.lines("log")).toEqual(["a", "a"]);
  });

  it.each(["session", "session-rule"])("a %s answer holds for sibling runs, and after a takeover", async (answer) => {
    const project = askingProject();
    const worker = await project.worker();
    const touch = 'await pi.bash("git --version");';
    const code = `${touch} await runs.wait(await runs.start({ code: "await new Promise((resolve) => setTimeout(resolve, 1500))" })); ${touch}`;
    const id = await project.submit(
      `const started = await Promise.all([1, 2, 3].map(() => runs.start({ code: π.code })));
      return Promise.all(started.map(async (run) => (await runs.wait(run)).status))`,
      { payloads: { code } },
    );
    const question = await project.question(1);
    expect(question.runId).not.toBe(id);
    expect(question.choices.map((choice) => choice.answer)).toContain(answer);
    await worker.said(`Run ${question.runId}: suspended`);
    question.answer(answer);
    expect((await project.wait(id)).value).toEqual(["completed", "completed", "completed"]);
    expect(project.asked).toHaveLength(1);
  });

  it("a question is shown and answered from a script, once, and is then withdrawn", async () => {
    const project = askingProject();
    const worker = await project.worker();
    const id = await project.submit(`${append("yes")} ${append("no")}`, { timeoutMs: 3000 });
    const { signal } = await project.question(1);
    const other = project.elsewhere();
    const cli = (verb, ...rest) => project.cli(["runs", verb, id, ...rest], other);
    const waiting = project.startCli(["runs", "wait", id], project.elsewhere());
    await expect.poll(() => waiting.output.stderr, PATIENCE).toMatch(/echo yes[\s\S]*runs approve/);
    const [command, first] = /runs approve \w+ ([\w-]+)/.exec(waiting.output.stderr);
    const shown = (await cli("show")).stdout;
    expect(shown).toMatch(/Waits for approval\nAllow pi.bash.*\n.*echo yes/);
    expect(shown).toContain(command);
    await worker.said(`Run ${id}: suspended`);
    worker.child.kill("SIGKILL");
    // The wait must outlast the run's deadline.
    await sleep(3000);
    expect((await cli("approve", first)).stdout).toMatch(/echo yes[\s\S]*Approved/);
    expect((await cli("deny", first)).stderr).toContain("not waiting");
    await expect.poll(() => signal.aborted, PATIENCE).toBe(true);
    await project.worker();
    await project.question(2);
    expect(await cli("approve", first)).toMatchObject({ code: 1, stderr: expect.stringContaining("another question") });
    const second = JSON.parse((await cli("show", "--json")).stdout).question.id;
    expect((await cli("deny", second)).stdout).toMatch(/echo no[\s\S]*Denied/);
    expect(await waiting.done).toMatchObject({ code: 1, stderr: expect.stringMatching(/denied/i) });
    expect(project.lines("log")).toEqual(["yes"]);
  });

  it.runIf(process.platform === "linux")(
    "`runs wait` asks on a terminal, and Ctrl-C there answers nothing",
    async () => {
      const project = remoteProject();
      await project.worker();
      const id = await project.submit(`${append("a")} return "finished"`);
      const type = async (keys) => {
        const command = `exec "${process.execPath}" "${CLI}" runs wait ${id}`;
        const child = spawn("script", ["-qec", command, "/dev/null"], project.elsewhere());
        onTestFinished(() => void child.kill("SIGKILL"));
        let screen = "";
        child.stdout.on("data", (text) => (screen += text));
        await expect.poll(() => screen, PATIENCE).toMatch(/echo a[\s\S]*\[n\] no/);
        child.stdin.write(keys);
        await new Promise((resolve) => child.on("close", resolve));
        return screen;
      };
      expect(await type("\x03")).toContain("was not stopped");
      expect(await type("y\n")).toContain("finished");
      expect(project.lines("log")).toEqual(["a"]);
    },
  );
});
