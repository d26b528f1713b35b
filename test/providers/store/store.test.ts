import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { echoProject } from "../../support/agents.js";
import { PATIENT } from "../../support/bank.js";
import { tempProject } from "../../support/project.js";

const DAY_MS = 86_400_000;
const KEYS = "return (await store.list()).map(({ key }) => key)";

const fileOf = (project) => join(project.home, "store.db");

function query(project, sql) {
  const database = new Database(fileOf(project), { timeout: 5000 });
  try {
    return database.prepare(sql).raw().all().flat();
  } finally {
    database.close();
  }
}

/** Runs a program in a Fabric of its own, which prunes and closes afterwards. */
async function once(project, code, options = {}) {
  const fabric = await project.open(options);
  const { value, error } = await fabric.exec({ code });
  await fabric.close();
  return error ?? value;
}

describe("values", () => {
  const odd = JSON.parse('{"__proto__":{"a":1},"b\\u0000":"\\ud800 \\u0000 \\udfff","":[null]}');
  const large = JSON.parse(`{"__proto__":${JSON.stringify("\ud800😀\0".repeat(200_000))},"rows":[]}`);
  large.rows = Array.from({ length: 30_000 }, (_, line) => ({ line, odd }));

  it("come back exactly in another Fabric", async () => {
    const project = tempProject();
    const values = [null, false, 0, "", [], {}, 1.5e300, "null", odd, large, "é".repeat(600_000)];
    const writer = await project.open();
    for (const [index, value] of values.entries()) await writer.call("store.set", { key: `k${index}`, value });
    await writer.close();
    const reader = await project.open();
    for (const [index, value] of values.entries())
      expect(JSON.stringify(await reader.call("store.get", `k${index}`)) === JSON.stringify(value), `${index}`).toBe(
        true,
      );
    expect(statSync(fileOf(project)).mode & 0o777).toBe(0o600);
  });

  it.each(["quickjs", "native"])("may be falsy but not undefined, on %s", async (runtime) => {
    const project = tempProject({}, { config: { executor: { runtime } } });
    const { value } = await project.exec(`const kept = [];
      for (const value of [null, false, 0, "", { key: "other" }, undefined, () => 1]) {
        await store.set("k", "old");
        kept.push([await store.set("k", value).then(() => "set", (error) => error.message), await store.get("k")]);
      }
      return kept`);
    expect(value).toEqual([
      ...[null, false, 0, "", { key: "other" }].map((one) => ["set", one]),
      ...Array(2).fill([expect.stringContaining("/value: is required"), "old"]),
    ]);
  });

  it.each([
    '"x".repeat(2 ** 26)',
    "nested(1000, 1)",
    'nested(1000, "x".repeat(3e5))',
    '["x".repeat(2 ** 25), "y".repeat(2 ** 25)]',
  ])("that get could not return are refused: %s", async (value) => {
    const { value: found } = await tempProject().exec(`
      const nested = (depth: number, inner: any) => Array(depth).fill(0).reduce((value) => [value], inner);
      await store.set("k", "old");
      return [await store.set("k", ${value}).catch((error) => error.code), await store.get("k")]`);
    expect(found).toEqual(["limit_exceeded", "old"]);
  });

  it("are absent, and no file is made, until one is set", async () => {
    const project = tempProject();
    expect(await once(project, 'return [await store.get("k"), await store.list(), await store.delete("k")]')).toEqual([
      null,
      [],
      false,
    ]);
    expect(existsSync(fileOf(project))).toBe(false);
  });

  it("are not seen from another workspace", async () => {
    const [project, other] = [tempProject(), tempProject()];
    await once(project, 'await store.set("k", 1)');
    const code = 'return [await store.get("k"), await store.list(), await store.delete("k")]';
    expect(await once(project, code, { cwd: other.cwd })).toEqual([null, [], false]);
    expect(await once(project, 'return store.get("k")')).toBe(1);
  });
});

