// The same checks run on files that Pi writes now and on stored ones. FABRIC_TEST_RECORD=1 stores them anew.
import { rmSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, it } from "vitest";
import { memoryProject, useAgentDir } from "../../support/conversations.js";
import { describeWithPi } from "../../support/pi.js";
import { PATIENT, piProject, program } from "../../support/pi-session.js";
import { ROOT, readFiles, writeFiles } from "../../support/project.js";

const STORED = join(ROOT, "test/fixtures/pi-sessions");
const BACK = `pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id, { summarize: false }) });`;

/** One conversation with a tool call, a branch and a compaction, and then a fork of it. */
async function converse() {
  const settings = { compaction: { keepRecentTokens: 1 } };
  const project = await piProject({ files: { "note.txt": "kestrel nests" }, packages: [], before: BACK, settings });
  const pi = project.rpc({ flags: ["--system-prompt", "You are a vulture.", "--tools", "read"] });
  async function ask(command) {
    const id = `${pi.events.length}`;
    pi.send({ ...command, id });
    const response = () => pi.ofType("response").find((event) => event.id === id);
    await expect.poll(response, PATIENT).toMatchObject({ success: true });
    return response().data;
  }
  async function say(message, ...replies) {
    const count = pi.ofType("agent_settled").length;
    project.replies.push(...replies);
    await ask({ type: "prompt", message });
    await pi.settled(count + 1);
    return (await ask({ type: "get_fork_messages" })).messages.at(-1).entryId;
  }
  await say("Where is the osprey?\u2028Tell me.", { toolCalls: [{ name: "read", arguments: { path: "note.txt" } }] });
  await pi.command(`/back ${await say("Try the dodo way.")}`);
  await say("Try the falcon way.");
  await ask({ type: "bash", command: "echo toucan" });
  await ask({ type: "bash", command: "echo cuckoo", excludeFromContext: true });
  project.replies.push({ text: "Summary of the albatross." }, { text: "Summary of the rest." });
  await ask({ type: "compact" });
  project.replies.length = 0;
  await ask({ type: "fork", entryId: await say("Only the original has a puffin.") });
  await say("Only the fork has a penguin.");
  return project;
}

async function checkHistory(fabric) {
  const recall = (query, more) => fabric.call("memory.recall", { query, ...more });
  const { sessions } = await fabric.call("memory.sessions");
  const [original, fork] = sessions.toSorted((a, b) => a.file.localeCompare(b.file));
  expect([original, fork]).toMatchObject([{ branches: 2, tier: "hot" }, { branches: 1 }]);
  for (const [query, role, session] of [
    ["osprey", "user", original],
    ["path", "assistant", original],
    ["kestrel", "toolResult", original],
    ["falcon", "user", original],
    ["toucan", "bashExecution", original],
    ["albatross", "compactionSummary", original],
    ["puffin", "user", original],
    ["penguin", "user", fork],
  ]) {
    const { hits, coverage } = await recall(query);
    expect({ query, hits, coverage }).toMatchObject({
      hits: [{ role, sessionId: session.id }],
      coverage: { complete: true },
    });
    expect((await fabric.call("tools.call", hits[0].follow)).entries[0].text).toContain(query);
  }
  expect((await recall("osprey", { scope: `session:${fork.id}` })).hits).toMatchObject([{ sessionId: fork.id }]);
  expect(await recall("dodo")).toMatchObject({
    total: 0,
    coverage: { gaps: [{ reason: "abandoned_branches", count: 1 }] },
  });
  expect((await recall("dodo", { branches: "all" })).total).toBe(1);
  for (const queryMode of ["literal", "regex"])
    for (const query of ["vulture", "cuckoo"])
      expect((await recall(query, { queryMode, branches: "all" })).total).toBe(0);

  const { entries } = await fabric.call("memory.expand", { session: original.id, entryRange: { first: 0 } });
  expect(entries).toHaveLength(original.entryCount);
  expect(entries.filter(({ active }) => !active).map(({ text }) => text)).toEqual(["Try the dodo way.", "Done."]);
  expect(entries.filter(({ parentId }) => !entries.some(({ entryId }) => entryId === parentId))).toEqual([entries[0]]);
}

it("reads stored files that Pi wrote", async () => {
  const project = memoryProject();
  const files = Object.entries(readFiles(STORED)).map(([name, text]) => [
    name,
    text.replaceAll("/project/workspace", project.cwd),
  ]);
  writeFiles(join(project.agentDir, "sessions/--moved--"), Object.fromEntries(files));
  await checkHistory(await project.fabric());
});

describeWithPi("memory with Pi", () => {
  it("searches the current conversation, and the calls of its programs", { timeout: 120_000 }, async () => {
    const project = await piProject({ files: { "note.txt": "kestrel nests" } });
    const flags = ["--session-dir", join(project.root, "kept")];
    await project.print([{ text: "An earlier osprey." }], flags);
    const { results } = await project.print(
      [
        program('await pi.read("note.txt"); await pi.bash("exit 3").catch(() => {}); return "osprey";'),
        program(`const roles = async (args) => (await memory.recall(args)).hits.map((hit) => hit.role).sort().join();
          return JSON.stringify([
            await roles({ query: "osprey" }),
            await roles({ query: "osprey", scope: "project" }),
            await roles({ ref: "pi.bash", outcome: "failed", scope: "project" }),
            await roles({ ref: "pi.read", outcome: "failed" }),
            await roles({ query: "kestrel", scope: "project" }),
            (await memory.sessions()).sessions.map((session) => session.kind).join(),
          ]);`),
      ],
      flags,
    );
    expect(JSON.parse(results[1])).toEqual([
      "assistant,toolResult",
      "assistant,assistant,toolResult",
      "toolResult",
      "",
      "call",
      "conversation,conversation",
    ]);
  });

  it("reads the files that Pi writes", { timeout: 120_000 }, async () => {
    const project = await converse();
    useAgentDir(project.env.PI_CODING_AGENT_DIR);
    await checkHistory(await project.fabric());
    if (!process.env.FABRIC_TEST_RECORD) return;
    rmSync(STORED, { recursive: true, force: true });
    for (const [path, text] of Object.entries(readFiles(join(project.env.PI_CODING_AGENT_DIR, "sessions")))) {
      const scrubbed = text
        .replaceAll(project.root, "/project")
        .replaceAll(project.root.replaceAll("/", "-"), "-project");
      writeFiles(STORED, { [basename(path)]: scrubbed });
    }
  });
});
