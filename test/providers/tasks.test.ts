import { expect, it } from "vitest";
import { inProcessProject, program, reportResults } from "../support/agents.js";
import { isAlive, tempProject } from "../support/project.js";
import { hasSandbox } from "../support/sandbox.js";

const EVENTUALLY = { timeout: 20_000 };
const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done";
const shell = (files = {}, options = {}) => tempProject(files, { allow: ["execute"], ...options });
const start = (command, options = "") =>
  `const { taskId: id, pid } = (await pi.bash(${JSON.stringify(command)}, { background: true, ${options} })).details;\n`;

const SERVER = `const server = require("node:http").createServer((_, response) => response.end("hello"));
server.listen(0, "127.0.0.1", () => console.log("\\x1b[32mready\\x1b[0m on " + server.address().port));`;
const CLIENT = 'fetch("http://127.0.0.1:" + process.argv[2]).then((r) => r.text()).then(console.log)';

it.each(hasSandbox ? ["ask", "sandbox"] : ["ask"])(
  "serves later programs, and stops without a question, in the mode %s",
  async (execute) => {
    const asked = [];
    const approve = async ({ ref }) => asked.push(ref) && "once";
    const project = tempProject(
      { "server.cjs": SERVER, "client.cjs": CLIENT },
      { approve, config: { approvals: { execute } } },
    );
    const started = await project.exec(`${start("node server.cjs; true")} return id`);
    expect(started.text).toContain(`Running in the background: ${started.value}`);
    const { value, text } = await project.exec(`
    const [{ id }] = await tasks.list();
    const { lines } = await tasks.watch(id, "ready on", { timeoutMs: 20000 });
    const { output } = await pi.bash('node client.cjs "$1"', { args: [lines[0].split(" ")[2]] });
    const [first, second] = [await tasks.stop(id), await tasks.stop(id)];
    return [output, first.stopped, first.task.status, second.stopped];`);
    expect(value, text).toEqual(["hello\n", true, "killed", false]);
    expect(asked).toEqual(execute === "ask" ? ["pi.bash", "pi.bash"] : []);
    expect((await project.fabric()).takeResults()).toEqual([]);
  },
);

const WAIT =
  "const { task, output, timedOut } = await tasks.wait(id); return [task.status, task.exitCode, output, timedOut]";

it.each([
  ["echo a; echo b >&2", "", WAIT, ["exited", 0, "a\nb\n", false]],
  ["exit 3", "", WAIT, ["failed", 3, "", false]],
  ["(sleep 0.4; echo late) &", "", WAIT, ["exited", 0, "late\n", false]],
  ["sleep 60", "timeout: 0.1", WAIT, ["timed_out", null, "", false]],
  ["sleep 60", "", "return (await tasks.wait(id, { timeoutMs: 10 })).timedOut", true],
  ["sleep 60", "", 'return (await tasks.watch(id, "x", { timeoutMs: 10 })).reason', "timeout"],
  ["printf 'a\\nb\\n'; sleep 60", "", 'return (await tasks.watch(id, "b", { timeoutMs: 20000 })).output', "a\nb\n"],
  ["echo a", "", 'return (await tasks.watch(id, "x", { timeoutMs: 20000 })).reason', "finished"],
  ["printf 'a.b: '; sleep 60", "", 'return (await tasks.watch(id, "a.b", { timeoutMs: 20000 })).lines', ["a.b: "]],
  [
    "seq 100 199",
    "",
    `await tasks.wait(id); const first = await tasks.watch(id, "1");
    const rest = await tasks.watch(id, "1", { after: first.nextCursor });
    return [first.lines.length, first.more, rest.lines[0], rest.more]`,
    [64, true, "164", false],
  ],
  [
    "printf 'aé€😀b'",
    "",
    `const parts = [];
    for (let page = { next: 0, eof: false, text: "" }; !page.eof; parts.push(page.text))
      page = await tasks.read(id, { offset: page.next, max: 4, waitMs: 20000 });
    return [parts.filter(Boolean), (await tasks.read(id, { max: 4, encoding: "base64" })).text]`,
    [["aé", "€", "😀", "b"], "YcOp4g=="],
  ],
  [
    "yes | head -c 10000000; echo end",
    "",
    `const { task } = await tasks.wait(id); const page = await tasks.read(id, { offset: 8 * 2 ** 20 });
    return [(await pi.stat(task.logPath)).size, page.bytes, page.omittedBytes, page.text.slice(-4), page.eof]`,
    [8 * 2 ** 20, 32768, 10000004 - 8 * 2 ** 20 - 32768, "end\n", true],
  ],
  ["true", "", 'return tasks.get("t0").catch((error) => error.code)', "unknown_task"],
])("%s {%s}: case %#", async (command, options, code, expected) => {
  const { value, text } = await shell().exec(start(command, options) + code);
  expect(value, text).toEqual(expected);
});