describe("keys", () => {
  it("stay text, and are listed in order by prefix", async () => {
    const fabric = await tempProject().fabric();
    const odd = ["__proto__", "a", "a\0", "a\0b", "A", "%", "_", "*", "'; --", "../x", "\ud800", "\ud801", "😀", "1"];
    const keys = [...odd, "k".repeat(1000), ...Array.from({ length: 600 }, (_, index) => `n/${index}`)];
    await Promise.all(keys.map((key) => fabric.call("store.set", { key, value: key })));
    for (const key of odd) expect(await fabric.call("store.get", key)).toBe(key);
    for (const prefix of ["", "a\0", "%", "_", "n/", "\ud83d", "none"]) {
      const listed = (await fabric.call("store.list", { prefix })).map(({ key }) => key);
      expect(listed).toEqual(keys.filter((key) => key.startsWith(prefix)).sort());
    }
    expect(await fabric.call("store.list", "😀")).toEqual([
      { key: "😀", size: 6, updatedAt: expect.stringMatching(/Z$/) },
    ]);
    await expect(fabric.call("store.get", "k".repeat(1001))).rejects.toThrow("the limit is 1000");
    await expect(fabric.call("store.set", { key: "", value: 1 })).rejects.toThrow("/key");
  });
});

describe("concurrency", () => {
  it("takes calls that are issued together in their order", async () => {
    const { value } = await tempProject().exec(`const all = await Promise.all([
      store.get("k"), store.set("k", "x".repeat(3e6)), store.get("k").then((text) => text.length), store.set("k", 2),
      store.get("k"), store.list().then((keys) => keys.length), store.delete("k"), store.get("k")]);
      return all.filter((one: any) => !one?.key)`);
    expect(value).toEqual([null, 3e6, 2, 1, true, null]);
  });

  it("loses and mixes nothing when processes write at once", async () => {
    const project = tempProject();
    const program = (name) => `for (let i = 0; i < 40; i++) {
      await store.set("${name}" + i, i);
      if (i % 4) continue;
      await store.set("shared", "${name}".repeat(2e6));
      const text = await store.get("shared");
      if (text !== text[0].repeat(2e6)) throw new Error("mixed");
    }`;
    for (const { code, stderr } of await Promise.all(
      ["a", "b", "c"].map((name) => project.cli(["run", "-e", program(name)])),
    ))
      expect(code, stderr).toBe(0);
    expect(await once(project, KEYS)).toHaveLength(121);
    expect(query(project, "SELECT count(DISTINCT version) FROM pieces")).toEqual([1]);
  });

  it("keeps the old value when a writer is killed, and frees what it left", async () => {
    const project = tempProject();
    await project.cli(["run", "-e", 'await store.set("k", "old")']);
    const { child, done } = project.startCli(["run", "-e", 'await store.set("k", "\\0".repeat(6e7))']);
    await expect
      .poll(() => query(project, "SELECT count(*) FROM pieces")[0], { ...PATIENT, interval: 5 })
      .toBeGreaterThan(0);
    child.kill("SIGKILL");
    await done;
    expect((await project.cli(["run", "-e", 'await store.set("b", 1); return store.get("k")'])).stdout).toBe("old\n");
    expect(query(project, "SELECT count(*) FROM pieces")).toEqual([0]);
  });
});

describe("limits", () => {
  function calendar() {
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    return (days) => vi.setSystemTime(Date.now() + days * DAY_MS);
  }
  const PRUNE = 'await pi.write("a", "")';

  it("removes by age only what has not been used", async () => {
    const [project, pass] = [tempProject(), calendar()];
    await once(project, 'await store.set("read", 1); await store.set("idle", "x".repeat(5e6))');
    pass(20);
    await once(project, 'await store.get("read"); await store.list()');
    pass(20);
    await once(project, PRUNE);
    expect(await once(project, KEYS)).toEqual(["read"]);
    expect(statSync(fileOf(project)).size).toBeLessThan(1e6);
  });

  it("does not apply one workspace's age to another's values", async () => {
    const [project, pass] = [tempProject(), calendar()];
    const hasty = { cwd: tempProject().cwd, config: { journal: { maxAgeDays: 1 } } };
    await once(project, 'await store.set("k", 1)');
    pass(2);
    await once(project, PRUNE, hasty);
    expect(await once(project, KEYS)).toEqual(["k"]);
    pass(30);
    await once(project, PRUNE, hasty);
    expect(await once(project, KEYS)).toEqual([]);
  });

  it("refuses a value that does not fit, and removes none for room", async () => {
    const project = tempProject({}, { config: { journal: { maxBytes: 2 ** 20 } } });
    const set = (key, chars) => once(project, `await store.set("${key}", "x".repeat(${chars})); return "set"`);
    const refusal = { code: "limit_exceeded", message: expect.stringMatching(/journal.maxBytes.*store.delete/) };
    expect(await set("a", 9e5)).toBe("set");
    for (const [key, chars] of [
      ["b", 2e5],
      ["b", 6e5],
      ["a", 2e6],
    ])
      expect(await set(key, chars)).toMatchObject(refusal);
    expect(await once(project, 'return (await store.get("a")).length')).toBe(9e5);
    expect(query(project, "SELECT count(DISTINCT version) FROM pieces")).toEqual([1]);
    expect(await set("a", 1e6)).toBe("set");
    await once(project, 'await store.delete("a")');
    expect(await set("b", 1e6)).toBe("set");
  });

  it("leaves a newer format untouched", async () => {
    const project = tempProject();
    await project.cli(["run", "-e", 'await store.set("k", 1)']);
    const database = new Database(fileOf(project));
    database.exec("PRAGMA user_version = 2; PRAGMA wal_checkpoint(TRUNCATE)");
    database.close();
    const before = readFileSync(fileOf(project));
    for (const code of ['await store.set("k", 2)', 'return store.get("k")']) {
      const { stderr } = await project.cli(["run", "-e", code]);
      expect(stderr).toMatch(/store.db cannot be used: a newer fabric-exec wrote it.*upgrade/);
    }
    expect((await project.cli(["run", "-e", PRUNE])).stderr).not.toContain("store.db");
    expect(readFileSync(fileOf(project)).equals(before)).toBe(true);
  });
});

