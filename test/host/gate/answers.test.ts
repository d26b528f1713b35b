import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { awkwardServer, serveHttp } from "../../support/mcp.js";
import { CLI, start, tempProject, writeFiles } from "../../support/project.js";

/** A project whose approver gives these answers in turn, and then denies. */
function answering(answers, approvals = {}, options = {}) {
  const asked = [];
  const approve = (request) => answers[asked.push(request) - 1] ?? "deny";
  return { asked, project: tempProject({}, { approve, config: { approvals }, ...options }) };
}

/** How a command ran: "bare", "confined" or not at all, with the answer if there was a question. */
async function ran(fabric, command, more = {}) {
  const code = `await pi.bash(${JSON.stringify({ command, settle: true, ...more })})`;
  const [{ outcome, confined, approval }] = (await (await fabric).exec({ code })).calls;
  return [outcome === "denied" ? outcome : confined ? "confined" : "bare", approval].filter(Boolean).join(" ");
}

const choiceOf = ({ choices }, answer) => choices.find((choice) => choice.answer === answer)?.covers;

describe("a question", () => {
  it("offers a prefix for a known kind of command, and else the exact command or nothing", async () => {
    const { asked, project } = answering([]);
    for (const [command, rule] of [
      ["git status --short", "pi.bash(git status*)"],
      ["npm test -- a | tail -5", "pi.bash(npm test*) and pi.bash(tail -5)"],
      ["cat README.md", "pi.bash(cat README.md)"],
      ["npm run build", "pi.bash(npm run build *)"],
      ["git push origin main", "pi.bash(git push origin main)"],
      ["rm  -r 'a b'", "pi.bash(rm -r 'a b')"],
      ["sudo ls", "pi.bash(sudo ls)"],
      ["python3 a.py", "pi.bash(python3 a.py)"],
      ["python3 - <<END\n1\nEND", undefined],
      ["rm '*'", undefined],
      ["rm $A", undefined],
      ["eval ls", undefined],
      ["ls > ../out", undefined],
    ]) {
      await ran(project.fabric(), command);
      const request = asked.at(-1);
      expect([command, choiceOf(request, "session-rule"), choiceOf(request, "project-rule")]).toEqual([
        command,
        rule,
        rule,
      ]);
      expect(request.choices.at(-1)).toEqual({ answer: "session", name: "every", covers: "every pi.bash" });
    }
  });

  it("takes a rule for the session, and no answer that it did not offer", async () => {
    const { project } = answering(["session-rule", "project-rule"]);
    expect(await ran(project.fabric(), "echo a")).toBe("bare session-rule");
    expect(await ran(project.fabric(), "echo b")).toBe("bare");
    expect(await ran(project.fabric(), "eval ls")).toBe("denied deny");
    expect(await ran(project.open(), "echo b")).toBe("denied deny");
  });

  it("comes in spite of a `session` answer if a denial may apply", async () => {
    const { asked, project } = answering(["session"], { refs: { "pi.bash(rm *)": "deny" } });
    await ran(project.fabric(), "true");
    expect([await ran(project.fabric(), "false"), await ran(project.fabric(), "$A")]).toEqual(["bare", "denied deny"]);
    expect(asked.map(({ mayBeDeniedBy }) => mayBeDeniedBy)).toEqual([undefined, 'approvals.refs["pi.bash(rm *)"]']);
  });

  it("offers a whole MCP server", async () => {
    const config = { mcp: { servers: { one: awkwardServer(), two: awkwardServer() } } };
    const { asked, project } = answering(["project-rule"], {}, { config });
    const call = async (fabric, ref) => (await fabric).call(ref, { text: "a" }).catch((error) => error.code);
    await call(project.fabric(), "mcp.one.echo");
    expect(asked[0].choices.map(({ covers }) => covers)).toEqual(["every mcp.one.echo", "mcp.one.*", "mcp.one.*"]);
    const later = project.open();
    expect(await call(later, "mcp.one.echo")).not.toBe("denied");
    expect([await call(later, "mcp.two.echo"), asked.length]).toEqual(["denied", 2]);
  });

  it("about a request is answered for its origin only, also after a redirect", async () => {
    const other = await serveHttp(() => new Response("other"));
    const first = await serveHttp(({ url }) =>
      url.endsWith("away") ? Response.redirect(other.url) : new Response(""),
    );
    const { asked, project } = answering(["session"]);
    const get = async (url) => (await project.exec(`await fetch("${url}")`)).error?.code;
    expect([await get(first.url), await get(first.url), await get(`${first.url}/away`)]).toEqual([
      undefined,
      undefined,
      "denied",
    ]);
    expect(asked.map((request) => choiceOf(request, "session"))).toEqual(
      [first, other].map(({ url }) => `http.request(${new URL(url).origin})`),
    );
  });
});

