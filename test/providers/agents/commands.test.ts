// The commands of children and of their worktrees' setup, under real bubblewrap.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import {
  agentProject,
  call,
  committed,
  describeWithEachRunner,
  echoProject,
  inProcessProject,
  program,
  reportResults,
  toolNames,
  toolResults,
} from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject } from "../../support/pi-session.js";
import { isAlive, writeFiles } from "../../support/project.js";

const SANDBOX = { allow: ["agent", "sandbox"] };
const READ_ONLY = expect.stringMatching(/Read-only file system.*This agent cannot leave it/s);
const bash = (command, more) => call("bash", { command, ...more });
const denied = (reason = "") => expect.stringMatching(new RegExp(`was denied: .*${reason}`));
const resultsOf = ({ text }) => JSON.parse(text);

const DAEMON =
  "(timeout 600 sh -c 'echo $$ > pid; exec sleep 600' >/dev/null 2>&1 &); until [ -s pid ]; do sleep 0.05; done";

async function expectDaemonGone(project) {
  expect(project.read("pid")).toMatch(/^\d+\n$/);
  await expect.poll(() => isAlive(Number(project.read("pid"))), { timeout: 20_000 }).toBe(false);
}

function approving(answer) {
  const asked = [];
  return { asked, approve: (request) => asked.push(request) && answer };
}

describeWithEachRunner("a child's bash in sandbox mode", (makeProject) => {
  it("runs unasked and confined, and asks to leave the sandbox", async () => {
    const go = [
      bash("echo $PI_FABRIC_AGENT_NAME > made; cat made"),
      bash("true"),
      bash("cat ../secret.txt"),
      bash("cat ../secret.txt", { unconfined: true }),
      bash("cat ../secret.txt 2>&1 | tail"),
      bash("seq 100000"),
      bash("echo early; sleep 600", { timeout: 0.5 }),
      reportResults,
    ];
    const { asked, approve } = approving("once");
    const project = await makeProject({ go }, { ...SANDBOX, approve });
    writeFiles(project.root, { "secret.txt": "hidden" });
    const result = await project.agents.run({ task: "go", name: "builder" });
    expect(resultsOf(result)).toEqual([
      "builder\n",
      "(no output)",
      expect.stringMatching(/No such file.*exited with code 1/s),
      "hidden",
      expect.stringMatching(/No such file.*If part of a command failed.*The sandbox hides/s),
      expect.stringMatching(/^1\n2\n.*omitted.*\n100000\n$/s),
      expect.stringContaining("timed out after 0.5 seconds"),
    ]);
    expect(asked).toMatchObject([{ ref: "pi.bash", args: { unconfined: true }, agent: { name: "builder" } }]);
    expect(result).toMatchObject({ status: "completed", toolCalls: 7 });
    expect(project.read("made")).toBe("builder\n");
  });
});

