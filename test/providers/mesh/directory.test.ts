import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { HANG, inProcessProject } from "../../support/agents.js";
import { PATIENT, peerProject, rejection, withActions, withPeers } from "../../support/peers.js";

const names = (members) => members.map(({ name }) => name);

describe("roots", () => {
  it("see each other, with labels that are never given out twice", async () => {
    const project = peerProject();
    const [a, b] = [await project.join("a"), await project.join("b")];
    expect(await a.agents.self()).toMatchObject({
      id: "session:a",
      kind: "root",
      label: "WOR-1",
      depth: 0,
      lineage: [],
    });
    expect(await a.agents.main()).toMatchObject({ id: "session:a", name: "Main", kind: "main", local: true });
    expect(await a.agents.peers()).toMatchObject([
      {
        id: b.id,
        kind: "peer",
        label: "WOR-2",
        status: "idle",
        pendingMessages: false,
        local: false,
        cwd: project.cwd,
      },
    ]);
    expect(names(await a.agents.members())).toEqual(["a", "b"]);
    expect(names(await a.mesh.members({ scope: "lineage" }))).toEqual(["a"]);
    expect(await a.agents.members({ kinds: ["agent"] })).toEqual([]);
    for (const id of [b.id, "wor-2", "b"]) expect(await a.agents.status({ id })).toMatchObject({ id: b.id });

    await b.fabric.close();
    expect(await a.agents.peers()).toEqual([]);
    expect(await a.agents.members({ includeStale: true })).toMatchObject([{ stale: false }, { id: b.id, stale: true }]);
    expect(await (await project.join("c")).agents.self()).toMatchObject({ label: "WOR-3" });
    expect(await (await project.join("b")).agents.self()).toMatchObject({ label: "WOR-2" });
    expect(project.notices).toEqual([]);
  });

  it("show their state", async () => {
    const project = peerProject();
    const [a, b] = [await project.join("a"), await project.join("b")];
    b.fabric.participant.update({ status: "running", currentTool: "bash" });
    await expect.poll(() => a.agents.peers(), PATIENT).toMatchObject([{ status: "running", currentTool: "bash" }]);
  });

  it("are gone at the next read after kill -9", async () => {
    const project = peerProject();
    const [a, b] = [await project.join("a"), await project.joinApart("b")];
    expect(names(await a.agents.peers())).toEqual(["b"]);
    await b.kill();
    expect(await a.agents.peers()).toEqual([]);
    await expect(a.agents.steer({ id: b.id, message: "hi" })).rejects.toMatchObject(
      rejection("unknown_agent", "has ended"),
    );
  });

  it("meet across subfolders and worktrees, and not across projects", async () => {
    const project = peerProject({ "sub/f": "" });
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.test", ...args], {
        cwd: project.cwd,
        stdio: "ignore",
      });
    git("init");
    git("commit", "--allow-empty", "-m", "first");
    git("worktree", "add", "../tree");
    mkdirSync(join(project.root, "other"));
    const top = await project.join("top");
    await project.join("sub", { cwd: project.path("sub") });
    const tree = await project.join("tree", { cwd: join(project.root, "tree") });
    const other = await project.join("other", { cwd: join(project.root, "other") });
    await top.mesh.put({ key: "k", value: 1 });
    await top.mesh.publish({ topic: "t" });
    expect(names(await top.agents.peers())).toEqual(["sub", "tree"]);
    expect([await tree.mesh.get({ key: "k" }), await tree.mesh.read()]).toMatchObject([{ value: 1 }, [{ topic: "t" }]]);
    expect([await other.agents.peers(), await other.mesh.get({ key: "k" }), await other.mesh.read()]).toEqual([
      [],
      null,
      [],
    ]);
    await expect(other.agents.steer({ id: top.id, message: "hi" })).rejects.toMatchObject({ code: "unknown_agent" });
  });

  it("can look and send without joining, and leave nothing if they only look", async () => {
    const project = peerProject();
    const visitor = withActions(await project.open());
    expect(await visitor.agents.peers()).toEqual([]);
    await visitor.pi.write({ path: "f", content: "" });
    expect(existsSync(join(project.home, "mesh"))).toBe(false);
    const a = await project.join("a");
    await visitor.agents.steer({ id: a.id, message: "hello" });
    expect([a.texts(), await a.agents.peers()]).toEqual([["hello"], []]);
  });

  it("do not join with mesh.enabled off", async () => {
    const project = peerProject();
    await project.join("a", { config: { mesh: { enabled: false } } });
    expect(await (await project.join("b")).agents.peers()).toEqual([]);
  });

  it("write nothing while they are idle", async () => {
    const project = peerProject();
    const [a, b] = [await project.join("a"), await project.join("b")];
    await a.agents.subscribe({ from: b.id, events: ["pi.input"], delivery: "steer", triggerTurn: false });
    const folder = join(project.home, "mesh", readdirSync(join(project.home, "mesh"))[0]);
    const logSize = () => statSync(join(folder, "mesh.db-wal")).size;
    const before = logSize();
    b.fabric.participant.emit("pi.turn_end");
    await sleep(2200);
    expect(logSize()).toBe(before);
  });

  it.each(["", "mesh", "locks"])("find each other again after the removal of <home>/%s", async (folder) => {
    const project = peerProject();
    const [a, b] = [await project.join("a"), await project.join("b")];
    await a.agents.steer({ id: b.id, message: "before" });
    rmSync(join(project.home, folder), { recursive: true, maxRetries: 3 });
    await expect.poll(() => project.notices.filter((text) => text.includes("was removed")), PATIENT).toHaveLength(2);
    await expect.poll(() => a.agents.peers(), PATIENT).toMatchObject([{ id: b.id }]);
    await a.agents.steer({ id: b.id, message: "after" });
    expect(b.texts()).toEqual(["before", "after"]);
    await a.mesh.claim({ paths: "f" });
    await expect(b.pi.write({ path: "f", content: "" })).rejects.toMatchObject({ code: "claimed" });
  });

  it("are not opened again after their Fabric has closed", async () => {
    const project = peerProject();
    const { fabric } = await project.join("a");
    await fabric.close();
    await expect(fabric.participant.members()).rejects.toMatchObject({ code: "cancelled" });
    expect(readdirSync(join(project.home, "locks"))).toEqual([]);
  });

  it("are shown to a model in short", async () => {
    const project = peerProject();
    const [a] = [await project.join("a"), await project.join("b")];
    const { text, value } = await a.fabric.exec({ code: "return agents.peers()" });
    const entry = { id: "session:b", kind: "peer", label: "WOR-2", name: "b", status: "idle" };
    expect(JSON.parse(text)).toEqual([{ ...entry, runner: "library", cwd: project.cwd }]);
    expect(value).toMatchObject([{ ...entry, ownerIncarnation: expect.any(String) }]);
  });

  it("are bound by their scopes", async () => {
    const project = peerProject();
    const grants = [{ resource: "agents:*", actions: ["agent"] }];
    const wide = await project.join("wide");
    const narrow = await project.join("narrow", { scope: { grants } });
    const mute = await project.join("mute", { scope: { grants: [] } });
    expect(names(await wide.agents.peers())).toEqual(["narrow", "mute"]);
    expect(names(await narrow.agents.peers())).toEqual(["mute"]);
    await expect(narrow.agents.steer({ id: wide.id, message: "x" })).rejects.toMatchObject({ code: "unknown_agent" });
    await expect(mute.agents.steer({ id: narrow.id, message: "x" })).rejects.toMatchObject({ code: "denied" });
    await narrow.agents.steer({ id: mute.id, message: "x" });
    expect(mute.texts()).toEqual(["x"]);
  });

  it("get a notice only when their peers change", async () => {
    const project = peerProject({ "sub/f": "" });
    const { participant } = (await project.join("a")).fabric;
    expect(await participant.notice({})).toBeUndefined();
    const b = await project.join("b");
    const { text, peers } = await participant.notice({});
    expect(text).toMatch(/^<fabric-peers>\n.*\n- WOR-2 session:b\n.*\n<\/fabric-peers>$/);
    b.fabric.participant.update({ status: "running" });
    await b.fabric.close();
    // A peer that has only just ended may be reloading.
    expect(await participant.notice(peers)).toBeUndefined();
    expect((await participant.notice({ "session:old": "WOR-9" })).text).toContain("Left: WOR-9.");
  });
});

