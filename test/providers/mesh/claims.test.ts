import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { call, describeWithEachRunner, program, reportResults } from "../../support/agents.js";
import { peerProject, rejection, twoRoots, withActions, withPeers } from "../../support/peers.js";
import { hasSandbox } from "../../support/sandbox.js";

const FILES = { "src/a.ts": "a", "src/deep/b.ts": "b", "src2/c.ts": "c" };

const pair = (options) => twoRoots(options, FILES);

it("makes every write of another participant fail, and names the holder", async () => {
  const [a, b, project] = await pair();
  symlinkSync("src", project.path("link"));
  const { runId } = await b.fabric.exec({ code: 'await pi.write("src/deep/earlier", "")' });
  expect(await a.mesh.claim({ paths: ["src/deep/**", "src/a.ts", "new"], reason: "a rename" })).toMatchObject([
    { path: "src/deep", holder: { id: a.id, label: "WOR-1" }, reason: "a rename" },
    { path: "src/a.ts" },
    { path: "new" },
  ]);
  const before = project.files();
  for (const write of [
    'pi.write("src/a.ts", "x")',
    'pi.edit("link/a.ts", "a", "x")',
    'pi.write("src/deep/new.ts", "x")',
    'pi.write("new", "x")',
    'pi.remove("src", { recursive: true })',
    'pi.move("src/a.ts", "elsewhere")',
    'pi.copy("src2/c.ts", "src/deep/c.ts")',
    `runs.undo("${runId}")`,
  ]) {
    const { error } = await b.fabric.exec({ code: `await ${write}` });
    expect(error, write).toMatchObject(rejection("claimed", 'WOR-1 (a), which gave as its reason "a rename"'));
  }
  await expect(withActions(await project.open()).pi.write({ path: "new", content: "" })).rejects.toMatchObject({
    code: "claimed",
  });
  expect(project.files()).toEqual(before);
  for (const path of ["src2/c.ts", "src/other.ts", "src/deeper", "odd\ud800"]) await b.pi.write({ path, content: "x" });
  expect(await b.pi.read({ path: "src/a.ts" })).toBe("a");
  await a.pi.write({ path: "src/a.ts", content: "mine" });
});

it.skipIf(!hasSandbox)("makes its paths read-only for another participant's confined commands", async () => {
  const [a, b, project] = await pair({ allow: ["sandbox"] });
  await a.mesh.claim({ paths: ["src/deep", "src2/c.ts", "not/yet"] });
  for (const command of ["echo x > src/deep/b.ts", "sed -i s/c/x/ src2/c.ts"])
    await expect(b.pi.bash({ command }), command).rejects.toMatchObject(rejection("command_failed", "mesh.claims()"));
  await b.pi.bash({ command: "echo b > src/a.ts" });
  await a.pi.bash({ command: "echo a > src/deep/b.ts" });
  await a.mesh.claim({ paths: ["."] });
  await expect(b.pi.bash({ command: "touch new" })).rejects.toMatchObject(
    rejection("command_failed", "claimed the workspace"),
  );
  expect(project.files()).toEqual({ "src/a.ts": "b\n", "src/deep/b.ts": "a\n", "src2/c.ts": "c" });
});

it("takes all of its paths or none, and gives them up on release", async () => {
  const [a, b] = await pair();
  await a.mesh.claim({ paths: ["src/a.ts", "src/deep/b.ts"] });
  await a.mesh.claim({ paths: ["src/a.ts"] });
  for (const path of ["src/a.ts", "src", "."])
    await expect(b.mesh.claim({ paths: ["src2", path] })).rejects.toMatchObject({
      code: "claimed",
      details: { holder: { id: a.id } },
    });
  expect(await b.mesh.release()).toEqual({ released: [] });
  expect(await a.mesh.release({ paths: ["src/deep"] })).toEqual({ released: ["src/deep/b.ts"] });
  expect(await b.mesh.claims()).toMatchObject([{ path: "src/a.ts" }]);
  await a.mesh.release();
  expect(await b.mesh.claim({ paths: ["."] })).toMatchObject([{ path: "." }]);
  await expect(a.mesh.claim({ paths: ["src/*.ts"] })).rejects.toMatchObject(rejection("invalid_arguments", "glob"));
});

