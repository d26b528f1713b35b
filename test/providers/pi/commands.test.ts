import { existsSync } from "node:fs";
import { expect, it } from "vitest";
import { isAlive, tempProject } from "../../support/project.js";
import { describeTable } from "../../support/table.js";

const EVENTUALLY = { timeout: 20_000 };
const shell = (files = {}, options = {}) => tempProject(files, { allow: ["execute"], ...options });

describeTable("commands");

it("opens no editor or password dialog that the user has set, and obeys an editor that the command names", async () => {
  const asks = "sh -c 'touch ../asked' --";
  const names = ["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"];
  const env = () => ({
    ...project.env,
    ...Object.fromEntries(names.map((name) => [name, asks])),
    GIT_ASKPASS: project.path("ask"),
    SSH_ASKPASS: project.path("ask"),
  });
  const project = shell({ ask: "#!/bin/sh\ntouch ../asked\n" }, { shell: { env } });
  const script = `chmod +x ask; git init -q r; cd r
    git config user.name t; git config user.email t@example.invalid
    git config core.editor "$1"; git config sequence.editor "$1"; git config core.askPass "$PWD/../ask"
    for n in 1 2 3 4; do echo $n > $n; git add $n; git commit -qm $n; done
    git commit -q --allow-empty 2>/dev/null || echo empty message
    git rebase -qi HEAD~1 && git commit -q --amend
    printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill 2>/dev/null || echo no password
    git -c sequence.editor="sed -i.bak 1d" rebase -qi HEAD~2
    git -c core.editor="echo four >" commit -q --amend
    GIT_EDITOR="sed -i.bak 1d" git rebase -qi HEAD~2
    EDITOR="echo last >" git commit -q --allow-empty
    git log --format=%s`;
  const { value } = await project.exec("return (await pi.bash(π.script, { args: [π.asks] })).output", {
    payloads: { script, asks },
  });
  expect(value).toBe("empty message\nno password\nlast\nfour\n1\n");
  expect(project.read("asked")).toBeUndefined();
});

const ESCAPES = `note='echo $$ >> pids; exec sleep 60'
  timeout 60 sh -c "$note" &
  (set -m; sh -c "$note" & wait) &
  env -i PATH="$PATH" setsid sh -c "$note" &
  (setsid sh -c "$note" > /dev/null 2>&1 &)
  wait`;

it.runIf(existsSync("/proc/self")).each(["a cancel", "the host's death"])(
  "%s ends the processes that have left the command's group",
  async (cause) => {
    const project = shell({ "escape.sh": ESCAPES });
    const code = 'await pi.bash("bash escape.sh")';
    const controller = new AbortController();
    const host = cause === "a cancel" ? undefined : project.startCli(["run", "--allow", "execute", "-e", code]);
    const running = host?.done ?? project.exec(code, {}, { signal: controller.signal });
    const pids = () => (project.read("pids") ?? "").split("\n").filter(Boolean).map(Number);
    await expect.poll(pids, EVENTUALLY).toHaveLength(4);
    controller.abort();
    host?.child.kill("SIGKILL");
    await running;
    await expect.poll(() => pids().filter(isAlive), EVENTUALLY).toEqual([]);
  },
);

it("replays a command's streams, and says so if the first program did not keep them apart", async () => {
  const project = shell();
  const start = 'const r = await pi.bash("echo a; echo b >&2; echo x >> count");';
  const resumed = async (use) => {
    const { runId } = await project.exec(`${start} throw new Error(r.${use})`);
    return project.exec(`${start} return r.stderr ?? ""`, { resume: runId });
  };
  expect((await resumed("stdout")).value).toBe("b\n");
  expect((await resumed("output")).error.message).toContain("has no stderr, as when a command is replayed");
  expect(project.read("count")).toBe("x\nx\n");
});

it("refuses streams that would pass the limit on values", async () => {
  const { error } = await shell().exec('return (await pi.bash("head -c 40000000 /dev/zero")).stdout.length');
  expect(error).toMatchObject({ code: "limit_exceeded", message: expect.stringContaining("32.0MB") });
});

const PRINTS_AND_WAITS =
  "printf 'one\\\\n10%%\\\\r\\\\033[1m90%%\\\\033[0m \\\\a'; until [ -e go ]; do sleep 0.05; done";

it("shows output as it comes: to the listener, and to runs.get in any Fabric that may see it", async () => {
  const project = tempProject({}, { approve: async () => "once" });
  const events = [];
  const running = project.exec(`await pi.bash("${PRINTS_AND_WAITS}")`, {}, { onEvent: (event) => events.push(event) });
  const progress = () => events.find(({ type }) => type === "call_progress");
  await expect.poll(progress, EVENTUALLY).toMatchObject({ message: "90% \\u0007", output: "one\n90% \\u0007" });
  const outputFor = async (options) =>
    (await (await project.open(options)).call("runs.get", { id: progress().runId })).calls[0].output;
  expect(await outputFor({ allow: ["execute"] })).toBe("one\n90% \\u0007");
  expect(await outputFor({})).toBeUndefined();
  project.write({ go: "" });
  await running;
  expect(await outputFor({ allow: ["execute"] })).toBeUndefined();
});

it("shows output as it comes in the CLI", async () => {
  const project = shell();
  const cli = project.startCli(["run", "--allow", "execute", "-e", `await pi.bash("${PRINTS_AND_WAITS}")`]);
  await expect.poll(() => cli.output.stderr, EVENTUALLY).toContain(": 90% \\u0007\n");
  project.write({ go: "" });
  expect((await cli.done).code).toBe(0);
});
