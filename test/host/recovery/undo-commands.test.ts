import { execSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, statSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { defineAction, Type } from "../../../dist/index.js";
import { PATIENT } from "../../support/bank.js";
import { tempProject } from "../../support/project.js";
import { hasSandbox, sandboxProject, USERS } from "../../support/sandbox.js";
import { mixedFolder, snapshot } from "../../support/tree.js";

const COMMIT =
  "git add -A && git -c maintenance.auto=false -c user.name=A -c user.email=a@example.com commit -qm first";
const FILES = { a: "one\n", b: "two\n", "src/c": "three\n", ".gitignore": ".env\n*.log\ncache/\n" };
const bash = (command) => `await pi.bash(${JSON.stringify(command)});`;
const withoutGit = (tree) =>
  Object.fromEntries(Object.entries(tree).filter(([name]) => !/(^|\/)\.git(\/|$)/.test(name)));

/** A repository with a commit, after `setUp`. The action `person.does` runs a script that is none of the run's commands. */
async function repository(setUp = "", options = {}) {
  const project = tempProject(FILES, { allow: ["execute"], ...options });
  const sh = (script) => execSync(script, { cwd: project.cwd, env: project.env, encoding: "utf8", stdio: "pipe" });
  sh(`git init -q && ${COMMIT}\nset -e\n${setUp}`);
  const fabric = await project.fabric();
  async function run(code, status = "completed", input = {}) {
    const outcome = await fabric.exec({ code, ...input });
    expect(outcome.status, outcome.text).toBe(status);
    return outcome;
  }
  /** Registers `hook.now()`, which does `work` in the middle of a program. */
  function hook(work) {
    const now = defineAction({
      description: "A hook.",
      risk: "read",
      input: Type.Object({}),
      footprint: () => ({}),
      run: async () => void (await work()),
    });
    fabric.register({ name: "hook", description: "For the test.", actions: { now } });
  }
  return { ...project, fabric, sh, run, hook, state: () => withoutGit(snapshot(project.cwd)) };
}

describe("undo restores, and its undo brings back,", () => {
  it.each([
    ["edits, deletions and new folders", "", bash("echo x >> a; rm b; mkdir -p n/m e; echo y > n/m/f; rm -r src")],
    ["modes", "chmod 600 a; chmod 750 src", bash("echo x > a; chmod 644 a; chmod +x b; chmod 700 src")],
    ["a changed type", "ln -s a l", bash("rm l a; mkdir a; echo x > a/f; echo y > l; rm -r src; ln -s b src")],
    [
      "uncommitted and staged work",
      "echo s > a; git add a; echo t > b; echo u > c",
      bash("git reset -q --hard; git clean -qfd"),
    ],
    [
      "small ignored files",
      "echo K=1 > .env; mkdir l; echo 1 > l/x.log",
      bash("echo K=2 > .env; rm l/x.log; echo > y.log"),
    ],
    [
      "CRLF under text=auto",
      `echo '* text=auto' > .gitattributes; printf 'x\\r\\n' > a; ${COMMIT}`,
      bash("echo y > a"),
    ],
    [
      "odd names",
      `echo 1 > ':x *"'; echo 2 > 'é\nü'; echo 3 > ./-n; ${COMMIT}`,
      bash("rm ./:* é* ./-n; echo > '[a] \\'"),
    ],
    ["a same-size edit that keeps the time", "", bash("cp -p a r.tmp; echo uno > a; touch -r r.tmp a; rm r.tmp")],
    [
      "a nested repository",
      `mkdir n; cd n; git init -q; echo 1 > f; ${COMMIT}; cd ..; git init -q empty; echo 1 > empty/f`,
      bash("echo 2 > n/f; rm empty/f"),
    ],
    ["a repository with no commit", "rm -rf .git; git init -q", bash("echo x > a; rm b")],
    [
      "a tracked file in an ignored folder",
      "mkdir cache; echo 1 > cache/f; git add -f cache/f",
      bash("echo 2 > cache/f"),
    ],
    ["a changed .gitignore", "mkdir cache; echo 1 > cache/f", bash("echo src/ > .gitignore; echo x > src/c")],
    ["the mode of a file that is then removed", "", `${bash("chmod 700 a")} await pi.remove("a");`],
    ["the mode of a moved file", "", `${bash("true")} await pi.move("a", "z"); ${bash("chmod 700 z")}`],
    ["hard links", "ln a h", bash("echo x >> h")],
    [
      "writes around commands",
      "",
      `await pi.write("a", "1"); ${bash("echo 2 >> a; echo 2 > n")} await pi.edit("n", "2", "3"); await pi.write("d/w", "4"); ${bash("echo 5 >> d/w; echo 5 > d/x")} await pi.edit("a", "2", "6");`,
    ],
    [
      "a write that reverts a command",
      "",
      `${bash("echo x > a; echo x > n")} await pi.write("a", "one\\n"); await pi.remove("n"); await pi.write("b", "");`,
    ],
    [
      "moves around commands",
      "",
      `${bash("echo x > src/c")} await pi.move("src", "lib"); ${bash("echo y > lib/d; mv a z")} await pi.copy("z", "a");`,
    ],
    [
      "calls at once",
      "",
      `await Promise.all([pi.write("a", "1"), pi.bash("echo 2 >> a"), pi.write("n", "3"), pi.bash("rm b")]);`,
    ],
  ])("%s", async (_, setUp, code) => {
    const { fabric, run, state } = await repository(setUp);
    const before = state();
    const { runId } = await run(code);
    const after = state();
    expect(after).not.toEqual(before);
    const { keptIn } = await fabric.undo();
    expect(state()).toEqual(before);
    const redone = await fabric.undo(keptIn);
    expect([state(), (await fabric.runs.get(runId)).undone]).toEqual([after, false]);
    await fabric.undo(redone.keptIn);
    expect([state(), (await fabric.runs.get(runId)).undone]).toEqual([before, true]);
  });
});

it("needs nothing from the repository once the run has ended", async () => {
  const { fabric, run, state, path } = await repository();
  mixedFolder(path("mixed"));
  const before = state();
  await run(bash("rm -r mixed a"));
  rmSync(path(".git"), { recursive: true });
  expect(await fabric.undo()).toMatchObject({ uncovered: [], removed: [] });
  expect(state()).toEqual(before);
});

it("changes nothing in .git, runs no program that its config names, and ignores GIT_ variables", async () => {
  const { fabric, run, read, path, root } = await repository(`
    git config filter.flip.clean 'touch ../ran; tr a-z n-za-m'; git config filter.flip.smudge 'touch ../ran; tr a-z n-za-m'
    echo 'a filter=flip' > .gitattributes; echo new > a; ${COMMIT}; git config core.fsmonitor 'touch ../ran; false'; rm ../ran`);
  const before = snapshot(path(".git"));
  vi.stubEnv("GIT_DIR", join(root, "nowhere"));
  await run(bash("echo x > a; echo y > b")).finally(() => vi.unstubAllEnvs());
  await fabric.undo();
  expect([read("a"), read("b"), existsSync(join(root, "ran"))]).toEqual(["new\n", "two\n", false]);
  expect(snapshot(path(".git"))).toEqual(before);
});

it.each([
  ["a subfolder", "", "src", "c"],
  ["a linked worktree", "git worktree add -q ../linked", "../linked", "src/c"],
])("covers a workspace that is %s", async (_, setUp, folder, file) => {
  const { open, path, read } = await repository(setUp);
  const fabric = await open({ cwd: path(folder) });
  await fabric.exec({ code: bash(`echo x > ${file}`) });
  expect((await fabric.undo()).restored).toEqual([path(join(folder, file))]);
  expect(read(join(folder, file))).toBe("three\n");
});

it("brings back a removed submodule, and names a commit in one", async () => {
  const { fabric, run, sh } = await repository(
    `git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib sub; ${COMMIT}`,
  );
  await run(bash("rm -rf sub"));
  await fabric.undo();
  expect(sh("git status -s; git -C sub rev-parse --show-prefix; cat sub/a")).toBe("\none\n");
  await run(bash(`cd sub; echo x > a; ${COMMIT}`));
  expect((await fabric.undo()).uncovered).toEqual(["sub/.git/ (commits, branches and Git's settings)"]);
});

it("names what it could not cover, and leaves that alone", async () => {
  const { fabric, run, read, path } = await repository(
    "mkdir -p cache/deep src/cache; echo 1 > cache/deep/f; touch big",
  );
  truncateSync(path("big"), 17 * 2 ** 20);
  await run(bash(`echo 22 > cache/deep/f; mv src/cache moved; echo >> big; mkfifo p; echo x > a; git branch other`));
  const { uncovered, restored, removed } = await fabric.undo();
  expect(uncovered.map((line) => line.split(" ")[0])).toEqual([".git", "big", "cache/", "moved/", "p", "src/cache/"]);
  expect([restored, removed, read("cache/deep/f")]).toEqual([[path("a")], [], "22\n"]);
});

it.each([
  ["rm -rf .git", "not in a Git repository"],
  ["echo damaged > .git/index", "git ls-files failed"],
])("runs a command that has no snapshot, and says why: %s", async (setUp, why) => {
  const { fabric, run, read } = await repository(setUp);
  const { runId } = await run(bash("echo x > a"));
  expect(await fabric.undo(runId)).toMatchObject({
    irreversible: ["pi.bash echo x > a"],
    uncovered: [expect.stringContaining(why)],
  });
  expect(read("a")).toBe("x\n");
});

it("names what a later run changed, when it steps back over that run", async () => {
  const { fabric, run } = await repository("mkdir cache; echo 1 > cache/f");
  await run(bash("echo x > a; mkfifo p"));
  const { runId } = await run(bash("rm -r cache"));
  expect((await fabric.undo()).uncovered).toEqual([
    expect.stringMatching(/^p .*\)$/),
    `cache/ (an ignored or unreadable folder), changed by the later run ${runId}`,
  ]);
});

