import { spawnSync } from "node:child_process";
import { chmodSync, lstatSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, it } from "vitest";
import { bank, PATIENT } from "../../support/bank.js";
import { tempProject } from "../../support/project.js";

const undo = async (project, id) => (await project.fabric()).undo(id);

it("restores bytes and modes, and removes the files and folders that the run made", async () => {
  const bytes = Buffer.concat([Buffer.from("\ufeffa\r\n\0"), Buffer.alloc(2_500_000, 0xfe)]);
  const project = tempProject(
    { binary: bytes, script: "one", empty: "", target: "old", "kept/x": "" },
    { allow: ["execute"] },
  );
  chmodSync(project.path("script"), 0o751);
  symlinkSync("target", project.path("link"));
  const before = readdirSync(project.cwd, { recursive: true });
  const { runId } = await project.exec(`
    for (const path of ["binary", "empty", "link", "kept/new", "a/b/c", "a/d/e", "a/f"]) await pi.write(path, "new");
    await pi.edit("script", "one", "two");
    await pi.bash("printf three > script");
    await pi.edit("script", "three", "four");
    throw new Error("late")`);
  const report = await undo(project, runId);
  expect([report.restored.length, report.removed.length, report.irreversible]).toEqual([
    4,
    4,
    ["pi.bash printf three > script"],
  ]);
  expect(readdirSync(project.cwd, { recursive: true })).toEqual(before);
  expect(readFileSync(project.path("binary")).equals(bytes)).toBe(true);
  expect(project.files()).toMatchObject({ script: "one", empty: "", target: "old" });
  expect([statSync(project.path("script")).mode & 0o777, lstatSync(project.path("link")).isSymbolicLink()]).toEqual([
    0o751,
    true,
  ]);
  await expect(undo(project, runId)).rejects.toThrow("undone already");
});

it("is done once when it is asked for twice at once", async () => {
  const project = tempProject({ a: "old" });
  const { runId } = await project.exec('await pi.write("a", "new"); await pi.write("b", "new")');
  const [first, second] = await Promise.allSettled([undo(project, runId), undo(project, runId)]);
  expect([first.status, second.reason?.message]).toEqual(["fulfilled", expect.stringContaining("undone already")]);
  expect(project.files()).toEqual({ a: "old" });
});

it.each([
  ["edited", (project) => project.write({ b: "NEW" })],
  ["removed", (project) => rmSync(project.path("b"))],
  [
    "replaced by a link",
    (project) => {
      rmSync(project.path("b"));
      symlinkSync("a", project.path("b"));
    },
  ],
])("changes nothing if a file was %s since", async (_, change) => {
  const project = tempProject({ a: "old", b: "old" });
  const { runId } = await project.exec('for (const path of ["a", "b", "c"]) await pi.write(path, "new")');
  change(project);
  const before = project.files();
  await expect(undo(project, runId)).rejects.toThrow(`${project.path("b")} changed since`);
  expect(project.files()).toEqual(before);
});

it("waits for no running run, and loses no edit that was made between two of its changes", async () => {
  const { provider, gate } = bank();
  const project = tempProject({ a: "1" }, { providers: [provider] });
  const running = project.exec('await pi.edit("a", "1", "2"); await bank.wait("user"); await pi.edit("a", "2", "3")');
  await expect.poll(() => gate("user").entered, PATIENT).toBe(1);
  await expect(undo(project)).rejects.toThrow("still running");
  project.write({ a: "2 mine" });
  gate("user").open();
  await running;
  await expect(undo(project)).rejects.toThrow("changed since");
});

it("by default steps back through the runs that changed a file", async () => {
  const project = tempProject({ a: "0" });
  for (const code of ['pi.write("a", "1")', 'pi.write("a", "2")', 'pi.edit("a", "absent", "")', 'pi.read("a")'])
    await project.exec(`await ${code}`);
  for (const content of ["1", "0"]) {
    expect(await project.cli(["undo"])).toMatchObject({ code: 0, stdout: expect.stringContaining("restored a") });
    expect(project.read("a")).toBe(content);
  }
  expect(await project.cli(["undo"])).toMatchObject({ code: 1, stderr: expect.stringContaining("No run") });
});

