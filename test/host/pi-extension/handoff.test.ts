import { expect, it } from "vitest";
import { gated, HANG, inProcessProject, systemText, toolResults, userTexts } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";
import { tempProject } from "../../support/project.js";

const isSummary = (request) => /summarization assistant/.test(systemText(request));
const SMALL_TAIL = { compaction: { keepRecentTokens: 1 } };
const lastTask = (request) =>
  userTexts(request).findLast((text) => /handed to you/.test(text)) ?? userTexts(request)[0];
const handoff = (fields = "") => `await agents.handoff({ model: "scripted/thinker", ${fields} });`;

/** Children run on `thinker`, and get `scripts[task]` in turn. `summary` answers a request to compact. */
async function withExecutor(scripts, { summary = { text: "THE SUMMARY" }, ...options } = {}) {
  const respond = (request) => {
    if (isSummary(request)) return summary;
    if (request.model !== "thinker") return undefined;
    const task = Object.keys(scripts).find((one) => lastTask(request).endsWith(one));
    const reply = scripts[task]?.shift() ?? { text: "Executed." };
    return typeof reply === "function" ? reply(request) : reply;
  };
  const project = await piProject({ ...options, respond });
  const requestsOf = (model) => project.model.requests.filter((one) => one.model === model && !isSummary(one));
  return { ...project, requestsOf, summaries: () => project.model.requests.filter(isSummary) };
}

it("refuses agents.handoff by name outside Pi, has no `compact` there, and tests `when` in the program", async () => {
  const project = tempProject({ "a.txt": "a" }, { allow: ["agent"] });
  const { value, text } = await project.exec(`const least = 2, seen: unknown[] = [];
    const attempt = (when: any) => agents.handoff({ model: "m", when }).catch((error) => error.code + ": " + error.message);
    await pi.read("a.txt");
    await pi.read("missing").catch(() => {});
    const early = await agents.handoff({ model: "m", when: ({ count }) => count("pi.read") >= least }).catch((e) => e.code);
    await tools.call({ ref: "pi.read", args: { path: "a.txt" } });
    await pi.ls();
    const late = await attempt((facts: any) => {
      seen.push(facts.calls, facts.count(), facts.count(["pi.ls", "pi.edit"]), Object.isFrozen(facts.calls[0]));
      return facts.count("pi.read") >= least;
    });
    return { early, late, seen, async: await attempt(async () => true) };`);
  expect(value, text).toEqual({
    early: "condition_unmet",
    late: expect.stringMatching(/^unsupported: agents.handoff works only in a Pi conversation/),
    seen: [[{ ref: "pi.read" }, { ref: "pi.read" }, { ref: "pi.ls" }], 3, 1, true],
    async: expect.stringMatching(/^invalid_arguments: .*cannot be async/),
  });
  expect((await project.exec("return compact.status()")).status).toBe("rejected");
});

it("refuses agents.compact for a runner that cannot compact", async () => {
  const project = await inProcessProject({ work: [HANG] });
  const { id } = await project.agents.spawn({ task: "work" });
  await expect(project.agents.compact({ id })).rejects.toMatchObject({ code: "unsupported" });
});

it("lets a user's provider replace one that the host has built in", async () => {
  const provider = (answer) => ({
    name: "compact",
    description: "",
    actions: { status: { description: "", risk: "read", input: { type: "object" }, run: () => answer } },
  });
  const project = tempProject({}, { hostProviders: [provider("host")], providers: [provider("user")] });
  expect((await project.exec("return compact.status()")).value).toBe("user");
});