it("names an ignored folder that is too large to compare", async () => {
  const { fabric, run } = await repository("mkdir cache; cd cache; touch $(seq 200)");
  await run(bash("echo x > a"));
  expect((await fabric.undo()).uncovered).toEqual(["changes, if any, in the ignored cache/"]);
});

it("shows the changes, without the content of a secret file", async () => {
  const { fabric, run, cli, path } = await repository("echo K=hidden1 > .env");
  const { runId } = await run(`${bash("echo x > a; chmod 600 b; sed -i s/1/2/ .env")} await pi.edit("a", "x", "y");`);
  expect((await fabric.runs.list())[0].changedFiles.sort()).toEqual([".env", "a", "b"].map(path));
  const { stdout } = await cli(["runs", "show", runId]);
  expect(stdout).toContain("-one\n+y\n");
  expect(stdout).toMatch(/\[b: file with mode \d+, now file with mode 600.\]/);
  expect(stdout).toContain("cannot be taken back: effects beyond the workspace's files, if any, of pi.bash echo x");
  const undone = await cli(["undo"]);
  const shown = await cli(["runs", "show", /undo run (\w+)/.exec(undone.stdout)[1]]);
  expect(shown.stdout).toContain("-y\n+one\n");
  expect(stdout + shown.stdout + JSON.stringify(await fabric.runs.get(runId))).not.toContain("hidden");
});

