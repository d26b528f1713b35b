import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { durable, durableProject } from "../../providers/durable/support.js";
import { call, inProcessProject, reportResults } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { CLI, tempProject } from "../../support/project.js";
import { hasSandbox } from "../../support/sandbox.js";
import { PATIENCE, openView as startView } from "../../support/view.js";

const TOUCH = 'await pi.bash("touch ran"); return "done"';
const run = (code, ...flags) => ["run", ...flags, "-e", code];

async function openView(project, cwd = project.cwd) {
  const { child, done, get, post } = await startView(project, [], { cwd });
  const questions = async () => (await get("now")).questions;
  return {
    get,
    post,
    questions,
    question: () => vi.waitUntil(async () => (await questions())[0], PATIENCE),
    answer: ({ id }, answer) => post(`questions/${id}`, { answer }),
    end(signal) {
      child.kill(signal);
      return done;
    },
  };
}

async function watchedProject(files, options) {
  const project = tempProject(files, options);
  return { project, view: await openView(project) };
}

describe("a run with nobody else to ask", () => {
  it("waits for the view, which shows the diff", async () => {
    const { project, view } = await watchedProject({ ".mcp.json": "old\n" });
    const cli = project.startCli(run('await pi.write(".mcp.json", "new\\n")'));
    const question = await view.question();
    expect(question).toMatchObject({
      title: expect.stringContaining("pi.write"),
      diff: expect.stringMatching(/-old\n\+new/),
    });
    expect(question.answers.map(({ answer }) => answer)).toEqual(["once", "session", "deny"]);
    expect(project.read(".mcp.json")).toBe("old\n");
    await view.answer(question, "once");
    expect(await cli.done).toMatchObject({ code: 0, stderr: expect.stringContaining("in the live view") });
    expect([project.read(".mcp.json"), await view.questions()]).toEqual(["new\n", []]);
  });

  it("has its deadline paused, and takes a denial", async () => {
    const { project, view } = await watchedProject({}, { config: { executor: { timeoutMs: 1000 } } });
    const outcome = project.exec(TOUCH);
    const question = await view.question();
    expect((await project.exec("for (;;) await new Promise((resolve) => setTimeout(resolve, 50))")).status).toBe(
      "timed_out",
    );
    await view.answer(question, "deny");
    expect((await outcome).error).toMatchObject({
      code: "denied",
      message: expect.stringContaining("did not approve"),
    });
    expect(project.read("ran")).toBeUndefined();
  });

  it.each([
    ["session", false],
    ["session-rule", false],
    ["project-rule", true],
    ...(hasSandbox ? [["project-sandbox", true] as const] : []),
  ])("keeps the answer %s", async (answer, isSaved) => {
    const { project, view } = await watchedProject();
    const cli = project.startCli(run(`await pi.bash("touch ran"); ${TOUCH}`));
    await view.answer(await view.question(), answer);
    expect((await cli.done).code).toBe(0);
    await view.end("SIGTERM");
    expect((await project.exec(TOUCH)).status).toBe(isSaved ? "completed" : "failed");
  });

  it("waits in the background, until it is answered or stopped", async () => {
    const { project, view } = await watchedProject();
    const start = async () => (await project.cli(run(TOUCH, "--background"))).stdout.trim();
    const stopped = await start();
    const question = await view.question();
    expect(question.runId).toBe(stopped);
    await view.post(`runs/${stopped}/stop`);
    await expect.poll(view.questions, PATIENCE).toEqual([]);
    await expect(view.answer(question, "once")).rejects.toThrow("no longer open");
    expect(project.read("ran")).toBeUndefined();

    const answered = await start();
    await view.answer(await view.question(), "once");
    expect(await (await project.fabric()).runs.wait(answered)).toMatchObject({ status: "completed" });
    expect(project.read("ran")).toBe("");
  });

  it("names the child that made the call", async () => {
    const project = await inProcessProject({ Go: [call("bash", { command: "touch ran" }), reportResults] });
    const view = await openView(project);
    const outcome = project.exec('return agents.run({ task: "Go", name: "builder" })');
    const question = await view.question();
    await view.answer(question, "once");
    const { runId, value } = await outcome;
    expect(question).toMatchObject({ runId, agent: { id: value.id, name: "builder" } });
    expect(project.read("ran")).toBe("");
  });

  it("keeps its question after an answer that was not offered, and loses it when it is killed", async () => {
    const { project, view } = await watchedProject();
    const cli = project.startCli(run('return pi.read("../notes")'));
    const question = await view.question();
    await expect(view.answer(question, "project-rule")).rejects.toThrow("answers are once, session, deny");
    expect(await view.questions()).toEqual([question]);
    cli.child.kill("SIGKILL");
    await expect.poll(view.questions, PATIENCE).toEqual([]);
    await expect(view.answer(question, "once")).rejects.toThrow("no longer open");
  });

  it.each(["SIGTERM", "SIGKILL"])("is denied once the last view has had a %s", async (signal) => {
    const { project, view } = await watchedProject();
    const other = await openView(project);
    const outcome = project.exec(`await pi.bash("true").catch(() => {}); ${TOUCH}`);
    const first = await view.question();
    await view.end(signal);
    await other.answer(first, "once");
    await other.question();
    await other.end(signal);
    const { error, text, calls } = await outcome;
    expect([error.code, calls[0].approval]).toEqual(["denied", "once"]);
    expect(text).toMatch(/nobody to ask.*`fabric-exec ui`.*--allow execute/s);
  });

  it("is denied at once if the only view is of another project", async () => {
    const project = tempProject();
    mkdirSync(join(project.root, "other"));
    await openView(project, join(project.root, "other"));
    expect((await project.exec(TOUCH)).text).toContain("nobody to ask");
  });
});

