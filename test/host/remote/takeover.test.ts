import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { describeWithTemporal, freePort, PATIENCE, remoteProject, startServer } from "../../support/temporal.js";

const IS_FULL = process.env.FABRIC_TEST_SIZE === "full";
const ALLOWED = { allow: ["execute"] };
const PAUSE = "const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));";
const UNTIL_GO = `${PAUSE} while (!(await pi.exists("go"))) await pause(50);`;

/** Waits until the server has this many of a run's calls as finished. */
async function untilFinished(project, id, count) {
  const { runs } = await project.fabric();
  const finished = async () => (await runs.show(id)).calls.filter(({ outcome }) => outcome !== "running").length;
  await expect.poll(finished, PATIENCE).toBeGreaterThanOrEqual(count);
}

describeWithTemporal("a run outlasts its worker", (newProject) => {
  it("after kill -9 its reads, times and random values replay, and no effect is repeated", async () => {
    const project = newProject({ "a.txt": "first" }, ALLOWED);
    const first = await project.worker();
    const id = await project.submit(`
      const seen = [await pi.read("a.txt"), Date.now(), Math.random()].join(" ");
      await pi.bash('echo "$1" >> log', { args: [seen] });
      await pi.bash("echo failed >> log; exit 1").catch(() => {});
      ${UNTIL_GO} return seen`);
    await untilFinished(project, id, 3);
    first.child.kill("SIGKILL");
    project.write({ "a.txt": "second", go: "" });
    await project.worker();
    const { value } = await project.wait(id);
    expect(value).toMatch(/^first /);
    expect(project.lines("log")).toEqual([value, "failed"]);
  });

  it("an effect that was cut off is indeterminate", async () => {
    const project = newProject({}, ALLOWED);
    const first = await project.worker();
    const id = await project.submit('return pi.bash("echo once >> log; sleep 600").catch((error) => error.code)');
    await project.until("log");
    first.child.kill("SIGKILL");
    await project.worker();
    expect((await project.wait(id)).value).toBe("indeterminate");
    expect(project.lines("log")).toEqual(["once"]);
  });

  it("a frozen worker holds no file's lock, and does nothing more when it wakes", async () => {
    const project = newProject({}, ALLOWED);
    const frozen = await project.worker();
    const id = await project.submit('for (let n = 1; n <= 400; n++) await pi.write("count", String(n))');
    await project.until("count");
    frozen.child.kill("SIGSTOP");
    await project.worker();
    expect((await project.wait(id)).status).toBe("completed");
    frozen.child.kill("SIGCONT");
    await frozen.said("no longer holds the run");
    expect(project.files()).toEqual({ count: "400" });
  });

  it("SIGTERM hands a long run over between two effects", async () => {
    const project = newProject({}, ALLOWED);
    const first = await project.worker();
    const id = await project.submit(
      'let n = 0; while (!(await pi.exists("go"))) await pi.bash(`sleep 0.2; echo ${++n} >> log`); return n',
    );
    await project.until("log");
    first.child.kill("SIGTERM");
    expect((await first.done).code).toBe(0);
    const { length } = project.lines("log");
    await project.worker();
    await expect.poll(() => project.lines("log").length, PATIENCE).toBeGreaterThan(length);
    project.write({ go: "" });
    const { value } = await project.wait(id);
    expect(project.lines("log")).toEqual(Array.from({ length: value }, (_, n) => `${n + 1}`));
  });

  it("rounds of killing and freezing workers repeat no effect", { timeout: 900_000 }, async () => {
    const project = newProject({}, ALLOWED);
    const workers = [await project.worker(), await project.worker(), await project.worker()];
    const code = `${PAUSE} const done: string[] = [];
      await Promise.all(["a", "b"].map(async (lane) => {
        for (let n = 0; !(await pi.exists("go")); n++, await pause(Math.random() * 200)) {
          const step = [π.name, lane, n].join("-");
          await pi.bash('echo "$1" >> log', { args: [step] }).then(() => done.push(step), (error) => { if (error.code !== "indeterminate") throw error; });
          await pi.write(π.name + lane, step);
        }
      }));
      return done`;
    const ids = await Promise.all(["x", "y", "z"].map((name) => project.submit(code, { payloads: { name } })));
    const progressOf = (name) => project.lines("log").filter((line) => line.startsWith(name)).length;
    const untilAllProgress = async () => {
      const before = ["x", "y", "z"].map((name) => [name, progressOf(name)]);
      await expect.poll(() => before.every(([name, count]) => progressOf(name) > count + 2), PATIENCE).toBe(true);
    };
    for (let round = 0; round < (IS_FULL ? 30 : 3); round++) {
      await untilAllProgress();
      await sleep(Math.random() * 200);
      const { child } = workers[round % 3];
      child.kill(round % 2 ? "SIGSTOP" : "SIGKILL");
      if (round % 2) await untilAllProgress().then(() => child.kill("SIGCONT"));
      else workers[round % 3] = await project.worker();
    }
    project.write({ go: "" });
    const reports = await Promise.all(ids.map(project.wait));
    expect(reports.map(({ status, error }) => error ?? status)).toEqual(["completed", "completed", "completed"]);
    const log = project.lines("log");
    expect(log).toEqual([...new Set(log)]);
    expect(log).toEqual(expect.arrayContaining(reports.flatMap(({ value }) => value)));
  });

  it("a run of very many effects is taken over near its end, and undone", { timeout: 900_000 }, async () => {
    const count = IS_FULL ? 20_000 : 1500;
    const project = newProject();
    const first = await project.worker();
    const id = await project.submit(
      `for (let n = 0; n < ${count}; n++) await pi.write("out/" + n, String(Date.now())); ${UNTIL_GO} return "done"`,
    );
    await expect.poll(() => project.read(`out/${count - 10}`), { timeout: 800_000 }).toBeDefined();
    first.child.kill("SIGKILL");
    const early = project.read("out/7");
    project.write({ go: "" });
    await project.worker();
    expect(await project.wait(id)).toMatchObject({ value: "done", changedFiles: { length: count } });
    expect(project.read("out/7")).toBe(early);
    await (await project.fabric()).undo(id);
    expect(project.files()).toEqual({ go: "" });
  });

  it("a run and its reader outlast a restart of the server", async () => {
    const where = { port: await freePort(), file: join(newProject().root, "temporal.db") };
    let server = await startServer(where);
    onTestFinished(() => server.close());
    const project = remoteProject(server, {}, ALLOWED);
    await project.worker();
    const id = await project.submit(`await pi.bash("echo once >> log"); ${UNTIL_GO} return 1`);
    await untilFinished(project, id, 1);
    const waiting = project.wait(id);
    await expect.poll(async () => (await server.temporal("workflow", "count")).code).toBe(0);
    await server.close();
    project.write({ go: "" });
    server = await startServer(where);
    expect((await waiting).value).toBe(1);
    expect(project.lines("log")).toEqual(["once"]);
  });
});

