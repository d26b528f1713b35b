import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, it, vi } from "vitest";
import { memoryProject, user } from "../../support/conversations.js";
import { ROOT, start, writeFiles } from "../../support/project.js";

const rewrite = (file, change) => writeFileSync(file, change(readFileSync(file, "utf8")));
const indexFiles = ({ home }) =>
  readdirSync(home)
    .filter((name) => name.startsWith("memory.db"))
    .map((name) => join(home, name));

describe("memory's sources", () => {
  it("are found through Pi's variables and settings, and the folder that the host names", async () => {
    const project = memoryProject();
    const folders = ["by-variable", "workspace/by-project", "by-user", "by-host"].map((name) =>
      join(project.root, name),
    );
    const talks = folders.map((folder) => project.conversation([`lark in ${folder}`], { folder }));
    expect((await project.recall({ scope: "session" })).error.code).toBe("no_session");
    expect(await project.find("lark")).toEqual([]);
    vi.stubEnv("PI_CODING_AGENT_SESSION_DIR", folders[0]);
    project.write({ ".pi/settings.json": '\ufeff{"sessionDir": "by-project"}' });
    writeFiles(project.agentDir, { "settings.json": JSON.stringify({ sessionDir: folders[2] }) });
    expect(await project.find("lark")).toHaveLength(3);

    const hosted = await project.open({ conversation: () => ({ file: talks[3].file }) });
    expect(await hosted.call("memory.recall", "lark")).toMatchObject({ total: 1, hits: [{ sessionId: talks[3].id }] });
    expect((await hosted.call("memory.recall", { query: "lark", scope: "project" })).total).toBe(4);
  });

  it("include the first 2,000 characters of a call's long arguments", async () => {
    const project = memoryProject();
    const content = `${"word ".repeat(300)}magpie ${"word ".repeat(300)}plover`;
    await project.call("pi.write", { path: "notes.txt", content });
    expect([(await project.find("magpie")).length, await project.find("plover")]).toEqual([1, []]);
  });

  it("lose nothing else to a damaged or half-written line, and say so", async () => {
    const project = memoryProject();
    const talk = project.conversation(["wren one", "wren lost", "wren three"]);
    rewrite(talk.file, (text) => `\ufeff${text.replace('"wren lost"', "").replaceAll("\n", "\r\n\r\n")}`);
    const last = talk.lineOf("wren four");
    appendFileSync(talk.file, last.slice(0, 50));
    writeFileSync(`${talk.file}.jsonl`, "not a session\n");
    const { hits, coverage } = await project.recall({ query: "wren" });
    expect(hits.map(({ snippet }) => snippet)).toEqual(["wren three", "wren one"]);
    expect(coverage.gaps.map(({ reason, count }) => [reason, count])).toEqual([
      ["no_header", 1],
      ["damaged_lines", 1],
      ["unfinished_lines", 1],
    ]);
    appendFileSync(talk.file, last.slice(50, -1));
    expect(await project.find("wren")).toHaveLength(3);
    appendFileSync(talk.file, `\n${talk.lineOf("wren five")}`);
    expect(await project.recall({ query: "wren" })).toMatchObject({ total: 4, coverage: { gaps: [{}, { count: 1 }] } });
  });

  it("may be of Pi's first format, which has no ids", async () => {
    const project = memoryProject();
    project.conversation(
      ["old one", "old two"].map((text) => ({ ...user(text), line: { id: undefined, parentId: undefined } })),
    );
    const { hits } = await project.recall({ query: "old" });
    expect(hits).toHaveLength(2);
    expect((await project.follow(hits[0].follow)).entries).toMatchObject([{ text: "old two", parentId: "#0" }]);
  });

  it("may hold a 20 MB entry", { timeout: 120_000 }, async () => {
    const project = memoryProject();
    const big = `${"löng line of text\n".repeat(1_100_000)}needleAtEnd`;
    const { id } = project.conversation(["before", big, "after"]);
    expect(await project.find("before after")).toHaveLength(2);
    const [hit] = (await project.recall({ query: "needle" })).hits;
    const { entries } = await project.call("memory.expand", { ...hit.follow.args, textOffset: hit.textOffset });
    expect([hit.snippet.slice(-11), entries[0].text]).toEqual(["needleAtEnd", hit.snippet.slice(1)]);
    const { value } = await project.exec(
      `const sizes = []; await memory.walk("${id}", (e) => sizes.push(e.text.length)); return sizes`,
    );
    expect(value).toEqual([6, big.length, 5]);
  });

  it("take their removed words out of the index's files", async () => {
    const project = memoryProject();
    const [edited, deleted] = [["keep", "qqsecretone"], ["zzsecrettwo"]].map((texts) => project.conversation(texts));
    const stored = () =>
      indexFiles(project)
        .map((file) => readFileSync(file, "latin1"))
        .join("")
        .match(/secret(?:one|two)/g);
    expect(await project.find("qqsecretone zzsecrettwo")).toHaveLength(2);
    expect(new Set(stored()).size).toBe(2);
    const { mtime } = statSync(edited.file);
    rewrite(edited.file, (text) => text.replace("qqsecretone", "substituted"));
    utimesSync(edited.file, mtime, mtime);
    rmSync(deleted.file);
    expect(await project.find("qqsecretone zzsecrettwo substituted keep")).toEqual(["substituted", "keep"]);
    expect(stored()).toBeNull();
  });

  it("give no removed text when a rewrite looks like an append", async () => {
    const project = memoryProject();
    const padding = "pad ".repeat(20_000);
    const talk = project.conversation([padding, "hunter2", padding]);
    expect(await project.find("hunter2")).toHaveLength(1);
    rewrite(talk.file, (text) => text.replace("hunter2", "blanked") + talk.lineOf("new"));
    expect(await project.find("hunter2")).toEqual([]);
    expect(await project.find("blanked")).toHaveLength(1);
  });
});

