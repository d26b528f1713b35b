import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Database from "libsql";
import { describe, expect, it } from "vitest";
import { memoryProject, toolResult } from "../../support/conversations.js";
import { ROOT, writeFiles } from "../../support/project.js";

/** `approving` answers `once` to everything, and the project's own Fabric has nobody to ask. */
async function setUp(options = {}) {
  const project = memoryProject(options);
  project.write({ ".env": "TOKEN=envsecret", "a.txt": "plainword" });
  writeFiles(project.root, { "notes.txt": "outsidesecret" });
  const asked = [];
  const approving = await project.open({ approve: (request) => asked.push(request) && "once" });
  return { project, asked, approving };
}

const denied = { code: "denied" };
const savedPath = ({ text }) => /The whole is in (\S+)/.exec(text)[1];
const walk = (session, more = "") =>
  `const all = []; await memory.walk({ session: "${session}"${more} }, (entry) => { all.push(entry) }); return all`;

describe.each([
  ["a read outside", 'await pi.read("../notes.txt")', "outsidesecret", {}],
  ["a read of a secret file", 'await pi.read(".env")', "envsecret", {}],
  ["an edit of a secret file", '(await pi.edit(".env", "TOKEN", "KEY")).details.diff', "envsecret", {}],
  ["a read that a rule asks about", 'await pi.read("a.txt")', "plainword", { refs: { "pi.read": "ask" } }],
])("the result of %s that was approved once", (_, read, word, approvals) => {
  // The code of an edit has some of the file's text.
  const isProgramSecret = read.includes("pi.edit");
  const code = `const text = ${read}; print(text); await pi.exists(text.replace(/\\W/g, " ")); return text.repeat(1e4)`;

  it("needs approval again in runs.*, a saved output and a resume", async () => {
    const { project, approving } = await setUp({ config: { approvals } });
    const first = await approving.exec({ code });
    const { runId: id } = first;
    const second = await approving.exec({ code: `return (await runs.get({ id: "${id}" })).logs` });
    expect(second.text).toContain(word);
    for (const ref of ["runs.get", "runs.wait", "runs.stop"])
      for (const one of [id, second.runId]) await expect(project.call(ref, { id: one })).rejects.toMatchObject(denied);
    const path = savedPath(first);
    await expect(project.call("pi.grep", { pattern: word, path })).rejects.toMatchObject(denied);
    await expect(project.call("pi.copy", { from: dirname(path), to: "copy" })).rejects.toMatchObject(denied);
    expect(await project.call("pi.grep", { pattern: word, path: dirname(path) })).toBe("");
    expect((await project.exec(undefined, { resume: id })).error).toMatchObject(denied);
    const resumed = await approving.exec({ resume: id });
    expect(resumed.calls[0]).toMatchObject({ replayed: true, approval: "once" });
    await expect(project.call("runs.get", { id: resumed.runId })).rejects.toMatchObject(denied);
  });

  it("is withheld by memory, which says how to get it", async () => {
    const { project, approving } = await setUp({ config: { approvals } });
    const { runId } = await approving.exec({ code });
    for (const queryMode of ["literal", "regex"]) {
      const { hits, coverage } = await project.recall({ query: word, queryMode });
      expect(hits).toEqual([]);
      expect(coverage.gaps).toMatchObject([
        { count: isProgramSecret ? 4 : 3, message: expect.stringContaining("withheld: true") },
      ]);
    }
    const { value } = await project.exec(walk(runId));
    expect(value.map(({ withheld }) => withheld)).toEqual([isProgramSecret || undefined, true, true, true]);
    expect(JSON.stringify(value)).not.toContain(word);
    expect((await project.exec(walk(runId, ", withheld: true"))).error).toMatchObject(denied);
    const shown = await approving.exec({ code: walk(runId, ", withheld: true") });
    expect(shown.value[1].text).toContain(word);
    await expect(project.call("runs.get", { id: shown.runId })).rejects.toMatchObject(denied);
    const { hits } = await approving.call("memory.recall", { query: word, withheld: true });
    expect(hits.length > 0).toBe(word !== "envsecret");
  });
});

it("asks about a withheld search whether or not it would match", async () => {
  const { project, approving } = await setUp();
  await approving.call("pi.read", { path: "../notes.txt" });
  await expect(project.recall({ query: "absent", withheld: true })).rejects.toMatchObject(denied);
});

it("guards what a search found in a secret file where that was allowed", async () => {
  const { project } = await setUp();
  const allowed = await project.open({ allow: ["outside"] });
  const [hit, miss] = [
    await allowed.exec({ code: 'return pi.grep("TOKEN")' }),
    await allowed.exec({ code: 'return pi.grep("plain")' }),
  ];
  await expect(project.call("runs.get", { id: hit.runId })).rejects.toMatchObject(denied);
  expect((await project.call("runs.get", { id: miss.runId })).value).toContain("plainword");
  expect((await allowed.call("memory.recall", { query: "envsecret" })).hits).toEqual([]);
});

