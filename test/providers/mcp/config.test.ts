import { describe, expect, it } from "vitest";
import { awkwardServer, logged } from "../../support/mcp.js";
import { CLI, tempProject } from "../../support/project.js";

const ECHO = "return (await mcp.s.echo()).text";
const PROVIDERS = `return (await tools.providers()).map((p) => p.name).filter((name) => name.startsWith("mcp"))`;

function withFile(mcpServers, options = {}) {
  return tempProject({ ".mcp.json": JSON.stringify({ mcpServers }) }, { allow: ["network"], ...options });
}

describe(".mcp.json", () => {
  it("is ignored with a notice until it is trusted, and again once it changes", async () => {
    const project = withFile({ s: awkwardServer() });
    const run = () => project.cli(["run", "--allow", "network", "-e", ECHO]);
    const notice = /\.mcp\.json is not trusted, so its servers are ignored: s\. .*`fabric-exec trust`/;
    expect(await run()).toMatchObject({ code: 1, stderr: expect.stringMatching(notice) });
    expect(logged(project, "start")).toEqual([]);
    expect((await project.cli(["trust"])).stdout).toMatch(/\.mcp\.json\nThese MCP servers are now trusted: s\n/);
    expect(await run()).toMatchObject({ code: 0, stdout: "{}\n" });
    project.write({ ".mcp.json": `${project.read(".mcp.json")} ` });
    expect(await run()).toMatchObject({ code: 1, stderr: expect.stringMatching(notice) });
  });

  it("reads what other programs write, and one bad entry does not affect the others", async () => {
    const { command, args } = awkwardServer();
    const mcpServers = {
      s: {
        type: "stdio",
        command,
        args: [args[0], "${MODE:-plain}", "${CLAUDE_PROJECT_DIR}/plain.log"],
        env: { PORT: 3000, DEBUG: true },
        autoApprove: [],
      },
      off: { command, disabled: true },
      old: { type: "ws", url: "ws://127.0.0.1/" },
      empty: {},
      mixed: { type: "http", command },
      wrong: { command: ["a"] },
      nothing: null,
    };
    const file = `\ufeff${JSON.stringify({ mcpServers }, null, 2).replaceAll("\n", "\r\n")}\r\n`;
    const project = tempProject({ ".mcp.json": file }, { allow: ["network"] });
    await project.cli(["trust"]);
    expect((await project.exec(ECHO)).value).toBe("{}");
    expect(logged(project, "call")).toEqual(["echo"]);
    expect(project.notices).toEqual([
      expect.stringMatching(/"old" .*"ws"; only "stdio", "http" and "sse"/),
      expect.stringMatching(/"empty" .*needs either a `command` or a `url`/),
      expect.stringMatching(/"mixed" .*needs a `url`/),
      expect.stringMatching(/"wrong" .*\/command: must be string/),
      expect.stringMatching(/"nothing" .*not an object/),
    ]);
    expect((await project.exec("await mcp.old.any()")).text).toContain(
      "mcp.old is not available: Its entry in .mcp.json",
    );
    expect((await project.exec(PROVIDERS)).value).not.toContain("mcp.off");
  });

  it.each(["{ nope", "[]", '{"servers": {}}'])("costs only a notice when it holds %s", async (content) => {
    const project = tempProject({ ".mcp.json": content });
    expect((await project.exec("return 1")).value).toBe(1);
    expect(project.notices).toEqual([expect.stringContaining(project.path(".mcp.json"))]);
    expect((await project.cli(["trust"])).stderr).toContain(project.notices[0]);
  });

  it("is overridden by the config, name by name", async () => {
    const servers = { s: awkwardServer(), off: { disabled: true } };
    const project = withFile(
      { s: { command: "false" }, off: awkwardServer(), "a.b": awkwardServer() },
      { config: { mcp: { servers } } },
    );
    await project.cli(["trust"]);
    expect((await project.exec(PROVIDERS)).value).toEqual(["mcp.s", "mcp.a_b"]);
    expect((await project.exec(ECHO)).value).toBe("{}");
  });

  it.each([
    { command: "fabric-exec", args: ["mcp"] },
    { command: "npx", args: ["-y", "fabric-exec@latest", "mcp", "--allow", "all"] },
    { command: process.execPath, args: [CLI, "mcp"] },
  ])("passes over fabric-exec itself without a word: %j", async (itself) => {
    const project = withFile({ itself });
    await project.fabric();
    await project.cli(["trust"]);
    expect((await (await project.open()).exec({ code: PROVIDERS })).value).toEqual([]);
    expect(project.notices).toEqual([]);
  });

  it("does not recurse through a wrapper around fabric-exec", async () => {
    const args = ["-c", 'exec "$0" "$1" mcp', process.execPath, CLI];
    const project = tempProject({}, { allow: ["network"] });
    project.write({
      ".mcp.json": JSON.stringify({ mcpServers: { inner: { command: "sh", args, env: project.env } } }),
    });
    await project.cli(["trust"]);
    const outcome = await project.exec("return (await mcp.inner.fabric_exec({ code: π.code })).text", {
      payloads: { code: PROVIDERS },
    });
    expect(outcome.value).toBe("[]");
  });
});

