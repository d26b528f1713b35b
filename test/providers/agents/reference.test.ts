// The rules of `agents.*` that are a default, a bound or an alias, on runners that need no process.
import { describe, expect, it } from "vitest";
import { actorProject, holding, occupy, withActor } from "../../support/actors.js";
import {
  call,
  committed,
  echoProject,
  gated,
  HANG,
  inProcessProject,
  program,
  reportResults,
  userTexts,
} from "../../support/agents.js";
import { PATIENT, peerProject, rejection, withPeers } from "../../support/peers.js";
import { tempProject } from "../../support/project.js";

const ONE_SLOT = { config: { agents: { maxConcurrent: 1 } } };
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const resultsOf = ({ text }) => JSON.parse(text);
const grant = (resource, ...actions) => ({ resource, actions });

describe("a spawned child", () => {
  it.each(["wait", "join"])("is awaited by %s, which shows progress and takes the result", async (verb) => {
    const held = gated({ text: "done" });
    const project = await inProcessProject({ go: [held] });
    const { id } = await project.agents.spawn({ task: "go", name: "kid" });
    expect(await project.agents[verb]({ id, timeoutMs: 1 })).toMatchObject({ status: "running" });
    const progress = [];
    const onEvent = ({ type, message }) => type === "call_progress" && progress.push(message) && held.open();
    const { value } = await project.exec(`return agents.${verb}("${id}")`, {}, { onEvent });
    expect(value).toMatchObject({ id, status: "completed", text: "done" });
    expect([progress[0], progress.at(-1)]).toEqual(["kid · running · $0.0000", "kid · completed · $0.0020"]);
    expect((await project.fabric()).takeResults()).toEqual([]);
  });

  it("is still reported after a status or a wait that saw it running, and after a list or a log", async () => {
    const held = gated({ text: "done" });
    const { agents, fabric } = await withPeers(await inProcessProject({ go: [held] })).join("a");
    const { id } = await agents.spawn({ task: "go" });
    await agents.status({ id });
    await agents.wait({ id, timeoutMs: 1 });
    held.open();
    await fabric.children.settled();
    for (const scope of ["local", "lineage", "project"]) await agents.list({ scope });
    await Promise.all([agents.members(), agents.log({ id }), fabric.children.log(id)]);
    expect(fabric.takeResults()).toMatchObject([{ id }]);
  });

  it("waits inside the call for a slot, unless it is queued", async () => {
    const held = gated({ text: "done" });
    const { agents, requests } = await inProcessProject({ first: [held] }, ONE_SLOT);
    await agents.spawn({ task: "first" });
    let handle: object | undefined;
    const spawning = agents.spawn({ task: "second" }).then((report) => (handle = report));
    await expect.poll(() => agents.list({}), PATIENT).toHaveLength(2);
    const { id, status } = await agents.spawn({ task: "third", queue: true });
    const seen = [await agents.status({ id }), await agents.wait({ id, timeoutMs: 1 })];
    expect([handle, status, ...seen.map((one) => one.status)]).toEqual([undefined, "queued", "queued", "queued"]);
    held.open();
    expect((await spawning).status).not.toBe("queued");
    await agents.wait({ id });
    expect(requests.flatMap(userTexts)).toEqual(["first", "second", "third"]);
  });

  it("cannot sleep or wake on a runner that is not hosted", async () => {
    const { agents } = await inProcessProject({ go: [HANG] });
    const { id } = await agents.spawn({ task: "go" });
    for (const verb of ["sleep", "wake"])
      await expect(agents[verb]({ id })).rejects.toMatchObject(rejection("unsupported", "agents.sleep"));
  });
});

