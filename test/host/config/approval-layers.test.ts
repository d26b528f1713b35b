import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { awkwardServer, logged } from "../../support/mcp.js";
import { tempProject, writeFiles } from "../../support/project.js";

const FILE = ".fabric-exec/config.json";
const json = (approvals) => JSON.stringify({ approvals });
const CALLS = {
  bash: ["pi.bash", { command: "true" }],
  write: ["pi.write", { path: "b", content: "" }],
  copy: ["pi.copy", { from: "a", to: "c" }],
  outside: ["pi.ls", { path: "/" }],
};

/** Writes a trust record of version 1, as release 0.1.0 did. */
function trustAsReleased({ home }, workspace, text) {
  const sha = (data) => createHash("sha256").update(data).digest("hex");
  const record = { version: 1, workspace, files: { [FILE]: sha(text) } };
  writeFiles(home, { [`trust/${sha(workspace).slice(0, 16)}.json`]: JSON.stringify(record) });
}

async function modeOf(project, call, options = {}) {
  let mode = "allow";
  const approve = () => {
    mode = "ask";
    return "once";
  };
  const fabric = await project.open({ approve, ...options });
  await fabric.call(...CALLS[call]).catch((error) => (mode = error.code === "denied" ? "deny" : error.message));
  return mode;
}

const refs = (pattern, mode) => ({ refs: { [pattern]: mode } });

it.each([
  ["bash", { user: refs("pi.bash", "allow"), untrusted: { execute: "deny" } }, "deny"],
  ["bash", { user: refs("pi.bash", "allow"), trusted: { execute: "deny" } }, "deny"],
  ["bash", { user: refs("pi.bash", "allow"), untrusted: { execute: "ask" } }, "ask"],
  ["bash", { user: refs("pi.bash", "allow"), trusted: { execute: "ask" } }, "ask"],
  ["bash", { user: refs("pi.bash", "allow"), options: { execute: "deny" } }, "deny"],
  ["bash", { user: { execute: "deny" }, trusted: { execute: "ask" } }, "deny"],
  ["bash", { user: { execute: "deny" }, trusted: refs("pi.bash", "allow") }, "deny"],
  ["bash", { user: refs("pi.bash", "deny"), trusted: refs("pi.bash", "ask") }, "deny"],
  ["bash", { user: { execute: "deny" }, options: { execute: "allow" }, allow: ["all"] }, "deny"],
  ["bash", { untrusted: refs("pi.bash", "deny"), options: refs("pi.bash", "allow") }, "deny"],
  ["outside", { user: { outside: "deny" }, trusted: { outside: "allow" } }, "deny"],
  ["outside", { untrusted: { outside: "deny" }, options: { outside: "allow" } }, "deny"],
  ["copy", { user: refs("pi.copy", "allow"), trusted: refs("pi.write", "deny") }, "deny"],
  ["copy", { user: refs("pi.read", "deny"), options: refs("pi.copy", "allow") }, "deny"],
  ["copy", { user: { refs: { "pi.write": "deny", "pi.copy": "allow" } }, trusted: { read: "allow" } }, "allow"],
  ["copy", { user: refs("pi.write", "ask"), trusted: refs("pi.write", "allow") }, "allow"],
  ["write", { user: { write: "deny", ...refs("pi.write", "allow") }, trusted: { write: "allow" } }, "allow"],
  ["bash", { user: { execute: "ask" }, trusted: refs("pi.bash", "allow") }, "allow"],
  ["bash", { user: refs("pi.bash", "ask"), trusted: { execute: "allow" } }, "ask"],
  ["bash", { untrusted: { execute: "ask" }, allow: ["execute"] }, "allow"],
  ["bash", { defaults: { execute: "deny" }, user: { execute: "allow" } }, "allow"],
  ["bash", { defaults: { execute: "deny" }, untrusted: { execute: "ask" } }, "deny"],
])("%s under %j is %s", async (call, { user, trusted, untrusted, options, defaults, allow }, expected) => {
  const project = tempProject({ a: "", [FILE]: json(trusted ?? untrusted), "../home/config.json": json(user) });
  if (trusted) trustAsReleased(project, project.cwd, json(trusted));
  const given = { config: { approvals: options }, defaults: { approvals: defaults }, allow };
  expect(await modeOf(project, call, given)).toBe(expected);
});

it("does not start a server that one layer denies and another allows", async () => {
  const user = { approvals: refs("mcp.s.*", "allow"), mcp: { servers: { s: awkwardServer() } } };
  const project = tempProject({ [FILE]: json({ network: "deny" }), "../home/config.json": JSON.stringify(user) });
  expect((await project.exec('await mcp.s.echo({ message: "a" })')).text).toContain('approvals.network is "deny"');
  expect(logged(project, "")).toEqual([]);
});