it.runIf(hasSandbox)("lists no confined command as irreversible", async () => {
  const { fabric, run, read } = await repository("", { allow: ["sandbox"] });
  await run(bash("echo x > a"));
  expect(await fabric.undo()).toMatchObject({
    irreversible: [],
    uncovered: [],
  });
  expect(read("a")).toBe("one\n");
});

it("names a background task", async () => {
  const { fabric, run } = await repository();
  const { runId } = await run('await pi.bash("sleep 60", { background: true })');
  expect((await fabric.undo(runId)).uncovered).toEqual(["what pi.bash sleep 60 went on to change in the background"]);
});

it("steps back over commands that changed nothing and over undos, and takes an undo back by its id", async () => {
  const { run, read } = await repository();
  for (const command of ["echo 1 > a", "echo 2 > a", "git status; touch a"]) await run(bash(command));
  const first = await run("return runs.undo()");
  expect([read("a"), first.value.keptIn]).toEqual(["1\n", first.runId]);
  const second = await run("return runs.undo()");
  expect(read("a")).toBe("one\n");
  const { value } = await run(`return runs.undo("${second.runId}")`);
  expect([read("a"), value.irreversible]).toEqual(["1\n", []]);
});

it("keeps a person's edit during a command, and refuses to lose a later one", async () => {
  const { fabric, run, hook, write, read } = await repository();
  hook(() => write({ b: "mine" }));
  await run(`${bash("echo x > a")} await hook.now(); ${bash("true")}`);
  write({ a: "later" });
  await expect(fabric.undo()).rejects.toThrow("Nothing was undone");
  write({ a: "x\n" });
  await fabric.undo((await fabric.undo()).keptIn);
  expect(read("b")).toBe("mine");
});

