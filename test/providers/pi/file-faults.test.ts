// Moves, copies, removals and writes that are cut off, or that meet an awkward disk.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempProject, writeFiles } from "../../support/project.js";
import { mixedFolder, mountDisk, snapshot } from "../../support/tree.js";

/** Loaded before the CLI. It kills the process just before the nth change that it makes in the workspace. */
const KILLER = `import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
let left = Number(process.env.KILL_AT);
for (const name of ["renameSync", "copyFileSync", "unlinkSync", "rmdirSync", "symlinkSync"]) {
  const real = fs[name];
  fs[name] = (...args) => {
    if (args.join().includes(process.cwd()) && --left === 0) process.kill(process.pid, "SIGKILL");
    return real(...args);
  };
}
syncBuiltinESMExports();`;

async function isKilled(project, step, args) {
  writeFiles(project.root, { "killer.mjs": KILLER });
  const env = { ...project.env, KILL_AT: `${step}`, NODE_OPTIONS: `--import=${join(project.root, "killer.mjs")}` };
  const { code, stderr } = await project.cli(args, { env });
  expect([null, 0], stderr).toContain(code);
  return code === null;
}

function smallProject() {
  return tempProject({ "d/x": "new", "d/sub/y": "y", "e/x": "old" });
}

describe("killed at any step", { timeout: 120_000 }, () => {
  it.for([
    'pi.move("d", "e", { overwrite: true })',
    'pi.copy("d", "new/f")',
    'pi.remove("d", { recursive: true })',
    'pi.move("d", "disk/f")',
  ])("%s can be resumed or undone", async (call, { skip }) => {
    const project = smallProject();
    if (call.includes("disk")) mountDisk(project.path("disk"), skip);
    const fabric = await project.fabric();
    const before = snapshot(project.cwd);
    await project.exec(`await ${call}`);
    const after = snapshot(project.cwd);
    await fabric.undo();
    let step = 1;
    for (; await isKilled(project, step, ["run", "-e", `await ${call}`]); step++) {
      await fabric.undo();
      expect(snapshot(project.cwd), `undo at step ${step}`).toEqual(before);
      await isKilled(project, step, ["run", "-e", `await ${call}`]);
      const { status, text } = await fabric.exec({ resume: (await fabric.runs.list(1))[0].id });
      expect(status, text).toBe("completed");
      expect(snapshot(project.cwd), `resume at step ${step}`).toEqual(after);
      await fabric.undo();
      expect(snapshot(project.cwd)).toEqual(before);
    }
    expect(step).toBeGreaterThan(3);
  });

  it("an undo can be finished", async () => {
    const project = smallProject();
    const before = snapshot(project.cwd);
    const code =
      'await pi.move("d", "e", { overwrite: true }); await pi.write("d", "file"); await pi.remove("e/sub/y")';
    let step = 1;
    for (; await project.exec(code).then(() => isKilled(project, step, ["undo"])); step++) {
      await (await project.fabric()).undo();
      expect(snapshot(project.cwd), `step ${step}`).toEqual(before);
    }
    expect(step).toBeGreaterThan(3);
  });
});

