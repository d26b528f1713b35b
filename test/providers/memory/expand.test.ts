import { readFileSync, rmSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { memoryProject } from "../../support/conversations.js";

const WALK = `const seen: unknown[] = [];
const result = await memory.walk(JSON.parse(π.args), async (entry, index) => { seen.push([index, entry.text, entry.textRange.complete]); });
return { result, seen };`;

describe("memory.walk", () => {
  it.each(["quickjs", "native"])("reassembles every entry exactly on %s", { timeout: 120_000 }, async (runtime) => {
    const project = memoryProject({ config: { executor: { runtime } } });
    const unit = fc.oneof(
      fc.string({ unit: "binary", maxLength: 3 }),
      fc.constantFrom(...'\0\n\r\u2028\ufeff\\"😀', "\ud800", "\udc00"),
    );
    const texts = fc.array(fc.string({ unit, maxLength: 30 }), { maxLength: 8 });
    const property = fc.asyncProperty(
      texts,
      fc.oneof(fc.integer({ min: 2, max: 40 }), fc.integer({ min: 200, max: 900 })),
      async (given, maxChars) => {
        const args = JSON.stringify({ session: project.conversation(given).id, maxChars });
        const { value, text } = await project.exec(WALK, { payloads: { args } });
        expect(value, text).toEqual({
          result: { visited: given.length, stopped: false },
          seen: given.map((entry, index) => [index, entry, true]),
        });
      },
    );
    await fc.assert(property, { numRuns: runtime === "native" ? 8 : 60 });
  });

  it("awaits the visitor's calls, and stops at false", async () => {
    const project = memoryProject();
    const { id } = project.conversation(["a", "b", "c"]);
    const { value } = await project.exec(`return memory.walk("${id}", async ({ text }) => {
      await pi.write(text + ".txt", text);
      return text !== "b";
    })`);
    expect([value, project.files()]).toEqual([
      { visited: 2, stopped: true },
      { "a.txt": "a", "b.txt": "b" },
    ]);
  });

  it("types its visitor, and loses no failure", async () => {
    const project = memoryProject();
    const { id } = project.conversation(["a"]);
    const run = (code) => project.exec(code.replace("ID", `"${id}"`));
    expect(await run("return memory.walk(ID, (entry) => print(entry.txet))")).toMatchObject({ status: "rejected" });
    expect((await run("return memory.walk({ session: ID })")).text).toContain("and then a function");
    const thrown = await run('await memory.walk(ID, () => {\n throw new Error("boom"); })');
    expect(thrown).toMatchObject({ status: "failed", error: { line: 2 } });
    expect((await run('memory.walk(ID, () => { throw new Error("boom"); }); return 1')).status).toBe("failed");
    expect((await run('return memory.walk("nobody", () => {})')).value).toMatchObject({
      visited: 0,
      error: { code: "unknown_session" },
    });
  });
});

describe("memory.expand", () => {
  it("selects entries with their neighbours, once each and in order", async () => {
    const project = memoryProject();
    const { id: session, ids } = project.conversation([..."abcdefg"]);
    const expand = (args) => project.call("memory.expand", { session, ...args });
    for (const [args, expected] of [
      [{ indices: [4, 0, 4] }, "ae"],
      [{ entryIds: [ids[1], ids[2]], before: 5, after: 1 }, "abcd"],
      [{ entryRange: { first: 5, last: 99 }, before: 1 }, "efg"],
      [{ index: 6, after: 3 }, "g"],
    ])
      expect((await expand(args)).entries.map(({ text }) => text).join("")).toBe(expected);
    expect((await expand({ index: 1 })).entries).toMatchObject([{ entryId: ids[1], parentId: ids[0], tool: null }]);
    for (const args of [{ indices: [7] }, { entryIds: ["none"] }, { operationAddresses: [`${ids[0]}/0`] }])
      expect((await expand(args)).error.code).toBe("unknown_entry");
    for (const args of [{}, { entryRange: { first: 3, last: 2 } }])
      expect((await expand(args)).error.code).toBe("invalid_arguments");
  });

  it("takes the start of an id or a file, and lists the candidates for an ambiguous one", async () => {
    const project = memoryProject();
    const { file } = project.conversation(["one"], { id: "abc1" });
    project.conversation(["two"], { id: "abc22" });
    const expand = (session) => project.call("memory.expand", { session, index: 0 });
    expect([(await expand("abc2")).session, (await expand(file)).session]).toEqual(["abc22", "abc1"]);
    expect((await expand("abc")).error).toMatchObject({
      code: "ambiguous_session",
      candidates: [{ id: "abc1" }, { id: "abc22" }],
    });
  });

  it("keeps a pointer through appends and a rebuilt index, but not through a rewrite", async () => {
    const project = memoryProject();
    const talk = project.conversation([`otter ${"x".repeat(30_000)}`, "later"]);
    const { follow } = (await project.recall({ query: "otter" })).hits[0];
    talk.append("more");
    for (const ending of ["", "-wal", "-shm"]) rmSync(`${project.home}/memory.db${ending}`);
    const { entries, next } = await project.follow(follow);
    expect(entries[0].textRange).toEqual({ start: 0, end: 20_000, total: 30_006, complete: false });

    writeFileSync(talk.file, readFileSync(talk.file, "utf8").replace("otter", "stoat"));
    const stale = { entries: [], error: { code: "stale_pointer" } };
    for (const pointer of [follow, next]) expect(await project.follow(pointer)).toMatchObject(stale);
    rmSync(talk.file);
    expect(await project.follow(follow)).toMatchObject(stale);
  });
});
