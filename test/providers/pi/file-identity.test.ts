// A write, and its undo, change a file's content and nothing else.
import { spawnSync } from "node:child_process";
import { chmodSync, chownSync, linkSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { ROOT, tempProject, writeFiles } from "../../support/project.js";
import { mountDisk } from "../../support/tree.js";

const EDIT = 'await pi.edit("d/f", "old", "newer")';
const NOBODY = { uid: 65534, gid: 65534 };
const shell = (project, command) => spawnSync("sh", ["-ec", command], { cwd: project.cwd, encoding: "utf8" });
const undo = async (project) => (await project.fabric()).undo();

function metadata(project, path = "d/f") {
  const { mode, uid, gid, nlink } = statSync(project.path(path));
  return { mode, uid, gid, nlink, attributes: shell(project, `getfattr -d -m - -e hex ${path}`).stdout };
}

function prepared(command, skip) {
  const project = tempProject({ "d/f": "old" });
  skip(shell(project, `command -v getfattr; ${command}`).status !== 0, "a tool or a permission is missing");
  return project;
}

describe.for([
  "setfacl -m u:nobody:rw,g::- d/f",
  "setfattr -n user.note -v 0x00ff d/f; setfattr -n user.empty d/f",
  "setfattr -n security.selinux -v system_u:object_r:etc_t:s0 d/f",
  "setfacl -d -m u:nobody:rwx d",
  "chgrp 4242 d; chmod g+s d",
  "chown 4242:4243 d/f; chmod 6755 d/f",
  "setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 d/f",
  "ln d/f twin; setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 d/f",
])("after %s", (command) => {
  it.for([
    EDIT,
    'await pi.remove("d/f")',
    'await pi.remove("d", { recursive: true })',
    `${EDIT}; await pi.move("d/f", "g")`,
  ])("%s and its undo keep the metadata", async (code, { skip }) => {
    const project = prepared(command, skip);
    const before = [metadata(project), metadata(project, "d"), project.files()];
    expect((await project.exec(code)).error).toBeUndefined();
    if (code === EDIT) expect([metadata(project), project.read("d/f")]).toEqual([before[0], "newer"]);
    await undo(project);
    expect([metadata(project), metadata(project, "d"), project.files()]).toEqual(before);
  });
});

it("an ordinary file, with attributes too, is replaced in one step", async ({ skip }) => {
  const project = prepared("setfacl -m u:nobody:rw d/f", skip);
  const { ino } = statSync(project.path("d/f"));
  await project.exec(EDIT);
  expect(statSync(project.path("d/f")).ino).not.toBe(ino);
});

describe("hard links", () => {
  it.each([
    [EDIT, "newer"],
    [`${EDIT}; await pi.edit("twin", "newer", "n")`, "n"],
    [`${EDIT}; await pi.remove("d/f")`, "newer"],
    [`await pi.move("d/f", "g"); await pi.move("g", "h"); await pi.write("h", ""); await pi.write("d/f", "other")`, ""],
    ['await pi.move("d/f", "g"); await pi.write("g", "moved"); await pi.remove("twin")', undefined],
    ['await pi.remove("d/f"); await pi.remove("twin")', undefined],
    ['await pi.write("g", "copy"); await pi.copy("g", "d/f", { overwrite: true })', "old"],
  ])("%s is undone with them", async (code, twin) => {
    const project = tempProject({ "d/f": "old" });
    linkSync(project.path("d/f"), project.path("twin"));
    expect([(await project.exec(code)).error, project.read("twin")]).toEqual([undefined, twin]);
    await undo(project);
    expect(project.files()).toEqual({ "d/f": "old", twin: "old" });
    expect(statSync(project.path("d/f")).ino).toBe(statSync(project.path("twin")).ino);
  });

  it("a link that someone changed after the removal is left alone", async () => {
    const project = tempProject({ f: "old" });
    linkSync(project.path("f"), project.path("twin"));
    await project.exec('await pi.remove("f")');
    project.write({ twin: "theirs" });
    await undo(project);
    expect(project.files()).toEqual({ f: "old", twin: "theirs" });
  });
});

it.for(["", "mount --bind d d; mount -o remount,ro,bind d;"])(
  "writes a bind-mounted file: %s",
  async (more, { skip }) => {
    const project = tempProject({ "d/f": "", source: "old" });
    onTestFinished(() => void shell(project, "umount --lazy d/f || true; umount --lazy d"));
    skip(shell(project, `${more} mount --bind source d/f`).status !== 0, "this user may not mount");
    expect([(await project.exec(EDIT)).error, project.files()]).toEqual([
      undefined,
      { "d/f": "newer", source: "newer" },
    ]);
    await undo(project);
    expect(project.files()).toEqual({ "d/f": "old", source: "old" });
  },
);

it.for([
  ["another's file", 0o777, 0],
  ["another's file in a sticky folder", 0o1777, 0],
  ["its own file in a read-only folder", 0o555, NOBODY.uid],
])("a user who is not root writes %s", async ([, folderMode, owner], { skip }) => {
  const reach = spawnSync(process.execPath, ["-e", "fs.readdirSync(process.argv[1])", ROOT], { ...NOBODY, cwd: "/" });
  skip(reach.status !== 0, "this takes root, and a Node and a checkout that any user can reach");
  const project = tempProject({ "d/f": "old" });
  chownSync(project.path("d/f"), owner, NOBODY.gid);
  for (const [path, mode] of [
    [project.root, 0o777],
    [project.path("d"), folderMode],
    [project.path("d/f"), 0o660],
  ])
    chmodSync(path, mode);
  const before = metadata(project);
  expect(await project.cli(["run", "-e", EDIT], NOBODY)).toMatchObject({ code: 0 });
  expect([metadata(project), project.files()]).toEqual([before, { "d/f": "newer" }]);
  expect(await project.cli(["undo"], NOBODY)).toMatchObject({ code: 0 });
  expect([metadata(project), project.files()]).toEqual([before, { "d/f": "old" }]);
});

describe("a write in place that is cut off", () => {
  /** Loaded before the CLI. At the nth write to the file `f`, it writes half and kills the process. */
  const KILLER = `import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
let left = Number(process.env.KILL_AT);
const { writeSync } = fs;
fs.writeSync = (fd, bytes, offset, length, position) => {
  const isLast = fs.fstatSync(fd).ino === fs.statSync("f").ino && --left === 0;
  const count = writeSync(fd, bytes, offset, isLast ? length >> 1 : length, position);
  return isLast ? process.kill(process.pid, "SIGKILL") : count;
};
syncBuiltinESMExports();`;
  const OLD = "o".repeat(300_000);
  const writing = (size) => `await pi.write("f", "n".repeat(${size}))`;

  function linkedProject() {
    const project = tempProject({ f: OLD });
    linkSync(project.path("f"), project.path("twin"));
    writeFiles(project.root, { "killer.mjs": KILLER });
    const env = { ...project.env, NODE_OPTIONS: `--import=${join(project.root, "killer.mjs")}` };
    project.isKilled = async (step, args) =>
      (await project.cli(args, { env: { ...env, KILL_AT: `${step}` } })).code === null;
    return project;
  }

  it.for([1000, 400_000])("to %i bytes is rolled back, and can be resumed", { timeout: 60_000 }, async (size) => {
    const project = linkedProject();
    const fabric = await project.fabric();
    let step = 1;
    for (; await project.isKilled(step, ["run", "-e", writing(size)]); step++) {
      expect(project.read("twin") === OLD).toBe(false);
      const [{ id }] = await fabric.runs.list(1);
      expect(project.read("twin") === OLD).toBe(true);
      expect((await fabric.exec({ resume: id })).status).toBe("completed");
      expect(project.read("twin") === "n".repeat(size)).toBe(true);
      await fabric.undo();
    }
    expect([step > 1, readdirSync(join(project.home, "backups"))]).toEqual([true, []]);
  });

  it("is rolled back before the next program reads the file", async () => {
    const project = linkedProject();
    expect(await project.isKilled(1, ["run", "-e", writing(1000)])).toBe(true);
    expect((await project.exec('return (await pi.read("f")).includes("n")')).value).toBe(false);
  });

  it.each([() => "theirs", (torn) => `${torn}!`, (torn) => torn.replace("o", "x"), () => ""])(
    "never replaces what a person saved since: %s",
    async (save) => {
      const project = linkedProject();
      await project.isKilled(1, ["run", "-e", writing(1000)]);
      const saved = save(project.read("f"));
      project.write({ f: saved });
      await expect(undo(project)).rejects.toThrow("Nothing was undone");
      expect(project.read("f") === saved).toBe(true);
    },
  );

  it("in an undo lets that be finished", async () => {
    const project = linkedProject();
    await project.exec(writing(1000));
    expect(await project.isKilled(3, ["undo"])).toBe(true);
    await undo(project);
    expect(project.read("twin") === OLD).toBe(true);
  });

  it.for(["growing", "filling holes"])("by a full disk while %s leaves the file as it was", async (how, { skip }) => {
    const project = tempProject();
    mountDisk(project.cwd, skip);
    shell(project, `echo old > f; ln f twin; ${how === "growing" ? "" : "truncate -s 900000 f"}`);
    const before = project.read("f");
    expect((await project.exec(writing(900_000))).error.message).toMatch(/is as it was: the disk is full/);
    expect(project.read("twin") === before).toBe(true);
  });
});