describe("a question that is asked elsewhere", () => {
  it("is listed by a view that opens later, and the first answer wins", async () => {
    const prompts = [];
    const approve = (_, { signal }) => new Promise((resolve) => prompts.push({ resolve, signal }));
    const project = tempProject({}, { approve });
    const outcome = project.exec(`await pi.bash("true"); ${TOUCH}`);
    await expect.poll(() => prompts.length, PATIENCE).toBe(1);
    const view = await openView(project);
    await view.answer(await view.question(), "once");
    await expect.poll(() => prompts.map(({ signal }) => signal.aborted), PATIENCE).toEqual([true, false]);
    const second = await view.question();
    prompts[1].resolve("deny");
    expect((await outcome).calls.map(({ approval }) => approval)).toEqual(["once", "deny"]);
    await expect(view.answer(second, "once")).rejects.toThrow("no longer open");
  });

  it.skipIf(spawnSync("tmux", ["-V"]).error)("leaves the terminal, which takes the next answer", async () => {
    const { project, view } = await watchedProject({ "program.ts": `await pi.bash("true"); ${TOUCH}` });
    const { root, env, cwd } = project;
    const tmux = (...args) => execFileSync("tmux", ["-S", join(root, "tmux"), ...args], { env, cwd, encoding: "utf8" });
    tmux("new-session", "-d", "-x", "200", "-y", "60", `"${process.execPath}" "${CLI}" run program.ts; read line`);
    onTestFinished(() => void tmux("kill-session"));
    await view.answer(await view.question(), "once");
    await expect.poll(() => tmux("capture-pane", "-p"), PATIENCE).toMatch(/Answered in the live view.*\[n\] no:/s);
    tmux("send-keys", "y", "Enter");
    await expect.poll(() => project.read("ran"), PATIENCE).toBe("");
  });
});

describe("the MCP server", () => {
  async function callTool(project, mode, elicit) {
    const capabilities = elicit ? { elicitation: {} } : {};
    const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
    if (elicit) client.setRequestHandler("elicitation/create", (_, { mcpReq }) => elicit(mcpReq.signal));
    const { cwd, env } = project;
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], cwd, env }));
    onTestFinished(() => client.close());
    return (await client.callTool({ name: "fabric_exec", arguments: { code: TOUCH } })).content[0].text;
  }

  it("asks the view for a client without elicitation", async () => {
    const { project, view } = await watchedProject();
    const text = callTool(project, "legacy", undefined);
    await view.answer(await view.question(), "once");
    expect(await text).toBe("done");
  });

  it("cancels its elicitation when the view answers", async () => {
    const { project, view } = await watchedProject();
    const signals = [];
    const text = callTool(project, "legacy", (signal) => new Promise(() => signals.push(signal)));
    await view.answer(await view.question(), "once");
    expect(await text).toBe("done");
    await expect.poll(() => signals.map(({ aborted }) => aborted), PATIENCE).toEqual([true]);
  });

  it("ignores the later reply to a form that it cannot withdraw", async () => {
    const { project, view } = await watchedProject();
    const text = callTool(project, { pin: "2026-07-28" }, async () => {
      await view.answer(await view.question(), "once");
      await expect.poll(() => project.read("ran"), PATIENCE).toBe("");
      return { action: "decline" };
    });
    expect(await text).toBe("done");
  });
});

