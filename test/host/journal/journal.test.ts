import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { describe, expect, it } from "vitest";
import { bank, PATIENT } from "../../support/bank.js";
import { ROOT, tempProject, writeFiles } from "../../support/project.js";

const WRITE = 'await pi.write("a", "new")';
const journalOf = (project) => join(project.home, "journal.db");

it("lists and shows runs, with code, calls, approvals and the diff", async () => {
  const project = tempProject({ a: "old\n" }, { config: { approvals: { write: "ask" } }, approve: () => "once" });
  expect(await project.cli(["runs", "show"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no runs yet"),
  });
  const code = 'await pi.read("a"); await pi.write("a", "new\\n"); return "a\\0b" // \u001b[31m';
  const { runId } = await project.exec(code);
  const [list, shown] = await Promise.all([project.cli(["runs"]), project.cli(["runs", "show", runId])]);
  expect(list.stdout).toMatch(new RegExp(`${runId} +completed.* a +await`));
  expect(shown.stdout).toMatch(
    /Code\n.*\\u001b.*Calls\n.*pi.read a\n.*approval: once +pi.write a\n.*--- a\n.*-old\n\+new/s,
  );
  const { value } = await project.exec("return [await runs.list(), await runs.get({ id: π.id })]", {
    payloads: { id: runId },
  });
  expect(value).toMatchObject([[{ id: runId, changedFiles: ["a"] }], { value: "a\0b", changedFiles: ["a"] }]);
  expect((await project.exec('await runs.get({ id: "nope" })')).error.code).toBe("unknown_run");
});

it("counts another workspace's runs as outside, even one that is not written yet", async () => {
  const project = tempProject({ "other/a": "" });
  const [own, other] = [await project.fabric(), await project.open({ cwd: project.path("other") })];
  for (const code of ["return 1", WRITE]) {
    const { runId: id } = await other.exec({ code });
    for (const ref of ["runs.get", "runs.wait", "runs.stop", "runs.undo"])
      await expect(own.call(ref, { id }), ref).rejects.toThrow("belongs to another workspace");
    expect((await own.runs.list()).map((run) => run.id)).not.toContain(id);
    expect((await own.exec({ resume: id })).text).toContain("another workspace");
  }
});

it("keeps all in the home private", async () => {
  const project = tempProject({}, { config: { executor: { maxOutputChars: 200 } } });
  await project.exec(`${WRITE}; return "x".repeat(900)`);
  const names = ["", ...readdirSync(project.home, { recursive: true })];
  expect(names).toContain("journal.db-wal");
  expect(names.filter((name) => statSync(join(project.home, name)).mode & 0o077)).toEqual([]);
});

it("is shared by processes that start at once on a new home", async () => {
  const project = tempProject();
  const code = 'for (let i = 0; i < 25; i++) await pi.write(π.name + "/" + i, "x")';
  const ended = await Promise.all(
    [..."abcde"].map((name) => project.cli(["run", "-q", "--payload", `name=${name}`, "-e", code])),
  );
  expect(ended.map(({ code, stderr }) => [code, stderr.includes("journal")])).toEqual(Array(5).fill([0, false]));
  const fabric = await project.fabric();
  for (const { id } of await fabric.runs.list()) expect((await fabric.undo(id)).removed).toHaveLength(25);
  expect(readdirSync(project.cwd)).toEqual([]);
});

it("holds back effects, in order, but no read while another process has it locked", async () => {
  const { provider, paid, gate } = bank();
  const project = tempProject({ a: "old" }, { providers: [provider] });
  await (await project.fabric()).runs.list();
  const rival = new Database(journalOf(project));
  rival.exec("BEGIN IMMEDIATE");
  const writing = project.exec(`await Promise.all([..."123456"].map((name) => bank.pay(name))); ${WRITE}`);
  const paying = project.exec('return (await Promise.all([bank.slowPay("0"), bank.balance("0")]))[1]');
  gate("0").open();
  expect((await project.exec('await new Promise((r) => setTimeout(r, 300)); return pi.read("a")')).value).toBe("old");
  expect(paid).toEqual([]);
  rival.exec("COMMIT");
  rival.close();
  expect([(await writing).status, paid.join("").replace("0", ""), project.read("a")]).toEqual([
    "completed",
    "123456",
    "new",
  ]);
  expect((await paying).value).toBe(1);
});

it.each([
  ["cancelled", undefined],
  ["timed_out", 2000],
])("gives the outcome %s while another process has it locked, and writes it later", async (status, timeoutMs) => {
  const project = tempProject({ a: "old" });
  const fabric = await project.fabric();
  await fabric.runs.list();
  const [rival, controller] = [new Database(journalOf(project)), new AbortController()];
  const onEvent = ({ type }) => {
    if (type !== "call_ended" || rival.inTransaction) return;
    rival.exec("BEGIN IMMEDIATE");
    if (!timeoutMs) setTimeout(() => controller.abort(), 100);
  };
  const input = { code: `${WRITE}; await pi.write("b", "")`, timeoutMs };
  const outcome = await fabric.exec(input, { onEvent, signal: controller.signal });
  // Had it waited for as long as a write does, the text would say that the journal is locked.
  expect(outcome).toMatchObject({ status, text: expect.not.stringContaining("locked") });
  rival.exec("COMMIT");
  rival.close();
  expect((await fabric.runs.get(outcome.runId)).status).toBe(status);
  await fabric.undo();
  expect(project.files()).toEqual({ a: "old" });
});

it("keeps nothing of a run that began in a journal which was then removed", async () => {
  const project = tempProject({ a: "old", b: "old" }, { allow: ["execute"] });
  const payloads = { command: `rm -r '${project.home}'` };
  const outcome = await project.exec(`${WRITE}; await pi.bash(π.command); await pi.write("b", "new")`, { payloads });
  expect(outcome.status).toBe("completed");
  await (await project.fabric()).close();
  await project.cli(["run", "-e", WRITE.replace('"a"', '"c"')]);
  const database = new Database(journalOf(project));
  const left = database.prepare("SELECT run FROM entries WHERE run = ?1 UNION SELECT run FROM contents WHERE run = ?1");
  expect(left.all([outcome.runId])).toEqual([]);
  database.close();
});

it("starts anew if it is removed under a live Fabric", async () => {
  const project = tempProject({ a: "old", b: "old" });
  await project.exec('await pi.write("b", "new")');
  rmSync(project.home, { recursive: true });
  expect((await project.exec(WRITE)).error).toBeUndefined();
  expect((await project.cli(["undo"])).code).toBe(0);
  expect(project.files()).toEqual({ a: "old", b: "new" });
});

it("starts anew if only its main file is moved away while two Fabrics have it open", async () => {
  const project = tempProject({ a: "old", b: "old" });
  const other = await project.open();
  await project.exec('await pi.write("b", "new")');
  await other.call("memory.sessions");
  renameSync(journalOf(project), join(project.root, "moved.db"));
  expect((await project.exec(WRITE)).error).toBeUndefined();
  expect((await other.call("memory.sessions")).total).toBe(1);
  await other.close();
  expect((await project.cli(["undo"])).code).toBe(0);
  expect(project.files()).toEqual({ a: "old", b: "new" });
});

it("releases its files when it is closed, in a home with any name", async () => {
  const project = tempProject();
  const home = join(project.root, "it's 100%? #é");
  const fabric = await project.open({ home });
  await fabric.exec({ code: WRITE });
  await fabric.close();
  expect(readdirSync(home, { recursive: true })).toEqual(["journal.db", "locks"]);
  expect((await (await project.open({ home })).undo()).removed).toEqual([project.path("a")]);
});

it("loads its driver without a diagnostic report, which would wait for every worker", async () => {
  const project = tempProject();
  const spy = 'data:text/javascript,process.report.getReport = () => { throw new Error("asked") }';
  const env = { ...project.env, NODE_OPTIONS: `--import=${encodeURI(spy)}` };
  const { code, stderr } = await project.cli(["run", "-q", "-e", WRITE], { env });
  expect([code, stderr, project.read("a")]).toEqual([0, "", "new"]);
});

it("keeps its log short while it is written without a pause", async () => {
  const project = tempProject();
  await project.exec('for (let n = 0; n < 60; n++) await pi.write("a", `${n % 10}`.repeat(500_000))');
  expect(statSync(journalOf(project)).size).toBeGreaterThan(30 * 2 ** 20);
  expect(statSync(`${journalOf(project)}-wal`).size).toBeLessThan(30 * 2 ** 20);
});

it("lists runs past the length of a page, each once", async () => {
  const fabric = await tempProject({ a: "" }).fabric();
  await Promise.all(Array.from({ length: 450 }, () => fabric.call("pi.read", "a")));
  expect(await fabric.runs.list(400)).toHaveLength(400);
  const all = await fabric.call("runs.list", { limit: 1e300 });
  expect([all.length, new Set(all.map(({ id }) => id)).size]).toEqual([450, 450]);
});

it("gives back a program and a file's name that hold half a character", async () => {
  const project = tempProject();
  const { runId } = await project.exec('await pi.write("a\ud800", "x"); return "heron\0"');
  const code = 'return [(await memory.recall({ query: "heron" })).total > 0, (await runs.undo(π.id)).removed.length]';
  const { stdout } = await project.cli(["run", "--payload", `id=${runId}`, "-e", code]);
  expect([stdout.trim(), project.files()]).toEqual(["[true,1]", {}]);
});

it("refuses a journal of version 1, and leaves it as it is", async () => {
  const project = tempProject();
  mkdirSync(project.home);
  new Database(journalOf(project)).exec("CREATE TABLE runs (id TEXT); PRAGMA user_version = 1");
  const before = readFileSync(journalOf(project));
  const { code, stderr } = await project.cli(["run", "-e", WRITE]);
  expect(stderr).toMatch(/journal.db cannot be used: no release has its format, version 1.*move the file away/s);
  expect([code, project.files(), readFileSync(journalOf(project))]).toEqual([1, {}, before]);
});

it("opens a journal of version 2, whole", async () => {
  const fail = { description: "For tests.", risk: "write", input: { type: "object" }, run: () => Promise.reject(1) };
  const project = tempProject(
    { a: "one 2 three", "new/b": "b", c: "c", later: "found" },
    {
      providers: [{ name: "host", description: "For tests.", actions: { fail: { ...fail, undoable: true } } }],
      config: { journal: { maxAgeDays: 36_500 } },
    },
  );
  mkdirSync(project.home);
  const database = new Database(journalOf(project));
  database.exec(readFileSync(join(ROOT, "test/fixtures/journal-2.sql"), "utf8").replaceAll("/workspace", project.cwd));
  const fabric = await project.fabric();
  const runs = await fabric.call("runs.list");
  expect(runs.map(({ changedFiles }) => changedFiles)).toEqual([["c"], ["a", "new/b"]]);
  expect((await fabric.runs.show(runs[1].id)).diff).toContain("-one two three");
  const resumed = await fabric.exec({ resume: runs[1].id });
  expect([resumed.value, resumed.calls.filter(({ replayed }) => replayed).length]).toEqual(["found", 3]);
  await fabric.undo(runs[1].id);
  expect([readdirSync(project.cwd), project.read("a")]).toEqual([["a", "later"], "one two three"]);
});

it("resumes a version 2 run without the notices and cuts of its reads", async () => {
  const files = { f: "A\nb\nc\n", wide: "x".repeat(60_000), later: "" };
  const project = tempProject(files, { config: { journal: { maxAgeDays: 36_500 } } });
  mkdirSync(project.home);
  const dump = readFileSync(join(ROOT, "test/fixtures/journal-2-notices.sql"), "utf8");
  new Database(journalOf(project)).exec(dump.replaceAll("/workspace", project.cwd));
  const fabric = await project.fabric();
  const { value, text } = await fabric.exec({ resume: (await fabric.runs.list())[0].id });
  expect(value, text).toEqual(["a", 60_000]);
});

it("lists the first of each run's changed files, by paths that work in any call", async () => {
  const project = tempProject({}, { allow: ["outside"] });
  await project.exec('await pi.write("./~/x", "1"); await pi.write("../out", "2")');
  await project.exec('for (let i = 0; i < 12; i++) await pi.write("d/" + i, "")');
  const { value } = await project.exec(`const [many, few] = await runs.list({ limit: 2 });
    return [many.changedFiles.length, many.changedMore, few.changedFiles, await Promise.all(few.changedFiles.map((path) => pi.read(path)))]`);
  expect(value).toEqual([10, true, ["./~/x", join(project.root, "out")], ["1", "2"]]);
});

describe("an effect is recorded", () => {
  /** What another process would find at that very moment, of each call. */
  function witness() {
    const seen = [];
    const look = () => {
      const rows = new Database(journalOf(project)).prepare("SELECT body FROM entries WHERE kind = 'calls'").all();
      const calls = new Map(rows.flatMap(({ body }) => JSON.parse(body)).map((call) => [call.index, call]));
      seen.push(
        [...calls.values()].filter(({ risk, started }) => risk === "write" && started).map(({ outcome }) => outcome),
      );
    };
    const action = (risk, run = look) => ({ description: "For tests.", risk, input: { type: "object" }, run });
    const relay = action("read", (_, { call }) => call("eye.act").then(look));
    const actions = { act: action("write"), look: action("read"), relay };
    const project = tempProject({}, { providers: [{ name: "eye", description: "For tests.", actions }] });
    const onEvent = ({ type }) => type === "log" && look();
    return async (code) => {
      expect((await project.exec(code, {}, { onEvent })).error).toBeUndefined();
      return seen;
    };
  }

  it.each([
    ["another effect", "await eye.act({}); await eye.act({})", ["succeeded", "running"]],
    ["a read", "await eye.act({}); await eye.look({})", ["succeeded"]],
    ["a line of log", 'await eye.act({}); print("done")', ["succeeded"]],
    ["the handler that made it", "await eye.relay({})", ["succeeded"]],
  ])("before it starts, and its end before %s follows", async (_, code, next) => {
    expect(await witness()(code)).toEqual([["running"], next]);
  });

  it("before it starts among many, with few that have not begun", async () => {
    const seen = await witness()("await Promise.all(Array.from({ length: 100 }, () => eye.act({})))");
    expect(seen).toHaveLength(100);
    expect(seen.filter(({ length }, begun) => length <= begun || length > begun + 32)).toEqual([]);
  });
});

describe("without a usable journal, reads work and effects are refused", () => {
  const newer = (project) => {
    mkdirSync(project.home);
    const database = new Database(journalOf(project));
    database.exec("PRAGMA user_version = 99");
    database.close();
  };
  it.each([
    ["a newer format", newer, /newer fabric-exec.*upgrade/],
    ["damage", (project) => writeFiles(project.home, { "journal.db": "rubbish".repeat(999) }), /move the file away/],
  ])("%s", async (_, spoil, complaint) => {
    const project = tempProject({ a: "old" }, { allow: ["execute"] });
    spoil(project);
    const before = readFileSync(journalOf(project));
    expect((await project.exec('return pi.read("a")')).value).toBe("old");
    for (const input of [
      { code: WRITE },
      { code: 'await pi.bash("rm a", { settle: true })' },
      { code: "return 1", background: true },
    ]) {
      const { error } = await (await project.fabric()).exec(input);
      expect(error).toMatchObject({ code: "journal_unavailable", message: expect.stringMatching(complaint) });
    }
    expect(await project.cli(["runs"])).toMatchObject({ code: 1, stderr: expect.stringMatching(complaint) });
    expect(project.files()).toEqual({ a: "old" });
    expect(readFileSync(journalOf(project)).equals(before)).toBe(true);
  });

  it("a home that cannot be made", async () => {
    const project = tempProject({ a: "old", file: "" });
    const fabric = await project.open({ home: project.path("file/home") });
    expect(await fabric.call("pi.read", { path: "a" })).toBe("old");
    expect((await fabric.exec({ code: WRITE })).error.code).toBe("journal_unavailable");
  });
});

describe("pruning", () => {
  it("removes old runs and outputs, but neither a live run nor one that a recent run resumed", async () => {
    const { provider, gate } = bank();
    const project = tempProject({}, { providers: [provider], config: { executor: { maxOutputChars: 400 } } });
    const old = await project.exec(`${WRITE}; return "x".repeat(900)`);
    const resumed = await project.exec('await bank.pay("ann"); throw 1');
    const recent = await project.exec("return 1", { resume: resumed.runId });
    const live = await project.exec('await bank.wait("live")', { background: true });
    await expect.poll(() => gate("live").entered, PATIENT).toBe(1);
    const [output] = /\/\S+\.txt/.exec(old.text);
    utimesSync(output, 1, 1);
    const database = new Database(journalOf(project));
    database.exec(`UPDATE runs SET started = 1, ended = ended / ended WHERE id != '${recent.runId}'`);
    database.close();

    const { runId } = JSON.parse((await project.cli(["run", "--json", "-e", "return 1"])).stdout);
    const kept = async () => (await (await project.fabric()).runs.list()).map(({ id }) => id).sort();
    await expect.poll(kept, PATIENT).toEqual([resumed.runId, recent.runId, live.runId, runId].sort());
    expect(existsSync(output)).toBe(false);
  });

  it("keeps to its size, and can still undo the last change", async () => {
    const project = tempProject({}, { config: { journal: { maxBytes: 2 ** 21 } } });
    for (let round = 0; round < 20; round++) {
      await project.exec(`await pi.write("a", "${round % 10}".repeat(${round < 19 ? 300_000 : 3_000_000}))`);
      await sleep(1);
    }
    await project.exec("return 1");
    await (await project.fabric()).close();
    const fabric = await project.open();
    expect(await fabric.runs.list()).toHaveLength(2);
    expect(statSync(journalOf(project)).size).toBeLessThan(8 * 2 ** 20);
    await fabric.undo();
    expect(project.read("a") === "8".repeat(300_000)).toBe(true);
  });
});
