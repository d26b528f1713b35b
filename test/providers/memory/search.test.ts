import { describe, expect, it } from "vitest";
import { memoryProject, toolResult, user } from "../../support/conversations.js";

const TEXTS = {
  camel: "call parseHTTPHeader now",
  snake: "set max_retry_count low",
  path: "see src/billing/invoice-total.ts:42",
  code: "error TS2345 and ERR_MODULE_NOT_FOUND",
  accents: "Le Café de Zürich, Straße",
  decomposed: "re\u0301sume\u0301 sent",
  chinese: "数据库连接失败了",
  japanese: "ユーザー認証のエラーを修正",
  korean: "데이터베이스를 열다",
  russian: "ОШИБКА чтения",
  colour: "\x1b[31mfatal\x1b[0m\0afternul",
  escaped: '"first\\nsecondline"',
  syntax: 'x NEAR y AND "quoted" -minus col:umn star*',
  base64: "Zm9vYmFyQ2F0eDlCatR7kLp0",
  symbols: "a => b 🚀",
};

describe("memory.recall", () => {
  it("finds what programmers search for, and marks the match", async () => {
    const project = memoryProject();
    project.conversation(Object.values(TEXTS));
    for (const [query, name, marked = query] of [
      ["parseHTTPHeader", "camel"],
      ["parsehttpheader", "camel", "parseHTTPHeader"],
      ["http", "camel", "HTTP"],
      ["HttpHeader", "camel", "HTTPHeader"],
      ["parse_http_header", "camel", "parseHTTPHeader"],
      ["max_retry_count", "snake"],
      ["retry", "snake"],
      ["retryCount", "snake", "retry_count"],
      ["src/billing/invoice-total.ts", "path"],
      ["invoice-total.ts:42", "path"],
      ["ts2345", "code", "TS2345"],
      ["2345", "code"],
      ["ERR_MODULE_NOT_FOUND", "code"],
      ["cafe", "accents", "Café"],
      ["ZÜRICH", "accents", "Zürich"],
      ["strasse", "accents", "Straße"],
      ["résumé", "decomposed", "re\u0301sume\u0301"],
      ["连接", "chinese"],
      ["库", "chinese"],
      ["認証", "japanese"],
      ["ｴﾗｰ", "japanese", "エラー"],
      ["데이터베이스", "korean"],
      ["ошибка", "russian", "ОШИБКА"],
      ["fatal", "colour"],
      ["afternul", "colour"],
      ["secondline", "escaped"],
      ["NEAR", "syntax"],
      ['"quoted', "syntax", "quoted"],
      ["-minus", "syntax", "minus"],
      ["col:umn", "syntax"],
      ["*", "syntax"],
      ["=>", "symbols"],
      ["🚀", "symbols"],
    ]) {
      const { hits, error } = await project.recall({ query });
      const shown = hits.map(({ snippet, highlights }) => [
        snippet,
        snippet.slice(...highlights[0]).replace("\x1b[0m", ""),
      ]);
      expect({ query, shown, error }).toEqual({ query, shown: [[TEXTS[name], marked]] });
    }
    for (const query of [
      "sta*",
      "cat",
      "接连",
      "billing/src",
      "NEAR(zz, 2)",
      "parts:header",
      "^",
      "'; DROP TABLE words; --",
    ])
      expect([query, await project.find(query)]).toEqual([query, []]);
  });

  it("ranks by BM25, and can require all words or a phrase", async () => {
    const project = memoryProject();
    const texts = ["cache miss", "miss the cache, as ever", "cache only here", ...Array(9).fill("filler")];
    project.conversation(texts);
    expect(await project.find("cache miss")).toEqual(texts.slice(0, 3));
    expect(await project.find("cache miss", { queryMatch: "all" })).toEqual(texts.slice(0, 2));
    expect(await project.find("cache miss", { queryMode: "phrase" })).toEqual(texts.slice(0, 1));
    expect(await project.find("^miss.*ever$", { queryMode: "regex" })).toEqual([texts[1]]);
  });

  it("ends a runaway or broken pattern with an error, and goes on working", async () => {
    const project = memoryProject();
    project.conversation([`${"a".repeat(60)}!`]);
    expect((await project.recall({ query: "(a+)+$", queryMode: "regex" })).error.code).toBe("regex_timeout");
    expect((await project.recall({ query: "(", queryMode: "regex" })).error.code).toBe("invalid_regex");
    expect(await project.find("a+!", { queryMode: "regex" })).toHaveLength(1);
  });

  it("pages without skips or repeats while files grow, also from another process", async () => {
    const project = memoryProject();
    const texts = Array.from({ length: 45 }, (_, i) => `${i % 2 ? "red" : "blue"} ${"pad ".repeat(i % 7)}n${i}`);
    const talk = project.conversation([...texts, ...Array(60).fill("filler")]);
    const other = await project.open();
    const seen = [];
    for (let page = await project.recall({ query: "red blue", pageSize: 7 }); ; ) {
      expect(page.total).toBe(45);
      seen.push(...page.hits.map(({ snippet }) => snippet));
      if (!page.next) break;
      talk.append(...Array(10).fill("red red"));
      page = await other.call("tools.call", page.next);
    }
    expect(seen.toSorted()).toEqual(texts.toSorted());
  });

  it("bounds a page, and says when it keeps only the best hits", async () => {
    const project = memoryProject();
    project.conversation(Array.from({ length: 10_020 }, (_, i) => (i < 200 ? "word ".repeat(500) : "word")));
    const found = await project.recall({ query: "word", pageSize: 5000 });
    expect([found.total, found.hits.length]).toEqual([10_000, 100]);
    expect(found.coverage).toMatchObject({ complete: false, gaps: [{ reason: "too_many_hits", count: 20 }] });
    expect(Math.max(...found.hits.map(({ snippet }) => snippet.length))).toBeLessThan(250);
  });

  it("matches filters against one and the same recorded call, never against text", async () => {
    const project = memoryProject();
    const calls = [
      { ref: "pi.read", provider: "pi", action: "read", outcome: "succeeded" },
      { ref: "mcp.hub.get.issue", provider: "mcp.hub", action: "get.issue", outcome: "failed" },
    ];
    const talk = project.conversation([
      "pi.read failed",
      toolResult("fabric_exec", "traced", { details: { runId: "r", calls, callCount: 2 } }),
      toolResult("bash", "direct", { isError: true }),
      toolResult("batch", "nested", { nestedCalls: { calls: [{ name: "bash", status: "ok" }], complete: false } }),
    ]);
    for (const [filter, expected] of [
      [{ ref: "pi.read" }, ["traced"]],
      [{ ref: "pi.rea" }, []],
      [{ ref: "pi.read", outcome: "failed" }, []],
      [{ provider: "mcp.hub", action: "get.issue", outcome: "error" }, ["traced"]],
      [{ tool: "fabric_exec", ref: "pi.read" }, ["traced"]],
      [{ tool: "bash" }, ["nested", "direct"]],
      [{ tool: "bash", outcome: "failed" }, ["direct"]],
      [{ role: "user" }, ["pi.read failed"]],
    ])
      expect([filter, await project.find(undefined, filter)]).toEqual([filter, expected]);

    const { hits, coverage } = await project.recall({ provider: "mcp.hub" });
    expect(coverage.gaps).toMatchObject([{ reason: "cut_traces", count: 1 }]);
    const { entries } = await project.call("memory.expand", {
      session: talk.id,
      operationAddresses: hits[0].operationAddresses,
    });
    expect(entries).toMatchObject([{ text: "traced", tool: "fabric_exec", operations: [calls[1]] }]);
  });

  it("filters by time", async () => {
    const project = memoryProject();
    const at = (time) => ({ ...user("tick"), line: { timestamp: time.toISOString() } });
    project.conversation([at(new Date(2024, 4, 1, 12)), at(new Date(2024, 4, 2, 12)), at(new Date())]);
    const count = async (filter) => (await project.find("tick", filter)).length;
    expect(await count({ since: "2024-05-02", until: "2024-05-02" })).toBe(1);
    expect(await count({ until: new Date(2024, 4, 2, 12).getTime() })).toBe(2);
    expect(await count({ since: "2d" })).toBe(1);
    expect((await project.recall({ since: "last Tuesday" })).error.message).toContain("/since");
  });

  it("repairs near misses, and names an unknown key", async () => {
    const project = memoryProject();
    const talk = project.conversation(["one", "one two"]);
    const { value } =
      await project.exec(`const found = await memory.recall({ q: "one", scope: "cwd", limit: "1", Role: "User" });
      const page = await memory.expand({ sessionId: "${talk.id}", entry_id: "${talk.ids[1]}", before: "1" });
      return [found.hits.length, found.coverage.scope, page.entries.length];`);
    expect(value).toEqual([1, "project", 2]);
    for (const code of [
      'memory.expand({ session: "s", befroe: 1 })',
      'memory.walk({ session: "s", befroe: 1 }, () => {})',
    ])
      expect((await project.exec(`return ${code}`)).text).toContain("/befroe: must NOT have additional properties");
    await expect(project.recall({ scope: "galaxy" })).rejects.toThrow("/scope");
  });

  it("finds runs without Pi, but never its own searches", async () => {
    const project = memoryProject();
    project.write({ "note.txt": "the walrus sleeps" });
    const { runId } = await project.exec(
      `await pi.read("note.txt"); await pi.read("gone.txt").catch(() => {}); return "pelican";`,
    );
    for (let round = 0; round < 2; round++) {
      const { value } = await project.exec('return (await memory.recall("walrus")).hits');
      expect(value).toMatchObject([{ sessionId: runId, role: "call", tool: "read" }]);
    }
    expect((await project.recall({ query: "pelican" })).hits.map(({ role }) => role).sort()).toEqual([
      "program",
      "result",
    ]);
    const { hits } = await project.recall({ ref: "pi.read", outcome: "failed" });
    expect((await project.follow(hits[0].follow)).entries[0].text).toContain("gone.txt");
    expect((await project.call("memory.sessions")).sessions).toMatchObject([{ id: runId, kind: "run", entryCount: 4 }]);
  });

  it("forgets a run that the journal has pruned", async () => {
    const project = memoryProject();
    await project.exec('return "ephemeral"');
    expect(await project.find("ephemeral")).toHaveLength(2);
    const pruning = await project.open({ config: { journal: { maxBytes: 1024 * 1024 } } });
    for (let round = 0; round < 12; round++) await pruning.exec({ code: 'return "pad ".repeat(50_000)' });
    await pruning.close();
    expect(await project.find("ephemeral")).toEqual([]);
  });
});

