import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { program as childProgram, committed, inProcessProject, reportResults } from "../../support/agents.js";
import { rejection } from "../../support/peers.js";
import { describeWithPi } from "../../support/pi.js";
import { piProject, program } from "../../support/pi-session.js";
import { tempProject } from "../../support/project.js";

async function setUp(files = {}, options = { allow: ["execute"] }) {
  const project = tempProject(files);
  const fabric = await project.open(options);
  const state = new Proxy({}, { get: (_, name) => (args) => fabric.call(`state.${String(name)}`, args) });
  const claim = (to, more = {}) => state.transition({ label: to, to, summary: `It is ${to}.`, ...more });
  return { project, fabric, state, claim };
}

describe("the log of claims", () => {
  it("is empty, and has no file, until the first transition", async () => {
    const { project, state } = await setUp();
    expect(await state.get()).toEqual({
      head: null,
      goal: null,
      complexity: { files: 0, decisionPoints: 0, lastNetDelta: 0 },
      certification: { current: null, recent: [] },
      recentLabels: [],
    });
    expect(await state.verify()).toMatchObject({ certified: false, results: [] });
    expect(existsSync(join(project.home, "state.db"))).toBe(false);
  });

  it("moves only from its head, unless forced, and runs nothing", async () => {
    const { project, state, claim } = await setUp();
    await claim("a", { evidence: ["touch ran"], tags: ["x"] });
    expect((await claim("b")).head).toMatchObject({ sequence: 2, from: "a", to: "b", kind: "state" });
    await expect(claim("c", { from: "a" })).rejects.toMatchObject(rejection("version_conflict", '"b"'));
    expect((await claim("c", { from: "a", force: true })).event).toMatchObject({ from: "a", forced: true });
    expect((await state.get()).recentLabels).toEqual(["c", "b", "a"]);
    expect(project.files()).toEqual({});
  });

  it("refuses a `from` that is too long to be a state", async () => {
    const { claim } = await setUp();
    await expect(claim("a", { from: "x".repeat(201) })).rejects.toMatchObject(rejection("invalid_arguments", "200"));
  });

  it("keeps the last representation and complexity in view behind later transitions", async () => {
    const { state, claim } = await setUp({ "a.js": "if (a);" });
    await claim("old");
    await claim("model", { kind: "representation", complexity: { files: ["a.js"] } });
    await claim("later");
    expect(await state.get()).toMatchObject({ recentLabels: ["later", "model"], complexity: { decisionPoints: 1 } });
  });

  it("lets one of two processes move from a state, and is kept apart for each workspace", async () => {
    const { project, claim } = await setUp({ "other/a": "" });
    await claim("start");
    const move = (to) =>
      project.cli(["run", "-e", `await state.transition({ label: "x", from: "start", to: "${to}", summary: "x" })`]);
    expect((await Promise.all([move("one"), move("two")])).map(({ code }) => code).sort()).toEqual([0, 1]);
    const other = await project.open({ cwd: project.path("other") });
    expect((await other.call("state.get")).head).toBeNull();
  });

  it("archives all before a representation, and filters by any label", async () => {
    const { state, claim } = await setUp();
    const odd = 'it\'s "odd" \\ é\0\ud800';
    await claim("old", { evidence: ["true"] });
    await claim("model", { kind: "representation" });
    await claim(odd);
    const labels = async (args) => (await state.history(args)).labels;
    expect(await labels({})).toEqual(["model", odd]);
    expect(await labels({ includeArchived: true })).toEqual(["old", "model", odd]);
    expect([
      await labels({ label: odd }),
      await labels({ limit: 1 }),
      await labels({ limit: 1e30, label: "old" }),
    ]).toEqual([[odd], [odd], []]);
    await expect(state.verify({ labels: ["old"] })).rejects.toMatchObject(rejection("invalid_arguments", "active"));
    expect(await state.verify({ labels: ["old"], includeArchived: true })).toMatchObject({ certified: true });
  });
});