async function resumedPair() {
  const project = tempProject({ a: "0", b: "0" });
  const start = 'await pi.write("a", "1"); await pi.write("b", "1");';
  const first = await project.exec(`${start} throw 1`);
  const second = await project.exec(`${start} await pi.write("b", "2"); await pi.write("c", "2")`, {
    resume: first.runId,
  });
  return { project, first: first.runId, second: second.runId };
}

it.each(["first", "second"])("of the %s run of a resumed chain takes back both", async (which) => {
  const { project, ...ids } = await resumedPair();
  const { first, second } = ids;
  expect(await undo(project, ids[which])).toMatchObject({ id: ids[which], runs: [first, second] });
  expect(project.files()).toEqual({ a: "0", b: "0" });
  for (const resume of [first, second]) expect((await project.exec("", { resume })).text).toContain("was undone");
});

it("as runs.undo without an id, takes the last other run that changed a file", async () => {
  const project = tempProject({ a: "0" });
  expect((await project.exec("await runs.undo()")).text).toContain("No other run");
  const { runId: id } = await project.exec('await pi.write("a", "1"); await pi.write("d/b", "1")');
  const { value } = await project.exec('await pi.write("own", ""); return runs.undo()');
  expect(value).toMatchObject({ id, restored: ["a"], removed: ["d/b"] });
  const { text } = await project.exec('await pi.move("own", "moved"); await runs.undo()');
  expect(text).toMatch(/this program has itself changed .*own since/);
  expect(project.files()).toEqual({ a: "0", moved: "" });
});

it("as runs.undo without an id, is authorized by the files of that run", async () => {
  const project = tempProject();
  await (await project.open({ allow: ["outside"] })).exec({ code: 'await pi.write("../out", "")' });
  expect((await project.exec("await runs.undo()")).error.code).toBe("denied");
});

it("as runs.undo, is a write of those files", async () => {
  const { project, second: id } = await resumedPair();
  const asked = [];
  const approve = ({ resources }) => (asked.push(resources) > 1 ? "once" : "deny");
  const fabric = await project.open({ config: { approvals: { write: "ask" } }, approve });
  await expect(fabric.call("runs.undo", { id })).rejects.toMatchObject({ code: "denied" });
  expect(asked).toEqual([[`run:${id}`, ...["a", "b", "c"].map((name) => `fs:${project.path(name)}`)]]);
  await fabric.call("runs.undo", { id });
  expect(project.files()).toEqual({ a: "0", b: "0" });
});

it("can be finished after it was itself killed", async () => {
  const project = tempProject({ a: "old", b: "old" });
  const { runId } = await project.exec('await pi.write("a", "new"); await pi.write("b", "new")');
  const { tempFilePath } = await import("../../../platform/fs/replace-file.js");
  const journal = new Database(join(project.home, "journal.db"));
  journal.exec("UPDATE runs SET undone = 1");
  journal.close();
  project.write({ a: "old", [tempFilePath("b", spawnSync("true").pid)]: "ol" });
  await undo(project, runId);
  expect(project.files()).toEqual({ a: "old", b: "old" });
});

it("knows a file's last content from the part that changed", async () => {
  const old = Array.from({ length: 200_000 }, (_, i) => `line ${i}\n`).join("");
  const project = tempProject({ f: old });
  const { runId } = await project.exec(`
    for (const line of [0, 100_000, 199_999]) await pi.edit("f", "line " + line + "\\n", "new\\n");
    await pi.write("f", (await pi.read("f", { full: true })).slice(0, -4))`);
  const last = project.read("f");
  for (const at of [0, 1_000_000, last.length - 1]) {
    project.write({ f: `${last.slice(0, at)}!${last.slice(at + 1)}` });
    await expect(undo(project, runId)).rejects.toThrow("changed since");
  }
  project.write({ f: last });
  const { diff } = await (await project.fabric()).runs.show(runId);
  expect(diff.match(/^[-+]\w.*/gm)).toEqual(["-line 0", "+new", "-line 100000", "+new", "-line 199999"]);
  await undo(project, runId);
  expect(project.read("f") === old).toBe(true);
});