describe("children", () => {
  it("are listed while they work, without their task or answer", async () => {
    const project = withPeers(await inProcessProject({ "secret task": [HANG] }));
    const [a, b] = [await project.join("a"), await project.join("b")];
    const { id } = await a.agents.spawn({ task: "secret task", name: "worker" });
    const entry = { id, kind: "agent", name: "worker", status: "running", rootId: a.id, parentId: a.id, local: false };
    await expect.poll(() => b.agents.list({ scope: "project" }), PATIENT).toMatchObject([entry]);
    expect(JSON.stringify(await b.agents.members())).not.toContain("secret");
    expect([await b.agents.list(), await b.agents.list({ scope: "lineage" })]).toEqual([[], []]);
    expect(await a.agents.list({ scope: "project" })).toMatchObject([{ id, text: "" }]);

    expect(await b.agents.stop({ id })).toMatchObject({ status: "stopped" });
    await expect.poll(() => b.agents.list({ scope: "project" }), PATIENT).toEqual([]);
  });
});

describe("fabric-exec peers", () => {
  it("lists, messages and shows participants, and keeps their text inert", async () => {
    const project = peerProject();
    expect(await project.cli(["peers"])).toMatchObject({
      code: 0,
      stdout: "",
      stderr: expect.stringContaining("No agent"),
    });
    const a = await project.join("a", { participant: { name: "red\x1b[31m" } });
    const listed = (await project.cli(["peers"])).stdout;
    expect(listed).toMatch(/^ID +KIND +NAME +STATUS +FOLDER\nWOR-1 +root \(library\) +red\\u001b\[31m +idle /);
    expect(await project.cli(["peers", "send", "WOR-1", "hello", "there", "--wake"])).toMatchObject({
      code: 0,
      stdout: "The message is queued.\n",
    });
    expect(a.fabric.takeResults()).toMatchObject([{ message: { text: "hello there", triggerTurn: true } }]);
    expect((await project.cli(["peers", "log", "WOR-1"])).stdout).toContain(
      "command line > session:a (steer, delivered): hello there",
    );
    expect(await project.cli(["peers", "send", "WOR-7", "x"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("There are WOR-1"),
    });
    expect(await project.cli(["peers", "stop", "WOR-1"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('does not take "stop"'),
    });
  });
});