describe("a request", () => {
  it.each([
    [{ queue: true }, "queue"],
    [{ cwd: "a.txt" }, "not a folder"],
    [{ modelMatch: "exact" }, "needs a `model`"],
    [{ seed: "snippet", seedMessages: 0 }, "seedMessages"],
    [{ writableRoots: times(33, String) }, "32"],
    [{ thinkingBounds: { min: "high", max: "low" } }, "thinking bounds"],
  ])("to agents.run is refused with %j", async (fields, text) => {
    const project = echoProject({ "a.txt": "" });
    await expect(project.agents.run({ task: "go", ...fields })).rejects.toMatchObject(
      rejection("invalid_arguments", text),
    );
    expect(project.launches).toEqual([]);
  });

  it("ignores a blank systemPrompt, takes 32 roots and an absolute cwd, and has an hour by default", async () => {
    const project = echoProject({ "sub/a": "" });
    await project.agents.run({ task: "go" });
    await project.agents.run({ task: "go", systemPrompt: " \n" });
    await project.agents.run({ task: "go", cwd: project.path("sub"), writableRoots: times(32, String) });
    const [plain, blank, confined] = project.launches;
    expect(blank.systemPrompt).toBe(plain.systemPrompt);
    expect(JSON.parse(confined.env.PI_FABRIC_WRITE_POLICY).writableRoots).toEqual(
      times(32, (at) => project.path(`sub/${at}`)),
    );
    expect((await project.fabric()).config.agents.timeoutMs).toBe(3_600_000);
  });

  it("raises thinking to the lower bound", async () => {
    const { agents } = echoProject({}, { config: { thinking: { bounds: { min: "low" } } } });
    expect(await agents.run({ task: "go", thinking: "off" })).toMatchObject({
      thinking: "low",
      requestedThinking: "off",
    });
    await expect(agents.run({ task: "go", thinkingBounds: { min: "off" } })).rejects.toThrow(/inside the caller's/);
  });

  it.each([
    [undefined, 12],
    [1, 1],
    [50, 50],
  ])("with seedMessages: %s starts with the last %i texts", async (seedMessages, count) => {
    const entries = times(60, (at) => {
      const message = { role: at % 2 ? "assistant" : "user", content: [{ type: "text", text: `said ${at}` }] };
      return { type: "message", id: `m${at}`, parentId: at ? `m${at - 1}` : null, message };
    });
    const lines = [{ type: "session", id: "s" }, ...entries].map((entry) => `${JSON.stringify(entry)}\n`);
    const project = tempProject({ "session.jsonl": lines.join("") });
    const runners = [{ name: "pi", capabilities: ["seed"], start: async () => ({ ask: async (task) => task }) }];
    const env = { ...project.env, PI_SESSION_FILE: project.path("session.jsonl") };
    const fabric = await project.open({ allow: ["agent"], agents: { runners, env } });
    const { text } = await fabric.call("agents.run", { task: "go", seed: "snippet", seedMessages });
    expect(text.match(/said \d+/g)).toEqual(times(count, (at) => `said ${60 - count + at}`));
  });

  it("of rlm.query goes to Pi, whatever the default runner is", async () => {
    const project = echoProject({}, { config: { agents: { runner: "claude" } } });
    expect((await project.exec('return rlm.query("go")')).value).toMatchObject({ runner: "pi", text: "<go>" });
  });
});

describe("a descendant", () => {
  it("starts in its caller's folder, and stays in the root's project even in another repository", async () => {
    const leaf = [
      program('return [(await agents.self()).cwd, (await agents.main()).id, (await mesh.get("k"))?.value]'),
      reportResults,
    ];
    const top = [program('await agents.run({ task: "leaf", recursive: true })')];
    const project = withPeers(await inProcessProject({ top, leaf }, { files: { "other/a": "" } }));
    project.git(["init", "-q"], project.path("other"));
    const root = await project.join("a");
    await root.mesh.put({ key: "k", value: 1 });
    await root.agents.run({ task: "top", cwd: "other", recursive: true });
    const [result] = resultsOf((await root.agents.list()).at(-1));
    expect(JSON.parse(result)).toEqual([project.path("other"), root.id, 1]);
  });

  it("can narrow its writable roots, and can escape them by no other runner", async () => {
    const launch = (fields) => program(`return (await agents.run({ task: "leaf", ${fields} })).text`);
    const leaf = [...["src/in/a", "src/b"].map((path) => call("write", { path, content: "" })), reportResults];
    const top = ['writableRoots: ["src/in"]', 'writableRoots: ["docs"]', 'runner: "veda"'].map(launch);
    const config = { agents: { veda: { binary: "true" } } };
    const project = await inProcessProject({ top: [...top, reportResults], leaf }, { config });
    expect(resultsOf(await project.agents.run({ task: "top", recursive: true, writableRoots: ["src"] }))).toEqual([
      expect.stringContaining("may write only to"),
      expect.stringContaining("may not write to"),
      expect.stringContaining("does not support a write policy"),
    ]);
    expect(Object.keys(project.files())).toEqual(["src/in/a"]);
  });

  it("can read its scope, in which `/*` is one level and `/**` any depth", async () => {
    const scope = { grants: [grant("fs:a/*", "read"), grant("fs:b/**", "read"), grant("agents:*", "agent")] };
    const project = echoProject({}, { scope });
    const run = (resource) => project.agents.run({ task: "go", scope: { grants: [grant(resource, "read")] } });
    for (const resource of ["fs:a/x", "fs:b/x/y/*"]) await run(resource);
    for (const resource of ["fs:a/x/y", "fs:a/**", "fs:*"]) await expect(run(resource)).rejects.toThrow(/No grant/);
    expect(project.launches.map(({ env }) => JSON.parse(env.PI_FABRIC_SCOPE))).toEqual(
      ["a/x", "b/x/y/*"].map((path) => ({ grants: [grant(`fs:${project.path(path)}`, "read")] })),
    );
  });
});

describe("worktreeResult", () => {
  async function afterCommand(command) {
    const project = committed(await inProcessProject({ go: [call("bash", { command })] }, { allow: ["all"] }));
    return (await project.agents.run({ task: "go", worktree: true })).worktreeResult;
  }

  it("lists the first 500 changed files in order, and counts all", async () => {
    const { changedFiles, diffstat, diffError } = await afterCommand(
      "for n in $(seq 1501 -1 1000); do echo > $n; done",
    );
    expect(changedFiles).toEqual(times(500, (at) => `${1000 + at}`));
    expect([diffstat, diffError]).toEqual([{ files: 502, insertions: 502, deletions: 0 }, undefined]);
  });

  it("has diffError if the folder is no longer a worktree of that repository", async () => {
    expect(await afterCommand("rm .git; git init -q; echo > a")).toMatchObject({
      changedFiles: [],
      kept: true,
      diffError: expect.stringContaining("worktree"),
    });
  });
});

describe("a subscription", () => {
  const route = (from, events, more) => ({ from, events, delivery: "steer", triggerTurn: false, ...more });

  it.each(["failed", "stopped", "timed_out"])("reports run.%s", async (status) => {
    const held = gated({ status: 500 });
    const config = { agents: { maxConcurrent: 1, timeoutMs: 1 } };
    const project = withPeers(await inProcessProject({ first: [HANG], go: [held] }, { config }));
    const [a, b] = [await project.join("a"), await project.join("b")];
    // The child is queued behind another, so that its time does not run before the subscription is made.
    const first = await a.agents.spawn({ task: "first", timeoutMs: 600_000 });
    const { id } = await a.agents.spawn({ task: "go", queue: true, timeoutMs: status === "timed_out" ? 1 : 600_000 });
    await expect.poll(() => b.agents.members({ kinds: ["agent"] }), PATIENT).toHaveLength(2);
    await b.agents.subscribe(route(id, ["run.completed", "run.failed", "run.stopped", "run.timed_out"]));
    if (status === "failed") held.open();
    await a.agents.stop({ id: status === "stopped" ? id : first.id });
    await expect
      .poll(() => b.fabric.takeResults(), PATIENT)
      .toMatchObject([{ message: { data: { event: `run.${status}` } } }]);
  });

  it("can go to a child, skips earlier events, and needs triggerTurn", async () => {
    const held = gated(call("ls", {}));
    const project = withPeers(await inProcessProject({ go: [held] }));
    const [a, b] = [await project.join("a"), await project.join("b")];
    const { id } = await a.agents.spawn({ task: "go" });
    const toChild = route(b.id, ["pi.turn_end"], { to: id });
    await expect(a.agents.subscribe({ ...toChild, triggerTurn: undefined })).rejects.toThrow(/triggerTurn/);
    b.fabric.participant.emit("pi.turn_end", { turnIndex: 0 });
    await a.agents.subscribe(toChild);
    b.fabric.participant.emit("pi.turn_end", { turnIndex: 1 });
    // Mail is taken in order, so the event has arrived once this is accepted.
    await b.agents.steer({ id, message: "last" });
    held.open();
    await a.agents.wait({ id });
    expect(userTexts(project.requests.at(-1))).toEqual([
      "go",
      expect.stringContaining('"turnIndex":1'),
      expect.stringContaining("last"),
    ]);
  });
});

it("a provider's work takes a follow-up, and is stopped when its program times out", async () => {
  const heard = [];
  const work = {
    id: "1",
    label: "Job",
    followUp: (text) => void heard.push(text),
    stop: (why) => heard.push(why) && { confirmed: true },
  };
  const start = {
    description: "",
    risk: "read",
    input: { type: "object" },
    run: (_, { participants }) => participants.register(work).ref,
  };
  const { fabric } = await peerProject().join("a", {
    providers: [{ name: "jobs", description: "", actions: { start } }],
  });
  await fabric.exec({
    code: 'await agents.list(); await agents.followUp(await jobs.start({}) as string, "next"); await agents.stop("provider:jobs:1")',
  });
  expect(heard.splice(0)).toEqual(["next", "stopped by session:a"]);
  work.id = "2";
  const { status } = await fabric.exec({ code: "await jobs.start({}); for (;;);", timeoutMs: 1500 });
  expect([status, heard]).toEqual(["timed_out", ["program_cancelled"]]);
});

describe("an actor", () => {
  it("coalesces and keeps its replies by default", async () => {
    expect((await withActor()).actor).toMatchObject({ coalesce: true, delivery: "mailbox", runner: "pi" });
  });

  it.each([
    [{ delivery: "followUp" }, "needs `triggerTurn`"],
    [{ delivery: "mailbox", triggerTurn: true }, "starts no turn"],
  ])("cannot be given the policy %j", async (policy, text) => {
    const { agents } = await withActor();
    await expect(agents.setDeliveryPolicy({ id: "a", ...policy })).rejects.toThrow(/triggerTurn/);
    await expect(agents.create({ name: "b", instructions: "x", ...policy })).rejects.toThrow(text);
  });

  it("keeps its runner when the default changes, and takes a project's thinking from its owner only", async () => {
    const { project, root, agents } = await withActor();
    const other = await project.join("two", { config: { agents: { runner: "claude" } } });
    const shared = { id: "a", thinking: "high", scope: "project" };
    await expect(other.agents.setThinking(shared)).rejects.toMatchObject(rejection("denied"));
    await agents.setThinking(shared);
    await root.fabric.close();
    await other.agents.ask({ id: "a", message: "x" });
    expect(project.heard).toMatchObject([{ thinking: "high" }]);
  });

  it("is removed from another session through its owner, which ends its process", async () => {
    const { project, agents } = await withActor({}, holding());
    await occupy(agents);
    await expect.poll(() => project.heard, PATIENT).toHaveLength(1);
    expect(await (await project.join("two")).agents.remove({ id: "a" })).toEqual({ removed: true });
    expect([await agents.actors(), project.launches[0].signal.aborted]).toEqual([[], true]);
  });

  it.each([
    [1, 40],
    [80, 80],
  ])("with timeoutMs: %i has %i ms, where 40 are configured", async (timeoutMs, limit) => {
    const { agents } = await withActor({ timeoutMs }, holding(), { config: { agents: { timeoutMs: 40 } } });
    await expect(agents.ask({ id: "a", message: "hold" })).rejects.toThrow(` ${limit} ms`);
  });

  it("says of a denial that only a new agent can get more than its creator had", async () => {
    const project = actorProject(({ payload }, { run }) => run(payload.message));
    const creator = await project.join("one", { config: { approvals: { write: "deny" } } });
    await creator.agents.create({ name: "a", instructions: "x" });
    await creator.fabric.close();
    const { agents } = await project.join("two", { allow: ["all"] });
    const ask = async (message) => (await agents.ask({ id: "a", message })).text;
    expect(await ask('await pi.bash("true")')).toContain("For a new agent, the user can allow it with --allow execute");
    expect(await ask('await pi.write("a", "")')).toContain('is "deny", or was when this agent was started');
  });
});