describeWithTemporal("a run in a checkout", (newProject) => {
  function withRepository(options) {
    const project = newProject({ "a.txt": "one\n", "b.txt": "b\n", ".gitignore": "build/\n" }, options);
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], project);
    for (const args of [
      ["init", "-q", "-b", "main"],
      ["add", "."],
      ["commit", "-qm", "first"],
    ])
      git(...args);
    const url = `file://${project.cwd}`;
    return Object.assign(project, {
      url,
      git,
      serve: () => project.worker(["--allow", "execute", "--workspace", url]),
    });
  }

  it("keeps its edits through a takeover, and gives them back as a patch", async () => {
    const project = withRepository();
    const first = await project.serve();
    const go = join(project.root, "go");
    const code = `await pi.edit("a.txt", "one", "two");
      await pi.bash("git mv b.txt c.txt && git -c user.name=t -c user.email=t@example.com commit -qm moved && mkdir build && touch build/x");
      ${PAUSE} while (!(await pi.bash('test -e "$1" && echo yes; true', { args: [π.go] }).catch(() => ({ output: "" }))).output.includes("yes")) await pause(200);
      await pi.write("new.txt", await pi.read("a.txt"));
      return (await pi.bash("git log --format=%s")).output`;
    const flags = ["--git", project.url, "--commit", "main", "--allow", "execute", "--payload", `go=${go}`];
    const id = (await project.cli(["run", ...flags, "-e", code])).stdout.trim();
    await untilFinished(project, id, 2);
    first.child.kill("SIGKILL");
    project.git("commit", "-q", "--allow-empty", "-m", "later");
    project.write({ "../go": "" });
    await project.serve();
    const report = await project.wait(id);
    expect(report).toMatchObject({
      value: expect.stringMatching(/^moved\nfirst\n?$/),
      text: expect.stringContaining("build/"),
    });
    expect(project.read("a.txt")).toBe("one\n");
    await expect((await project.fabric()).undo(id)).rejects.toThrow("checkout");
    const { stdout } = await project.cli(["runs", "patch", id], project.elsewhere());
    execFileSync("git", ["apply"], { cwd: project.cwd, input: stdout });
    expect(["a.txt", "b.txt", "c.txt", "new.txt"].map(project.read)).toEqual(["two\n", undefined, "b\n", "two\n"]);
  });

  it("is started by a program only with approval, and a bad commit fails with the cause", async () => {
    const project = withRepository();
    await project.serve();
    const code = `const { id } = await runs.start({ code: 'await pi.remove("b.txt")', workspace: { git: π.url, commit: π.commit } });
      const { patch, changedFiles, text } = await runs.wait(id); return { patch, changedFiles, text }`;
    const payloads = { url: project.url, commit: "main" };
    expect((await project.exec(code, { payloads })).error.code).toBe("denied");
    const fabric = await project.open({ allow: ["outside"] });
    expect((await fabric.exec({ code, payloads })).value).toMatchObject({
      changedFiles: ["b.txt"],
      patch: expect.stringContaining("deleted file"),
    });
    expect((await fabric.exec({ code, payloads: { ...payloads, commit: "nowhere" } })).value.text).toContain("nowhere");
  });
});
