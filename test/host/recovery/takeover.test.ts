import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { expect, it, vi } from "vitest";
import { bank, PATIENT } from "../../support/bank.js";
import { ROOT, start, tempProject } from "../../support/project.js";

const ID = "takenover0001";
const WORKER = `
  const { createFabric } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
  const fabric = await createFabric({ allow: ["execute"] });
  await fabric.exec({}, { takeover: { runId: "${ID}", spentMs: 0, onLaunch: () => console.log("launched") } });
  await fabric.close();`;

function withJournal(project, work) {
  const db = new Database(join(project.home, "journal.db"));
  try {
    return work(db);
  } finally {
    db.close();
  }
}

/** A project whose journal has only the row and the start entry of a run. */
async function submitted(code, { kernel = undefined, files = {}, ...options } = {}) {
  const { provider, paid, gate } = bank();
  const project = tempProject(files, { providers: [provider], allow: ["execute"], ...options });
  const first = await project.open();
  await first.exec({ code: "return 1" });
  await first.close();
  withJournal(project, (db) => {
    const row =
      "INSERT INTO runs (id, workspace, started, status, owner, brief) VALUES (?, ?, ?, 'running', '', '\"\"')";
    db.prepare(row).run(ID, project.cwd, Date.now());
    const body = JSON.stringify({ code, kernel, payloads: {}, background: true, seed: [1, 2, 3, 4, 5, 6, 7, 8] });
    db.prepare("INSERT INTO entries (run, kind, body) VALUES (?, 'start', ?)").run(ID, body);
  });
  async function attempt({ spentMs = 0, input = {}, ...more } = {}) {
    const fabric = await project.open(more);
    let onLaunch: (control: unknown) => void;
    const launched = new Promise((resolve) => (onLaunch = resolve));
    const outcome = fabric.exec(input, { takeover: { runId: ID, spentMs, onLaunch } }).finally(() => fabric.close());
    const control = await Promise.race([launched, outcome]);
    const abandon = () => control.abandon().then(() => outcome);
    /** Abandons the run once it is idle in a way that `isWanted` accepts. */
    async function suspend(isWanted = (idle) => idle.reads[0]?.ref === "bank.wait") {
      const idle = await vi.waitUntil(() => [control.idle()].find((state) => state && isWanted(state)), PATIENT);
      await abandon();
      return idle;
    }
    return { outcome, control, abandon, suspend };
  }
  const finish = async (more) => (await attempt(more)).outcome;
  const worker = () =>
    start(process.execPath, ["--input-type=module", "-e", WORKER], { cwd: project.cwd, env: project.env });
  const entryCount = () => withJournal(project, (db) => db.prepare("SELECT count(*) AS n FROM entries").get().n);
  return { project, paid, gate, attempt, finish, worker, entryCount };
}

it("gives finished calls their results and whole errors, and writes nothing for an attempt that only replays", async () => {
  const { project, paid, gate, attempt, finish, entryCount } = await submitted(`
    const failed = await pi.bash("echo x >> log; seq 2000; exit 3").catch((error) => [error.exitCode, error.output]);
    const invalid = await tools.call("bank.pay", {}).catch((error) => error.code);
    const absent = await pi.read("later").catch((error) => error.code);
    await workflow.phase("Paying");
    await bank.pay("ann");
    await bank.wait("a");
    await bank.pay("ann");
    return { failed, invalid, absent };`);
  const { reads } = await (await attempt()).suspend();
  const count = entryCount();
  project.write({ later: "here" });
  for (let round = 0; round < 3; round++) expect((await (await attempt()).suspend()).reads).toEqual(reads);
  expect(entryCount()).toBe(count);
  gate("a").open();
  const { value, text, runId } = await finish();
  const lines = Array.from({ length: 2000 }, (_, at) => at + 1).join("\n");
  expect(value).toEqual({
    failed: [3, expect.stringContaining(lines)],
    invalid: "invalid_arguments",
    absent: "ENOENT",
  });
  expect([runId, paid, project.read("log")]).toEqual([ID, ["ann", "ann"], "x\n"]);
  expect(text).not.toContain("Resumed");
  const fabric = await project.fabric();
  const { calls, status } = await fabric.runs.get(ID);
  expect([status, calls.map(({ outcome }) => outcome[0]).join("")]).toEqual(["completed", "fffssss"]);
  expect(calls.map(({ startMs }) => startMs)).toEqual(calls.map(({ startMs }) => startMs).sort((a, b) => a - b));
  expect((await finish()).error.message).toContain("has ended");
  await fabric.exec({ code: 'await bank.pay("ann"); await bank.pay("ann")', resume: ID });
  expect(paid).toHaveLength(2);
});