describe("memory's index", () => {
  it("is private, and is rebuilt when damaged or outdated", async () => {
    const project = memoryProject();
    const talk = project.conversation(Array.from({ length: 500 }, (_, i) => `ibis number${i}`));
    const file = join(project.home, "memory.db");
    const before = statSync(talk.file).ctimeMs;
    const checkpointed = (sql = "") => new Database(file).exec(`${sql}; PRAGMA wal_checkpoint(TRUNCATE)`);
    const overwrite = (from) => {
      checkpointed("SELECT 1");
      const bytes = readFileSync(file).fill(7, from);
      for (const path of indexFiles(project)) rmSync(path);
      writeFileSync(file, bytes);
    };
    for (const spoil of [
      () => {},
      () => overwrite(0),
      () => overwrite(16_384),
      () => checkpointed("PRAGMA user_version = 99"),
      () => checkpointed("DROP TABLE words"),
    ]) {
      spoil();
      const fabric = await project.open();
      expect((await fabric.call("memory.recall", "ibis")).total).toBe(500);
      for (const path of indexFiles(project)) expect(statSync(path).mode & 0o777).toBe(0o600);
      await fabric.close();
    }
    expect(statSync(talk.file).ctimeMs).toBe(before);
  });

  it("is built by several processes at once, and survives a cancelled build", { timeout: 120_000 }, async () => {
    const project = memoryProject();
    for (let i = 0; i < 60; i++) project.conversation([`crane ${i}`, "long text ".repeat(50_000)]);
    const stop = new AbortController();
    const onEvent = ({ type, message }) => type === "call_progress" && message.startsWith("Indexing") && stop.abort();
    const outcome = await project.exec('return memory.recall("crane")', {}, { signal: stop.signal, onEvent });
    expect(outcome.status).toBe("cancelled");
    for (let i = 0; i < 40; i++) project.conversation([`crane ${i}`]);
    const fabrics = await Promise.all([project.fabric(), project.open(), project.open()]);
    const found = await Promise.all(fabrics.map((fabric) => fabric.call("memory.recall", "crane")));
    expect(found).toMatchObject(Array(3).fill({ total: 100, coverage: { complete: true } }));
  });

  it("does not keep Node alive", async () => {
    const project = memoryProject();
    project.conversation(["swift"]);
    const script = `const { createFabric } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
      const fabric = await createFabric();
      for (let i = 0; i < 2; i++) console.log((await fabric.call("memory.recall", "swift")).total);`;
    const { done } = start(process.execPath, ["--input-type=module", "-e", script], {
      cwd: project.cwd,
      env: project.env,
    });
    expect(await done).toEqual({ code: 0, stdout: "1\n1\n", stderr: "" });
  });
});