describe("another file system", () => {
  it("gets a moved folder with its modes and times", async ({ skip }) => {
    const project = tempProject();
    mountDisk(project.path("disk"), skip);
    mixedFolder(project.path("d"));
    utimesSync(project.path("d/run.sh"), 5, 5);
    const [before, folder] = [snapshot(project.cwd), snapshot(project.path("d"))];
    await project.exec('await pi.move("d", "disk/")');
    expect([readdirSync(project.cwd), snapshot(project.path("disk/d"))]).toEqual([["disk"], folder]);
    expect(statSync(project.path("disk/d/run.sh")).mtimeMs).toBe(5000);
    expect((await project.exec('await pi.remove("disk", { recursive: true })')).error.code).toBe("EBUSY");
    await (await project.fabric()).undo();
    expect(snapshot(project.cwd)).toEqual(before);
  });

  it.for(["move", "copy"])("that is full leaves a %s unmade", async (kind, { skip }) => {
    const project = tempProject({ "d/a": "a".repeat(300_000), "d/b": "b".repeat(300_000) });
    mountDisk(project.path("disk"), skip);
    const before = snapshot(project.cwd);
    const { error, runId } = await project.exec(`await pi.${kind}("d", "disk/new/d")`);
    expect(error.message).toMatch(/nothing was changed: the disk is full/);
    expect(snapshot(project.cwd)).toEqual(before);
    expect((await (await project.fabric()).runs.get(runId)).changedFiles).toEqual([]);
  });

  it("that ignores case takes a rename that changes only case", async ({ skip }) => {
    const project = tempProject();
    mountDisk(project.cwd, skip, "size=512k,casefold");
    skip(spawnSync("chattr", ["+F", project.cwd]).status !== 0, "this system cannot make a folder ignore case");
    project.write({ readme: "r", "src/a": "a" });
    const before = snapshot(project.cwd);
    expect((await project.exec('await pi.copy("readme", "README", { overwrite: true })')).error.code).toBe("EINVAL");
    await project.exec('await pi.move("readme", "README"); await pi.move("src", "Src")');
    expect(project.files()).toEqual({ README: "r", "Src/a": "a" });
    await (await project.fabric()).undo();
    expect(snapshot(project.cwd)).toEqual(before);
  });
});

describe("a run that ends with changes in flight", () => {
  const listed = (text, title) => new RegExp(`^\\[${title}: (.*)\\.\\]$`, "m").exec(text)?.[1].split("; ") ?? [];

  it("says of each whether it was made, and none is made later", { timeout: 120_000 }, async () => {
    const seen = new Set();
    // On a busy machine every change may be made before the program's error arrives, so more rounds may be needed.
    for (let round = 0; round < 16 || (!seen.has(true) && round < 200); round++) {
      const delay = round < 16 ? round : 0;
      const names = Array.from({ length: 6 }, (_, at) => `${at}`);
      const project = tempProject(
        Object.fromEntries(
          names.flatMap((n) => [
            [`w${n}`, "old"],
            [`d${n}/x`, "x"],
            [`r${n}`, ""],
          ]),
        ),
      );
      const { text, runId } = await project.exec(`
        const calls = ${JSON.stringify(names)}.flatMap((n) =>
          [pi.write("w" + n, "new".repeat(+n * 30_000 + 1)), pi.copy("d" + n, "c" + n), pi.remove("r" + n)]);
        await Promise.all([...calls, calls[${delay}].then(() => { throw new Error("stop") })])`);
      const { changedFiles } = await (await project.fabric()).runs.get(runId);
      await (await project.fabric()).close();
      const made = names.flatMap((n) => [
        ...(project.read(`w${n}`) === "old" ? [] : [`pi.write w${n}`]),
        ...(project.read(`c${n}/x`) ? [`pi.copy d${n}`] : []),
        ...(project.read(`r${n}`) === undefined ? [`pi.remove r${n}`] : []),
      ]);
      const notMade = listed(text, "Cancelled, and not made");
      expect(listed(text, "Already done"), text).toEqual(made);
      expect([made.length + notMade.length, changedFiles.length]).toEqual([18, made.length]);
      seen.add(notMade.length > 0);
    }
    expect(seen).toContain(true);
  });

  it("reports a command as indeterminate", async () => {
    const project = tempProject({}, { allow: ["execute"] });
    const { text } = await project.exec(`await Promise.all([pi.bash("touch begun && sleep 60"),
      (async () => { while (!(await pi.exists("begun"))); throw 1 })()])`);
    expect(listed(text, "Cut off, and may or may not have taken effect")).toEqual(["pi.bash touch begun && sleep 60"]);
  });
});