it("suspends while it asks, and asks nobody again about what was denied", async () => {
  const asked = [];
  const config = { approvals: { write: "ask" } };
  const approver = (answer) => ({ config, approve: (request) => asked.push(request) && answer() });
  const { paid, attempt, finish } = await submitted(`
    const code = await bank.pay("ann").catch((error) => error.code);
    return [code, await Promise.all([bank.pay("bob"), bank.pay("bob")])];`);
  const first = await attempt(approver(() => (asked.length === 1 ? "deny" : new Promise(() => {}))));
  expect(await first.suspend(() => asked.length === 2)).toMatchObject({ isAsking: true, reads: [] });
  const { value } = await finish(approver(() => "once"));
  expect([value, paid, asked.length]).toEqual([["denied", [1, 2]], ["bob", "bob"], 4]);
});

it("rejects a cut-off effect as indeterminate in each later attempt", async () => {
  const { paid, gate, attempt, finish } = await submitted(
    'const code = await bank.slowPay("ann").catch((error) => error.code); await bank.wait("a"); return code',
  );
  const first = await attempt();
  await expect.poll(() => paid, PATIENT).toEqual(["ann"]);
  expect(first.control.idle()).toBeUndefined();
  await first.abandon();
  await (await attempt()).suspend();
  gate("a").open();
  expect([(await finish()).value, paid]).toEqual(["indeterminate", ["ann"]]);
});

it("keeps a pending timer's due time and the deadline time that is spent", async () => {
  const { attempt, finish } = await submitted("await new Promise((resolve) => setTimeout(resolve, 600_000))");
  const isSleeping = (idle) => idle.timerDueAt;
  const { timerDueAt } = await (await attempt()).suspend(isSleeping);
  const second = await attempt({ spentMs: 5000 });
  expect((await second.suspend(isSleeping)).timerDueAt).toBe(timerDueAt);
  expect(second.control.spentMs).toBeGreaterThan(5000);
  expect((await finish({ spentMs: 500_000, input: { timeoutMs: 500_001 } })).status).toBe("timed_out");
});

it("starts no effect that it has not recorded when it is abandoned amid many", async () => {
  const { paid, attempt, finish } = await submitted(`
    const names = Array.from({ length: 2000 }, (_, at) => "n" + at);
    return Promise.all(names.map((name) => bank.pay(name).then(() => name, () => [])));`);
  const first = await attempt();
  await vi.waitUntil(() => paid.length > 0, { ...PATIENT, interval: 1 });
  await first.abandon();
  const { value } = await finish();
  expect(new Set(paid).size).toBe(paid.length);
  expect(paid).toEqual(expect.arrayContaining(value.flat()));
  expect(value.flat().length).toBeGreaterThan(1900);
});

it("counts the timeout of runs.wait from its first start", async () => {
  const { project, attempt, finish } = await submitted(
    'const id = await pi.read("id"); return (await runs.wait({ id, timeoutMs: 600_000 })).status',
  );
  project.write({ id: (await project.exec('await bank.wait("never")', { background: true })).runId });
  await (await attempt()).suspend(({ reads }) => reads[0]?.ref === "runs.wait");
  withJournal(project, (db) => db.prepare("UPDATE runs SET started = started - 600000 WHERE id = ?").run(ID));
  expect((await finish()).value).toBe("running");
});

it("takes its claims again, since they ended with the earlier attempt", async () => {
  const { gate, attempt, finish } = await submitted(
    'await mesh.claim("mine"); await bank.wait("a"); return (await mesh.claims()).map(({ path }) => path)',
  );
  await (await attempt()).suspend();
  gate("a").open();
  expect((await finish()).value).toEqual(["mine"]);
});

it("ends a run that the check refuses", async () => {
  const { project, finish } = await submitted("return (");
  expect((await finish()).status).toBe("rejected");
  expect((await (await project.fabric()).runs.get(ID)).status).toBe("rejected");
});

it("does not hang if the program takes another path", async () => {
  const { project, gate, attempt, finish } = await submitted(
    'await bank.pay("ann"); await bank.pay("bob"); await bank.wait("a")',
  );
  await (await attempt()).suspend();
  const code = 'const late = bank.wait("b"); await bank.pay("cy"); await bank.pay("ann"); return late';
  withJournal(project, (db) =>
    db.prepare("UPDATE entries SET body = json_set(body, '$.code', ?) WHERE run = ? AND kind = 'start'").run(code, ID),
  );
  gate("b").open("open");
  expect((await finish()).value).toBe("open");
});

