import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { agentProject, call, HANG, reportResults, toolNames, userTexts } from "../../support/agents.js";
import { PATIENT } from "../../support/bank.js";
import { PI_RUNS } from "../../support/pi.js";
import { tempProject, writeFiles } from "../../support/project.js";

const VEDA = process.env.FABRIC_TEST_VEDA;

/** It stands in for Veda: it records how it was called, prints `stdout` and exits with `code`. */
function recordingProject(stdout, { code = 0, veda = {}, allow = ["agent", "execute", "outside"] } = {}) {
  const options = { allow };
  const project = tempProject(
    { stdout: typeof stdout === "string" ? stdout : JSON.stringify(stdout, null, 2) },
    options,
  );
  const binary = join(project.root, "veda");
  const script = `#!/bin/sh\necho "$@" > args; cat > stdin; cat stdout; echo trouble >&2; exit ${code}\n`;
  writeFiles(project.root, { veda: script });
  chmodSync(binary, 0o755);
  Object.assign(options, { agents: { env: project.env }, config: { agents: { veda: { binary, ...veda } } } });
  const run = async (request) =>
    (await project.fabric()).call("agents.run", { task: "go", runner: "veda", ...request });
  return Object.assign(project, { run });
}

describe("Veda's documented interface", () => {
  const usage = { inputTokens: 3, outputTokens: 2, cachedTokens: 1, costUsd: 0.5 };
  const pi = { backend: "pi" };

  it.each([
    [{}, {}, "-b agy -p navigator-chat"],
    [{ persona: "reviewer", model: "m" }, { thinking: "off" }, "-b agy -p reviewer -m m -r minimal"],
    [pi, { persona: "worker", model: "veda/pi/a/b", tools: [] }, "-b pi -p worker -m pi/a/b --no-tools"],
    [pi, { tools: ["read", "find", "ls"] }, "-b pi -p navigator-chat --tools read,glob"],
    [pi, { tools: ["edit"] }, "-b pi -p navigator-chat --tools edit --sandbox workspace-write"],
  ])("turns the settings %j and the request %j into arguments", async (veda, request, args) => {
    const project = recordingProject({ text: "fine", sessionId: "s", usage }, { veda });
    const report = await project.run({ ...request, systemPrompt: "Be brief." });
    expect(report).toMatchObject({ status: "completed", text: "fine", runnerSessionId: "s", turns: 1 });
    expect(report.usage).toMatchObject({ input: 3, output: 2, cacheRead: 1, cost: 0.5 });
    expect(project.read("args")).toBe(
      `${args} --json --no-sel -S fabric-${report.id} --no-notify Do the task below.\n`,
    );
    expect(project.read("stdin")).toMatch(/^<system_instructions>\n.*Be brief.\n<\/system_instructions>\n\ngo$/s);
  });

  it.each([
    [{ text: "", error: "no quota" }, 1, /^no quota$/],
    [{ text: "x", design: { ok: false, errors: ["no block"] } }, 1, /design: no block/],
    [{ text: "x", worker: { ok: false, reason: "no-block" } }, 1, /report: no-block/],
    [{ text: "" }, 0, /gave no answer/],
    ["", 3, /exited with code 3.*trouble/s],
    ["usage: veda", 0, /no JSON result/],
  ])("fails on %j with the exit code %i", async (stdout, code, error) => {
    const report = await recordingProject(stdout, { code }).run();
    expect(report).toMatchObject({ status: "failed", error: expect.stringMatching(error) });
  });

  it.each([
    [{ tools: ["read"] }, {}, /enforces one only on the backend "pi", and this is "agy"/],
    [{ tools: ["shop.order"] }, { veda: pi }, /has no tool "shop.order"/],
    [{}, { allow: ["agent"] }, /cannot ask before it uses/],
    [{ recursive: true }, {}, /does not support `recursive`/],
    [{ skills: false }, {}, /does not support `skills`/],
    [{ readOnly: true }, {}, /does not support a write policy/],
    [{ persona: "--deep" }, {}, /persona/],
    [{}, { veda: { binary: "no-such-veda" } }, /`no-such-veda`, which is not on PATH/],
  ])("refuses %j with %j before launch", async (request, options, error) => {
    const project = recordingProject({ text: "fine" }, options);
    await expect(project.run(request)).rejects.toThrow(error);
    expect(project.read("args")).toBeUndefined();
  });

  it("is the only one with personas", async () => {
    const fabric = await tempProject(
      {},
      { allow: ["agent"], agents: { runners: [{ name: "pi", capabilities: [] }] } },
    ).fabric();
    await expect(fabric.call("agents.run", { task: "go", persona: "worker" })).rejects.toThrow(/support `persona`/);
  });
});

if (!VEDA) console.warn("Skipping the real Veda: FABRIC_TEST_VEDA does not give the path of its program.");

describe.skipIf(!VEDA || !PI_RUNS)("the real Veda, on its backend pi", () => {
  /** Veda wraps the task, so the model's replies are given for any message. */
  async function vedaProject(...replies) {
    const config = { agents: { veda: { binary: VEDA, backend: "pi", model: "pi/scripted/main" } } };
    const options = { config, files: { "a.txt": "alpha" }, allow: ["agent", "outside"] };
    return agentProject(new Proxy({}, { get: () => replies }), options);
  }
  const request = { task: "@a.txt --help", runner: "veda", tools: [] };

  it("answers with the tools that it was given, and no others", async () => {
    const project = await vedaProject(call("write", { path: "b.txt", content: "beta" }), reportResults);
    const report = await project.agents.run({ ...request, tools: ["write"], systemPrompt: "Be brief." });
    expect(report).toMatchObject({ status: "completed", text: expect.stringContaining("b.txt") });
    expect(report.usage.cost).toBeGreaterThan(0);
    expect([project.read("b.txt"), toolNames(project.requests[0])]).toEqual(["beta", ["write"]]);
    expect(userTexts(project.requests[0])[0]).toMatch(/Be brief.\n<\/system_instructions>\n\n@a.txt --help$/);
  });

  it.each([
    ["worker", { text: "x" }, /refused its report/],
    ["navigator-plan", { text: "x" }, /refused its design/],
    ["nobody", { text: "x" }, /Persona not found/],
    ["reviewer", { status: 400 }, /gave no answer/],
  ])("fails as %s after %j", async (persona, reply, error) => {
    const report = await (await vedaProject(reply)).agents.run({ ...request, persona });
    expect(report).toMatchObject({ status: "failed", error: expect.stringMatching(error) });
  });

  it("takes no messages, and can be stopped", async () => {
    const project = await vedaProject(HANG);
    const { id } = await project.agents.spawn(request);
    await expect.poll(() => project.requests.length, PATIENT).toBe(1);
    for (const name of ["steer", "followUp"])
      await expect(project.agents[name]({ id, message: "x" })).rejects.toMatchObject({ code: "unsupported" });
    expect(await project.agents.stop({ id })).toMatchObject({ status: "stopped" });
  });
});