describe("through the gate", () => {
  it("a scope grants keys by their path, and a key is never a pattern", async () => {
    const grants = ["store:mine/**", "store:%2A"].map((resource) => ({ resource, actions: ["read", "write"] }));
    const { calls } = await tempProject({}, { scope: { grants } }).exec(`await Promise.allSettled([
      store.set("mine/a", 1), store.list("mine/"), store.set("*", 1),
      store.get("yours"), store.list(), store.list("mine"), store.delete("%2A")])`);
    expect(calls.map(({ outcome }) => outcome)).toEqual([...Array(3).fill("succeeded"), ...Array(4).fill("denied")]);
  });

  it("a resumed run repeats no write, and undo lists it", async () => {
    const project = tempProject();
    const step = 'await store.set("n", (await store.get("n")) + 1); await pi.write("a", "");';
    const { runId } = await project.exec(`${step} throw new Error("slip")`);
    const resumed = await project.exec(`${step} await store.set("n", (await store.get("n")) + 10)`, { resume: runId });
    expect(resumed.calls.map(({ replayed }) => replayed ?? false)).toEqual([true, true, true, false, false]);
    expect((await (await project.fabric()).undo()).irreversible).toContain("store.set n");
    expect((await project.exec('return store.get("n")')).value).toBe(11);
  });

  it("a resumed run does not overwrite a value that changed since its replayed read", async () => {
    const project = tempProject();
    const { runId } = await project.exec('await store.get("n"); throw new Error("slip")');
    await project.exec('await store.set("n", 5)');
    const increment = 'await store.set("n", (await store.get("n")) + 1); return store.get("n")';
    expect((await project.exec(increment, { resume: runId })).error.code).toBe("stale_read");
    expect((await project.exec(`await store.get("n"); ${increment}`, { resume: runId })).value).toBe(6);
  });

  it("a child shares its parent's values, and a read-only one cannot change them", async () => {
    const answer = async (code, { hostTools }) =>
      (await hostTools.find(({ name }) => name === "fabric_exec").run({ code }, new AbortController().signal)).text;
    const project = echoProject({ "sub/a": "" }, { answer });
    const run = async (task, more) => (await project.agents.run({ task, recursive: true, ...more })).text;
    await run('await store.set("k", "from the child")', { cwd: "sub" });
    expect(await run('await store.delete("k")', { readOnly: true })).toContain("is read-only");
    expect(await run('return store.get("k")', { readOnly: true })).toBe("from the child");
    expect((await project.exec('return store.get("k")')).value).toBe("from the child");
  });

  it("a user's provider named store replaces the built-in one", async () => {
    const get = { description: "Get.", risk: "read", input: { type: "object" }, run: () => "mine" };
    const provider = { name: "store", description: "A shop.", actions: { get } };
    const project = tempProject();
    expect(await once(project, "return store.get()", { providers: [provider] })).toBe("mine");
    const fabric = await project.fabric();
    fabric.register(provider);
    expect(await fabric.call("store.get")).toBe("mine");
    expect(() => fabric.register({ ...provider })).toThrow("already is a provider");
  });
});
