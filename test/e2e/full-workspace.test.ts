import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { describe, expect, it } from "vitest";
import { CLI, ROOT, start, tempProject } from "../support/project.js";
import { mountDisk } from "../support/tree.js";

const KB = 1024;
const everything = (folder) => readdirSync(folder, { recursive: true }).sort();

function fill(path) {
  expect(() => writeFileSync(path, Buffer.alloc(1024 * KB))).toThrow("ENOSPC");
}

describe("on a full disk", () => {
  it.for([
    'pi.write("f", "new")',
    'pi.write("f", "x".repeat(300_000))',
    'pi.edit("f", "old", "new")',
    'pi.write("a/b/new", "new")',
  ])("%s changes nothing, and says why", async (call, { skip }) => {
    const project = tempProject();
    mountDisk(project.cwd, skip);
    project.write({ f: "old" });
    fill(project.path("filler"));
    expect((await project.exec(`await ${call}`)).error).toMatchObject({
      code: "ENOSPC",
      message: expect.stringMatching(/(f|a\/b\/new) could not be written, and is as it was: the disk is full/),
    });
    expect([everything(project.cwd), project.read("f")]).toEqual([["f", "filler"], "old"]);
    rmSync(project.path("filler"));
    expect((await project.exec(`await ${call}`)).status).toBe("completed");
  });

  it("a run that filled it can be undone", async ({ skip }) => {
    const project = tempProject();
    mountDisk(project.cwd, skip);
    const files = { shrunk: "s".repeat(200 * KB), grown: "g" };
    project.write(files);
    const { error, runId } = await project.exec(`
      await pi.write("shrunk", "");
      await pi.write("grown", "g".repeat(400_000));
      for (let i = 0; ; i++) await pi.write("made/" + i, "x")`);
    expect(error.code).toBe("ENOSPC");
    await (await project.fabric()).undo(runId);
    expect([everything(project.cwd), project.files()]).toEqual([["grown", "shrunk"], files]);
  });

  it("an undo says how far it got, and is finished once there is room", async ({ skip }) => {
    const project = tempProject();
    mountDisk(project.cwd, skip);
    project.write({ f: "o".repeat(100 * KB) });
    const { runId } = await project.exec('await pi.write("f", "new"); await pi.write("g", "new")');
    fill(project.path("filler"));
    const fabric = await project.fabric();
    await expect(fabric.undo(runId)).rejects.toThrow(
      /partly undone \(1 of 2 files\).*f could not be written.*the disk is full/,
    );
    expect([everything(project.cwd), project.read("f")]).toEqual([["f", "filler"], "new"]);
    rmSync(project.path("filler"));
    await fabric.undo(runId);
    expect(project.files()).toEqual({ f: "o".repeat(100 * KB) });
  });

  it("a command's long output is whole though it cannot be saved, and leaves no part behind", async ({ skip }) => {
    const project = tempProject({}, { allow: ["execute"] });
    const outputs = join(project.home, "outputs");
    mountDisk(outputs, skip);
    const { value, text } = await project.exec('return pi.bash("seq 1 400000")');
    expect(value.output.split("\n")).toHaveLength(400_001);
    expect(value.details).toBe(null);
    expect(text).toMatch(/\n1\n2\n.*could not be saved: the disk is full \].*400000\n/s);
    await expect.poll(() => everything(outputs).filter((name) => name.endsWith(".txt"))).toEqual([]);
  });
});

// Any user can set this limit.
it("under a limit on the size of files, a long output keeps its ends and says why it was not saved", async () => {
  const project = tempProject();
  const code = 'return (await pi.bash("seq 1 900000")).output';
  const args = [
    "-c",
    'ulimit -f 2048; exec "$@"',
    "-",
    process.execPath,
    CLI,
    "run",
    "--json",
    "--allow",
    "execute",
    "-e",
    code,
  ];
  const { stdout } = await start("bash", args, { cwd: project.cwd, env: project.env }).done;
  expect(JSON.parse(stdout).text).toMatch(/could not be saved: the file would pass the system's limit.*\n900000\n/s);
  expect(everything(project.home).filter((name) => name.endsWith(".txt"))).toEqual([]);
});

// Through a program the journal would pass the limit first, since it holds the same bytes.
it("under that limit, a file is not replaced, and no draft is left", async () => {
  const project = tempProject({ f: "old" });
  const script = join(project.root, "replace.mjs");
  const contents = `import { changeFile } from "./platform/fs/change-file.js";
    const context = { signal: new AbortController().signal, whileLocked: (_, work) => work(), async beforeChange() {}, seen: { beginWrite: () => () => {} } };
    for (const path of ["f", "a/b/new"])
      await changeFile(process.cwd() + "/" + path, path, context, () => ({ after: Buffer.alloc(5000) })).catch((error) => console.log(error.message));`;
  await build({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    platform: "node",
    format: "esm",
    outfile: script,
  });
  const { stdout } = await start("bash", ["-c", 'ulimit -f 1; exec "$@"', "-", process.execPath, script], {
    cwd: project.cwd,
  }).done;
  expect(stdout).toMatch(/^f could not be written, and is as it was: .*EFBIG.*\na\/b\/new could not be written/);
  expect([everything(project.cwd), project.read("f")]).toEqual([["f"], "old"]);
});
