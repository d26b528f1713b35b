// Worktrees against real Git, in the states that repositories are really in. The children are shell commands.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { echoProject } from "../../support/agents.js";
import { isAlive, writeFiles } from "../../support/project.js";

const GIT_CONFIG = `[user]\nname = Test\nemail = test@example.test\n[protocol "file"]\nallow = always\n`;

function repository(prepare = "", options = {}) {
  const shell = (command, { cwd, env }) =>
    execFileSync("sh", ["-ec", command], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
  const project = echoProject({ "src/a.txt": "one\n", "docs/b.txt": "two\n" }, { answer: shell, ...options });
  writeFiles(project.root, { ".gitconfig": GIT_CONFIG });
  const env = { ...project.env };
  const sh = (command) => shell(command, { cwd: project.cwd, env });
  sh(`git init -q; git add .; git commit -qm Start; ${prepare}`);
  const run = (task, more = {}) => project.agents.run({ task, worktree: true, ...more });
  return Object.assign(project, { sh, run });
}

const WITH_SUBMODULE = `git init -q ../lib; git -C ../lib commit -q --allow-empty -m Lib
  git submodule -q add ../lib lib; git commit -qm Lib`;

it.each([
  ["a branch named fabric", "git branch fabric"],
  ["safe.bareRepository", "git config --global safe.bareRepository explicit"],
  ["a detached HEAD", "git checkout -q --detach"],
  ["a split index", "git config core.splitIndex true"],
  ["a sparse checkout", "git sparse-checkout set docs"],
  ["a separate Git folder", "git init -q --separate-git-dir ../store"],
  ["a submodule", WITH_SUBMODULE],
  ["core.ignoreStat", "git config core.ignoreStat true"],
  ["hidden untracked files", "git config status.showUntrackedFiles no"],
])("reports a child's work, and keeps it, with %s", async (_, prepare) => {
  const project = repository(prepare);
  const { id, worktree, worktreeResult } = await project.run("echo more >> docs/b.txt; mkdir new; echo x > new/c.txt");
  expect(worktreeResult).toMatchObject({ changedFiles: ["docs/b.txt", "new/c.txt"], diffstat: { insertions: 2 } });
  await expect(project.agents.cleanup({ id })).rejects.toThrow(/has 2 uncommitted files/);
  await project.agents.cleanup({ id, force: true });
  const idle = await project.run("true");
  await project.agents.cleanup({ id: idle.id });
  expect([existsSync(worktree), existsSync(idle.worktree)]).toEqual([false, false]);
  expect(project.sh("git branch --list 'fabric?*'")).toBe("");
});

it("sees an edit of the same size that was made in the second of the checkout", async () => {
  const project = repository();
  await sleep(1000 - (Date.now() % 1000) + 20);
  const { worktreeResult } = await project.run("echo ONE > src/a.txt; sleep 1.1");
  expect(worktreeResult.changedFiles).toEqual(["src/a.txt"]);
});

it("lists the other changes beside a repository that the child has started", async () => {
  const { worktreeResult } = await repository().run("git init -q inner; echo x > c.txt");
  expect(worktreeResult.changedFiles).toContain("c.txt");
});

it("keeps a child and its setup in the worktree when it is started from a Git hook", async () => {
  const project = repository("", { allow: ["agent", "execute"] });
  Object.assign(project.env, { GIT_DIR: project.path(".git"), GIT_INDEX_FILE: project.path(".git/index") });
  const { worktreeResult } = await project.run("echo y > d.txt; git add d.txt; git commit -qm Child", {
    worktreeSetup: "echo x > c.txt; git add c.txt",
  });
  expect(project.sh("git log --format=%s; git status --porcelain")).toBe("Start");
  expect(project.sh(`git show --format= --name-only ${worktreeResult.branch}`)).toBe("c.txt\nd.txt");
});

it("cleans up checked-out submodules, unless they hold the only copy of a commit", async () => {
  const project = repository(WITH_SUBMODULE);
  const update = "git submodule -q update --init";
  const idle = await project.run(update);
  await project.agents.cleanup({ id: idle.id });
  expect(existsSync(idle.worktree)).toBe(false);

  const commit = `${update}; git -C lib commit -q --allow-empty -m Work; git commit -qam Work`;
  for (const task of [commit, `${commit}; git submodule -q deinit lib`]) {
    const { id, worktree, worktreeResult } = await project.run(task);
    project.sh(`git branch kept-${id} ${worktreeResult.branch}`);
    await expect(project.agents.cleanup({ id })).rejects.toMatchObject({
      code: "work_at_risk",
      message: expect.stringContaining("1 unpushed submodule commit"),
    });
    expect(existsSync(worktree)).toBe(true);
  }
});

it("makes a worktree of a submodule", async () => {
  const project = repository(WITH_SUBMODULE);
  const { id, worktreeResult } = await project.run("echo x > c.txt", { cwd: "lib" });
  expect(worktreeResult.changedFiles).toEqual(["c.txt"]);
  await project.agents.cleanup({ id, force: true });
  expect(project.sh("git status --porcelain")).toBe("");
});

it.each([
  ["is locked", "git worktree lock ."],
  ["has lost its repository", 'rm -rf "$(git rev-parse --git-common-dir)"'],
])("removes a worktree that %s only by force", async (_, task) => {
  const project = repository();
  const { id, worktree } = await project.run(task);
  await expect(project.agents.cleanup({ id })).rejects.toThrow();
  expect(existsSync(worktree)).toBe(true);
  await project.agents.cleanup({ id, force: true });
  expect(existsSync(worktree)).toBe(false);
});

it("says what to do outside a repository, and on a branch with no commit", async () => {
  const project = repository("git checkout -q --orphan fresh");
  await expect(project.run("true")).rejects.toThrow(/has no commit/);
  rmSync(project.path(".git"), { recursive: true });
  await expect(project.run("true")).rejects.toThrow(/`worktree` needs a Git checkout/);
});

it("stops a checkout that hangs in a filter, and leaves nothing of it", async () => {
  const project = repository("echo '*.txt filter=slow' > .git/info/attributes");
  project.sh(`git config filter.slow.smudge 'echo $$ > "${project.path("pid")}"; exec sleep 20'`);
  const { id } = await project.agents.spawn({ task: "true", worktree: true, queue: true });
  await expect.poll(() => project.read("pid"), { timeout: 20_000 }).toMatch(/^\d+\n/);
  const pid = Number(project.read("pid"));
  expect(await project.agents.stop({ id })).toMatchObject({ status: "stopped" });
  await expect.poll(() => isAlive(pid)).toBe(false);
  // A checkout that had gone on would have filtered the second file.
  expect(Number(project.read("pid"))).toBe(pid);
  expect(existsSync(join(project.home, "worktrees", id))).toBe(false);
  expect(project.sh("git branch --list 'fabric?*'; git worktree list | wc -l")).toBe("1");
});