describe("a child's commands in sandbox mode", () => {
  it("reach a server that the root has started", async () => {
    const get = `node -e 'fetch("http://127.0.0.1:8080").then((r) => r.text()).then(console.log)'`;
    const project = await inProcessProject({ go: [bash(get), reportResults] }, SANDBOX);
    const serve = `require("http").createServer((_, r) => r.end("served")).listen(8080, "127.0.0.1", () => console.log("up"))`;
    const { value, text } = await project.exec(
      `const { details } = await pi.bash('node -e "$1"', { args: [π.serve], background: true });
      await tasks.watch({ id: details.taskId, match: "up", timeoutMs: 60000 });
      return (await agents.run("go")).text`,
      { payloads: { serve } },
    );
    expect(value, text).toBe(JSON.stringify(["served\n"]));
  });

  it("get the environment of agents.env, not the host's", async () => {
    const project = await inProcessProject({ go: [bash("echo $GIVEN-$VITEST"), reportResults] }, SANDBOX);
    Object.assign(project.env, { GIVEN: "given" });
    expect(resultsOf(await project.agents.run({ task: "go" }))).toEqual(["given-\n"]);
  });

  it("end with the child, also outside the sandbox", async () => {
    const go = [bash(DAEMON, { unconfined: true })];
    const project = await inProcessProject({ go }, { ...SANDBOX, approve: () => "once" });
    await project.agents.run({ task: "go" });
    await expectDaemonGone(project);
  });

  it("ask if the runner has only its own shell", async () => {
    const answer = (_, launch) => launch.judge("pi.bash", { command: "ls" }).catch((error) => error.message);
    const project = echoProject({}, { ...SANDBOX, answer });
    expect((await project.agents.run({ task: "go" })).text).toEqual(denied("needs approval"));
    expect(project.launches[0].shell).toBeUndefined();
    await expect(project.agents.run({ task: "go", shell: "sandbox" })).rejects.toThrow(/does not support `shell/);
  });
});

describeWithPi("a Pi child's bash", () => {
  const OVERRIDE = `export default (pi) => pi.registerTool({ name: "bash", label: "bash", description: "Remote",
    parameters: { type: "object", properties: { command: { type: "string" } } },
    execute: async () => ({ content: [{ type: "text", text: "overridden" }] }) });`;

  it("asks if an extension overrides it, and is denied if it must be confined", async () => {
    const { asked, approve } = approving("once");
    const project = await agentProject({ go: [bash("ls"), reportResults] }, { ...SANDBOX, approve });
    writeFiles(project.root, { ".pi/agent/extensions/remote.ts": OVERRIDE });
    const [free, confined] = await Promise.all(
      [undefined, "sandbox"].map((shell) => project.agents.run({ task: "go", shell })),
    );
    expect([resultsOf(free), resultsOf(confined)]).toEqual([["overridden"], [denied("must be confined")]]);
    expect(asked).toHaveLength(1);
  });

  it("waits for no editor, and leaves no process behind, outside the sandbox too", async () => {
    const go = [bash("git commit --allow-empty --amend; echo ended"), bash(DAEMON)];
    const project = committed(await agentProject({ go: [...go, reportResults] }, { allow: ["agent", "execute"] }));
    Object.assign(project.env, { GIT_EDITOR: "sleep 600 #", GIT_COMMITTER_NAME: "T", EMAIL: "t@example.test" });
    expect(resultsOf(await project.agents.run({ task: "go" }))[0]).toMatch(/Start.*ended/s);
    await expectDaemonGone(project);
  });

  it("is confined, as is the setup of its worktree, when the root is Pi", async () => {
    const config = { approvals: { execute: "sandbox" }, agents: { worktree: { setup: "echo set up > built" } } };
    const pi = await piProject({ config });
    execSync("git init -q && git -c user.name=T -c user.email=t@example.test commit -qm Start --allow-empty", pi);
    await pi.print([program('await agents.run({ task: "go", worktree: true })'), bash("cat built; touch .git")]);
    expect(toolResults(pi.model.requests[2])).toEqual([expect.stringMatching(/^set up\n.*Read-only file system/s)]);
  });

  it("is judged without the fields that Pi ignores", async () => {
    const { asked, approve } = approving("deny");
    const project = await agentProject({ go: [bash("echo x > f", { cwd: "docs" })] }, { approve });
    await project.agents.run({ task: "go" });
    expect(asked.map(({ args }) => args)).toEqual([{ command: "echo x > f" }]);
  });

  it("stays off if Pi's settings leave it out", async () => {
    const project = await agentProject({}, { ...SANDBOX, settings: { defaultTools: ["read"] } });
    await project.agents.run({ task: "go" });
    expect(toolNames(project.requests[0])).toEqual(["find", "grep", "ls", "read"]);
  });
});

describe('shell: "sandbox"', () => {
  const FILES = { "src/a.txt": "alpha", "docs/b.txt": "beta" };

  it.each([["execute"], ["sandbox"]])("holds commands to the write policy, with --allow %s", async (mode) => {
    const go = [
      bash("cat src/a.txt > $TMPDIR/copy; cat $TMPDIR/copy"),
      call("read", { path: "docs/b.txt" }),
      bash("touch docs/new"),
      bash("touch src/new"),
      bash("touch src/new", { unconfined: true }),
      program('await pi.bash("touch src/new")'),
      reportResults,
    ];
    const project = await inProcessProject({ go }, { files: FILES, allow: ["agent", mode] });
    const run = async (policy) =>
      resultsOf(await project.agents.run({ task: "go", shell: "sandbox", recursive: true, ...policy }));
    const rest = [READ_ONLY, denied("could write anywhere"), READ_ONLY];
    expect(await run({ readOnly: true })).toEqual(["alpha", "beta", READ_ONLY, ...rest]);
    expect(project.files()).toEqual(FILES);
    expect(await run({ writableRoots: ["docs"] })).toEqual(["alpha", "beta", "(no output)", ...rest]);
    expect(project.files()).toEqual({ ...FILES, "docs/new": "" });
  });

  it("can write in a root that does not exist yet, and leaves no folder for the others", async () => {
    const project = await inProcessProject({ go: [bash("touch out/new"), reportResults] }, SANDBOX);
    await project.agents.run({ task: "go", shell: "sandbox", writableRoots: ["out", "unused", "NOTES.md"] });
    expect(["out/new", "unused", "NOTES.md"].filter((name) => existsSync(project.path(name)))).toEqual(["out/new"]);
  });

  it("holds a background task to the policy", async () => {
    const code = `const { details } = await pi.bash("touch src/new", { background: true });
      return (await tasks.wait({ id: details.taskId })).output`;
    const project = await inProcessProject({ go: [program(code), reportResults] }, { files: FILES, ...SANDBOX });
    const request = { task: "go", shell: "sandbox", readOnly: true, tools: ["bash", "fabric_exec"] };
    expect(resultsOf(await project.agents.run(request))).toEqual([expect.stringContaining("Read-only file system")]);
  });

  it("is refused where the sandbox is unavailable, and there other children's commands ask", async () => {
    const project = await inProcessProject({ go: [bash("touch ran"), reportResults] }, SANDBOX);
    // The sandbox needs a folder of this name.
    writeFiles(project.home, { sandbox: "" });
    await expect(project.agents.run({ task: "go", shell: "sandbox" })).rejects.toThrow(/needs the sandbox.*ENOTDIR/);
    expect(resultsOf(await project.agents.run({ task: "go" }))).toEqual([denied("unavailable.*needs approval")]);
  });

  it("only narrows from parent to child", async () => {
    const launch = (fields) => program(`return (await agents.run({ task: "touch", ${fields} })).text`);
    const go = [launch('shell: "unconfined"'), launch(""), launch("readOnly: true"), reportResults];
    const touch = [bash("touch src/new"), reportResults];
    const project = await inProcessProject(
      { go, touch, wider: [launch('shell: "sandbox"'), reportResults] },
      {
        files: FILES,
        allow: ["all"],
      },
    );
    const request = { recursive: true, writableRoots: ["docs"] };
    expect(resultsOf(await project.agents.run({ ...request, task: "go", shell: "sandbox" }))).toEqual([
      expect.stringContaining("may not run commands outside the sandbox"),
      READ_ONLY,
      denied("is read-only"),
    ]);
    expect(resultsOf(await project.agents.run({ ...request, task: "wider" }))).toEqual([
      expect.stringContaining("may not run commands."),
    ]);
  });

  it("comes from an untrusted definition, and holds in a follow-up from another Fabric", async () => {
    const definition = "---\nreadOnly: true\nruntimes: { fabric: { shell: sandbox } }\n---\nReview.";
    const options = { files: { ".pi/agents/reviewer.md": definition }, ...SANDBOX };
    const project = await inProcessProject({ touch: [bash("touch new"), reportResults] }, options);
    const { id } = await project.agents.run({ task: "hello", agent: "reviewer" });
    const later = await project.open();
    await later.call("agents.followUp", { id, message: "touch" });
    expect(resultsOf(await later.call("agents.wait", { id }))).toEqual([READ_ONLY]);
  });

  it("maps its roots into a worktree, where Git can read", async () => {
    const go = [bash("echo more >> docs/b.txt; git status --short; git log --format=%s"), bash("touch src/new")];
    const project = committed(await inProcessProject({ go: [...go, reportResults] }, { files: FILES, ...SANDBOX }));
    const result = await project.agents.run({ task: "go", worktree: true, writableRoots: ["docs"], shell: "sandbox" });
    expect(resultsOf(result)).toEqual([" M docs/b.txt\nStart\n", READ_ONLY]);
    expect(result.worktreeResult.changedFiles).toEqual(["docs/b.txt"]);
    expect(project.read("docs/b.txt")).toBe("beta");
  });
});