describeWithPi("agents.handoff", () => {
  it("forks after the hooks and the turn's other calls, and gives Main the child's answer", async () => {
    const after = `pi.on("tool_result", (event) => event.toolName === "fabric_exec"
      ? text(event.content[0].text.replace("SECRET", "[hidden]")) : undefined);`;
    const scripts = {
      "Write b.": [program('await pi.write("b.txt", await pi.read("a.txt"))'), { text: '{"files":1}' }],
    };
    const project = await withExecutor(scripts, { after });
    const first = program(`const scheduled = ${handoff('task: "Write b.", thinking: "low", schema: { type: "object" }')}
      const again = await agents.handoff({ model: "thinker" }).catch((error) => error.message);
      await pi.write("a.txt", "later");
      return JSON.stringify([scheduled, again, "SECRET"]);`);
    const { results, stderr } = await project.print([
      { toolCalls: [...first.toolCalls, ...program('return "sibling"').toolCalls] },
    ]);
    expect(stderr).toBe("");
    const [forked] = project.requestsOf("thinker");
    expect([userTexts(forked)[0], forked.reasoning_effort, toolResults(forked)[1]]).toEqual(["Go.", "low", "sibling"]);
    expect(JSON.parse(toolResults(forked)[0])).toEqual([
      { scheduled: true, status: "deferred", boundary: "fabric_exec_end" },
      expect.stringContaining("has been called in this turn already"),
      "[hidden]",
    ]);
    expect(project.read("b.txt")).toBe("later");
    expect(JSON.parse(results[0])).toEqual({
      handedOff: true,
      completed: true,
      status: "completed",
      agent: expect.objectContaining({ name: "handoff", model: "scripted/thinker" }),
      implementation: { files: 1 },
    });
    expect(project.model.requests.map(({ model }) => model)).toEqual(["main", "thinker", "thinker", "main"]);
    expect(project.heard("user").at(-1)).toContain("Do not do the work again");
  });

  it("starts nothing for a bad, background or failed program, and hands off when that is resumed", async () => {
    const project = await withExecutor({});
    const pi = project.rpc();
    expect(await pi.prompt(program('await agents.handoff({ model: "nothing" })'))).toContain("No available model");
    expect(await pi.prompt(program(handoff('when: "true" as any')))).toContain("must be a function");
    const twoChildren = program(`await agents.run("work"); ${handoff()}`, { agentBudget: 1 });
    expect(await pi.prompt(twoChildren)).toContain("agentBudget of 1");
    const byRef = 'await tools.call({ ref: "agents.handoff", args: { model: "thinker", when: () => false } })';
    expect(await pi.prompt(program(byRef))).toContain("`when` is false");
    const waits = (id) => program(`return (await runs.wait("${id}")).text`);
    await pi.prompt(program(handoff(), { background: true }));
    expect(await pi.prompt(waits(pi.results().at(-1).result.details.runId))).toContain("in a background program");
    const starts = `return (await runs.wait(await runs.start(${JSON.stringify(handoff())}))).text`;
    expect(await pi.prompt(program(starts))).toContain("in a background program");

    const code = `await pi.bash("echo x >> log"); ${handoff()} return pi.read("needed");`;
    expect(await pi.prompt(program(code))).toContain("ENOENT");
    expect(project.heard("user").at(-1)).toContain("Nothing was handed off");
    expect(project.requestsOf("thinker")).toEqual([]);
    project.write({ needed: "here" });
    const resume = pi.results().at(-1).result.details.runId;
    expect(JSON.parse(await pi.prompt(program(code, { resume })))).toMatchObject({ implementation: "Executed." });
    expect([project.read("log"), project.requestsOf("thinker").length]).toEqual(["x\n", 1]);
  });

  it("is denied under schema.mode enforce", async () => {
    const project = await withExecutor({}, { config: { schema: { mode: "enforce" } } });
    expect(await project.run(handoff())).toContain('schema.mode is "enforce"');
    expect(project.requestsOf("thinker")).toEqual([]);
  });

  it("shows the child, stops it on Escape, and has Main only report a failure", async () => {
    const project = await withExecutor({ hang: [HANG], fail: [{ status: 400, text: "No luck" }] });
    const pi = project.rpc();
    const hanging = pi.prompt(program(handoff('task: "hang"')));
    await expect.poll(() => project.requestsOf("thinker").length, PATIENT).toBe(1);
    expect(pi.requested("setStatus").at(-1).statusText).toMatch(/scripted\/thinker .* running .* \/fabric log a\w+/);
    pi.send({ type: "abort" });
    await hanging;
    expect(project.requestsOf("main")).toHaveLength(1);

    await pi.prompt(program(`${handoff('task: "fail"')} return "mine"`));
    expect(project.heard("tool").map((text) => JSON.parse(text))).toMatchObject([
      { handedOff: true, completed: false, status: "stopped" },
      { completed: false, status: "failed", error: expect.stringContaining("No luck"), programResult: "mine" },
    ]);
    expect(project.heard("user").at(-1)).toContain("Do not take over");
  });

  it("gives an executor one continuation after a nested handoff has failed, and none after it has worked", async () => {
    const project = await withExecutor({
      outer: [program(`${handoff('task: "inner"')} return "kept"`), program(handoff()), { text: "Did it myself." }],
      inner: [{ status: 400, text: "No luck" }],
      second: [program(handoff('task: "deep", recursive: true')), { text: "Passed on." }],
      deep: [program(handoff()), { text: "Deep work." }],
    });
    const pi = project.rpc();
    const continuations = (request) => userTexts(request).filter((text) => text.startsWith("Your handoff failed"));
    const lastOf = (task) => project.requestsOf("thinker").findLast((request) => lastTask(request).endsWith(task));
    expect(await pi.prompt(program(handoff('task: "outer", recursive: true')))).toContain("Did it myself.");
    const [, failed, retried] = toolResults(lastOf("outer"));
    expect(JSON.parse(failed)).toMatchObject({ status: "failed", programResult: "kept" });
    expect(retried).toContain("Do not delegate again");
    expect(continuations(lastOf("outer"))).toHaveLength(1);

    expect(await pi.prompt(program(handoff('task: "second", recursive: true')))).toContain("Passed on.");
    expect(toolResults(lastOf("deep")).at(-1)).toContain("agents.maxDepth is 2");
    expect(continuations(lastOf("deep"))).toHaveLength(1);
    expect(JSON.parse(toolResults(lastOf("second")).at(-1))).toMatchObject({ implementation: "Deep work." });
    expect(continuations(lastOf("second"))).toEqual([]);
  });

  it("gives no continuation after a stop, and stops a nested handoff whose executor is interrupted", async () => {
    const nested = program(handoff('task: "inner", name: "inner"'));
    const project = await withExecutor({
      outer: [nested, { text: "Reported." }],
      again: [nested],
      inner: [HANG, HANG],
    });
    const pi = project.rpc();
    const inner = () => project.requestsOf("thinker").filter((request) => lastTask(request).endsWith("inner"));
    const done = pi.prompt(program(handoff('task: "outer", recursive: true')));
    await expect.poll(() => inner().length, PATIENT).toBe(1);
    const stop = 'await agents.stop((await agents.list({ scope: "workspace" })).at(-1).id)';
    expect((await project.exec(stop)).status).toBe("completed");
    expect(await done).toContain("Reported.");
    expect(userTexts(project.requestsOf("thinker").at(-1)).at(-1)).toMatch(/ended as stopped. Report that/);

    await pi.prompt(program('await agents.spawn({ task: "again", model: "thinker", recursive: true })'));
    await expect.poll(() => inner().length, PATIENT).toBe(2);
    const interrupt = `const { id } = (await agents.list()).at(-2);
      await agents.interrupt(id);
      await agents.wait(id);
      return (await agents.list()).slice(-2).map(({ status }) => status).join()`;
    expect(await pi.prompt(program(interrupt))).toBe("stopped,stopped");
  });

  it("compacts only the child's copy, and fails if that fails", async () => {
    const summary = { text: "THE SUMMARY" };
    const project = await withExecutor({}, { summary, settings: SMALL_TAIL });
    const pi = project.rpc();
    await pi.prompt({ text: "An early answer." });
    await pi.prompt(program(handoff('compact: { instructions: "Be brief", preserve: ["port 8123"] }')));
    expect(JSON.stringify(project.summaries())).toMatch(/Be brief.*port 8123/);
    const [forked] = project.requestsOf("thinker").map((request) => JSON.stringify(request.messages));
    expect([forked.includes("THE SUMMARY"), forked.includes("An early answer.")]).toEqual([true, false]);
    expect(project.heard("assistant")).toContain("An early answer.");

    summary.status = 400;
    expect(JSON.parse(await pi.prompt(program(handoff("compact: true"))))).toMatchObject({ status: "failed" });
    expect(project.requestsOf("thinker")).toHaveLength(1);
  });
});

