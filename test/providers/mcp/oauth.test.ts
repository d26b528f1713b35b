import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { call, inProcessProject, reportResults } from "../../support/agents.js";
import { PATIENTLY, serveHttp } from "../../support/mcp.js";
import { protectedServer } from "../../support/oauth.js";
import { CLI, tempProject } from "../../support/project.js";
import { hasSandbox } from "../../support/sandbox.js";

const WHOAMI = "return (await mcp.web.whoami()).text";

function projectFor({ url }, project = tempProject({}, { allow: ["network"] })) {
  mkdirSync(project.home, { recursive: true });
  writeFileSync(join(project.home, "config.json"), JSON.stringify({ mcp: { servers: { web: { url } } } }));
  return project;
}

async function addressIn({ output }) {
  await expect.poll(() => output.stderr, PATIENTLY).toContain("Paste");
  return new URL(/^http\S+$/m.exec(output.stderr)[0]);
}

async function signIn(project) {
  const login = project.startCli(["mcp", "login", "web"]);
  await fetch(await addressIn(login));
  expect(await login.done).toMatchObject({ code: 0, stdout: "Signed in to web.\n" });
}

function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return entries.map((entry) => join(entry.parentPath, entry.name));
}

const credentialsOf = ({ home }) => filesIn(home).find((path) => path.endsWith("credentials.json"));

it("names the login command, checks `state`, and follows a login and a logout while it runs", async () => {
  const project = projectFor(await protectedServer());
  expect((await project.exec(WHOAMI)).text).toContain("sign in with `fabric-exec mcp login web`");
  const login = project.startCli(["mcp", "login", "web", "--cwd", project.cwd]);
  const address = await addressIn(login);
  expect(address.searchParams.get("scope")).toBe("read");
  expect((await fetch(`${address.searchParams.get("redirect_uri")}?code=other&state=other`)).status).toBe(400);
  expect((await fetch(address)).status).toBe(200);
  expect((await login.done).code).toBe(0);
  expect((await project.exec(WHOAMI)).value).toBe("Bearer ***");
  expect((await project.cli(["mcp", "logout", "web"])).stdout).toBe("Signed out of web.\n");
  expect((await project.exec(WHOAMI)).error).toMatchObject({
    code: "mcp_unavailable",
    message: expect.stringContaining("fabric-exec mcp login web"),
  });
});