describe("from a subfolder", () => {
  const DENY = json({ write: "deny" });
  const from = (project, folder, call = "write") => modeOf(project, call, { cwd: project.path(folder) });

  it("every config up to the repository's top applies, and none above it", async () => {
    const project = tempProject({
      [FILE]: DENY,
      [`pkg/${FILE}`]: json({ write: "allow" }),
      "pkg/src/a": "",
      "module/.git": "gitdir: ../.git/modules/module",
      "clone/.git/HEAD": "",
      "clone/src/a": "",
    });
    await project.cli(["trust", "--cwd", "pkg"]);
    const modes = await Promise.all(["pkg/src", "module", "clone/src"].map((folder) => from(project, folder)));
    expect(modes).toEqual(["deny", "deny", "allow"]);
  });

  it("the search stops before the user's home and a shared folder", async () => {
    const project = tempProject({ [`../${FILE}`]: DENY, [`shared/${FILE}`]: DENY, "shared/mine/a": "" });
    chmodSync(project.path("shared"), 0o1777);
    for (const cwd of [".", "shared/mine"])
      expect((await project.cli(["run", "--cwd", cwd, "-e", 'await pi.write("b", "")'])).code).toBe(0);
  });

  it("trust belongs to the config's folder, wherever it is given or revoked", async () => {
    const text = json({ execute: "allow" });
    const project = tempProject({ [FILE]: text, "sub/a": "" });
    const modes = () => Promise.all([".", "sub"].map((folder) => from(project, folder, "bash")));
    trustAsReleased(project, project.cwd, text);
    expect(await modes()).toEqual(["allow", "allow"]);
    await project.cli(["trust", "--revoke", "--cwd", "sub"]);
    expect(await modes()).toEqual(["ask", "ask"]);
    expect((await project.cli(["trust", "--cwd", "sub"])).stdout).toContain(`../${FILE}`);
    expect(await modes()).toEqual(["allow", "allow"]);
  });

  it("a project's server starts in the project's folder", async () => {
    const project = tempProject({ [FILE]: JSON.stringify({ mcp: { servers: { s: awkwardServer() } } }), "sub/a": "" });
    await project.cli(["trust"]);
    await (await project.open({ cwd: project.path("sub"), allow: ["network"] })).call("mcp.s.tree", {});
    expect(logged(project, "call")).toEqual(["tree"]);
  });

  it("a parent's config that links into the workspace is protected", async () => {
    const project = tempProject({ "sub/settings.json": "{}" });
    mkdirSync(project.path(".fabric-exec"));
    symlinkSync("../sub/settings.json", project.path(FILE));
    const fabric = await project.open({ cwd: project.path("sub") });
    await expect(fabric.call("pi.write", { path: "settings.json", content: "" })).rejects.toThrow("grants authority");
  });

  it("a linked worktree gets the main checkout's restrictions, but not its trust", async () => {
    const text = json({ write: "deny", execute: "allow" });
    const project = tempProject({ [FILE]: text });
    trustAsReleased(project, project.cwd, text);
    for (const command of ["init", "commit --allow-empty -m first", `worktree add ${join(project.root, "tree")}`])
      execFileSync("git", `-c user.name=a -c user.email=a@example.com ${command}`.split(" "), {
        cwd: project.cwd,
        env: project.env,
        stdio: "ignore",
      });
    expect([await from(project, "../tree"), await from(project, "../tree", "bash")]).toEqual(["deny", "ask"]);
  });
});

describe("patterns", () => {
  it.each([
    ["bash", "pi.bash"],
    ["pi.Bash", "pi.bash"],
    ["Pi.bash", "pi.bash"],
    ["pi.wrte", "pi.write"],
    ["pi.wrte*", "pi.write"],
    ["pi.bash ", "pi.bash"],
    ["agents.spwan", "agents.spawn"],
    ["mcp__github__*", "mcp.github.*"],
    ["mcp.github", "mcp.github.*"],
    ["memory", "memory.*"],
    ["pi.read(src/*)", "pi.read"],
    ["Bash(git:*)", "pi.bash"],
  ])("%j is an error that suggests %s", async (pattern, meant) => {
    const refusal = { code: "invalid_config", message: expect.stringContaining(`Did you mean "${meant}"?`) };
    await expect(tempProject({ [FILE]: json(refs(pattern, "deny")) }).fabric()).rejects.toMatchObject(refusal);
    await expect(tempProject({}, { allow: [pattern] }).fabric()).rejects.toMatchObject(refusal);
  });

  it("the CLI names the file, and does not trust it", async () => {
    const project = tempProject({ [FILE]: json(refs("pi.wrte", "allow")) });
    expect(await project.cli(["trust"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(project.path(FILE)),
    });
  });

  it("those of other hosts and of late providers are valid, and hold once the provider is there", async () => {
    const patterns =
      "extensions.* mcp.x.* mcp.*.get_* shop.* store.checkout subagent.a pi.powershell tools.models *.drop";
    const config = { approvals: { refs: Object.fromEntries(patterns.split(" ").map((one) => [one, "deny"])) } };
    const project = tempProject({}, { config });
    const fabric = await project.fabric();
    fabric.register({ name: "shop", actions: { look: { description: "", risk: "read", input: true, run() {} } } });
    await expect(fabric.call("shop.look")).rejects.toMatchObject({ code: "denied" });
    expect(project.notices).toEqual([]);
  });

  it.each([
    ["agent.run", "agents.run"],
    ["store.sett", "store.set"],
    ["bash*", "pi.bash"],
  ])("%s, which another host might have, gets a notice", async (pattern, meant) => {
    const project = tempProject({}, { config: { approvals: refs(pattern, "deny") } });
    await project.fabric();
    expect(project.notices).toEqual([expect.stringContaining(`Did you mean "${meant}"?`)]);
  });
});
