import { join } from "node:path";
import Database from "libsql";
import { expect, it } from "vitest";
import { PATIENT } from "../../support/bank.js";
import { tempProject, writeFiles } from "../../support/project.js";

const MiB = 2 ** 20;
const SMALL = { journal: { maxBytes: MiB } };

function query(project, sql) {
  const database = new Database(join(project.home, "journal.db"));
  database.exec("PRAGMA busy_timeout = 5000");
  const statement = database.prepare(sql);
  const result = statement.reader ? statement.pluck().all() : statement.run();
  database.close();
  return result;
}

/** Overfills the journal from another workspace, and waits for the pruning. */
async function overfill(project) {
  const other = await project.open({ cwd: tempProject().cwd, config: SMALL });
  for (let round = 0; round < 4; round++)
    await other.call("pi.write", { path: "big", content: `${round}`.repeat(MiB) });
  await other.close();
}

async function expectPruned(project, id, reason) {
  const fabric = await project.fabric();
  const message = expect.stringMatching(new RegExp(`Run ${id} was pruned .*${reason}`));
  for (const asking of [() => fabric.undo(id), () => fabric.runs.show(id), () => fabric.runs.get(id)])
    await expect(asking()).rejects.toMatchObject({ code: "unknown_run", message });
  expect((await fabric.exec({ resume: id })).error).toMatchObject({ message });
}

it("size keeps each workspace's latest undo with its chain, and the runs that it removes say so", async () => {
  const project = tempProject({ a: "0", b: "0" });
  const earlier = await project.exec('await pi.write("a", "1")');
  const failed = await project.exec('await pi.write("a", "2"); throw 1');
  await project.exec('await pi.write("a", "2"); await pi.write("b", "2")', { resume: failed.runId });
  await project.exec('await pi.write("c", "")');
  const fabric = await project.fabric();
  await fabric.undo();
  await overfill(project);
  await fabric.undo();
  expect(project.files()).toEqual({ a: "1", b: "0" });
  await expectPruned(project, earlier.runId, "size");
  await expect(fabric.undo()).rejects.toThrow(new RegExp(`${earlier.runId}.* was pruned .*size`));
});

it("size keeps the run that a running program would undo", async () => {
  const project = tempProject({ a: "old" });
  await project.exec('await pi.write("a", "new")');
  const running = project.exec(`await pi.write("b", "");
    while (!(await pi.exists("go"))) await new Promise((resolve) => setTimeout(resolve, 20));
    await runs.undo()`);
  await expect.poll(() => project.read("b"), PATIENT).toBe("");
  await overfill(project);
  project.write({ go: "" });
  expect([(await running).error, project.read("a")]).toEqual([undefined, "old"]);
});

it("undo does not step over a pruned run, even after many more were pruned", async () => {
  const project = tempProject({ a: "old", b: "old" }, { config: SMALL });
  const older = await project.exec('await pi.write("a", "new")');
  const { runId } = await project.exec('await pi.write("b", "new")');
  const busy = await project.open();
  for (let count = 0; count < 400; count++) await busy.call("pi.read", { path: "a" });
  await busy.close();
  query(project, `UPDATE runs SET started = 1, ended = iif(id = '${older.runId}', ended, 1)`);
  const pruning = await project.open();
  await pruning.runs.list();
  await pruning.close();

  expect(query(project, "SELECT count(*) FROM tombstones")[0]).toBeLessThan(300);
  await expectPruned(project, runId, "age");
  const { code, stderr } = await project.cli(["undo"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(`${runId}.* was pruned .*age.*${older.runId}`)]);
  expect(project.files()).toEqual({ a: "new", b: "new" });
  await (await project.fabric()).undo(older.runId);
  expect(project.files()).toEqual({ a: "old", b: "new" });
});

it("the CLI ends while pruning is held up, and the journal is pruned afterwards", async () => {
  const project = tempProject();
  const fabric = await project.fabric();
  for (let round = 0; round < 8; round++) await fabric.call("pi.write", { path: "a", content: `${round}`.repeat(MiB) });
  await fabric.close();
  writeFiles(project.home, { "config.json": JSON.stringify(SMALL) });
  const database = new Database(join(project.home, "journal.db"));
  database.exec("BEGIN IMMEDIATE");
  expect(await project.cli(["runs"])).toMatchObject({ code: 0, stderr: "" });
  database.exec("ROLLBACK");
  const pages = () => database.prepare("PRAGMA page_count").all()[0].page_count;
  await expect.poll(pages, PATIENT).toBeLessThan((3 * MiB) / 4096);
  database.close();
  expect(query(project, "SELECT count(*) FROM runs")).toEqual([1]);
});