describe("saved rules", () => {
  it("reach a running Fabric, are private, and can be listed and removed", async () => {
    const { project } = answering(["project-rule"]);
    const other = await project.open({ approve: undefined });
    expect(await ran(other, "echo a")).toBe("denied");
    await ran(project.fabric(), "echo a");
    expect(await ran(other, "echo b")).toBe("bare");
    expect(statSync(join(project.home, "approvals.json")).mode & 0o777).toBe(0o600);
    expect((await project.cli(["approvals"])).stdout).toMatch(/pi\.bash\(echo \*\) +allow /);
    expect((await project.cli(["approvals", "remove", "pi.bash(ls *)"])).code).toBe(2);
    expect((await project.cli(["approvals", "remove", "pi.bash(echo *)"])).stdout).toBe("Removed 1 rule.\n");
    expect([await ran(other, "echo b"), await ran(project.fabric(), "echo b")]).toEqual(["denied", "denied deny"]);
  });

  it("lift no denial and no narrower `ask`, and a program cannot write them", async () => {
    const { project } = answering(["project-rule"]);
    await ran(project.fabric(), "echo a");
    for (const approvals of [{ execute: "deny" }, { refs: { "pi.bash(echo a*)": "ask" } }])
      expect(await ran(project.open({ approve: undefined, config: { approvals } }), "echo a")).toBe("denied");
    expect((await project.exec('await pi.write("../home/approvals.json", "")')).error.code).toBe("denied");
  });

  it("are all kept when several Fabrics save at once", async () => {
    const project = tempProject({}, { approve: () => "project-rule" });
    await Promise.all([1, 2, 3].map((n) => ran(project.open(), `true ${n}`)));
    expect(JSON.parse((await project.cli(["approvals", "--json"])).stdout)).toHaveLength(3);
  });

  it("hold in a repository's subfolders and worktrees, and not in a folder that only claims to be one", async () => {
    const { project } = answering(["project-rule"]);
    const git = (line) => execFileSync("git", line.split(" "), { cwd: project.cwd, env: project.env, stdio: "ignore" });
    for (const line of [
      "init",
      "-c user.name=a -c user.email=a@a.test commit --allow-empty -m a",
      "worktree add ../linked",
    ])
      git(line);
    mkdirSync(project.path("sub"));
    writeFiles(project.root, { "copy/.git": readFileSync(join(project.root, "linked/.git")) });
    await ran(project.fabric(), "true");
    const inFolder = (folder) => ran(project.open({ cwd: join(project.root, folder), approve: undefined }), "true");
    expect(await Promise.all(["workspace/sub", "linked", "copy"].map(inFolder))).toEqual(["bare", "bare", "denied"]);
  });

  it("of a later version are left as they are", async () => {
    const { project } = answering(["project-rule"]);
    writeFiles(project.home, { "approvals.json": '{"version":2}' });
    expect([await ran(project.fabric(), "true"), await ran(project.fabric(), "true")]).toEqual([
      "bare project-rule",
      "bare",
    ]);
    expect(project.notices).toEqual([
      expect.stringContaining("No saved rule"),
      expect.stringContaining("was not saved"),
    ]);
    expect(readFileSync(join(project.home, "approvals.json"), "utf8")).toBe('{"version":2}');
  });
});