describe("state.verify", () => {
  it("records no certification or complexity from a child's worktree", async () => {
    const verifying = `await pi.write("flag", ""); await pi.write("a.js", "if (a);");
      const { certified } = await state.verify();
      await state.transition({ label: "b", to: "b", summary: "It has code.", complexity: { files: ["a.js"] } });
      return certified;`;
    const project = committed(
      await inProcessProject({ top: [childProgram(verifying), reportResults] }, { allow: ["agent", "execute"] }),
    );
    const { value, text } = await project.exec(
      `await state.transition({ label: "a", to: "a", summary: "It has a flag.", evidence: ["test -e flag"] });
      const child = await agents.run({ task: "top", recursive: true, worktree: true });
      const { head, certification, complexity } = await state.get();
      return [child.text, head.to, certification, complexity.files];`,
    );
    expect(value, text).toEqual(['["true"]', "b", { current: null, recent: [] }, 0]);
  });

  it("certifies the head until a later failure or transition", async () => {
    const { project, state, claim } = await setUp({ flag: "" });
    const current = async () => (await state.get()).certification.current;
    await claim("a", { evidence: ["true"] });
    await claim("b", { evidence: ["echo first", "test -e flag"] });
    const { certificate, results } = await state.verify();
    expect(results).toMatchObject([
      { claim: "b", status: "confirmed", exitCode: 0, output: "first\n" },
      { command: "test -e flag" },
    ]);
    await state.verify({ labels: ["a"] });
    expect(await current()).toEqual(certificate);
    await (await project.open()).call("pi.remove", { path: "flag" });
    const failed = await state.verify();
    expect(failed).toMatchObject({
      certified: false,
      violated: true,
      failures: [{ command: "test -e flag", status: "violated", exitCode: 1 }],
    });
    expect([failed.certificate, failed.evidenceDigest, await current()]).toEqual([
      undefined,
      certificate.evidenceDigest,
      null,
    ]);
    project.write({ flag: "" });
    await state.verify();
    expect(await current()).not.toBeNull();
    await claim("c");
    expect(await current()).toBeNull();
    expect(await state.verify()).toMatchObject({ certified: false, failures: [{ claim: "c", status: "no_evidence" }] });
    expect((await state.history({ label: "b" })).certifications).toHaveLength(3);
  });

  it("goes on after a timeout, keeps the end of a long output, and shows the model only that of failures", async () => {
    const { fabric, state, claim } = await setUp();
    await claim("a", { evidence: ["echo slow; sleep 60"] });
    await claim("b", { evidence: ["seq 100000; exit 3", "echo $((6 * 7000))"] });
    expect((await state.verify({ labels: ["a"], timeoutMs: 1000 })).results).toMatchObject([
      { status: "error", exitCode: null, output: "slow\n", error: expect.stringContaining("1000 ms") },
    ]);
    const { value, text } = await fabric.exec({ code: "return state.verify()" });
    expect(value.results).toMatchObject([
      { exitCode: 3, output: expect.stringMatching(/^….*100000\n$/s) },
      { output: "42000\n" },
    ]);
    expect([value.results[0].output.length, text.includes("42000\\n"), text.includes("100000")]).toEqual([
      32768,
      false,
      true,
    ]);
    expect(JSON.stringify(await state.history({}))).not.toContain("99999");
  });

  it("has each command approved, and no other question asked, and records nothing if one is denied", async () => {
    const asked = [];
    const approve = ({ ref, args }) => (asked.push([ref, args.command]) === 1 ? "once" : "deny");
    const { state, claim } = await setUp({}, { approve });
    await claim("a", { evidence: ["true", "echo two"] });
    await state.goal({ check: "echo goal" });
    await expect(state.verify()).rejects.toMatchObject({ code: "denied" });
    await expect(state.checkGoal()).rejects.toMatchObject({ code: "denied" });
    expect(asked).toEqual(["true", "echo two", "echo goal"].map((command) => ["pi.bash", command]));
    expect((await state.get()).certification.recent).toEqual([]);
  });

  it("is replayed in a resumed run, as is a transition", async () => {
    const { project, fabric, state } = await setUp();
    const code =
      'await state.transition({ label: "a", to: "a", summary: "x", evidence: ["echo x >> runs"] }); await state.verify();';
    const { runId } = await fabric.exec({ code: `${code} throw new Error("No.")` });
    expect((await fabric.exec({ code, resume: runId })).status).toBe("completed");
    expect(await state.history({})).toMatchObject({ transitions: [{}], certifications: [{}] });
    expect(project.read("runs")).toBe("x\n");
  });
});

it("a goal is a command that is checked on request", async () => {
  const { project, state } = await setUp();
  await expect(state.checkGoal()).rejects.toMatchObject(rejection("invalid_arguments", "state.goal"));
  const goal = await state.goal({ check: "cat done", description: "The file is there." });
  expect((await state.get()).goal).toEqual(goal);
  expect(await state.checkGoal()).toMatchObject({ passed: false, exitCode: 1 });
  project.write({ done: "yes" });
  expect(await state.checkGoal()).toEqual({ passed: true, exitCode: 0, output: "yes" });
});

