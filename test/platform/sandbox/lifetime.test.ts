// What happens around and between confined commands.
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { tempProject } from "../../support/project.js";
import { hasSandbox, sandboxProject, USERS } from "../../support/sandbox.js";

const PATIENT = { timeout: 20_000 };
const SERVER = `node -e 'const server = net.createServer((socket) => socket.end("hello"));
  server.listen(0, "127.0.0.1", () => console.log("ready", server.address().port))'`;
const client = (line) => `node -e 'net.connect(${/\d+/.exec(line)}, "127.0.0.1").pipe(process.stdout)'`;
const keptPath = (text) => /moved to (\S+)\.(?: |$)/m.exec(text)[1];
const processesIn = (folder) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`) === folder;
    } catch {
      return false;
    }
  });

describe.skipIf(!hasSandbox).each(USERS)("the sandbox of %s", (_, user) => {
  it("moves a protected path that a command makes out of the workspace, and fails the call", async () => {
    const setup = "git init -q; git config core.hooksPath tools/hooks; echo old > script; ln -s script .exrc";
    const project = sandboxProject(user, setup);
    const host = await project.open();
    for (const [command, file, inside = "", fields] of [
      ["echo new > .envrc", ".envrc"],
      ["mkdir -p sub/.git; echo new > sub/.git/config", "sub/.git", "config"],
      ["mkdir -p tools/hooks; echo new > tools/hooks/pre-push", "tools/hooks", "pre-push"],
      ["mkdir shut; echo new > shut/.envrc; chmod 111 shut", "shut/.envrc"],
      ["echo new > .mcp.json; false", ".mcp.json", "", { settle: true }],
    ]) {
      const { code, output } = await host.bash(command, fields);
      expect([code, existsSync(project.path(file))], output).toEqual(["denied", false]);
      expect(readFileSync(join(keptPath(output), inside), "utf8")).toBe("new\n");
    }
    for (const [command, link] of [
      ["ln -s . .vscode", ".vscode"],
      ["rmdir tools; mkdir -p mine/hooks; ln -s mine tools", "tools"],
    ]) {
      const { output } = await host.bash(command);
      expect(Array.from(output.matchAll(/The new (\S+)/g), ([, name]) => name)).toEqual([link]);
    }
    expect((await host.bash("rm .exrc; echo new > .exrc")).output).toContain("symlink .exrc was restored");
    expect(project.read(".exrc")).toBe("old\n");
  });

  it("does so for a task too, but leaves what an approved call makes meanwhile", async () => {
    const project = sandboxProject(user, "echo old > old");
    const host = await project.open();
    const { id } = await host.task(
      "echo ready; until [ -e go ]; do sleep 0.05; done; touch .envrc; echo made; sleep 100",
    );
    await host.call("pi.write", { path: ".vscode/tasks.json", content: "approved" });
    await host.bash("echo approved > .npmrc; ln -s old .exrc", { unconfined: true });
    await host.bash("true");
    project.outside("touch go");
    await host.call("tasks.watch", { id, match: "made", timeoutMs: PATIENT.timeout });
    const stopped = JSON.stringify(await host.call("tasks.stop", { id }));
    expect(project.read(".exrc")).toBe("old\n");
    expect(stopped).toContain(".envrc is protected");
    expect([".envrc", ".vscode/tasks.json", ".npmrc"].map(project.read)).toEqual([undefined, "approved", "approved\n"]);
  });

  it("shares a loopback, a home and /tmp among one Fabric's commands, until it closes", async () => {
    const project = sandboxProject(user);
    const [host, other] = await Promise.all([project.open(), project.open()]);
    const { line } = await host.task(`echo 1 > ~/note; echo 2 > /tmp/note; ${SERVER}`);
    expect((await host.bash(`cat ~/note $TMPDIR/note; ${client(line)}`)).output).toBe("1\n2\nhello");
    expect((await other.bash(`cat ~/note /tmp/note; ${client(line)}`)).output).toMatch(/(No such.*){2}ECONNREFUSED/s);
    const job = await host.bash(`${SERVER} > log 2>&1 & until grep ready log; do sleep 0.05; done`);
    expect((await host.bash(client(job.output))).output).toBe("hello");
    await Promise.all([host.close(), other.close()]);
    expect([project.read("../note"), readdirSync(join(project.home, ".fabric-exec/sandbox"))]).toEqual([undefined, []]);
    await vi.waitFor(() => expect(processesIn(project.path("."))).toEqual([]), PATIENT);
  });

  it("ends with a host that is killed, and the next one removes its files", async () => {
    const project = sandboxProject(user);
    const host = await project.open();
    await host.task("setsid env -i sleep 100 & echo ready; sleep 100");
    expect(processesIn(project.path("."))).not.toEqual([]);
    const folder = join(project.home, ".fabric-exec/sandbox");
    const [left] = readdirSync(folder);
    host.child.kill("SIGKILL");
    await host.exited;
    await vi.waitFor(() => expect(processesIn(project.path("."))).toEqual([]), PATIENT);
    await (await project.open()).bash("true");
    expect(readdirSync(folder)).toEqual([expect.not.stringMatching(left)]);
  });
});

describe.skipIf(!hasSandbox)("an unusual workspace", () => {
  const REPOSITORY = "mkdir sub; echo 1 | tee top sub/file sub/.env; git init -q; git add .; git commit -qm first";

  it.each([
    ["a subfolder of a repository", "", "sub", "cat ../top"],
    ["a linked worktree", "git worktree add -q ../linked", "../linked/sub", "cat ../../project/top"],
  ])("has a working git in %s", async (_, more, cwd, beyond) => {
    const project = sandboxProject({}, `${REPOSITORY}; ${more}`);
    const host = await project.open({ cwd: project.path(cwd) });
    const { output } = await host.bash("echo 2 > file; git status --short; git diff --name-only; git log --format=%s");
    expect(output).toBe(" M file\nsub/file\nfirst\n");
    expect((await host.bash(beyond)).output).toContain("The sandbox hides");
  });

  it("hides the dot-files and Fabric's home if it is the user's home", async () => {
    const project = sandboxProject({}, "mkdir ~/.tool; echo hunter2 | tee ~/.history ~/.tool/state; echo plain > file");
    const host = await project.open({ cwd: project.home });
    const { output } = await host.bash("cat project/file .history .tool/state; ls -A .fabric-exec; touch .tool/new");
    expect(output).toMatch(/^plain\n.*Permission denied\n.*No such file.*\n.*Read-only/);
    expect(await host.bash("echo > .bashrc")).toMatchObject({ code: "denied" });
    expect(project.read("../.bashrc")).toBeUndefined();
  });

  it("follows no added path through a symlink that a command has made", async () => {
    const project = sandboxProject({}, "mkdir data ~/other; touch ~/other/f");
    const host = await project.open({ config: { sandbox: { read: ["data"] } } });
    expect(await host.bash("rmdir data; ln -s ../other data")).toMatchObject({ ok: true });
    expect((await host.bash("cat data/f")).output).toContain("The sandbox hides");
  });

  it("gets no paths from an untrusted project", async () => {
    const config = `mkdir .fabric-exec ~/data; touch ~/data/f; echo '{"sandbox":{"read":["~/data"]}}' > .fabric-exec/config.json`;
    const { code, notices } = await (await sandboxProject({}, config).open()).bash("cat ../data/f");
    expect([code, notices]).toEqual(["command_failed", [expect.stringContaining("sandbox.read")]]);
  });
});

it.skipIf(!hasSandbox).each([
  ['return pi.bash("cat .env 2>&1 | tail")', 1],
  ['return (await pi.bash("cat .env", { settle: true })).output', 1],
  ['return pi.bash("cat .env", { settle: true })', 1],
  ['return pi.bash("cat missing | tail")', 0],
])("%s names the limit %d times", async (code, count) => {
  const { text } = await tempProject({ ".env": "K=1" }, { allow: ["sandbox"] }).exec(code);
  expect(text.split("The sandbox hides .env"), text).toHaveLength(count + 1);
});

// These stand in for bubblewrap on a machine where it fails, and on one where it confines nothing.
it.skipIf(!hasSandbox).each([
  ["echo 'setting up uid map: Permission denied' >&2; exit 1", /uid map.*AppArmor/],
  [
    'if [ $1 = --args ]; then shift 3; exec "$@"; fi; exec bwrap "$@"',
    /could still write outside.*secret file.*Unix socket/,
  ],
])("a command asks, and the user learns why, if bwrap does: %s", async (script, reason) => {
  const project = sandboxProject(
    {},
    `mkdir ~/bin; cat > ~/bin/bwrap <<'END'\n#!/bin/sh\n${script}\nEND\nchmod +x ~/bin/*`,
  );
  const host = await project.open({ env: { PATH: `${project.home}/bin:${project.env.PATH}` } });
  expect((await host.bash("true")).notices).toEqual([expect.stringMatching(reason), "asked"]);
});