describe.runIf(process.platform === "linux")("the sandbox mode", () => {
  const SANDBOX = { execute: "sandbox" };
  const UNCONFINED = { unconfined: true };

  it.each([
    [SANDBOX, [], "confined", "denied"],
    [{}, ["sandbox"], "confined", "denied"],
    [{ execute: "deny" }, ["sandbox"], "denied", "denied"],
    [SANDBOX, ["execute"], "confined", "bare"],
    [{ refs: { "pi.bash(true)": "sandbox" } }, [], "confined", "denied"],
    [{ ...SANDBOX, refs: { "pi.bash(true)": "allow" } }, [], "confined", "bare"],
    [{ refs: { "pi.bash(true)": "ask" } }, ["sandbox"], "denied", "denied"],
    [{ ...SANDBOX, read: "ask" }, [], "denied", "denied"],
  ])("with %j and --allow %j, a command is %s, and an unconfined one %s", async (approvals, allow, ...expected) => {
    const fabric = tempProject({}, { config: { approvals }, allow }).fabric();
    expect([await ran(fabric, "true"), await ran(fabric, "true", UNCONFINED)]).toEqual(expected);
  });

  it.each([
    ["allow", "sandbox", [], "confined"],
    ["ask", "sandbox", [], "denied"],
    ["sandbox", "ask", ["execute"], "confined"],
  ])("over the user's %s, an untrusted project's %s with --allow %j gives %s", async (user, own, allow, expected) => {
    const config = (execute) => JSON.stringify({ approvals: { execute } });
    const project = tempProject({ ".fabric-exec/config.json": config(own) }, { allow });
    writeFiles(project.home, { "config.json": config(user) });
    expect(await ran(project.fabric(), "true")).toBe(expected);
  });

  it("can be chosen at a question, for that very command and for good", async () => {
    const { asked, project } = answering(["project-sandbox"]);
    expect(await ran(project.fabric(), "touch a ../b")).toBe("confined project-sandbox");
    expect([project.read("a"), project.read("../b")]).toEqual(["", undefined]);
    expect([await ran(project.open(), "true"), await ran(project.open(), "true", UNCONFINED)]).toEqual([
      "confined",
      "denied deny",
    ]);
    expect(choiceOf(asked[1], "project-sandbox")).toBeUndefined();
  });

  it("keeps a rule from a confined command's question inside the sandbox", async () => {
    const { project } = answering(["session-rule"], { ...SANDBOX, refs: { "pi.bash(rm *)": "ask" } });
    expect(await ran(project.fabric(), "rm -f a")).toBe("confined session-rule");
    expect(await ran(project.fabric(), "rm -f a")).toBe("confined");
    expect(await ran(project.fabric(), "rm -f a", UNCONFINED)).toBe("denied deny");
  });

  it("gives a command no more than the file actions and the scope have", async () => {
    const { asked, project } = answering([], { ...SANDBOX, write: "ask", outside: "allow" });
    expect([await ran(project.fabric(), "touch a"), project.read("a")]).toEqual(["confined", undefined]);
    await ran(project.fabric(), "true", { cwd: ".." });
    const grants = [
      { resource: "pi:bash", actions: ["execute"] },
      { resource: "fs:src/**", actions: ["read"] },
    ];
    await ran(project.open({ scope: { grants } }), "true");
    expect(asked.map(({ unconfined }) => unconfined)).toEqual([
      expect.stringContaining("folder is outside"),
      expect.stringContaining("scope"),
    ]);
  });

  it("shows a confined command's result later unasked, and guards an unconfined one's", async () => {
    const { project } = answering(["once"], SANDBOX);
    const later = await project.open({ approve: undefined });
    const shown = async (options) => {
      const { runId } = await project.exec(`return pi.bash({ command: "echo a", ${options} })`);
      return (await later.exec({ code: `return runs.get("${runId}")` })).error?.code;
    };
    expect([await shown(""), await shown("unconfined: true")]).toEqual([undefined, "denied"]);
  });

  it("says why, and runs nothing, where there is no sandbox", async () => {
    const project = tempProject();
    const withoutBubblewrap = ["--dev-bind", "/", "/", "--ro-bind", "/dev/null", "/usr/bin/bwrap", process.execPath];
    const args = [...withoutBubblewrap, CLI, "run", "--allow", "sandbox", "-e", 'await pi.bash(": > a")'];
    const { stdout, stderr } = await start("bwrap", args, { cwd: project.cwd, env: project.env }).done;
    expect(stderr).toContain("Commands are not confined");
    expect(stdout + stderr).toMatch(/was denied: the sandbox is unavailable \(.*bubblewrap/);
    expect(project.files()).toEqual({});
  });
});