describe("complexity", () => {
  it.each([
    ["a.js", "if (a) b(); else if (c) d(); for (;;); for (x of y); for (x in y); while (a); do ; while (a);", 7],
    ["a.mjs", "switch (a) { case 1: case 2: default: } try {} catch {} finally {} export default 1;", 4],
    [
      "a.cjs",
      '#!/usr/bin/env node\n// if\nconst o = { if: "while", catch() {} }; p.catch(/for/); `if ${1}`; return;',
      0,
    ],
    ["A.TS", "\uFEFFenum E { A }\r\n@sealed class C<T> { constructor(@inject private x?: T) { if (x) {} } }", 1],
    ["a.tsx", "const v = <p>if it's {(() => { if (a) return 1 })()}</p>", 1],
    ["a.js", "const v = <p>for</p>; with (a) { if (b) {} }", 1],
    ["a.mts", "await using a = open(import.meta.url); for await (const b of a); export {};", 1],
    ["a.d.ts", "declare const a: number; export default a;", 0],
  ])("of %s, with %j, is %i", async (file, source, current) => {
    const { state } = await setUp({ [file]: source });
    expect((await state.complexity({ files: [file] })).files).toMatchObject([
      { file, supported: true, current, delta: 0 },
    ]);
  });

  it("is compared with what was recorded, and may fall only with evidence", async () => {
    const { project, fabric, state, claim } = await setUp({
      "a.ts": "if (a) {} if (b) {}",
      "b.ts": "if (a) {}",
      "c.py": "if a: pass",
    });
    const complexity = { files: ["./a.ts", project.path("a.ts"), "b.ts", "c.py"] };
    expect((await claim("one", { complexity })).head.complexity).toMatchObject({
      netDelta: 0,
      files: [{ file: "a.ts" }, {}, { supported: false }],
    });
    project.write({ "a.ts": "if (a) {}" });
    await fabric.call("pi.remove", { path: "b.ts" });
    expect(await state.complexity({})).toMatchObject({
      netDelta: -2,
      files: [
        { current: 1, recorded: 2 },
        { current: 0, delta: -1 },
      ],
    });
    await expect(claim("two", { complexity })).rejects.toMatchObject(rejection("invalid_arguments", "evidence"));
    await claim("two", { complexity, evidence: ["true"] });
    await claim("three");
    expect((await state.get()).complexity).toEqual({ files: 1, decisionPoints: 1, lastNetDelta: -2 });
  });

  it.each([
    ["missing.ts", "ENOENT", "missing.ts"],
    ["broken.ts", "invalid_arguments", "broken.ts has a syntax error"],
    ["../outside.ts", "denied", "outside"],
    ["large.js", "limit_exceeded", "large.js"],
  ])("of %s is refused", async (file, code, text) => {
    const { state } = await setUp({ "broken.ts": "if (", "../outside.ts": "", "large.js": ";".repeat(2 ** 20 + 1) });
    await expect(state.complexity({ files: [file] })).rejects.toMatchObject(rejection(code, text));
  });
});

it("`state` is a program's own where it declares one, and no value where it forgot to", async () => {
  const project = tempProject();
  expect((await project.exec("const state = { n: 1 }; return state.n")).value).toBe(1);
  for (const code of [
    "const { get } = state; return (await get()).head",
    "const s = state; return (await s.get()).head",
    "if (state && 'get' in state) return (await (state as any)['get']()).head",
    "return Object.keys(state).length > 0 && typeof state === 'object' ? null : 1",
  ])
    expect(await project.exec(code), code).toMatchObject({ status: "completed", value: null });
  for (const code of [
    "for (const task of tasks) print(task)",
    "return [...(components as any)]",
    "await store.set('a', store)",
    "return state",
    "return JSON.stringify(state)",
    "state = 1",
    "state.count++",
    "return { state }",
    "return `${state}`",
  ])
    expect((await project.exec(code)).status, code).toBe("rejected");
});

describeWithPi("state in Pi", () => {
  it("shows each command to Pi's hooks, and is the same log as the command line's", async () => {
    const before = `pi.on("tool_call", ({ input }) => (input.command === "echo blocked" ? { block: true, reason: "Not that." } : undefined));`;
    const project = await piProject({ before });
    const verify = (command) =>
      program(
        `await state.transition({ label: "a", to: "a", summary: "x", evidence: ["${command}"] }); return (await state.verify()).certified`,
      );
    expect((await project.print([verify("true"), verify("echo blocked")])).results).toEqual([
      "true",
      expect.stringContaining("Not that."),
    ]);
    expect((await project.exec("return (await state.history()).transitions.length")).value).toBe(2);
  });
});
