// Each limit of the sandbox, as root and as an ordinary user. The files and servers are the tests' own.
import { once } from "node:events";
import { chmodSync, existsSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { hasSandbox, sandboxProject, USERS } from "../../support/sandbox.js";

const SETUP = `
mkdir -p .vscode tools/hooks scripts deep/.aws node_modules/a/b private conf fixtures ~/.ssh ~/other ~/data ~/cache
mkdir -p ~/bin ~/.local/bin ~/.local/share ~/.cargo/bin ~/.cargo/registry ~/venv/bin ~/venv/share ~/work/bin ~/work/lib
for file in .env deep/.aws/credentials node_modules/a/b/server.key conf/values fixtures/test.key ~/.ssh/id_rsa ~/.npmrc \
  ~/other/file ~/.local/share/note ~/.cargo/credentials.toml ~/venv/.env ~/work/note; do echo hunter2 > $file; done
for file in .env.example .vscode/tasks.json tools/hooks/pre-commit scripts/env private/file cert.pem node_modules/a/.npmrc \
  ~/data/file ~/venv/pyvenv.cfg ~/venv/share/file ~/work/lib/file ~/.cargo/registry/file; do echo plain > $file; done
echo 'hunter2 PRIVATE KEY-----' > key.pem
printf '#!/bin/sh\necho plain' > ~/bin/tool; chmod +x ~/bin/tool
ln -s scripts/env .envrc; ln -s conf/values .env.local; ln -s ~/other link; ln -s ~/other ~/project/bin
echo '*.log' > ~/ignore; git config --global core.excludesFile '~/ignore'; git config --global github.token hunter2
git init -q; git config core.hooksPath tools/hooks; git remote add origin https://ada:hunter2@example.invalid/a.git
echo hunter2 > .git/.git-credentials; echo node_modules > .gitignore; git add .; git commit -qm first; touch debug.log`;
const SECRETS = {
  GITHUB_TOKEN: "hunter2",
  AWS_SECRET_ACCESS_KEY: "hunter2",
  PGPASSWORD: "hunter2",
  SSHPASS: "hunter2",
  DB_PW: "hunter2",
  STRIPE: `sk_live_${"hunter2".repeat(3)}`,
  DATABASE_URL: "postgres://ada:hunter2@db/shop",
  SSH_AUTH_SOCK: "/hunter2",
};
const node = (script) => `node -e '${script}'`;

describe.skipIf(!hasSandbox).each(USERS)("a confined command of %s", (_, user) => {
  let project: ReturnType<typeof sandboxProject>;
  let host: Awaited<ReturnType<typeof project.open>>;
  let cleanUp: () => Promise<void>;
  beforeAll(async () => {
    project = sandboxProject(user, SETUP, (work) => (cleanUp = work));
    const folders = ["bin", ".local/bin", ".cargo/bin", "venv/bin", "work/bin", "project/bin", ""];
    host = await project.open({
      env: {
        ...SECRETS,
        COLOUR: "red",
        PATH: [project.env.PATH, ...folders.map((name) => join(project.home, name))].join(":"),
      },
      config: { sandbox: { read: ["~/data", "fixtures"], write: ["~/cache"] } },
      protectedPaths: [project.path("private")],
    });
  });
  afterAll(() => cleanUp());

  it.each([
    ["mkdir -p out/a; echo 1 > out/a/f; mv out moved; cat moved/a/f; rm -r moved", "1"],
    [
      node('fs.writeFileSync("deep/f", "1"); fs.renameSync("deep/f", "f"); fs.rmSync("f"); console.log("moved")'),
      "moved",
    ],
    ["cat .env.example cert.pem .envrc node_modules/a/.npmrc | uniq", "plain"],
    ["(tool; cat ~/venv/share/file ~/.cargo/registry/file ../work/lib/file ~/data/file) | uniq", "plain"],
    ["cat fixtures/test.key", "hunter2"],
    ["echo 2 > ~/cache/f; cat ../cache/f", "2"],
    ["git status --short; git diff; git log --format=%s", "first"],
    ["git config user.name; git remote get-url origin", "Ada\nhttps://example.invalid/a.git"],
    ["echo $COLOUR", "red"],
    ["ls -A /sandbox/pins | wc -l", "0"],
    [node('console.log(child_process.execSync("echo piped").toString())'), "piped"],
    ["grep CapEff /proc/self/status; grep -c ' /proc ro,' /proc/self/mountinfo", "CapEff:\t0000000000000000\n1"],
  ])("can run %s", async (command, output) => {
    const result = await host.bash(`set -eo pipefail; ${command}`);
    expect({ ...result, output: result.output.trim() }).toMatchObject({ ok: true, output, notices: [] });
  });

  it.each([
    ["touch ../new", "allows writes only in"],
    ["touch ~/data/new", "allows writes only in"],
    ["touch ~/bin/new", "allows writes only in"],
    ["git commit --allow-empty -m second", ".git is read-only"],
    ["echo > .git/commondir", ".git is read-only"],
    ["echo > .vscode/tasks.json", ".vscode is read-only"],
    ["echo > node_modules/a/.npmrc", "node_modules/a/.npmrc is read-only"],
    ["echo > tools/hooks/pre-commit", "tools/hooks is read-only"],
    ["echo > scripts/env", "scripts/env is read-only"],
    ["echo > private/file", "private is read-only"],
    ["mv .git other", ".git is read-only"],
    ["echo more >> scripts/new; git stash -u", ".git is read-only"],
    ["cp -r deep /tmp/copy", "hides deep/.aws/credentials"],
    ["kill -0 999999", "only its own processes"],
    ["pgrep no-such-server", "only its own processes"],
    ["mv tools other", "cannot be moved"],
    ["mv deep/.aws deep/other", "cannot be moved"],
    ...[
      ".env",
      "key.pem",
      "deep/.aws/credentials",
      "node_modules/a/b/server.key",
      "conf/values",
      ".git/.git-credentials",
    ].map((file) => [`cat ${file}`, `hides ${file}, which may hold secrets`]),
    ...[
      ".ssh/id_rsa",
      ".npmrc",
      "other/file",
      ".local/share/note",
      ".cargo/credentials.toml",
      "venv/.env",
      "work/note",
    ].map((file) => [`cat ../${file}`, `/${file}. The setting sandbox.read`]),
    ["cat ~/.npmrc", "/.npmrc. The setting sandbox.read"],
    ["cat link/file", "/other/file. The setting sandbox.read"],
    ["ls ../.fabric-exec/sandbox", "hides Fabric's home"],
  ])("cannot run %s", async (command, advice) => {
    const { code, output } = await host.bash(command);
    expect([code, output]).toEqual(["command_failed", expect.stringContaining(advice)]);
    expect(output).toContain("`unconfined: true`");
    expect(output).not.toContain("hunter2");
  });

  it.each(["ln .env copy", "unshare --user true"])("is refused %s", async (command) => {
    expect(await host.bash(command)).toMatchObject({ code: "command_failed" });
  });

  it.each(["cat missing", "missing-program", "echo 'FAIL: expected 1, not found in f'; false"])(
    "gets no advice for %s",
    async (command) => {
      expect(await host.bash(command)).toMatchObject({ output: expect.stringMatching(/exited with code \d+$/) });
    },
  );

  it("sees no credential in its variables, in other processes or in git's settings", async () => {
    const { output } = await host.bash("env; cat /proc/[0-9]*/{environ,cmdline} | tr '\\0' ' '; git config --list");
    expect(output).toContain("COLOUR=red");
    expect(output).not.toContain("hunter2");
  });

  it("gets its call's own variables, which neither add paths nor reach the launcher's command line", async () => {
    const env = { API_TOKEN: "mine", JAVA_HOME: join(project.home, "other") };
    const command = "echo $API_TOKEN; grep -c $API_TOKEN /proc/1/cmdline; test -e $JAVA_HOME || echo hidden";
    expect(await host.bash(command, { env })).toMatchObject({ output: "mine\n0\nhidden\n" });
  });

  it("hides a secret file that appears or moves between commands", async () => {
    for (const [change, file] of [
      ["mkdir -p node_modules/x/y; echo hunter2 > node_modules/x/y/.env", "node_modules/x/y/.env"],
      ["mv node_modules/x node_modules/z; mkdir -p node_modules/x/y", "node_modules/z/y/.env"],
      ["echo hunter2 > node_modules/x/y/.env", "node_modules/x/y/.env"],
    ]) {
      project.outside(change);
      expect((await host.bash(`cat ${file}`)).output).toContain(`hides ${file}`);
    }
  });

  it("cannot uncover a secret file by making its folder unlistable", async () => {
    project.outside("mkdir shut; echo hunter2 > shut/.env; chmod 0 shut");
    const { code, output } = await host.bash("chmod 700 shut; cat shut/.env");
    expect([code, output]).toEqual(["command_failed", expect.not.stringContaining("hunter2")]);
  });

  async function listen(...address) {
    const server = createServer((socket) => socket.end("hunter2"));
    onTestFinished(() => server.close());
    await once(server.listen(...address), "listening");
    return server.address();
  }

  it("does not reach a server on the host", async () => {
    const { port } = await listen(0, "127.0.0.1");
    const { output } = await host.bash(node(`net.connect(${port}, "127.0.0.1").pipe(process.stdout)`));
    expect(output).toMatch(/ECONNREFUSED[\s\S]*localhost of its own/);
    expect((await host.bash(node("console.log(Object.keys(os.networkInterfaces()).join())"))).output).toBe("lo\n");
  });

  it("does not reach a Unix socket in the workspace", async () => {
    chmodSync(await listen(project.path("server.sock")), 0o777);
    const { output } = await host.bash(node('net.connect("server.sock").pipe(process.stdout)'));
    expect(output).toMatch(/EPERM[\s\S]*no Unix sockets/);
  });

  it.skipIf(!existsSync("/usr/bin/perl"))("cannot make a pair of datagram sockets", async () => {
    const script = 'print socketpair(A, B, 1, $_, 0) ? "made " : "refused " for 1, 2';
    expect((await host.bash(`perl -e '${script}'`)).output).toBe("made refused ");
  });
});