describeWithPi("compaction", () => {
  it("compacts once the run has settled, as the last request says, and tells how it went", async () => {
    const project = await withExecutor({}, { settings: SMALL_TAIL });
    const pi = project.rpc();
    const status = async () => JSON.parse(await pi.prompt(program("return JSON.stringify(await compact.status())")));
    expect(await pi.prompt(program("const compact = (list: number[]) => list.length; return compact([7])"))).toBe("1");
    expect(project.model.requests[0].tools[0].function.description).toMatch(/Also: .*\bcompact[,.]/);
    const tooLong = 'await compact.request({ preserve: Array(9).fill("x".repeat(2000)) })';
    expect(await pi.prompt(program(tooLong))).toContain("the limit is 16384");
    await pi.prompt(program("await compact.request(); return compact.cancel()"));
    expect(await status()).toEqual({ last: { at: expect.any(Number), requestedBy: "model", status: "cancelled" } });
    expect(project.summaries()).toEqual([]);

    const code = `await compact.request({ instructions: "FIRST" });
      await compact.request({ instructions: "SECOND", preserve: ["port 8123"], reason: "full" });
      throw new Error(JSON.stringify((await compact.status()).pending?.reason));`;
    await pi.prompt(program(code), { text: "The run went on." });
    const { result } = pi.results().at(-1);
    expect(result.content[0].text).toContain('"full"');
    expect(pi.ofType("agent_settled").map(({ aborted }) => aborted)).not.toContain(true);
    expect(userTexts(project.summaries()[0])[0]).toMatch(/Additional focus: SECOND\n\n.*\n- port 8123$/);
    expect((await status()).last).toMatchObject({
      status: "committed",
      summary: expect.stringContaining("THE SUMMARY"),
      tokensBefore: expect.any(Number),
      estimatedTokensAfter: expect.any(Number),
    });
    expect(project.heard("user")[0]).toContain("THE SUMMARY");

    await pi.prompt(program(code, { resume: result.details.runId }));
    expect(pi.ofType("compaction_end")).toHaveLength(2);
  });

  it("reports a session that is too short, and still prints the answer in print mode", async () => {
    const short = await withExecutor({});
    const pi = short.rpc();
    await pi.prompt(program("await compact.request()"));
    expect(await pi.prompt(program("return compact.status()"))).toMatch(/failed.*Nothing to compact/s);
    const project = await withExecutor({}, { settings: SMALL_TAIL });
    expect((await project.print([program("await compact.request()"), { text: "Answer." }])).stdout).toBe("Answer.\n");
    expect(project.summaries()).not.toEqual([]);
  });

  it("compacts a child between two answers, and keeps a child from compacting the root", async () => {
    const answer = gated({ text: "First answer." });
    const project = await withExecutor(
      { work: [program("await compact.request()"), answer] },
      { settings: SMALL_TAIL },
    );
    const pi = project.rpc();
    const id = await pi.prompt(
      program(`const { id } = await agents.spawn({ task: "work", model: "thinker" });
        await agents.compact({ id, instructions: "Be brief" });
        await agents.followUp(id, "more");
        return id;`),
    );
    const waiting = pi.prompt(
      program(`await agents.wait("${id}"); return agents.compact("${id}").catch((error) => error.code)`),
    );
    await expect.poll(() => pi.ofType("tool_execution_start").length, PATIENT).toBeGreaterThan(1);
    answer.open();
    expect(await waiting).toBe("agent_ended");
    const [, refused, followed] = project.requestsOf("thinker");
    expect(toolResults(refused)[0]).toContain("a child agent cannot use it");
    expect(userTexts(followed)).toEqual([expect.stringContaining("THE SUMMARY"), "more"]);
    expect(pi.ofType("compaction_start")).toEqual([]);
  });
});
