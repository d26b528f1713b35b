import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { expect, it } from "vitest";
import { HANG, systemText, userTexts } from "../../support/agents.js";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";
import { writeFiles } from "../../support/project.js";

const isSummary = (request) => /summarization assistant/.test(systemText(request));
const SMALL_TAIL = { settings: { compaction: { keepRecentTokens: 1 } } };
const STRONG = ["--model", "scripted/thinker", "--thinking", "high"];
const PLAN = 'await prewalk.plan({ outcome: "Two files", steps: ["Write b.txt"], verification: ["ls"], risks: [] });';
const WRITE = 'await pi.write("a.txt", `${Math.random()}`);';

/** The session starts on `thinker`, and its executor is `main`, which cannot reason. */
async function prewalkProject(prewalk = {}, { config, ...options } = {}) {
  const project = await piProject({
    config: { prewalk: { model: "main", ...prewalk }, ...config },
    respond: (request) => (isSummary(request) ? { text: "THE SUMMARY" } : undefined),
    ...options,
  });
  let seen = 0;
  /** The model and thinking level of each request since the last call. */
  function models() {
    const requests = project.model.requests.slice(seen).filter((request) => !isSummary(request));
    seen = project.model.requests.length;
    return requests.map(({ model, reasoning_effort }) => [model, reasoning_effort].filter(Boolean).join(":"));
  }
  function open(flags = STRONG, answer = undefined) {
    const pi = project.rpc({ flags, answer });
    const say = async (line) => {
      await pi.command(`/fabric prewalk ${line}`);
      return pi.requested("notify").at(-1).message;
    };
    return { ...pi, say };
  }
  return { ...project, models, open };
}

const HIGH = "thinker:high";