it("gives a background result to its reader unasked, once", async () => {
  const { approving, asked } = await setUp();
  const { runId: id } = await approving.exec({ code: 'return pi.read(".env")', background: true });
  expect((await approving.call("runs.wait", { id })).value).toContain("envsecret");
  expect(asked).toHaveLength(1);
  await approving.call("runs.get", { id });
  expect(asked).toHaveLength(2);
});

it("asks no second time about a command where it was approved, nor to resume it", async () => {
  const { project, approving, asked } = await setUp();
  const code =
    'const { details } = await pi.bash("yes $((6*7))tested | head -c 2000000"); throw new Error(details.fullOutputPath)';
  const { runId: id } = await approving.exec({ code, background: true });
  const { error } = await approving.call("runs.wait", { id });
  await approving.call("runs.get", { id });
  expect(await approving.call("pi.read", { path: error.message.replace("Error: ", ""), limit: 1 })).toContain(
    "42tested",
  );
  expect(asked).toHaveLength(1);

  await expect(project.call("runs.get", { id })).rejects.toThrow(/result of pi.bash.*--allow execute/);
  expect(await project.find("42tested")).toEqual([]);
  const allowed = await project.open({ allow: ["execute"] });
  expect((await allowed.call("memory.recall", { query: "42tested" })).total).toBeGreaterThan(0);
  const resumed = await project.exec(code.replace(/throw.*/, "return 1"), { resume: id });
  expect(resumed).toMatchObject({ value: 1, calls: [{ replayed: true }] });
});

it("keeps secret files in Pi's sessions out of the index", async () => {
  const { project, approving } = await setUp();
  const { runId } = await approving.exec({ code: 'return pi.read("../notes.txt")' });
  const calling = (id, name, given) => ({
    role: "assistant",
    content: [{ type: "toolCall", id, name, arguments: given }],
  });
  const traced = { runId: "pruned", calls: [{ ref: "pi.read", risk: "read", summary: "app/.env" }] };
  const session = project.conversation([
    calling("1", "bash", { command: "grep -n process.env a.ts" }),
    toolResult("bash", "a.ts:1: harmless process.env", { toolCallId: "1" }),
    calling("2", "bash", { command: "cat .env.local" }),
    toolResult("bash", "zebrasecret", { toolCallId: "2" }),
    calling("3", "write", { path: ".env", content: "zebrasecret" }),
    toolResult("grep", "app/.env:2: zebrasecret"),
    toolResult("fabric_exec", "zebrasecret", { details: traced }),
    toolResult("fabric_exec", "outsidesecret", { details: { runId } }),
    { role: "bashExecution", command: "cat ~/.aws/credentials", output: "zebrasecret" },
    calling("4", "read", { path: "/app/.env" }),
  ]);
  expect(await project.find("harmless")).toHaveLength(1);
  session.append(toolResult("read", "zebrasecret", { toolCallId: "4" }));
  await approving.exec({ code: 'await pi.write(".env", π.text)', payloads: { text: "zebrasecret" } });
  expect(await project.find("zebrasecret outsidesecret")).toEqual([]);
  const index = new Database(join(project.home, "memory.db"));
  expect(index.prepare("SELECT rowid FROM words WHERE words MATCH 'zebrasecret'").all()).toEqual([]);
  index.close();
  const last = { session: session.id, index: 10 };
  expect((await project.call("memory.expand", last)).entries).toMatchObject([{ withheld: true }]);
  expect((await approving.call("memory.expand", { ...last, withheld: true })).entries[0].text).toBe("zebrasecret");
});

it("authorizes the results of release 0.1.0 by what they recorded", async () => {
  const project = memoryProject({ config: { journal: { maxAgeDays: 36_500 } } });
  mkdirSync(project.home);
  const dump = readFileSync(join(ROOT, "test/fixtures/journal-2-secrets.sql"), "utf8");
  new Database(join(project.home, "journal.db")).exec(dump.replaceAll("/scratch", project.root));
  const [harmless, ...guarded] = await (await project.fabric()).runs.list();
  expect(guarded).toHaveLength(6);
  for (const { id, brief } of guarded)
    await expect(project.call("runs.get", { id }), brief).rejects.toMatchObject(denied);
  expect((await project.call("runs.get", { id: harmless.id })).value).toContain("plainword");
  expect(await project.find("envsecret outsidesecret")).toEqual([]);
  expect(await project.find("plainword")).not.toEqual([]);
});
