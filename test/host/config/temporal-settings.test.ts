import { join } from "node:path";
import { expect, test } from "vitest";
import { tempProject, writeFiles } from "../../support/project.js";

test("paths in the user's file start from the home, and the options override it", async () => {
  const project = tempProject({}, { config: { temporal: { taskQueue: "mine" } } });
  const temporal = { address: "127.0.0.1:1", keyFile: "key", tls: { caFile: "ca", serverName: "name" } };
  writeFiles(project.home, { "config.json": JSON.stringify({ temporal }) });
  expect((await project.fabric()).config.temporal).toEqual({
    ...{ address: "127.0.0.1:1", namespace: "default", taskQueue: "mine", keyFile: join(project.home, "key") },
    tls: { caFile: join(project.home, "ca"), serverName: "name" },
  });
});

test.each([false, true])("a project cannot set it (trusted: %s)", async (isTrusted) => {
  const project = tempProject({ ".fabric-exec/config.json": '{"temporal": {"address": "127.0.0.1:1"}}' });
  if (isTrusted) expect((await project.cli(["trust"])).code).toBe(0);
  expect((await project.fabric()).config.temporal.address).toBeUndefined();
  expect(project.notices).toEqual([expect.stringContaining("no project may set it")]);
});

test.each([
  'return pi.read("keys/history")',
  'return pi.grep("hunter", { path: "keys/history" })',
  'return pi.grep("hunter")',
  'await pi.copy("keys", "copy"); return pi.read("copy/history")',
  'await pi.move("keys", "moved"); return pi.read("moved/history")',
  'return pi.bash("cat keys/history; mv keys moved; cat moved/history")',
])("a file that it names is closed to %s", async (code) => {
  const options = (config) => ({ config, allow: ["outside", "sandbox"] });
  const run = (config) => tempProject({ "keys/history": "hunter2" }, options(config)).exec(code);
  const open = await run({});
  // A machine without a sandbox runs no command at all.
  if (open.error?.code !== "denied") expect(open.text).toContain("hunter2");
  expect((await run({ temporal: { keyFile: "keys/history" } })).text).not.toContain("hunter2");
});