it("is not stopped by an ignored file that has changed since, unless that is part of a database", async () => {
  const { fabric, run, write, read } = await repository("echo 1 | tee old.log .env; echo 'db*' >> .gitignore");
  await run(bash("mkdir n; echo 2 | tee a old.log n/new.log .env"));
  write({ "old.log": "3", "n/new.log": "3" });
  const { uncovered } = await fabric.undo();
  expect(uncovered).toEqual(["n/new.log", "old.log"].map((name) => `${name} (ignored, and changed since)`));
  expect(["a", ".env", "old.log", "n/new.log"].map(read)).toEqual(["one\n", "1\n", "3", "3"]);
  await run(bash("echo 2 | tee db db-wal"));
  write({ "db-wal": "3" });
  await expect(fabric.undo()).rejects.toThrow("db-wal changed since");
});

it.runIf(hasSandbox).each(USERS)("removes the read-only folders that a command of %s made", async (_, user) => {
  const project = sandboxProject(user, "git init -q; echo cache > .gitignore");
  const host = await project.open();
  await host.bash("mkdir -p gone/x kept/cache; touch gone/x/f kept/f kept/cache/f; chmod -R 555 gone kept");
  expect(await host.call("runs.undo", {})).toMatchObject({ removed: ["gone/x/f", "kept/f"] });
  expect([readdirSync(project.path("kept")), statSync(project.path("kept")).mode & 0o777]).toEqual([["cache"], 0o555]);
  expect(existsSync(project.path("gone"))).toBe(false);
});

it("leaves out a person's edit after the run's commands have paused", async () => {
  const { fabric, run, hook, write, read } = await repository();
  hook(async () => {
    await vi.waitUntil(async () => (await fabric.runs.list())[0].changedFiles.length > 0, PATIENT);
    write({ b: "mine" });
  });
  await run(`${bash("echo x > a")} await hook.now(); ${bash("echo y >> a")}`);
  await fabric.undo();
  expect([read("a"), read("b")]).toEqual(["one\n", "mine"]);
});

