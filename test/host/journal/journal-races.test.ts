import { join } from "node:path";
import Database from "libsql";
import { describe, expect, it } from "vitest";
import { bank } from "../../support/bank.js";
import { embedded } from "../../support/embedded.js";
import { tempProject } from "../../support/project.js";

describe("an effect that a read made is not repeated", () => {
  function relaying(result) {
    const paid = [];
    const action = (risk, run) => ({ description: "For tests.", risk, input: { type: "object" }, run });
    const actions = {
      pay: action("write", () => paid.push(1)),
      relay: action("read", (_, { call }) => call("host.pay").then(() => result)),
    };
    return { paid, project: tempProject({}, { providers: [{ name: "host", description: "For tests.", actions }] }) };
  }

  it("if the process was killed before the read ended", async () => {
    const { paid, project } = relaying(1);
    await embedded(
      project,
      `const relay = action("read", (_, { call }) => call("host.pay").then(() => process.kill(process.pid, "SIGKILL")));
      await (await open({ relay, pay: action("write", () => 1) })).exec({ code: "return host.relay({})" });`,
    ).done;
    const fabric = await project.fabric();
    const [{ id, status }] = await fabric.runs.list();
    expect([status, (await fabric.exec({ resume: id })).value, paid]).toEqual(["interrupted", 1, []]);
  });

  it("if the read's own result is large", async () => {
    const { paid, project } = relaying("x".repeat(1e6));
    const { runId } = await project.exec("await host.relay({}); throw 1");
    const { value } = await project.exec("return (await host.relay({})).length", { resume: runId });
    expect([value, paid]).toEqual([1e6, [1]]);
  });
});

it.each([
  ["at once", ""],
  ["in mid-write", "fabric.runs.list(); for (let n = 0; n < 3; n++) await new Promise(setImmediate);"],
])("a run that only read is whole in the journal of a process that exits %s", async (_, before) => {
  const project = tempProject();
  const code = "await Promise.all(Array.from({ length: 20_000 }, () => host.look({}))); return Array(50_000).fill(1)";
  await embedded(
    project,
    `const fabric = await open({ look: action("read", () => 1) });
    await fabric.exec({ code: ${JSON.stringify(code)} }); ${before} process.exit();`,
  ).done;
  const { runs } = await project.fabric();
  const { status, calls, value } = await runs.get((await runs.list())[0].id);
  expect([status, calls.length, value?.length]).toEqual(["completed", 20_000, 50_000]);
});

it("a change that is announced after its call was cancelled is refused", async () => {
  const [cancel, answers] = [new AbortController(), []];
  const run = async (_, { beforeChange, cwd }) => {
    cancel.abort();
    const change = { path: join(cwd, "a"), after: Buffer.from("new") };
    answers.push(await beforeChange(change, 1).catch(({ code }) => code));
  };
  const late = { description: "For tests.", risk: "write", undoable: true, input: { type: "object" }, run };
  const project = tempProject({}, { providers: [{ name: "host", description: "For tests.", actions: { late } }] });
  await project.exec("await host.late({})", {}, { signal: cancel.signal });
  expect(answers).toEqual(["cancelled"]);
});

describe("pruning by another process", () => {
  /** The first of its transactions. */
  function beginToPrune(project, id) {
    const database = new Database(join(project.home, "journal.db"));
    database.exec(
      `PRAGMA busy_timeout = 5000; DELETE FROM runs WHERE id = '${id}'; DELETE FROM contents WHERE run = '${id}'`,
    );
    database.close();
  }

  it("stops a resume that has read the run and not yet claimed it", async () => {
    const { provider, paid } = bank();
    const project = tempProject({}, { providers: [provider] });
    const { runId } = await project.exec('await bank.pay("ann"); throw 1');
    const actions = async () => beginToPrune(project, runId) ?? {};
    (await project.fabric()).register({ name: "slow", description: "For tests.", actions });
    const { error } = await project.exec('await bank.pay("ann"); await bank.pay("bob"); slow', { resume: runId });
    expect([error?.code, paid]).toEqual(["resume_failed", ["ann"]]);
  });

  it("never makes an undo put back a part of a file", async () => {
    const names = Array.from({ length: 40 }, (_, n) => `f${n}`);
    const project = tempProject(Object.fromEntries(names.map((name) => [name, "old"])));
    const { runId } = await project.exec(`for (const name of ${JSON.stringify(names)}) await pi.write(name, "new")`);
    const undoing = (await project.fabric()).undo(runId).catch((error) => error.message);
    while (!names.some((name) => project.read(name) === "old")) await new Promise(setImmediate);
    beginToPrune(project, runId);
    expect(await undoing).toContain("partly undone");
    expect(new Set(Object.values(project.files()))).toEqual(new Set(["old", "new"]));
  });

  it("leaves a run that is partly undone", async () => {
    const project = tempProject({ a: "old" });
    const { runId } = await project.exec('await pi.write("a", "new")');
    const database = new Database(join(project.home, "journal.db"));
    database.exec("PRAGMA busy_timeout = 5000; UPDATE runs SET undone = 1, started = 1, ended = 1");
    database.close();
    await project.cli(["run", "-e", "return 1"]);
    await (await project.fabric()).undo(runId);
    expect(project.read("a")).toBe("old");
  });
});
