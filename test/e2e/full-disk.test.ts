// These mount a small file system of their own, which takes root and Linux.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { bank, PATIENT } from "../support/bank.js";
import { ROOT, scratchFolder, tempProject } from "../support/project.js";

const WRITE = 'await pi.write("a", "new")';
const READ = 'return pi.read("a")';
const FULL = /(?:journal.db|locks) cannot be used: the disk is full.*make room/;

function mount(folder) {
  return spawnSync("mount", ["-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]).status === 0;
}

function canMount() {
  const folder = scratchFolder();
  const mounted = mount(folder);
  if (mounted) execFileSync("umount", [folder]);
  rmSync(folder, { recursive: true });
  return mounted;
}

/** A project whose home is on a disk of its own. */
function onSmallDisk(options = {}) {
  const disk = scratchFolder();
  expect(mount(disk)).toBe(true);
  // These hooks run last first, so the project has closed by then. A file that is still open would fail this one.
  onTestFinished(() => {
    execFileSync("umount", [disk]);
    rmSync(disk, { recursive: true });
  });
  const { provider, paid, gate } = bank();
  const home = join(disk, "home");
  const project = tempProject({ a: "old" }, { home, providers: [provider], ...options });
  project.env.FABRIC_EXEC_HOME = home;
  return Object.assign(project, {
    home,
    paid,
    gate,
    fill: () => expect(() => writeFileSync(join(disk, "filler"), Buffer.alloc(2 ** 23))).toThrow("ENOSPC"),
    free: () => rmSync(join(disk, "filler")),
    remount: (mode) => execFileSync("mount", ["-o", `remount,${mode}`, disk]),
  });
}

describe.skipIf(!canMount())("on a real disk (skipped where tmpfs cannot be mounted)", () => {
  it.each([
    ["is new", async () => {}],
    ["was closed", (project) => project.cli(["run", "-e", 'await pi.write("a", "old!"); await pi.write("a", "old")'])],
    ["is open", (project) => project.exec('await bank.pay("early")').then(() => project.paid.pop())],
  ])("that is full while the journal %s, reads work and effects wait for room", async (_, before) => {
    const project = onSmallDisk();
    await before(project);
    project.fill();
    const fabric = await project.fabric();
    expect((await project.exec(READ)).value).toBe("old");
    for (const input of [{ code: WRITE }, { code: 'await bank.pay("ann")' }, { code: "return 1", background: true }])
      expect((await fabric.exec(input)).text).toMatch(FULL);
    const both = 'return (await Promise.allSettled([bank.pay("ann"), pi.read("a")])).map(({ status }) => status)';
    expect((await project.exec(both)).value).toEqual(["rejected", "fulfilled"]);
    expect(await project.cli(["run", "-e", READ])).toMatchObject({ code: 0, stdout: "old\n" });
    expect(await project.cli(["run", "-e", WRITE])).toMatchObject({ code: 1, stderr: expect.stringMatching(FULL) });
    await expect.poll(() => project.notices, PATIENT).toEqual([expect.stringMatching(FULL)]);
    expect([project.files(), project.paid]).toEqual([{ a: "old" }, []]);

    project.free();
    const { runId, error } = await project.exec(WRITE);
    expect([error, project.read("a")]).toEqual([undefined, "new"]);
    await fabric.undo(runId);
    expect(project.read("a")).toBe("old");
  });

  it("that is full or read-only, the store says so and keeps its values", async () => {
    const project = onSmallDisk();
    const cli = (code) => project.cli(["run", "-e", code]);
    await cli('await store.set("k", "old")');
    const { stderr } = await cli('await store.set("k", "x".repeat(6e6))');
    expect(stderr).toMatch(/store.db cannot be used: the disk is full.*make room/);
    project.remount("ro");
    expect((await cli('await store.set("k", "new")')).stderr).toContain("its file system is read-only");
    project.remount("rw");
    expect((await cli('await store.set("b", "x".repeat(3e5)); return store.get("k")')).stdout).toBe("old\n");
  });

  it("that has no room for a file's earlier content, the file stays", async () => {
    const project = onSmallDisk();
    const large = "x".repeat(5 * 2 ** 20);
    project.write({ a: large });
    expect((await project.exec(WRITE)).text).toMatch(FULL);
    expect(project.read("a") === large).toBe(true);
    // What was written in vain gives way to smaller changes.
    expect((await project.exec('await pi.write("b", "new")')).error).toBeUndefined();
  });

  it("that fills after an effect, the run says so, and can be resumed and undone once there is room", async () => {
    const project = onSmallDisk();
    const code = `${WRITE}; await bank.slowPay("ann"); return "paid"`;
    const running = project.exec(code);
    await expect.poll(() => project.gate("ann").entered, PATIENT).toBe(1);
    project.fill();
    project.gate("ann").open();
    const outcome = await running;
    expect(outcome).toMatchObject({ status: "completed", value: "paid", text: expect.stringMatching(FULL) });

    project.free();
    const resumed = await project.exec(code, { resume: outcome.runId });
    expect([resumed.value, project.paid]).toEqual(["paid", ["ann"]]);
    expect((await project.cli(["undo"])).code).toBe(0);
    expect(project.read("a")).toBe("old");
  });

  it("that fills under a background run, the result still arrives, and waiting for it does not hang", async () => {
    const project = onSmallDisk();
    const fabric = await project.fabric();
    const { runId } = await project.exec('await bank.wait("go"); return "late"', { background: true });
    await expect.poll(() => project.gate("go").entered, PATIENT).toBe(1);
    project.fill();
    project.gate("go").open();
    await expect(fabric.runs.wait(runId)).rejects.toThrow(FULL);
    await expect.poll(() => fabric.takeResults(), PATIENT).toMatchObject([{ text: expect.stringContaining("late") }]);
    project.free();
    expect(await fabric.runs.wait(runId)).toMatchObject({ status: "completed", value: "late" });
  });

  it("that is full, undo changes nothing until there is room", async () => {
    const project = onSmallDisk();
    await project.exec(WRITE);
    project.fill();
    const fabric = await project.fabric();
    await expect(fabric.undo()).rejects.toThrow(FULL);
    expect(project.read("a")).toBe("new");
    project.free();
    await fabric.undo();
    expect(project.read("a")).toBe("old");
  });

  it("that has no room for a long result, its ends are shown and no part of it is left", async () => {
    const project = onSmallDisk();
    const { text } = await project.exec('return "start" + "x".repeat(6e6) + "end"');
    expect(text).toMatch(
      /^startx+\n\[\d+ characters omitted. The whole could not be saved: .*the disk is full \]\nx+end$/,
    );
    expect(readdirSync(project.home, { recursive: true }).filter((name) => name.endsWith(".txt"))).toEqual([]);
  });

  it.each(["new", "open"])("that is full while memory's index is %s, memory says so and recovers", async (state) => {
    const project = onSmallDisk();
    const fabric = await project.fabric();
    if (state === "open") await fabric.call("memory.sessions");
    await project.exec('await bank.pay("heron")');
    project.fill();
    const { error } = await fabric.call("memory.recall", "heron");
    expect(error).toMatchObject({ code: "index_unavailable", message: expect.stringContaining("the disk is full") });
    project.free();
    expect((await fabric.call("memory.recall", "heron")).total).toBeGreaterThan(0);
  });

  it.each(["new", "used"])("that is read-only, with a %s home, reads work and all else says why not", async (state) => {
    const project = onSmallDisk();
    if (state === "used") await project.cli(["run", "-e", 'await pi.write("b", "")']);
    project.remount("ro");
    const fabric = await project.fabric();
    expect((await project.exec(READ)).value).toBe("old");
    expect((await project.exec(WRITE)).text).toContain("its file system is read-only");
    expect((await project.exec('return "x".repeat(1e5)')).text).toContain("its file system is read-only");
    expect((await fabric.call("memory.recall", "heron")).error).toMatchObject({
      code: "index_unavailable",
      message: expect.stringContaining("its file system is read-only"),
    });
    expect(project.read("a")).toBe("old");
    project.remount("rw");
    expect((await project.exec(WRITE)).error).toBeUndefined();
  });
});

// Permissions do not bind root.
const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

it.for(["new", "used"])(
  "a user who may not write a %s home can read, and is told why not more",
  async (state, { skip }) => {
    const reach = spawnSync(process.execPath, ["-e", "fs.readdirSync(process.argv[1])", ROOT], { ...user, cwd: "/" });
    skip(reach.status !== 0, "Node or this checkout is in a folder that only root can enter");
    const project = tempProject({ a: "old" });
    if (state === "used") await project.cli(["run", "-e", 'await pi.write("b", "")']);
    mkdirSync(project.home, { recursive: true });
    for (const [path, mode] of Object.entries({
      [project.root]: 0o755,
      [project.cwd]: 0o777,
      [project.path("a")]: 0o666,
    }))
      chmodSync(path, mode);
    chmodSync(project.home, 0o555);
    onTestFinished(() => chmodSync(project.home, 0o700));
    expect(await project.cli(["run", "-e", READ], user)).toMatchObject({ code: 0, stdout: "old\n" });
    expect(await project.cli(["run", "-e", WRITE], user)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("this user may not write there"),
    });
    expect(project.read("a")).toBe("old");
  },
);
