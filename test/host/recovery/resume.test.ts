import { describe, expect, it } from "vitest";
import { defineAction, Type } from "../../../dist/index.js";
import { bank, PATIENT } from "../../support/bank.js";
import { tempProject } from "../../support/project.js";

function setUp(files = {}) {
  const { provider, paid, gate } = bank();
  const project = tempProject(files, { providers: [provider], allow: ["execute"] });
  const resume = ({ runId }, code) => project.exec(code, { resume: runId });
  return { project, paid, gate, resume };
}

const flags = ({ calls }) => calls.map(({ replayed }) => (replayed ? "replayed" : "live"));

it("answers finished calls from the journal, by ref, arguments and occurrence, and says so", async () => {
  const { project, paid, resume } = setUp();
  const failed = await project.exec('await bank.pay("ann"); await bank.pay("ann"); await pi.read("absent")');
  expect(failed.text).toContain(`resume: "${failed.runId}"`);
  const fixed = await resume(
    failed,
    'return [await tools.call("bank.pay", { name: "ann" }), await bank.pay("ann"), await bank.pay("ann")]',
  );
  expect([fixed.value, paid.length]).toEqual([[1, 2, 3], 3]);
  expect(fixed.text).toContain("2 calls replayed from the journal (bank.pay), 1 run live");
});

it("goes on with the run's own code and payloads, from another process", async () => {
  const { project } = setUp();
  const code = 'await pi.bash("echo x >> log"); return π.word + await pi.read("later")';
  const { runId } = await project.exec(code, { payloads: { word: "a" } });
  project.write({ later: "b" });
  expect(await project.cli(["runs", "resume", runId])).toMatchObject({ code: 0, stdout: "ab\n" });
  expect(project.read("log")).toBe("x\n");
});

it("replays large reads that an effect followed", async () => {
  const { project, resume } = setUp({ a: "line\n".repeat(1000) });
  const code =
    'let text = ""; for (let i = 0; i < 300; i++) text = await pi.read("a"); await pi.write("a", text + "end");';
  await resume(await project.exec(`${code} throw 1`), code);
  expect(project.read("a")).toBe(`${"line\n".repeat(1000)}end`);
});

it("replays time and random values, through a chain", async () => {
  const { project, paid, resume } = setUp();
  const pay =
    "await bank.pay([Date.now(), new Date().toISOString(), performance.now(), Math.random(), crypto.randomUUID()].join());";
  const second = await resume(await project.exec(`${pay} throw 1`), `${pay} ${pay} throw 1`);
  expect(flags(await resume(second, `${pay} ${pay} ${pay}`))).toEqual(["replayed", "replayed", "live"]);
  expect(new Set(paid).size).toBe(3);
});

it("continues a chain from its latest run, whichever is named, and only once at a time", async () => {
  const { project, paid, resume } = setUp();
  const first = await project.exec('await bank.pay("a"); throw 1');
  await resume(first, 'await bank.pay("a"); await bank.pay("b"); throw 1');
  expect((await resume(first, "await bank.nope()")).status).toBe("rejected");
  const code = 'for (const name of "abc") await bank.pay(name)';
  const rivals = await Promise.all([resume(first, code), resume(first, code)]);
  expect(rivals.map(({ status }) => status).sort()).toEqual(["completed", "rejected"]);
  expect(paid).toEqual(["a", "b", "c"]);
});

it("repeats nothing of concurrent tasks that interleave differently", async () => {
  const { project, resume } = setUp();
  const code = `await Promise.all([["a", 0.3], ["b", 0]].map(async ([name, pause]) => {
    for (let i = 0; i < 3; i++) await pi.bash("sleep " + (i ? 0 : pause) + "; echo " + name + i + " >> log");
  }));`;
  expect(flags(await resume(await project.exec(`${code} throw 1`), code))).toEqual(Array(6).fill("replayed"));
});

it("refuses a run that is unknown, running or undone, and a replay of what is now denied", async () => {
  const { project, resume } = setUp({ a: "1" });
  expect((await resume({ runId: "nope" })).error.code).toBe("unknown_run");
  expect((await resume(await project.exec('await bank.wait("x")', { background: true }))).text).toContain(
    "still running",
  );
  const { runId } = await project.exec('await pi.write("b", await pi.read("a")); throw 1');
  const strict = await project.open({ config: { approvals: { read: "deny" } } });
  expect((await strict.exec({ resume: runId })).error.code).toBe("denied");
  await strict.undo(runId);
  expect(await resume({ runId })).toMatchObject({ status: "rejected", text: expect.stringContaining("undone") });
});

