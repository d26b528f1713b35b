import { spawnSync } from "node:child_process";
import { linkSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { PATIENT } from "../support/bank.js";
import { CONTAINER, embedded } from "../support/embedded.js";
import { tempProject } from "../support/project.js";

const EDITS = 150;
const canContain = spawnSync(CONTAINER[0], [...CONTAINER.slice(1), "true"]).status === 0;

/** The second writer has pids and a /tmp of its own, and sees the workspace at another path. */
function container({ root, cwd }) {
  const elsewhere = join(root, "elsewhere");
  mkdirSync(elsewhere);
  const locks = `/tmp/fabric-exec-locks-${process.geteuid()}`;
  const setUp = `mkdir -p -m 700 ${locks} && mount -t tmpfs -o mode=700 none ${locks} && mount --bind "$1" "$2" && cd "$2"`;
  return { wrapper: [...CONTAINER, "sh", "-c", `${setUp} && shift 2 && exec "$@"`, "sh", cwd, elsewhere] };
}

it.for([
  ["one home", () => ({})],
  ["different homes", ({ env, root }) => ({ env: { ...env, FABRIC_EXEC_HOME: join(root, "other"), TMPDIR: root } })],
  ["one home and different mounts", container],
])("processes with %s lose none of each other's edits", async ([, optionsOf], { skip }) => {
  skip(optionsOf === container && !canContain, "this system cannot make a container");
  const project = tempProject({ f: "END" });
  const writer = (name) => `import fs from "node:fs";
    const fabric = await createFabric();
    fs.writeFileSync("ready-${name}", "");
    while (fs.readdirSync(".").filter((name) => name.startsWith("ready")).length < 3);
    for (let n = 0; n < ${EDITS}; n++) await fabric.call("pi.edit", { path: "f", oldText: "END", newText: "${name}END" });
    await fabric.close();`;
  const writers = ["a", "b", "c"].map((name) =>
    embedded(project, writer(name), name === "b" ? optionsOf(project) : {}),
  );
  for (const { done } of writers) expect(await done).toMatchObject({ code: 0, stderr: "" });
  expect([...project.read("f").slice(0, -3)].sort().join("")).toBe(
    ["a", "b", "c"].map((n) => n.repeat(EDITS)).join(""),
  );
  expect(readdirSync(project.cwd).sort()).toEqual(["f", "ready-a", "ready-b", "ready-c"]);
});

it("moves in opposite directions do not deadlock", async () => {
  const project = tempProject({ "x/f": "" });
  const mover = (from, to) => `const fabric = await createFabric();
    for (let moved = 0; moved < 20; )
      await fabric.call("pi.move", { from: "${from}", to: "${to}" }).then(() => moved++, (error) => {
        if (error.code !== "ENOENT") throw error;
      });
    await fabric.close();`;
  for (const { done } of [embedded(project, mover("x", "y")), embedded(project, mover("y", "x"))])
    expect(await done).toMatchObject({ code: 0, stderr: "" });
  expect(project.files()).toEqual({ "x/f": "" });
});

/** Another process that holds the lock on `path` until it is killed. */
async function holder(project, path) {
  const script = `const hold = action("write", (_, { whileLocked }) =>
      whileLocked([${JSON.stringify(project.path(path))}], () => new Promise(() => setInterval(() => console.log("held"), 20))));
    await (await open({ hold })).call("host.hold");`;
  const { child, output } = embedded(project, script);
  await expect.poll(() => output.stdout, PATIENT).toContain("held");
  return child;
}

/** Resolves once `count` requests have taken a place in the queue behind the holder. */
function queued(project, count = 1) {
  const folder = join(project.home, "locks");
  const requestFiles = () => readdirSync(folder).filter((name) => name.includes("."));
  const waiting = () => requestFiles().flatMap((name) => readFileSync(join(folder, name), "utf8").match(/^Q/gm) ?? []);
  return expect.poll(waiting, PATIENT).toHaveLength(count);
}

it.each([
  ["d/f", 'pi.write("d/f", "newer")'],
  ["d", 'pi.edit("d/f", "new", "newer")'],
  ["d/f", 'pi.write("link", "newer")'],
  ["d/f", 'pi.move("d", "e")'],
  ["e/deep/f", 'pi.copy("d", "e")'],
  ["d/f", 'pi.remove("d", { recursive: true })'],
  ["d/f", "runs.undo()"],
])("while %s is locked, %s waits and other files do not; a kill frees it", async (path, call) => {
  const project = tempProject({ "d/f": "old" });
  await project.exec('await pi.write("d/f", "new")');
  linkSync(project.path("d/f"), project.path("link"));
  const [child, before] = [await holder(project, path), project.files()];
  const waiting = project.exec(`await ${call}`);
  await queued(project);
  await (await project.open({ cwd: project.root })).call("pi.write", { path: "workspace/other", content: "" });
  expect(project.files()).toEqual({ ...before, other: "" });
  child.kill("SIGKILL");
  expect((await waiting).error).toBeUndefined();
  expect(project.files()).not.toEqual({ ...before, other: "" });
});

it("waiting writers go in the order of their arrival, and a cancelled one never does", async () => {
  const project = tempProject({ f: "END" });
  const [child, cancel, calls] = [await holder(project, "f"), new AbortController(), []];
  for (const [at, name] of ["a", "b", "c", "d"].entries()) {
    const edit = `{ path: "f", oldText: "END", newText: "${name}END" }`;
    const script = `await (await createFabric()).call("pi.edit", ${edit})`;
    calls.push(
      name === "b"
        ? project.exec(`await pi.edit(${edit})`, {}, { signal: cancel.signal })
        : embedded(project, script).done,
    );
    await queued(project, at + 1);
  }
  cancel.abort();
  expect((await calls[1]).text).toContain("Cancelled, and not made");
  await queued(project, 3);
  child.kill("SIGKILL");
  await Promise.all(calls);
  expect(project.read("f")).toBe("acdEND");
});

it("two names of one file exclude each other within one Fabric too", async () => {
  const steps = [];
  const run = ({ name }, { whileLocked, cwd }) =>
    whileLocked([join(cwd, name)], async () => {
      steps.push(`${name} in`);
      await sleep(20);
      steps.push(`${name} out`);
    });
  const hold = { description: "For tests.", risk: "write", input: { type: "object" }, run };
  const project = tempProject(
    { a: "" },
    { providers: [{ name: "host", description: "For tests.", actions: { hold } }] },
  );
  linkSync(project.path("a"), project.path("b"));
  await project.exec('await Promise.all([host.hold({ name: "a" }), host.hold({ name: "b" })])');
  expect(steps).toEqual(["a in", "a out", "b in", "b out"]);
});

it("a write that has waited does not follow a symlink that was put on its way", async () => {
  const project = tempProject({ "d/f": "old" });
  const child = await holder(project, "d");
  const waiting = project.exec('await pi.write("d/f", "new")');
  await queued(project);
  renameSync(project.path("d"), project.path("e"));
  symlinkSync("e", project.path("d"));
  child.kill("SIGKILL");
  expect([(await waiting).error?.code, project.read("e/f")]).toEqual(["file_changed", "old"]);
});