describe("another project's history", () => {
  const SEARCH = 'return memory.recall({ query: "away", scope: "global" })';

  const searching = (risk, ref, use = (found) => found) => ({
    description: "",
    risk,
    input: { type: "object" },
    run: async (args, { call }) => use(await call(ref, args)),
  });
  const NOTES = {
    name: "notes",
    description: "",
    actions: {
      find: searching("read", "memory.recall"),
      file: searching("write", "notes.find"),
      refuse: searching("write", "memory.recall", (found) => Promise.reject(new Error(JSON.stringify(found)))),
    },
  };

  async function twoProjects() {
    const project = memoryProject({ providers: [NOTES] });
    const own = project.conversation(["raven at home"]);
    // This folder's name is the same for both projects.
    const folder = join(own.file, "..");
    const foreign = project.conversation(["raven abroad", "raven away"], {
      cwd: project.cwd.replace(/\/(?=[^/]*$)/, "-"),
      folder,
    });
    const trusted = await project.open({ allow: ["outside"] });
    return {
      project,
      foreign,
      trusted,
      found: await trusted.call("memory.recall", { query: "abroad away", scope: "global", pageSize: 1 }),
    };
  }

  it("cannot be read without approval, by any argument or forged pointer", async () => {
    const { project, foreign, found } = await twoProjects();
    expect(await project.find("raven")).toEqual(["raven at home"]);
    const { follow } = found.hits[0];
    for (const [ref, args] of [
      ["memory.recall", { query: "raven", scope: "all" }],
      ["memory.recall", { query: "raven", scope: `session:${foreign.id}` }],
      ["memory.recall", { query: "raven", scope: "project", session: foreign.file }],
      ["memory.recall", found.next.args],
      ["memory.sessions", { scope: "global" }],
      ["memory.sessions", { scope: `session:${foreign.id}` }],
      ["memory.expand", follow.args],
      ["memory.expand", { ...follow.args, scope: "project" }],
      ["memory.walk", { session: foreign.id }],
    ])
      await expect(project.follow({ ref, args }), JSON.stringify(args)).rejects.toMatchObject({ code: "denied" });
    const forged = await project.recall({ ...found.next.args, scope: "project" });
    expect(forged).toMatchObject({ hits: [], error: { code: "stale_pointer" } });
  });

  it("is read once the user agrees", async () => {
    const { project, foreign, trusted, found } = await twoProjects();
    expect((await trusted.call("tools.call", found.hits[0].follow)).entries[0].text).toBe("raven away");
    const asked = [];
    const asking = await project.open({ approve: ({ outside }) => asked.push(outside) && "once" });
    expect((await asking.call("memory.recall", { query: "raven", scope: `session:${foreign.id}` })).total).toBe(2);
    expect(asked).toEqual([["memory:global"]]);
  });

  it("lets a resumed run be cancelled while it asks, and repeats nothing that waited behind the question", async () => {
    const { project, trusted } = await twoProjects();
    const { runId: resume } = await trusted.exec({
      code: 'await Promise.all([notes.file({ query: "away", scope: "global" }), pi.write("log", "x")]); throw 1',
    });
    const controller = new AbortController();
    const asking = await project.open({ approve: () => new Promise(() => controller.abort()) });
    expect((await asking.exec({ resume }, { signal: controller.signal })).status).toBe("cancelled");
    expect((await trusted.exec({ resume })).calls.map(({ replayed }) => replayed)).toEqual([true, true]);
  });

  it("is named in the question as what a lasting answer covers", async () => {
    const { project } = await twoProjects();
    const asked = [];
    const asking = await project.open({ approve: ({ choices }) => asked.push(choices[0].covers) && "deny" });
    await asking.exec({ code: SEARCH });
    await asking.exec({ code: 'return pi.read("../notes.txt")' });
    expect(asked).toEqual(['every read in "memory:global"', "every read in that folder"]);
  });

  it("is not read again through the error of an action that searched for it", async () => {
    const { project, trusted } = await twoProjects();
    const { runId, text } = await trusted.exec({ code: 'await notes.refuse({ query: "away", scope: "global" })' });
    expect(text).toContain("raven away");
    const walked = JSON.stringify(await project.call("memory.walk", { session: runId }));
    expect([walked.includes("notes.refuse"), walked.includes("raven")]).toEqual([true, false]);
  });

  it("is not read again through the record of an approved search", async () => {
    const { project } = await twoProjects();
    const { hits } = await project.recall({ ref: "memory.recall" });
    const { entries } = await project.follow(hits[0].follow);
    expect(entries[0].text).toContain("scope: global");
    expect(entries[0].text).not.toContain("raven");
  });

  it("is not read again through the result of a run that searched for it", async () => {
    const { project, trusted } = await twoProjects();
    const code = 'const { hits } = await memory.recall({ query: "away", scope: "global" }); print(hits); return hits';
    const { runId: id, text } = await trusted.exec({ code });
    expect(text).toContain("raven away");
    for (const ref of ["runs.get", "runs.wait", "runs.stop"])
      await expect(project.call(ref, { id }), ref).rejects.toThrow(/memory:global.*needs approval/);
    const { entries } = await project.call("memory.expand", { session: id, entryIds: ["result"] });
    expect(entries.map((entry) => entry.text)).toEqual([expect.not.stringContaining("raven")]);

    const asked = [];
    const asking = await project.open({ approve: ({ ref, outside }) => asked.push([ref, ...outside]) && "once" });
    expect((await asking.call("runs.get", { id })).text).toBe(text);
    expect((await asking.runs.get(id)).text).toBe(text);
    // Its reader takes a background result with no second question.
    const { runId } = await asking.exec({ code, background: true });
    expect((await asking.call("runs.wait", { id: runId })).text).toContain("raven away");
    expect(asked).toEqual([
      ["runs.get", "memory:global"],
      ["memory.recall", "memory:global"],
    ]);
  });

  describe.each([
    ["a search", async () => 'await memory.recall({ query: "away", scope: "global" })'],
    ["an action that searches", async () => 'await notes.find({ query: "away", scope: "global" })'],
    ["an effect that searches", async () => 'await notes.file({ query: "away", scope: "global" })'],
    ["a session that it names", async ({ foreign }) => `await memory.expand({ session: "${foreign.id}", index: 1 })`],
    [
      "the result of a search",
      async ({ trusted }) => `await runs.get("${(await trusted.exec({ code: SEARCH })).runId}")`,
    ],
    [
      "the late result of a search",
      async ({ trusted }) => `await runs.wait("${(await trusted.exec({ code: SEARCH, background: true })).runId}")`,
    ],
    [
      "one of its runs",
      async ({ project }) => {
        const { runId } = await (await project.open({ cwd: project.root })).exec({ code: 'return "raven away"' });
        return `await runs.get("${runId}")`;
      },
    ],
  ])("whose text a run got from %s", (_, expression) => {
    async function approvedRun(ending) {
      const both = await twoProjects();
      const code = `const text = JSON.stringify(${await expression(both)}); ${ending}`;
      return { ...both, ...(await both.trusted.exec({ code })) };
    }

    it("is replayed only with approval", async () => {
      const { project, runId: resume } = await approvedRun("throw new Error(text)");
      const refused = await project.exec(undefined, { resume });
      expect([refused.error.code, refused.text]).toEqual(["denied", expect.not.stringContaining("raven")]);
      let questions = 0;
      const asking = await project.open({ approve: () => ++questions && "once" });
      const { runId: id, text, calls } = await asking.exec({ resume });
      expect([text, calls.at(-1).replayed, questions]).toEqual([expect.stringContaining("raven away"), true, 1]);
      await expect(project.call("runs.get", { id })).rejects.toMatchObject({ code: "denied" });
    });

    it("is read from that run's records and saved output only with approval", async () => {
      const { project, trusted, runId: id, text } = await approvedRun('return text + "\\n.".repeat(50_000)');
      const [, path] = /The whole is in (\S+)/.exec(text);
      for (const [ref, args] of [
        ["pi.read", { path }],
        ["pi.grep", { pattern: "raven", path: join(path, "..") }],
        ["runs.get", { id }],
      ]) {
        await expect(project.call(ref, args), ref).rejects.toMatchObject({ code: "denied" });
        expect(JSON.stringify(await trusted.call(ref, args)), ref).toContain("raven away");
      }
      const { entries } = await project.call("memory.walk", { session: id });
      expect(entries.length).toBeGreaterThan(2);
      expect(JSON.stringify(entries)).not.toContain("raven");
    });
  });

  it("includes its runs", async () => {
    const project = memoryProject();
    const { runId } = await (await project.open({ cwd: project.root })).exec({ code: 'return "magpie"' });
    expect(await project.find("magpie")).toEqual([]);
    await expect(project.call("memory.expand", { session: runId, index: 0 })).rejects.toMatchObject({ code: "denied" });
  });
});
