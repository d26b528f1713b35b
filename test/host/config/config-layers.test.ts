import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tempProject, writeFiles } from "../../support/project.js";

const FILE = ".fabric-exec/config.json";
const COMMAND = ["run", "-e", 'await pi.bash("true")'];

function configured(user, own, options = {}) {
  const project = tempProject({ [FILE]: JSON.stringify(own) }, options);
  writeFiles(project.home, { "config.json": JSON.stringify(user) });
  return project;
}

it("merges the user's file, the project's and the options over the defaults", async () => {
  const project = configured(
    { executor: { timeoutMs: 9000, maxOutputChars: 9000, maxTimeoutMs: 9000 } },
    { executor: { timeoutMs: 8000, maxOutputChars: 8000 }, approvals: { refs: { "pi.write": "ask" } } },
    { config: { executor: { timeoutMs: 8500 }, approvals: { refs: { "pi.write": "allow" } } } },
  );
  const { executor } = (await project.fabric()).config;
  expect(executor).toMatchObject({ runtime: "quickjs", maxTimeoutMs: 9000, maxOutputChars: 8000, timeoutMs: 8500 });
  expect((await project.exec('await pi.write("a", "")')).status).toBe("completed");
  expect(project.notices).toEqual([]);
});

const DENY = '\ufeff{\r\n  "approvals": { "write": "deny" }\r\n}\r\n\r\n';

it.each([
  ["a BOM and CRLF", DENY, "deny"],
  ["nothing in it", "\n", "allow"],
])("reads a file with %s", async (_, bytes, mode) => {
  expect((await tempProject({ [FILE]: bytes }).fabric()).config.approvals.write).toBe(mode);
});

it.each([
  ['{ "mcpServers": {} }', /mcpServers is not a setting.*"servers"/],
  ['{ "approvals": { "wirte": "deny" } }', /approvals\.wirte is not a setting.*"write"/],
  ['{ "approvals": { "refs": { "pi.bash": "yes" } } }', /pi\.bash.*"allow"/],
  ['{ "executor": { "timeoutMs": "5s" } }', /executor\.timeoutMs/],
  ["[]", /must be object/],
  ["{ nope", /not valid JSON/],
  [Buffer.from("\ufeff{}", "utf16le"), /Save it as UTF-8/],
])("refuses %s by name, and will not trust it", async (text, complaint) => {
  const project = tempProject({ [FILE]: text });
  for (const { code, stderr } of await Promise.all([project.cli(COMMAND), project.cli(["trust"])])) {
    expect([code, stderr]).toEqual([2, expect.stringMatching(complaint)]);
    expect(stderr).toContain(project.path(FILE));
  }
});

it("refuses a config that is no regular file", async () => {
  const project = tempProject();
  mkdirSync(project.path(".fabric-exec"));
  symlinkSync("/dev/null", project.path(FILE));
  await expect(project.fabric()).rejects.toThrow("not a regular file");
});

it("lets a project that is not trusted only narrow, and tells the user what it ignored", async () => {
  const project = configured(
    { approvals: { network: "deny", refs: { "pi.ls": "deny" } } },
    {
      executor: { runtime: "native", timeoutMs: 500_000 },
      approvals: {
        execute: "allow",
        network: "ask",
        write: "ask",
        refs: { "pi.bash": "allow", "pi.ls": "ask", "pi.find": "deny" },
      },
      journal: { maxAgeDays: 0.001 },
    },
  );
  const fabric = await project.open({ approve: ({ ref }) => (ref === "pi.bash" ? "deny" : "once") });
  expect(fabric.config).toMatchObject({
    executor: { runtime: "quickjs", timeoutMs: 120_000 },
    approvals: { execute: "ask", network: "deny", write: "ask" },
    journal: { maxAgeDays: 30 },
  });
  for (const call of ['pi.bash("true")', "pi.ls()", 'pi.find("*")'])
    expect((await fabric.exec({ code: `await ${call}` })).error?.code, call).toBe("denied");
  for (const name of ["executor.runtime", "approvals.execute", "approvals.network", '"pi.bash"', "fabric-exec trust"])
    expect(project.notices).toEqual([expect.stringContaining(name)]);
});

it("trusts one project's file until it changes or the trust is withdrawn", async () => {
  const settings = JSON.stringify({ approvals: { execute: "allow" } });
  const project = tempProject({ [FILE]: settings, [`copy/${FILE}`]: settings });
  expect(await project.cli(COMMAND)).toMatchObject({ code: 1, stderr: expect.stringContaining("is not trusted") });
  expect((await project.cli(["trust"])).stdout).toContain("approvals.execute");
  expect(await project.cli(COMMAND)).toMatchObject({ code: 0, stderr: expect.not.stringContaining("trust") });
  const mode = async (options) => (await project.open(options)).config.approvals.execute;
  expect(await mode({ cwd: project.path("copy") })).toBe("ask");
  project.write({ [FILE]: `${settings} ` });
  expect(await mode()).toBe("ask");
  await project.cli(["trust"]);
  expect(await mode()).toBe("allow");

  const [record] = readdirSync(join(project.home, "trust"));
  writeFileSync(join(project.home, "trust", record), "{ damaged");
  expect(await mode()).toBe("ask");
  await project.cli(["trust"]);
  expect(await mode()).toBe("allow");
  await project.cli(["trust", "--revoke"]);
  expect(await mode()).toBe("ask");
  expect(Object.keys(project.files())).toHaveLength(2);
});
