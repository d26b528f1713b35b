import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { awkwardServer, PATIENTLY } from "../../support/mcp.js";
import { CLI, tempProject, writeFiles } from "../../support/project.js";

const [OLD, HANDSHAKE, MODERN] = [
  "the 1.x client",
  "the 2.x client with the handshake",
  "the 2.x client on 2026-07-28",
];
const WHERE = 'return pi.read("name")';
const NAMES = { "../name": "home", "a/name": "a", "b c/name": "b c", "flag/name": "flag", "env/name": "env" };

/** The server starts in the user's home. `roots` gives folders of the project, or URIs. */
async function connect(kind, { roots, flags = () => [], env = () => ({}), cwd, elicit } = {}) {
  const project = tempProject(NAMES);
  const info = { name: "test", version: "1" };
  const capabilities = { ...(roots && { roots: { listChanged: true } }), ...(elicit && { elicitation: {} }) };
  const versionNegotiation = { mode: kind === MODERN ? { pin: "2026-07-28" } : "legacy" };
  const client =
    kind === OLD ? new OldClient(info, { capabilities }) : new Client(info, { capabilities, versionNegotiation });
  const uriOf = (root) => (root.includes(":") ? root : pathToFileURL(project.path(root)).href);
  if (roots)
    client.setRequestHandler(kind === OLD ? ListRootsRequestSchema : "roots/list", () => ({
      roots: roots().map((root) => ({ uri: uriOf(root) })),
    }));
  if (elicit) client.setRequestHandler("elicitation/create", elicit);
  const server = {
    command: process.execPath,
    args: [CLI, "mcp", ...flags(project)],
    cwd: cwd ?? project.root,
    env: { ...project.env, ...env(project) },
    stderr: "ignore",
  };
  await client.connect(kind === OLD ? new OldTransport(server) : new StdioClientTransport(server));
  onTestFinished(() => client.close());
  const text = async (code, more) => {
    const { content } = await client.callTool({ name: "fabric_exec", arguments: { code, ...more } });
    return content.map((part) => part.text).join("\n");
  };
  return { project, client, text };
}

describe.each([OLD, HANDSHAKE, MODERN])("the workspace with %s", (kind) => {
  const roots = () => ["missing", "b c", "a"];
  const env = (project) => ({ CLAUDE_PROJECT_DIR: project.path("env") });

  it.each([
    ["flag", { roots, env, flags: (project) => ["--cwd", project.path("flag")] }],
    ["env", { roots, env }],
    ["b c", { roots }],
    ["b c", { roots, cwd: "/" }],
    ["home", { roots: () => [] }],
    ["home", {}],
  ])("is %s", async (name, options) => {
    expect(await (await connect(kind, options)).text(WHERE)).toBe(name);
  });

  it("follows a change of roots, and a background run finishes where it began", async () => {
    let current = "a";
    const { project, client, text } = await connect(kind, { roots: () => [current] });
    await client.listTools();
    expect(await text('await pi.write("~/.profile", "")')).toContain("outside the workspace");
    const waiting = 'while (!(await pi.exists("go"))) await new Promise((r) => setTimeout(r, 50));';
    await text(`${waiting} return "late in " + (await pi.read("name"))`, { background: true });
    current = "b c";
    if (kind !== MODERN) await client.sendRootsListChanged();
    expect(await text(WHERE)).toBe("b c");
    project.write({ "a/go": "" });
    await expect.poll(() => text(WHERE), PATIENTLY).toContain("late in a");
  });

  it("keeps the mail of a folder that the client leaves", async () => {
    let current = "a";
    const { project, client, text } = await connect(kind, { roots: () => [current] });
    await text(WHERE);
    const sender = await project.open({ cwd: project.path("a"), allow: ["agent"] });
    const [{ id }] = await sender.call("agents.peers");
    await sender.call("agents.steer", { id, message: "before you go" });
    current = "b c";
    if (kind !== MODERN) await client.sendRootsListChanged();
    expect(await text(WHERE)).toContain("before you go");
  });

  it("is not guessed when the roots fail", async () => {
    const { project, text } = await connect(kind, {
      roots() {
        throw new Error("no window");
      },
    });
    expect(await text('await pi.write("x", "")').catch(({ message }) => message)).toContain("no window");
    expect(project.read("../x")).toBeUndefined();
  });
});

it("refuses calls in the root folder", async () => {
  expect(await (await connect(HANDSHAKE, { cwd: "/" })).text("return 1")).toContain("--cwd");
});

it("leaves room for the request for roots among a call's round trips", async () => {
  const { text } = await connect(MODERN, { roots: () => ["a"], elicit: () => ({ action: "accept", content: {} }) });
  expect(await text('for (let i = 0; i < 10; i++) await pi.bash("true")')).toContain("resume the run");
});

it("follows a changed config, and announces the tool's new description", async () => {
  const { project, client, text } = await connect(HANDSHAKE, { roots: () => ["a"] });
  let announcements = 0;
  client.setNotificationHandler("notifications/tools/list_changed", () => void announcements++);
  await client.listTools();
  const config = { approvals: { read: "deny" }, mcp: { servers: { added: awkwardServer() } } };
  writeFiles(project.home, { "config.json": JSON.stringify(config) });
  expect(await text(WHERE)).toContain('approvals.read is "deny"');
  await expect.poll(() => announcements, PATIENTLY).toBe(1);
  expect((await client.listTools()).tools[0].description).toContain("mcp.added");
});