describe("is never stale", () => {
  const TEST = 'const seen = (await pi.bash("cat a")).output;';
  const FIX = 'await pi.write("a", "fixed");';

  it("runs a command again after a new fix, and says so", async () => {
    const { project, resume } = setUp({ a: "broken" });
    const fixed = await resume(await project.exec(`${TEST} throw 1`), `${FIX} ${TEST} return seen`);
    expect(fixed.value).toBe("fixed");
    expect(fixed.text).toMatch(/Run again.*pi.bash cat a/);
  });

  it("also when the fix was made by a run in between", async () => {
    const { project, resume } = setUp({ a: "broken" });
    const between = await resume(await project.exec(`${TEST} throw 1`), `${FIX} throw 1`);
    expect((await resume(between, `${FIX} ${TEST} return seen`)).value).toBe("fixed");
  });

  it.each([TEST, 'const seen = await pi.read("a");'])(
    "also when %s is moved behind a fix that is replayed",
    async (look) => {
      const { project, resume } = setUp({ a: "broken" });
      const fixed = await resume(await project.exec(`${look} ${FIX} throw 1`), `${FIX} ${look} return seen`);
      expect([fixed.value, flags(fixed)]).toEqual(["fixed", ["replayed", "live"]]);
    },
  );

  it("but still replays what a live change cannot touch, and what follows a call that fails as before", async () => {
    const { project, resume } = setUp({ a: "" });
    const code = 'await pi.bash("exit 1").catch(() => {}); await bank.pay("ann");';
    expect(flags(await resume(await project.exec(`${code} throw 1`), `${FIX} ${code}`))).toEqual([
      "live",
      "live",
      "replayed",
    ]);
  });

  it("names earlier effects that the corrected program no longer has", async () => {
    const { project, resume } = setUp();
    const fixed = await resume(await project.exec(`${FIX} await pi.write("a", "oops"); throw 1`), FIX);
    expect(fixed.text).toMatch(/not taken back.*pi.write a/);
  });

  it("refuses to write a file that others changed since its replayed read, until it is read again", async () => {
    const { project, resume } = setUp({ a: "1" });
    const start = 'let text = await pi.read("a"); await bank.pay("ann");';
    const write = 'await pi.write("a", text + "!")';
    const failed = await project.exec(`${start} throw 1`);
    project.write({ a: "theirs" });
    const refused = await resume(failed, start + write);
    expect([refused.error.code, project.read("a")]).toEqual(["stale_read", "theirs"]);
    await resume(refused, `${start} text = await pi.read("a"); ${write}`);
    expect(project.read("a")).toBe("theirs!");
  });

  it("takes the run's own command for its own, but not someone else's change that the run then edited", async () => {
    const project = tempProject({ a: "1", b: "1 2" }, { allow: ["execute"] });
    const conversation = {};
    const start = 'await pi.read("a"); await pi.read("b"); await pi.bash("echo formatted > a");';
    const first = await project.exec(`${start} throw 1`, {}, { conversation });
    project.write({ b: "1 theirs" });
    const second = await project.exec(`${start} await pi.edit("b", "1", "one"); throw 1`, { resume: first.runId });
    const writes = 'await pi.write("a", "mine"); await pi.write("b", "mine")';
    expect((await project.exec(start + writes, { resume: second.runId })).error.code).toBe("stale_read");
    expect(project.files()).toEqual({ a: "mine", b: "one theirs" });
  });

  it("replays calls on a folder that a later call replaced with a file", async () => {
    const project = tempProject();
    const start = `await pi.write("d/e/f", "x"); await pi.read("d/e/f"); await pi.ls("d/e"); await pi.grep("x", "d/e");
      await pi.remove("d", { recursive: true }); await pi.write("d", "file");`;
    const { runId: resume } = await project.exec(`${start} throw 1`);
    const { error, calls } = await project.exec(`${start} await pi.write("d/e/f", "y")`, { resume });
    expect(calls.map(({ replayed }) => replayed)).toEqual([...Array(6).fill(true), undefined]);
    expect([error.code, project.files()]).toEqual(["ENOTDIR", { d: "file" }]);
  });

  it("lets it write again a file that only it has changed", async () => {
    const { project, resume } = setUp({ a: "1" });
    const start = 'const text = await pi.read("a"); await pi.write("a", text + "2");';
    await resume(await project.exec(`${start} throw 1`), `${start} await pi.write("a", text + "23")`);
    expect(project.read("a")).toBe("123");
  });
});

it("reports an effect that was cut off as indeterminate, and runs it again only when that report is resumed", async () => {
  const { project, paid, gate, resume } = setUp();
  const stop = new AbortController();
  const running = project.exec('await bank.slowPay("ann").catch(() => {})', {}, { signal: stop.signal });
  await expect.poll(() => paid, PATIENT).toEqual(["ann"]);
  stop.abort();
  const cancelled = await running;
  gate("ann").open();
  await resume(cancelled);
  const reported = await resume(cancelled);
  expect([reported.calls[0].outcome, paid]).toEqual(["indeterminate", ["ann"]]);
  expect(reported.text).toContain(`resume run ${reported.runId} to run it again`);
  expect((await resume(reported)).text).toMatch(/Run again.*bank.slowPay ann/);
  expect(paid).toEqual(["ann", "ann"]);
});