describe("fabric-exec memory", () => {
  it("escapes control characters in hits, and explains bad usage", async () => {
    const project = memoryProject();
    const talk = project.conversation(["a heron \x1b]0;title\x07 flew\nby", ...Array(120).fill("gull")]);
    const foreign = project.conversation(["another heron"], { cwd: "/elsewhere" });
    const { stdout, stderr, code } = await project.cli(["memory", "heron"]);
    expect([code, stderr]).toEqual([0, "1 of 1 hits, in 121 entries of 1 sessions.\n"]);
    expect(stdout).toContain(`${talk.id}  ${talk.ids[0]}\n  a heron \\u001b]0;title\\u0007 flew by`);
    expect(JSON.parse((await project.cli(["memory", "heron", "--scope", "global", "--json"])).stdout).total).toBe(2);
    expect(JSON.parse((await project.cli(["memory", "gull", "--limit", "110", "--json"])).stdout).hits).toHaveLength(
      110,
    );
    expect((await project.cli(["memory", "heron", "--scope", `session:${foreign.id}`])).stdout).toContain(
      "another heron",
    );
    for (const bad of [
      ["--regex", "("],
      ["--role", "wizard"],
    ])
      expect(await project.cli(["memory", ...bad])).toMatchObject({ code: 2, stdout: "" });
    expect(await (await project.fabric()).runs.list(5)).toEqual([]);
  });
});