const STEPS = 60;
/** Each step's file is named after what the program had seen by then, so another path would leave other files. */
const POOLS = {
  typescript: `
    const done: string[] = [];
    let next = 0;
    await Promise.all([0, 1, 2, 3].map(async (worker) => {
      while (next < ${STEPS}) {
        const step = next++;
        const nap = new Promise((resolve) => setTimeout(resolve, Math.random() * 4, "timer"));
        const first = await Promise.race([nap, pi.read("seed").then(() => "read")]);
        await new Promise((resolve) => setTimeout(resolve, Math.random() * 60));
        const name = [step, worker, first, done.length, Math.random(), Date.now()].join("-");
        await pi.write("out/" + name, "made");
        await pi.edit("out/" + name, "made", "made+");
        done.push(name);
      }
    }));
    return done;`,
  python: `
import asyncio, random, time
done, steps = [], iter(range(${STEPS}))
async def work(worker):
    for step in steps:
        await pi.read("seed")
        await asyncio.sleep(random.random() * 0.06)
        name = f"{step}-{worker}-{len(done)}-{random.random()}-{time.time()}"
        await pi.write("out/" + name, "made")
        await pi.edit("out/" + name, "made", "made+")
        done.append(name)
await asyncio.gather(*[work(worker) for worker in range(4)])
return done`,
};

it.each([
  ["typescript", "abandon"],
  ["typescript", "kill"],
  ["python", "abandon"],
])("a concurrent %s program keeps its path across each %s", { timeout: 180_000 }, async (kernel, how) => {
  const files = { seed: "s" };
  const { project, attempt, worker } = await submitted(POOLS[kernel], { kernel, files });
  const fabric = await project.fabric();
  const madeCount = () => Object.keys(project.files()).length;
  let attempts = 0;
  for (let isOver = false; !isOver; attempts++) {
    const [before, current] = [madeCount(), how === "kill" ? worker() : await attempt()];
    let hasEnded = false;
    void (current.done ?? current.outcome).then(() => (hasEnded = true));
    const hasGoneOn = () => hasEnded || madeCount() > before;
    await expect.poll(hasGoneOn, { ...PATIENT, interval: 2 }).toBe(true);
    await sleep(Math.random() * 60);
    current.child?.kill("SIGKILL");
    await (current.done ?? current.abandon());
    isOver = !["running", "interrupted"].includes((await fabric.runs.get(ID)).status);
  }
  const { value, status, error } = await fabric.runs.wait(ID);
  expect([status, error, attempts > 3]).toEqual(["completed", undefined, true]);
  // As in a run that nothing interrupts, each step is made once, and the result names exactly what was made.
  expect(value.map((name) => Number.parseInt(name, 10)).sort((a, b) => a - b)).toEqual([...Array(STEPS).keys()]);
  expect(project.files()).toEqual({ ...files, ...Object.fromEntries(value.map((name) => [`out/${name}`, "made+"])) });
  await fabric.undo(ID);
  expect(project.files()).toEqual(files);
});

it("undoes the commands of several attempts, and names those that a kill left uncompared", async () => {
  const { project, worker, attempt, finish } = await submitted(`
    await pi.bash("echo 1 > first");
    await new Promise((resolve) => setTimeout(resolve, 1500));
    await pi.bash("echo 2 > second; sleep 600").catch(() => {});
    await pi.bash("echo 3 > third");`);
  execFileSync("git", ["init", "-q"], { cwd: project.cwd });
  await (await attempt()).suspend((idle) => idle.timerDueAt);
  const { child, done } = worker();
  await expect.poll(() => project.read("second"), PATIENT).toBe("2\n");
  child.kill("SIGKILL");
  await done;
  // The next machine does not have the snapshot.
  rmSync(join(project.home, "snapshots"), { recursive: true });
  expect((await finish()).status).toBe("completed");
  const { removed, uncovered } = await (await project.fabric()).undo(ID);
  expect(removed.sort()).toEqual([project.path("first"), project.path("third")]);
  expect(uncovered).toEqual([expect.stringMatching(/interrupted: pi.bash echo 2 > second; sleep 600$/)]);
});

it("repeats 20,000 effects that each read the clock", { timeout: 180_000 }, async () => {
  const { paid, gate, attempt, finish } = await submitted(`
    for (let step = 0; step < 20_000; step++) await bank.pay(step + "-" + Date.now());
    await bank.wait("a");`);
  const first = await attempt();
  await expect.poll(() => gate("a").entered, { timeout: 120_000 }).toBe(1);
  await first.suspend();
  gate("a").open();
  expect([(await finish()).status, paid.length]).toEqual(["completed", 20_000]);
});