it.each([
  ["new", /^7$/],
  ["old", /It ran again/],
  ["neither", /is indeterminate/],
])("decides an interrupted change by its file, which is %s", async (content, expected) => {
  const stop = new AbortController();
  const change = defineAction({
    description: "The first time, it never reports its end.",
    risk: "write",
    undoable: true,
    input: Type.Object({}),
    footprint: () => ({ writes: [`fs:${project.path("a")}`] }),
    async run(_, { beforeChange }) {
      if (stop.signal.aborted) throw new Error("It ran again.");
      await beforeChange({ path: project.path("a"), before: Buffer.from("old"), after: Buffer.from("new") }, 7);
      project.write({ a: content });
      stop.abort();
      await new Promise(() => {});
    },
  });
  const project = tempProject({ a: "old" }, { providers: [{ name: "slow", description: "", actions: { change } }] });
  const { runId: resume } = await project.exec("await slow.change()", {}, { signal: stop.signal });
  const code = 'const result = await slow.change(); await pi.write("a", "newer"); return result';
  const [first, second] = [await project.exec(code, { resume }), await project.exec(code, { resume })];
  for (const { value, text } of [first, second]) expect(String(value ?? text)).toMatch(expected);
});

it("carries healthy programs past the end of a worker that they shared, with no effect repeated", async () => {
  const { project, paid, gate } = setUp();
  const code = `const mark = [Math.random(), Date.now(), crypto.getRandomValues(new Uint32Array(2))].join(); print(mark);
    await bank.pay(mark); await bank.wait("go"); return mark`;
  const healthy = Array.from({ length: 8 }, () => project.exec(code));
  await expect.poll(() => gate("go").entered, PATIENT).toBe(8);
  const stuck = () => project.exec('return /^(a+)+$/.test("a".repeat(60) + "b")', { timeoutMs: 400 });
  for (const { status } of await Promise.all([stuck(), stuck(), stuck(), stuck()])) expect(status).toBe("timed_out");
  gate("go").open();
  const outcomes = await Promise.all(healthy);
  expect(outcomes.map(({ value }) => value).sort()).toEqual(paid.toSorted());
  for (const { value, logs, calls } of outcomes) expect([logs, calls.length]).toEqual([[value], 2]);
});

it("counts an effect as done when only its result is past the limit, and does not repeat it", async () => {
  let made = 0;
  const run = () => Array.from({ length: 5000 }).reduce((inner) => [inner], ++made);
  const order = defineAction({ description: "", risk: "write", input: Type.Object({}), run });
  const project = tempProject({}, { providers: [{ name: "shop", description: "", actions: { order } }] });
  const failed = await project.exec("await shop.order(); return 1");
  expect([failed.error.code, failed.calls[0].outcome]).toEqual(["result_lost", "succeeded"]);
  expect(failed.text).toContain("Already done: shop.order");
  const code = "return shop.order().catch((error) => error.code)";
  const [first, second] = [
    await project.exec(code, { resume: failed.runId }),
    await project.exec(code, { resume: failed.runId }),
  ];
  expect([first.value, second.value, made]).toEqual(["result_lost", "result_lost", 1]);
});

it("authorizes again the nested calls of a replayed read", async () => {
  const project = tempProject({}, { allow: ["outside"] });
  const theirs = await (await project.open({ cwd: project.root })).exec({ code: 'return "their secret"' });
  const read = `const page = await memory.expand({ session: "${theirs.runId}", entryIds: ["result"] });`;
  const { runId: resume } = await project.exec(`${read} throw 1`);
  const again = { code: `${read} return page.entries[0].text`, resume };
  const strict = await project.open({ config: { approvals: { outside: "deny" } } });
  expect((await strict.exec(again)).error?.code).toBe("denied");
  expect((await (await project.open()).exec(again)).value).toBe("their secret");
});

it("lets a scoped Fabric resume only runs that had no more than its scope", async () => {
  const project = tempProject();
  const reading = (resource) => project.open({ scope: { grants: [{ resource, actions: ["read"] }] } });
  const resumeOf = async (fabric) => {
    const { runId } = await (await fabric).exec({ code: "throw 1", payloads: { key: "kept" } });
    const { value, error } = await (await reading("fs:src/**")).exec({ code: "return π.key", resume: runId });
    return value ?? error.code;
  };
  const owners = [project.fabric(), reading("fs:./**"), reading("fs:src/**"), reading("fs:src/lib/**")];
  expect(await Promise.all(owners.map(resumeOf))).toEqual(["resume_failed", "resume_failed", "kept", "kept"]);
});
