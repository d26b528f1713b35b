import { chmodSync, existsSync, readFileSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempProject } from "../../support/project.js";
import { hasSandbox } from "../../support/sandbox.js";
import {
  absent,
  COMMITTED,
  command,
  commit,
  contains,
  create,
  EDIT,
  exists,
  FILES,
  hypothesize,
  OPERATIONS,
  replace,
  repository,
  sha,
  shell,
  transaction,
  verify,
} from "./support.js";

const claim = (project, evidence = [exists("a.txt")]) =>
  project.call("schema.hypothesize", { label: "l", summary: "s", evidence });

describe("a commit", () => {
  it.each(["off", "audit", "enforce"])("makes every operation in the mode %s, and can be undone", async (mode) => {
    const project = repository({ mode });
    const { value, calls } = await project.exec(transaction());
    expect(value).toMatchObject({ outcome: "committed", generation: 1, paths: ["a.txt", "new/c.txt", "b.txt"] });
    expect(value.postconditions).toMatchObject([{ status: "confirmed", observedSha256: sha("1\n") }]);
    const changes = calls.filter(({ risk, parent }) => risk === "write" && parent !== undefined);
    expect(changes.map(({ ref }) => ref)).toEqual(["pi.edit", "pi.write", "pi.remove"]);
    expect(project.files()).toEqual(COMMITTED);
    expect(await project.call("schema.status")).toEqual({
      ...{ mode, certificateTtlMs: 30_000, maxFiles: 100, maxBytes: 10 * 2 ** 20, trustedCommands: [] },
      ...{ generation: 1, lastOutcome: "committed" },
      hypotheses: [{ hypothesisId: expect.any(String), label: "l", status: "committed", complexityReduction: false }],
    });
    expect(await (await project.fabric()).undo()).toMatchObject({ irreversible: [] });
    expect(project.files()).toEqual(FILES);
  });

  const trustedCommands = {
    fails: shell("echo no; exit 3"),
    strays: shell("echo x > other.txt"),
    stages: shell("git add -A"),
  };
  it.each([
    ["a postcondition fails", OPERATIONS, [absent("a.txt")], "a.txt exists"],
    ["a command fails", OPERATIONS, [command("fails")], "fails exited with 3"],
    ["the index changes", OPERATIONS, [command("stages")], "changed Git's HEAD or index"],
    ["a later edit does not fit", [...OPERATIONS, { ...EDIT, oldText: "none" }], undefined, "a.txt"],
    ["a hash differs", [EDIT, replace("b.txt", "other", "")], undefined, "b.txt does not have the expected hash"],
    ["a new file exists", [EDIT, create("b.txt", "")], undefined, "b.txt exists already"],
    ["a file is missing", [EDIT, replace("c.txt", "", "")], undefined, "c.txt does not exist"],
  ])("is rolled back if %s", async (_, operations, postconditions, error) => {
    const project = repository({ trustedCommands });
    chmodSync(project.path("b.txt"), 0o751);
    const { value, runId } = await project.exec(transaction(operations, postconditions));
    expect(value).toMatchObject({ outcome: "rolled_back", error: expect.stringContaining(error) });
    expect(project.files()).toEqual(FILES);
    expect([existsSync(project.path("new")), statSync(project.path("b.txt")).mode & 0o777]).toEqual([false, 0o751]);
    expect(await project.call("runs.get", { id: runId })).toMatchObject({ changedFiles: [] });
    expect(await project.call("schema.status")).toMatchObject({ generation: 0, lastOutcome: "rolled_back" });
  });

  it("restores only its own files if another one changes, and says so to a program that drops the result", async () => {
    const project = repository({ trustedCommands });
    const { text } = await project.exec(
      `await pi.write("kept.txt", "k"); ${verify()} await ${commit(OPERATIONS, [command("strays")])}; return "done"`,
    );
    expect(text).toContain(
      "A schema.commit did not take effect. Something other than the operations changed other.txt.",
    );
    expect(project.files()).toEqual({ ...FILES, "kept.txt": "k", "other.txt": "x\n" });
    await (await project.fabric()).undo();
    expect(project.files()).toEqual(FILES);
  });

  it("is quarantined if one of its files has changed again, which is kept", async () => {
    const project = repository({ trustedCommands: { edits: shell("echo mine > a.txt") } });
    const { value } = await project.exec(transaction(OPERATIONS, [command("edits")]));
    expect(value).toMatchObject({ outcome: "quarantined", rollbackError: expect.stringContaining("a.txt") });
    expect(project.files()).toEqual({ ...FILES, "a.txt": "mine\n" });
  });

  it("may change .gitignore, and its commands may write what is ignored", async () => {
    const project = repository(
      { trustedCommands: { builds: shell("mkdir -p build; echo > build/x; echo > y.tmp; git status") } },
      {},
      { ...FILES, "old.log": "", "docs/d": "" },
    );
    const operations = [replace(".gitignore", FILES[".gitignore"], "build/\ndocs/\n*.tmp\n")];
    expect((await project.exec(transaction(operations, [command("builds")]))).value).toMatchObject({
      outcome: "committed",
    });
  });

  it("keeps a file's encoding and line endings, outside Git too", async () => {
    const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
    const project = tempProject({ "src/a.txt": utf16("one\r\ntwo\r\n") });
    const edit = { ...EDIT, path: "src/a.txt", expectedSha256: sha(utf16("one\r\ntwo\r\n")) };
    const { value } = await project.exec(
      `${verify([contains(edit.path, "one\ntwo")])} return ${commit([edit], [contains(edit.path, "1\ntwo")])}`,
    );
    expect(value.outcome).toBe("committed");
    expect(readFileSync(project.path(edit.path))).toEqual(utf16("1\r\ntwo\r\n"));
  });

  it("checks the file that a path with another kind of space or accent would change", async () => {
    const files = { ...FILES, "my notes.log": "mine", "cafe\u0301.txt": "old" };
    const project = repository({}, {}, files);
    const { value } = await project.exec(transaction([create("my\u00a0notes.log", "new")], [exists("a.txt")]));
    expect(value).toMatchObject({ outcome: "rolled_back", error: expect.stringContaining("exists already") });
    const path = "caf\u00e9.txt";
    await project.exec(transaction([replace(path, "old", "new")], [contains(path, "new")]));
    expect(project.files()).toEqual({ ...files, "cafe\u0301.txt": "new" });
  });

  it("does not stand if its command changes one of its files that Git ignores", async () => {
    const project = repository({ trustedCommands: { build: shell("echo built > out.log") } });
    const postconditions = [contains("out.log", "mine"), command("build")];
    const { value } = await project.exec(transaction([EDIT, create("out.log", "mine")], postconditions));
    expect(value).toMatchObject({ outcome: "quarantined", error: expect.stringContaining("changed out.log") });
    expect(project.files()).toEqual({ ...FILES, "out.log": "built\n" });
  });

  it("is asked about file by file, and a refusal rolls it back", async () => {
    const asked = [];
    const approve = ({ ref }) => (asked.push(ref) && ref === "pi.remove" ? "deny" : "once");
    const project = repository({}, { approve, config: { approvals: { write: "ask" } } });
    expect((await project.exec(transaction())).value).toMatchObject({ outcome: "rolled_back" });
    expect(asked).toEqual(["schema.hypothesize", "pi.edit", "pi.write", "pi.remove"]);
    expect(project.files()).toEqual(FILES);
  });

  it("does not replace what a person saves while it waits for an answer", async () => {
    const approve = ({ ref }) => {
      if (ref === "pi.edit") project.write({ "b.txt": "mine" });
      return "once";
    };
    const project = repository({}, { approve, config: { approvals: { write: "ask" } } });
    expect((await project.exec(transaction())).value.outcome).toBe("rolled_back");
    expect(project.files()).toEqual({ ...FILES, "b.txt": "mine" });
  });

  it("refuses a stale read, and can be tried again after a rollback", async () => {
    const project = repository();
    const conversation = {};
    const exec = async (code) => (await project.exec(code, {}, { conversation })).value;
    await exec(`await pi.read("a.txt")`);
    project.write({ "a.txt": "mine" });
    const write = [replace("a.txt", "mine", "1")];
    expect((await exec(transaction(write))).error).toContain("Someone else changed");
    await exec(`await pi.read("a.txt")`);
    expect((await exec(transaction(write, [absent("a.txt")]))).error).toContain("postcondition");
    expect((await exec(transaction(write))).outcome).toBe("committed");
  });

  it("respects a peer's claim", async () => {
    const project = repository({}, { participant: {} });
    await (await project.open({ participant: { name: "peer" } })).call("mesh.claim", { paths: ["b.txt"] });
    expect((await project.exec(transaction())).value).toMatchObject({
      outcome: "rolled_back",
      error: expect.stringContaining("claimed"),
    });
    expect(project.files()).toEqual(FILES);
  });

  it("is rolled back before a cancelled run ends", async () => {
    const project = repository({ trustedCommands: { waits: shell("touch started.log; sleep 600") } });
    const controller = new AbortController();
    const running = project.exec(transaction(OPERATIONS, [command("waits")]), {}, { signal: controller.signal });
    await expect.poll(() => project.read("started.log"), { timeout: 20_000 }).toBe("");
    controller.abort();
    expect((await running).status).toBe("cancelled");
    expect(project.files()).toEqual({ ...FILES, "started.log": "" });
  });

  it("lets one of two that were verified together take effect", async () => {
    const project = repository();
    const one = (name) => `async () => { ${verify()} return () => ${commit([create(name, "")], [exists(name)])} }`;
    const { value } = await project.exec(`const commits = [await (${one("x")})(), await (${one("y")})()];
      return Promise.all(commits.map((go) => go().then((r) => r.outcome, (e) => e.code)))`);
    expect(value).toEqual(["committed", "not_certified"]);
    expect(project.files()).toEqual({ ...FILES, x: "" });
  });

  it("is replayed by a resumed run, which also has the certificate", async () => {
    const project = repository();
    const first = await project.exec(`${verify()} throw new Error("slip")`);
    const second = await project.exec(`${verify()} await ${commit()}; throw new Error("slip")`, {
      resume: first.runId,
    });
    const third = await project.exec(transaction(), { resume: second.runId });
    expect([third.value?.outcome, third.calls.every(({ replayed }) => replayed)]).toEqual(["committed", true]);
    expect(project.files()).toEqual(COMMITTED);
  });

  it.each([
    [[create("../x", "")], "invalid_arguments"],
    [[create("/tmp/x", "")], "invalid_arguments"],
    [[create("link/x", "")], "invalid_arguments"],
    [[create(".git/x", "")], "invalid_arguments"],
    [[], "invalid_arguments"],
    [[create("x", ""), create("y", ""), create("z", "")], "limit_exceeded"],
    [[create("x", "123456")], "limit_exceeded"],
    [[EDIT, replace("b.txt", "two\n", "")], "limit_exceeded"],
  ])("refuses %j, and keeps the certificate", async (operations, code) => {
    const project = repository({ maxFiles: 2, maxBytes: 5 });
    symlinkSync(".", project.path("link"));
    const { value } = await project.exec(
      `${verify()} return [await ${commit(operations)}.catch((e) => e.code), (await ${commit([EDIT])}).outcome]`,
    );
    expect(value).toEqual([code, "committed"]);
  });
});

