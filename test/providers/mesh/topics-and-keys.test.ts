import { describe, expect, it } from "vitest";
import { rejection, twoRoots } from "../../support/peers.js";

describe("topics", () => {
  it("give events by cursor, topic and address, and wake nobody", async () => {
    const [a, b] = await twoRoots();
    const first = await a.mesh.publish({ topic: "build", text: "one", data: { n: 1 } });
    expect(first).toMatchObject({ sequence: 1, topic: "build", kind: "message", from: await a.mesh.self() });
    await b.mesh.publish({ topic: "review", text: "two", to: a.id, kind: "ask" });
    await a.mesh.publish({ topic: "build", text: "three" });
    const texts = async (query) => (await b.mesh.read(query)).map(({ text }) => text);
    expect((await b.mesh.read())[0]).toEqual(first);
    expect(await texts({ limit: 2 })).toEqual(["two", "three"]);
    expect(await texts({ after: 0, limit: 2 })).toEqual(["one", "two"]);
    expect(await texts({ topic: "build", after: 1 })).toEqual(["three"]);
    expect(await texts({ to: a.id })).toEqual(["two"]);
    expect(a.texts()).toEqual([]);
  });

  it("can be waited for, until an event, a timeout or a cancel", async () => {
    const [a, b] = await twoRoots();
    expect(await b.mesh.read({ topic: "t", timeoutMs: 20 })).toEqual([]);
    const cancelled = b.fabric.call("mesh.read", { timeoutMs: 600_000 }, { signal: AbortSignal.timeout(20) });
    await expect(cancelled).rejects.toMatchObject({ code: "cancelled" });
    const waiting = b.mesh.read({ topic: "t", after: 0, timeoutMs: 600_000 });
    await a.mesh.publish({ topic: "other" });
    await a.mesh.publish({ topic: "t", text: "here" });
    expect(await waiting).toMatchObject([{ text: "here" }]);
  });

  it("tell a reader whose events were pruned, and no other", async () => {
    const [a] = await twoRoots();
    const text = "x".repeat(250 * 1024);
    for (let count = 0; count < 270; count++) await a.mesh.publish({ topic: "big", text });
    await a.mesh.publish({ topic: "quiet" });
    const { code, details } = await a.mesh.read({ topic: "big", after: 1 }).catch((error) => error);
    expect([code, details.after > 1, details.after < 20]).toEqual(["events_pruned", true, true]);
    await expect(a.mesh.read({ after: 1 })).rejects.toMatchObject({ code });
    expect(await a.mesh.read({ after: details.after, limit: 1 })).toMatchObject([{ sequence: details.after + 1 }]);
    expect(await a.mesh.read({ topic: "quiet", after: 0 })).toHaveLength(1);
  });
});

describe("keys", () => {
  it("have versions, which a deleted key does not reuse", async () => {
    const [a, b] = await twoRoots();
    const put = (peer, value, ifVersion) => peer.mesh.put({ key: "plan/1", value, ifVersion });
    expect(await b.mesh.get({ key: "plan/1" })).toBeNull();
    const entry = await put(a, { step: 1 }, 0);
    expect(entry).toMatchObject({
      key: "plan/1",
      value: { step: 1 },
      version: 1,
      updatedBy: { id: a.id, kind: "main" },
    });
    expect(await b.mesh.get({ key: "plan/1" })).toEqual(entry);
    await expect(put(b, 2, 0)).rejects.toMatchObject(
      rejection("version_conflict", "has version 1, and ifVersion is 0"),
    );
    expect(await put(b, null, 1)).toMatchObject({ value: null, version: 2 });
    await expect(a.mesh.delete({ key: "plan/1", ifVersion: 1 })).rejects.toMatchObject({ details: { version: 2 } });
    expect(await a.mesh.delete({ key: "plan/1" })).toEqual({ deleted: true, version: 2 });
    expect([await a.mesh.delete({ key: "plan/1" }), await a.mesh.list()]).toEqual([{ deleted: false }, []]);
    expect(await put(b, "anew", 0)).toMatchObject({ version: 3 });
    await expect(put(a, "late", 1)).rejects.toMatchObject({ code: "version_conflict" });
  });

  it("are listed by prefix, apart from the store", async () => {
    const [a] = await twoRoots();
    for (const key of ["b/2", "a", "b/1", "c"]) await a.mesh.put({ key, value: key });
    await a.fabric.call("store.set", { key: "own", value: 1 });
    const keys = async (query) => (await a.mesh.list(query)).map(({ key }) => key);
    expect([await keys(), await keys({ prefix: "b/" }), await keys({ limit: 1 })]).toEqual([
      ["a", "b/1", "b/2", "c"],
      ["b/1", "b/2"],
      ["a"],
    ]);
    expect(await a.fabric.call("store.list")).toMatchObject([{ key: "own" }]);
  });

  it("lose no update between processes", async () => {
    const [a, , project] = await twoRoots();
    const code = `for (let done = 0; done < 40; ) {
      const entry = await mesh.get("n");
      await mesh.put("n", (entry?.value ?? 0) + 1, { ifVersion: entry?.version ?? 0 }).then(() => done++, (error) => {
        if (error.code !== "version_conflict") throw error;
      });
    }`;
    const runs = await Promise.all([1, 2, 3].map(() => project.cli(["run", "-q", "-e", code])));
    expect(runs).toMatchObject([{ code: 0 }, { code: 0 }, { code: 0 }]);
    expect(await a.mesh.get({ key: "n" })).toMatchObject({ value: 120, version: 120 });
  });
});

it.each([
  ["put", { key: "a b", value: 1 }, "invalid_arguments", "/key"],
  ["put", { key: "k".repeat(257), value: 1 }, "invalid_arguments", "256"],
  ["put", { key: "k", value: "x".repeat(300_000) }, "limit_exceeded", "256.0KB"],
  ["publish", { topic: "t", text: "x".repeat(300_000) }, "limit_exceeded", "256.0KB"],
  ["publish", { topic: "fabric.control.stop" }, "invalid_arguments", "reserved"],
  ["read", { limit: 501 }, "invalid_arguments", "500"],
])("mesh.%s refuses bad input: %#", async (name, args, code, text) => {
  const [a] = await twoRoots();
  await expect(a.mesh[name](args)).rejects.toMatchObject(rejection(code, text));
});

it("a scope bounds keys and topics by their names", async () => {
  const grants = [
    { resource: "mesh:keys/team/**", actions: ["read", "write"] },
    { resource: "mesh:topics/news", actions: ["read"] },
  ];
  const [a] = await twoRoots({ scope: { grants } });
  const outcome = (name, args) =>
    a.mesh[name](args).then(
      () => "ok",
      ({ code }) => code,
    );
  const allowed = [
    ["put", { key: "team/x", value: 1 }],
    ["list", { prefix: "team/" }],
    ["read", { topic: "news" }],
  ];
  const denied = [
    ["put", { key: "x", value: 1 }],
    ["get", { key: "x" }],
    ["list", {}],
    ["read", {}],
    ["publish", { topic: "news" }],
  ];
  for (const [name, args] of allowed) expect(await outcome(name, args), name).toBe("ok");
  for (const [name, args] of denied) expect(await outcome(name, args), name).toBe("denied");
});