describeWithPi("/fabric prewalk", () => {
  it("switches after the first change and the plan, and then compacts and switches back", async () => {
    const project = await prewalkProject({}, SMALL_TAIL);
    const pi = project.open();
    expect(await pi.prompt(program(PLAN))).toContain("prewalk");
    expect(pi.results().at(-1).result.details.status).toBe("rejected");
    project.replies.push(program('return pi.bash("ls")'));
    expect(await pi.say("Make two\nfiles.")).toContain("armed: scripted/main");
    await pi.settled(2);
    expect(project.heard("user").slice(1)).toEqual([expect.stringContaining("prewalk.plan"), "Make two\nfiles."]);
    expect(project.models()).toEqual(Array(4).fill(HIGH));

    await pi.prompt(program(WRITE), program("return pi.ls()"), program(PLAN), program(WRITE));
    expect(project.models()).toEqual([HIGH, HIGH, HIGH, "main", "main"]);
    expect(userTexts(project.model.requests.findLast((request) => !isSummary(request))).slice(-2)).toEqual([
      expect.stringContaining("Before any further change"),
      expect.stringMatching(/^Finish the work.*Outcome: Two files\n\nSteps:\n- Write b.txt\n\nVerification:\n- ls$/s),
    ]);

    await pi.prompt(program(WRITE));
    expect(project.models()).toEqual([HIGH, HIGH]);
    expect(project.heard("user")[0]).toContain("THE SUMMARY");
    expect(await pi.say("--status")).toBe("Prewalk is not armed.");
  });

  it("asks for the plan twice at most, arms again by setting, and obeys its flags", async () => {
    const project = await prewalkProject({ model: "", alwaysRearm: true, compactOnReturn: false }, SMALL_TAIL);
    const pi = project.open(STRONG, () => ({ value: "scripted/main" }));
    await pi.say("");
    await pi.prompt(program(WRITE), program(WRITE), program(WRITE));
    expect(project.models()).toEqual([HIGH, HIGH, HIGH, "main"]);
    await pi.prompt(program(WRITE + PLAN));
    expect(project.models()).toEqual([HIGH, "main"]);
    expect(pi.ofType("compaction_start")).toEqual([]);

    expect(await pi.say("--of")).toContain("Use /fabric prewalk");
    expect(await pi.say("--off")).toBe("Prewalk is not armed.");
    await pi.prompt(program(WRITE));
    expect(project.models()).toEqual([HIGH, HIGH]);
    await pi.say("--disable");
    expect(await pi.say("A task")).toContain("disabled");
    await pi.say("--enable");
    expect(await pi.say("")).toContain("is armed");
    expect(project.models()).toEqual([]);
  });

  it.each(["in Git", "outside Git"])("fires after a command's change %s, but not an ignored one", async (where) => {
    const files = { ".gitignore": "node_modules\n*.log\n", "node_modules/x": "", "a.txt": "a" };
    const project = await prewalkProject({ requirePlan: false }, { files });
    if (where === "in Git") execFileSync("git", ["init", "-q"], { cwd: project.cwd, env: project.env });
    const pi = project.open();
    await pi.say("");
    const ignored = where === "in Git" ? "touch node_modules/y out.log" : "touch node_modules/y";
    await pi.prompt(
      program(`await pi.bash("cat a.txt; ${ignored}")`),
      program('await pi.bash("echo b >> a.txt; exit 1")'),
    );
    expect(project.models()).toEqual([HIGH, HIGH, "main"]);
    // Pi would show an error for a conversation as short as this.
    expect(pi.ofType("compaction_start")).toEqual([]);
  });

  it("fires after a schema.commit, but not after one that is rolled back", async () => {
    const project = await prewalkProject({ requirePlan: false }, { files: { "a.txt": "old" } });
    execFileSync("git", ["init", "-q"], { cwd: project.cwd, env: project.env });
    const commit = (literal) =>
      program(`const path = "a.txt";
      const { hypothesisId } = await schema.hypothesize({ label: "l", summary: "s", evidence: [{ kind: "file_exists", path }] });
      const { certificate, results } = await schema.verify({ hypothesisId });
      const { outcome } = await schema.commit({ hypothesisId, certificate: certificate!,
        operations: [{ kind: "edit", path, oldText: "old", newText: "new", expectedSha256: results[0].observedSha256! }],
        postconditions: [{ kind: "file_contains", path, literal: "${literal}" }] });
      return outcome;`);
    const pi = project.open();
    await pi.say("");
    await pi.prompt(commit("absent"), commit("new"));
    expect(project.heard("tool")).toEqual(["rolled_back", "committed"]);
    expect(project.models()).toEqual([HIGH, HIGH, "main"]);
  });

  it("switches back after Escape, --off and a kill, and stays armed through a reload", async () => {
    const after = 'pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });';
    const project = await prewalkProject({ requirePlan: false }, { after, ...SMALL_TAIL });
    const pi = project.open();
    async function reachExecutor() {
      const count = project.model.requests.length;
      project.replies.push(program(WRITE), HANG);
      pi.send({ type: "prompt", message: "Go." });
      await expect.poll(() => project.model.requests.length, PATIENT).toBe(count + 2);
      expect(project.models()).toEqual([HIGH, "main"]);
    }
    await pi.say("");
    await pi.command("/again");
    await reachExecutor();
    pi.send({ type: "abort" });
    await pi.settled(1);
    await pi.command("/again");
    await pi.prompt();
    expect([project.models(), pi.ofType("compaction_start")]).toEqual([[HIGH], []]);

    await pi.say("");
    await reachExecutor();
    await pi.say("--off");
    pi.send({ type: "get_state", id: "state" });
    const state = () => pi.events.find(({ id }) => id === "state")?.data;
    await expect
      .poll(state, PATIENT)
      .toMatchObject({ model: { id: "thinker" }, thinkingLevel: "high", isStreaming: true });
    pi.send({ type: "abort" });
    await pi.settled(3);

    await pi.say("");
    await reachExecutor();
    pi.child.kill("SIGKILL");
    await once(pi.child, "close");
    await project.open(["--continue"]).prompt();
    expect(project.models()).toEqual([HIGH]);
  });

  it("keeps a model that the user picks while the executor works", async () => {
    const project = await prewalkProject({ requirePlan: false });
    const pi = project.open();
    await pi.say("");
    const done = pi.prompt(program(WRITE), HANG);
    await expect.poll(() => project.model.requests.at(-1)?.model, PATIENT).toBe("main");
    pi.send({ type: "set_model", provider: "scripted", modelId: "thinker", id: "pick" });
    await expect.poll(() => pi.events.some(({ id }) => id === "pick"), PATIENT).toBe(true);
    pi.send({ type: "set_thinking_level", level: "low" });
    pi.send({ type: "abort" });
    await done;
    await pi.prompt();
    expect(project.models()).toEqual([HIGH, "main", "thinker:low"]);
  });

  it("hands off as a trajectory, has Main verify, and waits for that in print mode", async () => {
    const project = await prewalkProject({ mode: "trajectory", model: "thinker", thinking: "low" });
    project.replies.push(program(WRITE + PLAN), program('await pi.write("b.txt", "b")'), { text: "Wrote b." });
    project.replies.push({ text: "Verified." });
    const { stdout } = await project.cli(["-p", "/fabric prewalk Make two files."]);
    expect([stdout, project.read("b.txt")]).toEqual(["Verified.\n", "b"]);
    expect(project.models()).toEqual(["main", "thinker:low", "thinker:low", "main"]);
    expect(userTexts(project.model.requests[1]).at(-1)).toContain("- Write b.txt");
    expect(JSON.parse(project.heard("tool")[0])).toMatchObject({ completed: true, implementation: "Wrote b." });
    expect(project.heard("user").at(-1)).toContain("Verify its work");
  });

  it("leaves a user's own `prewalk` and `compact` in place, and then asks for no plan", async () => {
    const components = ["prewalk", "compact"].map((id) => ({ id, component: "./own.mjs" }));
    const project = await prewalkProject({}, { config: { components } });
    const action = '{ description: "", risk: "read", input: { type: "object" }, run: () => "own" }';
    writeFiles(project.home, { "own.mjs": `export default { actions: { own: ${action} } };` });
    const pi = project.open();
    await pi.say("");
    expect(await pi.prompt(program(`${WRITE} return (await prewalk.own()) + (await compact.own())`))).toBe("ownown");
    expect(project.models()).toEqual([HIGH, "main"]);
  });

  it("lets the session's model finish if the handoff is denied", async () => {
    const config = { approvals: { agent: "deny" } };
    const project = await prewalkProject({ mode: "trajectory" }, { config });
    const pi = project.open();
    await pi.say("");
    await pi.prompt(program(WRITE + PLAN));
    expect(project.models()).toEqual([HIGH, HIGH]);
    expect(pi.requested("notify").at(-1).message).toMatch(/did not switch.*denied/);
    expect(project.heard("user").at(-1)).toContain("No other model can take over");
  });

  it("stays armed after a background program, and after a command if that is set, but not after a handoff", async () => {
    const project = await prewalkProject({ requirePlan: false, detectShellWrites: false });
    const pi = project.open();
    await pi.say("");
    const waits = program("await runs.wait((await runs.list())[0].id); await pi.bash('touch c.txt')");
    await pi.prompt(program(WRITE, { background: true }), waits);
    expect([project.read("c.txt"), await pi.say("--status")]).toEqual(["", expect.stringContaining("is armed")]);
    await pi.prompt(program(`${WRITE} await agents.handoff({ model: "thinker" })`));
    expect(project.models()).not.toContain("main");
    expect(await pi.say("--status")).toBe("Prewalk is not armed.");
  });

  it.each([
    [{ schema: { mode: "enforce" } }, "schema.mode"],
    [{ pi: { declareTools: true } }, "pi.declareTools"],
    [{ prewalk: { model: "nothing" } }, "No available model"],
  ])("is refused with %j", async (config, reason) => {
    const project = await prewalkProject({}, { config });
    expect(await project.open().say("A task")).toContain(reason);
    expect(project.models()).toEqual([]);
  });
});