it("ends with its holder, whether that closes or is killed", async () => {
  const [a, b, project] = await pair();
  const c = await project.joinApart("c", 'await mesh.claim(["src2"])');
  await a.mesh.claim({ paths: ["src"] });
  expect(await b.mesh.claims()).toHaveLength(2);
  await Promise.all([a.fabric.close(), c.kill()]);
  expect(await b.mesh.claims()).toEqual([]);
  await b.pi.write({ path: "src2/c.ts", content: "x" });
  await b.mesh.claim({ paths: ["."] });
});

it("counts if it is made while a write waits for approval", async () => {
  const project = peerProject(FILES);
  const a = await project.join("a");
  const approve = () => a.mesh.claim({ paths: ["src"] }).then(() => "once");
  const b = await project.join("b", { approve, config: { approvals: { write: "ask" } } });
  await expect(b.pi.write({ path: "src/a.ts", content: "x" })).rejects.toMatchObject({ code: "claimed" });
});

it("is taken again by a resumed run, whose first holder is gone", async () => {
  const [a, b, project] = await pair();
  const start = 'await mesh.claim(["src"]); await pi.edit("src/a.ts", "a", "aa");';
  const { runId } = await a.fabric.exec({ code: `${start} await pi.read("missing")` });
  await a.fabric.close();
  const c = await project.join("c");
  expect(await c.fabric.exec({ code: start, resume: runId })).toMatchObject({ status: "completed" });
  expect([await b.mesh.claims(), project.read("src/a.ts")]).toMatchObject([[{ holder: { id: c.id } }], "aa"]);
});

it("reaches no further than the scope lets its holder write", async () => {
  const grants = [
    { resource: "mesh:claims", actions: ["write"] },
    { resource: "fs:src/**", actions: ["write"] },
    { resource: "fs:src2", actions: ["write"] },
  ];
  const [a] = await pair({ scope: { grants } });
  await a.mesh.claim({ paths: ["src/deep"] });
  for (const path of [".", "src2"])
    await expect(a.mesh.claim({ paths: [path] })).rejects.toMatchObject({ code: "denied" });
});

it("a damaged table is reported, and does not stop writes", async () => {
  const [a, b, project] = await pair();
  await Promise.all([a.fabric.close(), b.fabric.close()]);
  writeFileSync(join(project.home, "mesh", readdirSync(join(project.home, "mesh"))[0], "mesh.db"), "x".repeat(5000));
  const c = await project.join("c");
  await c.pi.write({ path: "src/a.ts", content: "x" });
  await expect(c.mesh.claim({ paths: ["src"] })).rejects.toMatchObject(
    rejection("journal_unavailable", "move the file away"),
  );
  expect(project.notices).toEqual([expect.stringContaining("mesh.db cannot be used")]);
});

describeWithEachRunner("children", (projectWith) => {
  it("may write where their root has a claim, and not where another has", async () => {
    const write = (path) => call("write", { path, content: "child" });
    const project = withPeers(
      await projectWith({ work: [write("src/a.ts"), write("src2/c.ts"), reportResults] }, { files: FILES }),
    );
    const [a, b] = [await project.join("a"), await project.join("b")];
    await a.mesh.claim({ paths: ["src"] });
    await b.mesh.claim({ paths: ["src2"] });
    expect((await a.agents.run({ task: "work" })).text).toContain("claimed by WOR-2 (b)");
    expect([project.read("src/a.ts"), project.read("src2/c.ts")]).toEqual(["child", "c"]);
  });

  it("hold their own claims until they end", async () => {
    let during: unknown;
    async function tryAsRoot() {
      during = await a.pi.write({ path: "src/a.ts", content: "root" }).catch(({ code }) => code);
      return { text: "done" };
    }
    const project = withPeers(
      await projectWith({ work: [program('await mesh.claim(["src"])'), tryAsRoot] }, { files: FILES }),
    );
    const a = await project.join("a");
    await a.agents.run({ task: "work", recursive: true });
    await a.pi.write({ path: "src/a.ts", content: "root" });
    expect(during).toBe("claimed");
  });
});

it("refuses too many paths for their number, and does not advise joining them", async () => {
  const [a] = await pair();
  const paths = Array.from({ length: 1001 }, (_, n) => `f${n}`);
  const message = "Invalid arguments for mesh.claim: /paths: must NOT have more than 1000 items.";
  await expect(a.mesh.claim({ paths })).rejects.toMatchObject({ message });
});