it("delivers a task's end once, unless a program has seen it", async () => {
  const project = shell();
  const results = [];
  const onEvent = (event) => event.type === "task_result" && results.push(event.result.text);
  await project.exec(`${start("echo seen")} await tasks.wait(id)`, {}, { onEvent });
  const { value: id } = await project.exec(
    `${start(`${UNTIL_GO}; echo broke; exit 2`, 'description: "build"')} return id`,
    {},
    { onEvent },
  );
  project.write({ go: "" });
  await expect.poll(() => results, EVENTUALLY).toEqual([`Task ${id} (build) exited with code 2.\nbroke`]);
  expect((await project.fabric()).takeResults()).toEqual([]);
});

it("ends a task with its Fabric, and the CLI says so", async () => {
  const project = shell();
  const code = `${start("trap '' TERM; echo up; sleep 60")} await tasks.watch(id, "up", { timeoutMs: 20000 }); return pid`;
  const { stdout, stderr } = await project.cli(["run", "--allow", "execute", "-e", code]);
  expect(stderr).toContain("Stopping 1 background task");
  expect(isAlive(Number(stdout))).toBe(false);
});

it("shows a child only its own tasks, which end with it", async () => {
  const scripts = {};
  const project = await inProcessProject(scripts, { allow: ["agent", "execute"] });
  const { value: parents } = await project.exec(`${start("sleep 60")} return id`);
  const code = `${start("sleep 61")} const error = await tasks.stop("${parents}").catch((error) => error.code);
    return [error, ...(await tasks.list()).map(({ command }) => command)].join()`;
  scripts.go = [program(code), reportResults];
  const { text } = await project.agents.run({ task: "go", recursive: true, tools: ["bash", "fabric_exec"] });
  expect(JSON.parse(text)[0]).toMatch(/^unknown_task,sleep 61\n/);
  const fabric = await project.fabric();
  await expect.poll(() => fabric.runningTasks, EVENTUALLY).toBe(1);
  expect(await fabric.call("tasks.get", { id: parents })).toMatchObject({ task: { status: "running" } });
  expect(fabric.takeResults()).toEqual([]);
});

it("guards a later run that has read a task's output as it guards the command's result", async () => {
  const project = tempProject({}, { approve: async () => "once" });
  const { value: id } = await project.exec(`${start("echo private")} return id`);
  const { runId } = await project.exec(`return tasks.wait("${id}")`);
  const other = await project.open({ approve: undefined });
  await expect(other.call("tasks.get", { id })).rejects.toMatchObject({ code: "unknown_task" });
  await expect(other.call("runs.get", { id: runId })).rejects.toMatchObject({ code: "denied" });
});

it("refuses a write over what a task has changed since the read", async () => {
  const project = shell({ "out.txt": "old" });
  const { error } = await project.exec(`${start(`${UNTIL_GO}; echo rebuilt > out.txt`)}
    const text = await pi.read("out.txt"); await pi.write("go", ""); await tasks.wait(id);
    await pi.write("out.txt", text + "!")`);
  expect(error.code).toBe("stale_read");
});

const FAILS_ONCE = 'await pi.bash("echo x >> later"); await pi.read("fixed"); return (await tasks.get(id)).task.status';
const STARTED = 'await tasks.watch(id, "up", { timeoutMs: 20000 });';

it.each([
  ["lives", "sleep 60", "same", { value: "running" }, 1],
  ["lives in another Fabric", "sleep 60", "other", { error: { code: "indeterminate" } }, 1],
  ["died with its Fabric", "sleep 60", "closed", { value: "running" }, 2],
  ["has exited", "true", "closed", { value: "exited" }, 1],
])("resumes a run whose task %s", async (_, rest, where, expected, starts) => {
  const project = shell();
  const wait = rest === "true" ? "await tasks.wait(id);" : STARTED;
  const { runId } = await project.exec(start(`echo x >> starts; echo up; ${rest}`) + wait + FAILS_ONCE);
  project.write({ fixed: "" });
  if (where === "closed") await (await project.fabric()).close();
  const fabric = await (where === "same" ? project.fabric() : project.open());
  expect(await fabric.exec({ resume: runId })).toMatchObject(expected);
  expect([project.read("starts"), project.read("later")]).toEqual(["x\n".repeat(starts), "x\n"]);
});

it("starts a failed task again on resume, and reads afresh what it has written", async () => {
  const project = shell();
  const { runId } = await project.exec(`${start("cat source > built")} const { task } = await tasks.wait(id);
    const built = await pi.read("built"); if (task.status === "failed") throw new Error("no"); return built`);
  project.write({ source: "new" });
  expect((await (await project.fabric()).exec({ resume: runId })).value).toBe("new");
});