describe("a certificate", () => {
  it.each(
    [
      ["a commit", `await ${commit([create("x", "")], [exists("x")])}`, "is committed"],
      ["a rollback", `await ${commit([EDIT], [exists("x")])}`, "is rolled back"],
      ["an abort", "await schema.abort({ hypothesisId, certificate: v.certificate })", "is aborted"],
      ["its time", "await new Promise((done) => setTimeout(done, v.expiresAt - v.issuedAt + 50))", "has expired", 1000],
      ["a change of a file", `await pi.write("x", "")`, "workspace has changed"],
      ["a transition", `await state.transition({ label: "l", to: "t", summary: "s" })`, "state log has changed"],
    ].map(([name, step, message, ttl = 600_000]) => [name, step, message, ttl]),
  )("ends with %s", async (_, step, message, certificateTtlMs) => {
    const project = repository({ certificateTtlMs });
    const { error } = await project.exec(`${verify()} ${step}; return ${commit()}`);
    expect(error).toMatchObject({ code: "not_certified", message: expect.stringContaining(message) });
    expect(project.read("a.txt")).toBe("one\n");
  });

  it("serves only in its program, while the hypothesis serves in another Fabric", async () => {
    const project = repository();
    const { value } = await project.exec(`${verify()} return v`);
    const id = `const hypothesisId = "${value.hypothesisId}";`;
    const other = await project.open();
    const { error } = await other.exec({ code: `${id} const v = ${JSON.stringify(value)}; return ${commit()}` });
    expect(error.message).toContain("This program got no such certificate");
    const again = await other.exec({ code: `${id} const v = await schema.verify(hypothesisId); return ${commit()}` });
    expect(again.value.outcome).toBe("committed");
  });
});