describeWithPi("with Pi", () => {
  it.each(["rpc", "print"])("the view answers in %s mode", async (mode) => {
    const project = await piProject({ config: { approvals: { execute: "ask" } } });
    const view = await openView(project);
    const ended = mode === "rpc" ? project.rpc().prompt(program(TOUCH)) : project.print([program(TOUCH)]);
    await view.answer(await view.question(), "once");
    await ended;
    expect([project.heard("tool"), project.read("ran")]).toEqual([["done"], ""]);
  });

  it("the resident host asks the view for a durable child, and keeps the rule", async () => {
    const touch = call("bash", { command: "touch ran" });
    const project = await durableProject({ Go: [touch, touch, reportResults] });
    const view = await openView(project);
    const { id } = await project.agents.spawn(durable("Go"));
    const question = await view.question();
    await view.answer(question, "session-rule");
    const { status, denied } = await project.agents.wait({ id });
    expect([question.agent.id, status, denied, project.read("ran")]).toEqual([id, "completed", undefined, ""]);
  });
});

it("shows the logs of a run that began before the view opened", async () => {
  const project = tempProject();
  const code =
    'console.log("early"); while (!(await pi.exists("go"))) await new Promise((done) => setTimeout(done, 50))';
  const { runId } = await project.exec(code, { background: true });
  const view = await openView(project);
  await expect.poll(() => view.get(`runs/${runId}`), PATIENCE).toMatchObject({ status: "running", logs: ["early"] });
});

it("opens no view if a symlink leads the questions out of the guarded folder", async () => {
  const project = tempProject();
  mkdirSync(join(project.home, "credentials"), { recursive: true });
  symlinkSync(project.cwd, join(project.home, "credentials/questions"));
  const { code, stderr } = await project.cli(["ui", "--no-open"]);
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining("programs could reach it")]);
});

describe.each(["beside", "inside"])("with Fabric's home %s the workspace", (place) => {
  async function openQuestion() {
    const project = tempProject();
    const cwd = place === "inside" ? project.root : project.cwd;
    const view = await openView(project, cwd);
    project.startCli(run('await pi.bash("echo private-question")'), { cwd });
    const question = await view.question();
    const root = join(project.home, "credentials/questions");
    const folder = join(root, readdirSync(root)[0]);
    const [asked, answered, forged] = [`${question.id}.question`, `${question.id}.once`, "1.view"].map((name) =>
      join(folder, `${name}.v1`),
    );
    expect(existsSync(asked)).toBe(true);
    async function expectUntouched() {
      expect([await view.questions(), existsSync(answered), existsSync(forged)]).toEqual([[question], false, false]);
    }
    return { project, cwd, folder, asked, answered, forged, expectUntouched };
  }

  it("no program reads, answers or forges, even with every approval", async () => {
    const { project, cwd, folder, asked, answered, forged, expectUntouched } = await openQuestion();
    const fabric = await project.open({ cwd, allow: ["all"] });
    for (const [action, ...args] of [
      ["ls", folder],
      ["read", asked],
      ["move", asked, answered],
      ["write", forged, ""],
      ["remove", asked],
      ["copy", project.home, "copy"],
    ]) {
      const { error } = await fabric.exec({ code: `await pi.${action}(${JSON.stringify(args).slice(1, -1)})` });
      expect(error?.message, action).toContain("which no approval allows");
    }
    const found = await fabric.call("pi.grep", { pattern: "private-question", path: project.root });
    expect(JSON.stringify(found)).not.toContain("question.v1");
    await expectUntouched();
  });

  it.skipIf(!hasSandbox)("no confined command does", async () => {
    const { project, cwd, asked, answered, forged, expectUntouched } = await openQuestion();
    const config = { sandbox: { read: [project.root] } };
    const fabric = await project.open({ cwd, allow: ["sandbox"], config });
    const command = `cat ${asked}; mv ${asked} ${answered}; touch ${forged}; echo ended`;
    const { output } = await fabric.call("pi.bash", { command });
    expect(output).toContain("ended");
    expect(output).not.toContain("private-question");
    await expectUntouched();
  });
});
