import { existsSync, readdirSync, watch } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { writeFiles } from "../../support/project.js";
import { command, contains, FILES, OPERATIONS, replace, repository, shell, transaction } from "./support.js";

const PATIENT = { timeout: 30_000 };

/** Kills the CLI while its commit waits for a postcondition, with all operations made. */
async function killDuringCommand(project, meanwhile = async () => {}) {
  const config = { schema: { trustedCommands: { waits: shell("touch started.log; sleep 600") } } };
  writeFiles(project.home, { "config.json": JSON.stringify(config) });
  const { child, done } = project.startCli(["run", "--allow", "execute", "-"], {
    input: transaction(OPERATIONS, [command("waits")]),
  });
  await expect.poll(() => project.read("started.log"), PATIENT).toBe("");
  await meanwhile();
  expect(project.read("a.txt")).toBe("1\n");
  child.kill("SIGKILL");
  await done;
}

it("the next start rolls back a commit that was killed, and leaves nothing to undo", async () => {
  const project = repository();
  await killDuringCommand(project);
  const fabric = await project.fabric();
  expect(project.files()).toEqual({ ...FILES, "started.log": "" });
  expect(project.notices).toEqual([expect.stringContaining("was cut off, and has been rolled back.")]);
  expect(await project.call("schema.status")).toMatchObject({ generation: 0, lastOutcome: "rolled_back" });
  await fabric.undo();
  expect(project.files()).toEqual(FILES);
});

it("a running Fabric leaves a live commit alone, recovers a killed one, and keeps what a person has changed since", async () => {
  const project = repository();
  await project.fabric();
  await killDuringCommand(project, () => project.exec(`return pi.read("a.txt")`));
  project.write({ "a.txt": "mine" });
  expect((await project.exec(`return Promise.all([pi.read("a.txt"), pi.read("b.txt")])`)).value).toEqual([
    "mine",
    "two\n",
  ]);
  expect(project.files()).toEqual({ ...FILES, "a.txt": "mine", "started.log": "" });
  expect(project.notices).toEqual([expect.stringMatching(/in part.*a\.txt/)]);
  expect(await project.call("schema.status")).toMatchObject({ lastOutcome: "quarantined" });
});

const NAMES = Array.from({ length: 12 }, (_, at) => `f${at}`);
const filled = (text) => Object.fromEntries(NAMES.map((name) => [name, text]));

/** Kills a CLI once the workspace has seen this many events, which come from its writes or from its rollback. */
async function killAfterEvents(project, count, code) {
  const { child, done } = project.startCli(["run", "-"], { input: code });
  let seen = 0;
  const watcher = watch(project.cwd, () => ++seen >= count && child.kill("SIGKILL"));
  await done;
  watcher.close();
}

it.each([
  [1, "new"],
  [20, "new"],
  [46, "new"],
  [1000, "new"],
  [65, "never"],
])("a commit and its recovery that are killed at event %i leave all or nothing", async (count, literal) => {
  const project = repository({}, {}, { ...FILES, ...filled("old") });
  const operations = NAMES.map((name) => replace(name, "old", "new"));
  await killAfterEvents(project, count, transaction(operations, [contains("f0", literal)]));
  await killAfterEvents(project, 3, "return 1");
  const { lastOutcome } = await project.call("schema.status");
  expect(["committed", "rolled_back"]).toContain(lastOutcome);
  expect(project.files()).toEqual({ ...FILES, ...filled(lastOutcome === "committed" ? "new" : "old") });
  expect(readdirSync(join(project.home, "transactions"), { recursive: true })).toHaveLength(1);
});

it("nothing is stored for transactions until one is used", async () => {
  const project = repository();
  await project.exec(`await pi.write("x", ""); await schema.status()`);
  expect(["transactions", "schema.db"].filter((name) => existsSync(join(project.home, name)))).toEqual([]);
});