describe("verify", () => {
  it("gives a result for each piece of evidence, and no certificate unless all hold", async () => {
    const trustedCommands = {
      echo: { command: "printf", args: ["%s", "$HOME; it's"] },
      slow: { command: "sleep", args: ["600"], timeoutMs: 50 },
    };
    const project = repository({ trustedCommands }, {}, { ...FILES, "dir/x": "" });
    const hash = (text) => ({ kind: "file_sha256", path: "a.txt", sha256: sha(text) });
    const holding = [exists("a.txt"), absent("x"), contains("a.txt", "ne"), hash("one\n"), command("echo")];
    const failing = [exists("x"), absent("a.txt"), contains("a.txt", "x"), hash("x")];
    const { value } = await project.exec(
      `${verify([...holding, ...failing, command("slow"), exists("dir")])} return v`,
    );
    expect(value.results.map(({ status }) => status)).toEqual([
      ...holding.map(() => "confirmed"),
      ...failing.map(() => "nonconfirmed"),
      "error",
      "error",
    ]);
    expect(value.results[4]).toMatchObject({ exitCode: 0, output: "$HOME; it's" });
    expect([value.verified, value.certificate]).toEqual([false, undefined]);
    expect((await project.call("schema.status")).trustedCommands).toEqual(["echo", "slow"]);
  });

  it.each([
    ["a file's content", (project) => project.write({ "b.txt": "owt\n" }), false],
    ["a file's mode", (project) => chmodSync(project.path("b.txt"), 0o755), false],
    ["an untracked file", (project) => project.write({ "d/e": "" }), false],
    ["HEAD", (project) => project.git("commit", "-qm", "More", "--allow-empty"), false],
    ["the index", (project) => project.git("rm", "-q", "--cached", "b.txt"), false],
    ["ignored files", (project) => project.write({ "x.log": "", "build/y": "" }), true],
    ["only a time", (project) => utimesSync(project.path("b.txt"), 1, 1) ?? project.git("status"), true],
  ])("after a change of %s", async (_, change, verified) => {
    const project = repository();
    const { hypothesisId } = await claim(project);
    change(project);
    expect(await project.call("schema.verify", { hypothesisId })).toMatchObject({ verified });
  });

  it("fails if its own command changes the workspace", async () => {
    const project = repository({ trustedCommands: { strays: shell("echo > x") } });
    expect((await project.exec(`${verify([command("strays")])} return v.reason`)).value).toContain("changed while");
  });

  it("needs the approvals of the command and of a secret file", async () => {
    const project = repository(
      { trustedCommands: { ok: { command: "true" } } },
      { allow: [] },
      { ...FILES, ".env": "KEY=1" },
    );
    const errorOf = async (code) => (await project.exec(code)).error?.message;
    expect(await errorOf(verify([command("ok")]))).toContain("pi.bash (true) was denied");
    expect(await errorOf(verify([contains(".env", "KEY=1")]))).toContain("approvals.outside");
    expect(await errorOf(transaction([EDIT], [contains(".env", "KEY=1")]))).toContain("approvals.outside");
  });

  it.skipIf(!hasSandbox)("runs its commands confined in sandbox mode", async () => {
    const project = repository({ trustedCommands: { ok: { command: "true" } } }, { allow: ["sandbox"] });
    const { value, calls } = await project.exec(`${verify([command("ok")])} return ${commit([EDIT], [command("ok")])}`);
    expect(value.outcome).toBe("committed");
    expect(calls.filter(({ ref }) => ref === "pi.bash")).toMatchObject([{ confined: true }, { confined: true }]);
  });

  it("follows a hypothesis, which names the state's head and keeps its flag until it is aborted", async () => {
    const project = repository();
    await project.call("state.transition", { label: "step", to: "ready", summary: "s" });
    const made = await project.call("schema.hypothesize", {
      label: "l",
      summary: "s",
      evidence: [absent("x")],
      complexityReduction: true,
    });
    const { hypothesisId } = made;
    expect(made).toMatchObject({ status: "active", generation: 0, state: { label: "step", to: "ready" } });
    expect(made.fingerprint).toMatch(/^sha256:[0-9a-f]{64}$/);
    expect(await project.call("schema.abort", { hypothesisId })).toEqual({ aborted: true, hypothesisId });
    expect((await project.call("schema.status")).hypotheses).toMatchObject([
      { status: "aborted", complexityReduction: true },
    ]);
    await expect(project.call("schema.verify", { hypothesisId })).rejects.toThrow("is aborted");
  });

  it("refuses empty evidence, an unknown command and an unknown hypothesis", async () => {
    const project = repository();
    await expect(claim(project, [])).rejects.toMatchObject({ code: "invalid_arguments" });
    await expect(claim(project, [command("constructor")])).rejects.toThrow("Only the user can add a command");
    await expect(project.call("schema.verify", { hypothesisId: "x" })).rejects.toThrow("No hypothesis");
    expect((await project.exec(`${verify()} return ${commit([EDIT], [])}`)).error.code).toBe("invalid_arguments");
  });
});

describe("the name schema", () => {
  it.each([
    [`const schema = { type: "object" }; return { schema }.schema.type`, "object"],
    [`return [{ type: "a" }].map((schema) => schema.type)[0]`, "a"],
    [`const { status } = schema; return (await status()).mode`, "off"],
    [`return { schema: 1 }.schema`, 1],
  ])("works in %s", async (code, value) => {
    expect(await tempProject().exec(code)).toMatchObject({ value });
  });

  it.each([
    `return agents.run({ task: "t", schema })`,
    `${hypothesize()} return JSON.stringify(schema)`,
    "return schema.properties",
  ])("is refused in %s", async (code) => {
    expect(await tempProject().exec(code)).toMatchObject({
      status: "rejected",
      error: { message: expect.stringContaining("schema") },
    });
  });
});

it("refuses too many operations before it looks at their files or the certificate", async () => {
  const operations = Array.from({ length: 10_001 }, (_, n) => create(`f${n}`, ""));
  const postconditions = [{ kind: "file_absent", path: "z" }];
  const call = repository({}).call("schema.commit", {
    hypothesisId: "h",
    certificate: "c",
    operations,
    postconditions,
  });
  await expect(call).rejects.toThrow("/operations: must NOT have more than 10000 items");
});
