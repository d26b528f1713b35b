import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { peerProject, rejection } from "../../support/peers.js";
import { isAlive, writeFiles } from "../../support/project.js";
import { openView, PATIENCE } from "../../support/view.js";

const tasksOf = async (view) => (await view.get("now")).tasks;
const starting = (command) =>
  `return (await pi.bash({ command: ${JSON.stringify(command)}, background: true })).details`;
const taskFiles = (project) => readdirSync(join(project.home, "locks")).filter((name) => name.includes("task"));

function taskProject(files = {}) {
  const project = peerProject(files);
  writeFiles(project.home, { "config.json": JSON.stringify({ approvals: { execute: "allow" } }) });
  return project;
}

it("lists another process's task with its latest output, and stops it", async () => {
  const project = taskProject();
  const view = await openView(project);
  const { fabric } = await project.join("owner");
  const command = String.raw`printf '\033[31mone\033[0m\n'; until [ -e go ]; do sleep 0.05; done; echo two; sleep 600`;
  const { runId, value } = await fabric.exec({ code: starting(command) });
  const { taskId: id, pid } = value;
  await expect.poll(() => tasksOf(view), PATIENCE).toMatchObject([{ id, runId, command, output: "one" }]);
  project.write({ go: "" });
  await expect.poll(() => tasksOf(view), PATIENCE).toMatchObject([{ output: "one\ntwo" }]);

  expect(await view.post(`tasks/${id}/stop`)).toEqual({ message: `Task ${id} has been stopped.` });
  expect(await tasksOf(view)).toEqual([]);
  await expect.poll(() => isAlive(pid), PATIENCE).toBe(false);
  await expect.poll(() => fabric.takeResults()[0]?.text, PATIENCE).toMatch(/ was stopped\.\none\ntwo$/);
  expect(taskFiles(project)).toEqual([]);
  await expect(view.post(`tasks/${id}/stop`)).rejects.toMatchObject(rejection("unknown_task", id));
});

it("shows the last lines of a task that has filled its log file", async () => {
  const project = taskProject();
  const view = await openView(project);
  await project.exec(starting("seq 2000000; sleep 600"));
  const last = Array.from({ length: 40 }, (_, index) => 1_999_961 + index).join("\n");
  await expect.poll(() => tasksOf(view), PATIENCE).toMatchObject([{ output: last }]);
});

it("has the tasks of the project's other folders, and neither shows nor stops those of another project", async () => {
  const project = taskProject({ "sub/a": "" });
  execFileSync("git", ["init", "-q"], { cwd: project.cwd, env: project.env });
  mkdirSync(join(project.root, "other"));
  const view = await openView(project);
  const startIn = async (cwd) => (await (await project.open({ cwd })).exec({ code: starting("sleep 600") })).value;
  const foreign = await startIn(join(project.root, "other"));
  const own = await startIn(project.path("sub"));
  await expect.poll(() => tasksOf(view), PATIENCE).toMatchObject([{ id: own.taskId }]);
  await expect(view.post(`tasks/${foreign.taskId}/stop`)).rejects.toMatchObject({ code: "unknown_task" });
  expect(isAlive(foreign.pid)).toBe(true);
});

it("drops a task whose process has died, and skips a damaged record", async () => {
  const project = taskProject();
  const view = await openView(project);
  const owner = await project.joinApart("owner", starting("sleep 600"));
  await expect.poll(() => tasksOf(view), PATIENCE).toHaveLength(1);
  const name = taskFiles(project).find((one) => one.endsWith("task-v1"));
  writeFileSync(join(project.home, "locks", name.replace(/\.\w+\./, ".broken.")), '{"info":');
  expect(await view.get("now")).toMatchObject({ tasks: [{ command: "sleep 600" }], problems: [] });
  await owner.kill();
  expect(await tasksOf(view)).toEqual([]);
});