it("leaves out what another process's runs change meanwhile", async () => {
  const { fabric, run, hook, cli, read, path } = await repository();
  const other = `await pi.write("b", "other"); await pi.bash("echo other > src/c");`;
  hook(async () => {
    await vi.waitUntil(() => read("a") === "x\n", PATIENT);
    await cli(["run", "--allow", "execute", "-"], { input: other });
  });
  const { runId } = await run(
    `await Promise.all([pi.bash("echo x > a; until [ -e ../done ]; do sleep 0.02; done"), hook.now().then(() => pi.bash("touch ../done"))]);`,
  );
  const { restored, uncovered } = await fabric.undo(runId);
  expect([restored, read("b"), read("src/c")]).toEqual([[path("a")], "other", "other\n"]);
  expect(uncovered).toEqual(["src/c (recorded for another run's command)"]);
});

it("asks before a program restores a protected file", async () => {
  const { run, read } = await repository("echo 1 > .envrc");
  await run(bash("echo 2 > .envrc"));
  expect((await run("await runs.undo()", "failed")).error.code).toBe("denied");
  expect(read(".envrc")).toBe("2\n");
});

it("takes back a failed run together with the run that resumed it", async () => {
  const { fabric, run, state } = await repository();
  const before = state();
  const { runId } = await run(bash("echo x >> a") + bash("echo y >> b; false"), "failed");
  await run(bash("echo x >> a") + bash("echo z >> b"), "completed", { resume: runId });
  await fabric.undo();
  expect(state()).toEqual(before);
});

it("takes back a run that was cancelled in a command", async () => {
  const { fabric, read } = await repository();
  const cancel = new AbortController();
  const running = fabric.exec({ code: bash("echo x > a; sleep 60") }, { signal: cancel.signal });
  await vi.waitUntil(() => read("a") === "x\n", PATIENT);
  cancel.abort();
  await fabric.undo((await running).runId);
  expect(read("a")).toBe("one\n");
});

it.each([
  ["before", 0, "one\n", []],
  ["long after", 60, "x\n", ["a (changed after the run was killed)"]],
])("judges a change made %s a run was killed", async (_, seconds, content, uncovered) => {
  const { fabric, startCli, read, home } = await repository();
  const { child, done } = startCli(["run", "--allow", "execute", "-"], { input: bash("rm b; echo x > a; sleep 60") });
  await vi.waitUntil(() => read("a") === "x\n", PATIENT);
  child.kill("SIGKILL");
  await done;
  const marker = readdirSync(home, { recursive: true }).find((name) => name.endsWith(".pending"));
  const killedAt = Date.now() / 1000 - seconds;
  utimesSync(join(home, marker), killedAt, killedAt);
  expect((await fabric.undo()).uncovered).toEqual(uncovered);
  expect([read("a"), read("b")]).toEqual([content, "two\n"]);
});

it("keeps snapshots private and bounded, and starts anew from a damaged one", async () => {
  const { fabric, run, home, read, sh } = await repository();
  await run('await pi.write("a", "1")');
  expect(existsSync(join(home, "snapshots"))).toBe(false);
  for (let round = 0; round < 7; round++) {
    sh("head -c 8000000 /dev/urandom > data");
    await run(bash("true"));
  }
  const folder = join(home, "snapshots", readdirSync(join(home, "snapshots"))[0]);
  const files = readdirSync(folder).map((name) => statSync(join(folder, name)));
  expect(files.map(({ mode }) => mode & 0o77)).toEqual([0, 0]);
  expect(files.reduce((sum, { size }) => sum + size, 0)).toBeLessThan(48e6);
  sh(`for file in ${folder}/*; do truncate -s 10 $file; done`);
  await run(bash("echo x > a"));
  await fabric.undo();
  expect(read("a")).toBe("1");
});

it("prunes the snapshots of a workspace that has not been used", async () => {
  const { fabric, run, home, sh } = await repository();
  sh(`mkdir -p ${home}/snapshots/old.v1; cd ${home}/snapshots/old.v1; touch -t 200001010000 1.list .`);
  await run(bash("true"));
  await fabric.close();
  expect(readdirSync(join(home, "snapshots"))).toEqual([expect.not.stringContaining("old")]);
});