it("signs in with a registered client from .mcp.json, by a pasted address", async () => {
  const { url } = await protectedServer({ registers: false });
  const { stderr } = await projectFor({ url }).cli(["mcp", "login", "web"]);
  expect(stderr).toContain("set `oauth.clientId`");

  const free = await serveHttp(() => new Response());
  free.stop();
  const callbackPort = Number(new URL(free.url).port);
  const oauth = { clientId: "known", clientSecret: `\${SECRET}`, callbackPort, scopes: ["a", "b"], other: true };
  const project = tempProject({ ".mcp.json": JSON.stringify({ mcpServers: { web: { url, oauth } } }) });
  expect(await project.cli(["mcp", "login", "web"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not trusted"),
  });
  await project.cli(["trust"]);
  const env = { ...project.env, SECRET: "known-secret" };
  const child = spawn(process.execPath, [CLI, "mcp", "login", "web"], { cwd: project.cwd, env });
  onTestFinished(() => child.kill());
  const output = { stderr: "" };
  child.stderr.on("data", (chunk) => (output.stderr += chunk));
  const address = await addressIn({ output });
  expect(Object.fromEntries(address.searchParams)).toMatchObject({
    scope: "a b",
    redirect_uri: `http://localhost:${callbackPort}/callback`,
  });
  child.stdin.write(`${(await fetch(address, { redirect: "manual" })).headers.get("location")}\n`);
  expect(await once(child, "close")).toEqual([0, null]);
  expect((await project.cli(["run", "--allow", "network", "-e", WHOAMI])).stdout).toContain("Bearer ***");
});

it("refreshes once for two processes, outlasts a failed refresh, and asks for a login after a refused one", async () => {
  const web = await protectedServer();
  const project = projectFor(web);
  await signIn(project);
  web.accessTokens.clear();
  web.refused.length = 0;
  web.onRefresh = () =>
    expect
      .poll(() => web.refused, PATIENTLY)
      .toHaveLength(2)
      .then(() => undefined);
  const runs = await Promise.all([1, 2].map(() => project.cli(["run", "--allow", "network", "-e", WHOAMI])));
  expect([runs.map(({ code }) => code), web.refreshes]).toEqual([[0, 0], 1]);

  web.accessTokens.clear();
  web.onRefresh = (form) => new Response(`down, ${form}`, { status: 503 });
  const { text } = await project.exec(WHOAMI);
  expect(text).toContain("could not be refreshed (server_error)");
  expect(text).not.toContain("refresh-");
  web.onRefresh = undefined;
  expect((await project.exec(WHOAMI)).value).toBe("Bearer ***");

  web.accessTokens.clear();
  web.refreshTokens.clear();
  expect((await project.exec(WHOAMI)).text).toContain("`fabric-exec mcp login web`): refused Bearer ***");
});

it("refreshes an expired token before it sends it", async () => {
  const web = await protectedServer({ lifetime: 0.001 });
  const project = projectFor(web);
  await signIn(project);
  Object.assign(web, { lifetime: 3600, refused: [] }).accessTokens.clear();
  expect((await project.exec(WHOAMI)).value).toBe("Bearer ***");
  expect(web).toMatchObject({ refreshes: 1, refused: [] });
});

it("keeps tokens from programs, from the journal and from another URL", async () => {
  const web = await protectedServer();
  const project = projectFor(web);
  await signIn(project);
  const file = credentialsOf(project);
  expect([statSync(file).mode & 0o777, JSON.parse(readFileSync(file, "utf8")).version]).toEqual([0o600, 1]);
  symlinkSync(file, project.path("link"));
  const fabric = await project.open({ allow: ["network", "write", "outside"] });
  const denied = [
    ["pi.read", { path: file }],
    ["pi.read", { path: "link" }],
    ["pi.grep", { pattern: "access-", path: file }],
    ["pi.copy", { from: project.home, to: "copy" }],
    ["pi.move", { from: project.home, to: "moved" }],
  ];
  for (const [ref, args] of denied) await expect(fabric.call(ref, args)).rejects.toThrow("no approval allows");
  const search = await fabric.exec({ code: `return pi.grep("access-", ${JSON.stringify(project.root)})` });
  expect(search.status).toBe("completed");
  expect((await fabric.exec({ code: WHOAMI })).value).toBe("Bearer ***");

  web.refused.length = 0;
  const other = await project.open({ config: { mcp: { servers: { web: { url: `${web.url}/other` } } } } });
  expect((await other.exec({ code: WHOAMI })).text).toContain("HTTP 401");
  expect(web.refused).toEqual([null]);

  await Promise.all([fabric.close(), other.close()]);
  const [token] = web.accessTokens;
  expect(search.text).not.toContain(token);
  expect(filesIn(project.home).filter((path) => readFileSync(path).includes(token))).toEqual([file]);
});

it("keeps tokens from a child's own tools, even with access outside the workspace", async () => {
  const scripts = {};
  const project = projectFor(await protectedServer(), await inProcessProject(scripts, { allow: ["agent", "outside"] }));
  await signIn(project);
  const search = call("grep", { pattern: "access-", path: project.root });
  scripts.look = [call("read", { path: credentialsOf(project) }), search, reportResults];
  const { text } = await project.agents.run({ task: "look" });
  expect(JSON.parse(text)).toEqual(Array(2).fill(expect.stringContaining("no approval allows")));
});

it.runIf(hasSandbox)("keeps tokens from a confined command whose workspace holds the home", async () => {
  const project = projectFor(await protectedServer());
  await signIn(project);
  const fabric = await project.open({ cwd: project.root, allow: ["sandbox"] });
  const { output } = await fabric.call("pi.bash", { command: `cat ${credentialsOf(project)} 2>&1; true` });
  expect(output).toMatch(/No such file|Permission denied/);
});