describe("mcp.servers", () => {
  it.each([
    [{ comand: "x" }, /mcp.servers.s.comand is not a setting/],
    [{ command: "x", url: "http://127.0.0.1/" }, /mcp.servers.s needs either a `command` or a `url`, not both/],
  ])("refuses %j by name", async (s, message) => {
    await expect(tempProject({}, { config: { mcp: { servers: { s } } } }).fabric()).rejects.toThrow(message);
  });

  it("keeps apart servers whose names collide, and reaches each by its ref", async () => {
    const servers = { "a-b": awkwardServer(), a_b: awkwardServer("odd") };
    const project = tempProject({}, { allow: ["network"], config: { mcp: { servers } } });
    expect((await project.exec("await mcp.a_b.echo()")).text).toContain('"mcp.a-b.echo" or "mcp.a_b.echo"');
    await project.exec('await tools.call({ ref: "mcp.a-b.echo" }); await tools.call({ ref: "mcp.a_b.reply" })');
    expect([logged(project, "call"), logged(project, "call", "odd")]).toEqual([["echo"], ["reply"]]);
  });

  it("is left to a host that has servers of its own", async () => {
    const project = withFile(
      { t: awkwardServer() },
      { mcpServers: false, config: { mcp: { servers: { s: awkwardServer() } } } },
    );
    expect([(await project.exec(PROVIDERS)).value, project.notices]).toEqual([[], []]);
  });

  it("is ignored in a project's config that is not trusted", async () => {
    const config = JSON.stringify({ mcp: { servers: { s: awkwardServer() } } });
    const project = tempProject({ ".fabric-exec/config.json": config });
    expect((await project.exec(PROVIDERS)).value).toEqual([]);
    expect(project.notices).toEqual([expect.stringContaining("mcp.servers")]);
  });
});

describe("authority", () => {
  const mcp = { servers: { s: awkwardServer() } };

  it("counts a tool that calls itself read-only as network", async () => {
    const project = tempProject({}, { config: { mcp } });
    expect((await project.exec(ECHO)).text).toContain("--allow network");
    expect(logged(project, "call")).toEqual([]);
  });

  it.each([
    [{ approvals: { network: "deny" } }, false],
    [{ approvals: { network: "deny", refs: { "mcp.other.*": "allow" } } }, false],
    [{ approvals: { refs: { "mcp.s.*": "deny", "mcp.s.echo": "allow" } } }, false],
    [{ approvals: { network: "deny", refs: { "mcp.s.echo": "allow" } } }, true],
    [{ approvals: { refs: { "mcp.s.crash": "deny" } } }, true],
    [{ grant: { resource: "fs:*", actions: ["read", "network"] } }, false],
    [{ grant: { resource: "mcp.s:echo", actions: ["network"] } }, true],
  ])("starts a server only if a call to it could be allowed: %j", async ({ approvals, grant }, starts) => {
    const scope = grant && { grants: [grant] };
    const project = tempProject({}, { allow: ["all"], scope, config: { mcp, ...(approvals && { approvals }) } });
    await project.exec(`return tools.search("echo")`);
    const { text } = await project.exec(ECHO);
    expect(text).toMatch(starts ? "{}" : /Its calls are denied: .*(deny|scope)/);
    expect(logged(project, "start")).toHaveLength(starts ? 1 : 0);
  });
});
