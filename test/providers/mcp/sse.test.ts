import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { PATIENTLY } from "../../support/mcp.js";
import { ROOT, start, tempProject } from "../../support/project.js";

const HEADERS = { Authorization: "Bearer s3cret-t0ken-value" };
const HELLO = "return (await mcp.old.hello()).text";

/** The 1.x SDK's server for the HTTP+SSE transport, which answers any other request with `status`. */
async function sseServer(status = 404) {
  const [sessions, seen, posts] = [new Map(), [], []];
  const http = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const route = `${request.method} ${pathname}`;
    if (request.method === "POST") posts.push(pathname);
    const session = route === "POST /messages" && sessions.get(searchParams.get("sessionId"));
    if (!session && route !== "GET /sse") return response.writeHead(status).end(`Cannot ${route}`);
    if (request.headers.authorization !== HEADERS.Authorization) return response.writeHead(401).end();
    if (session) return session.handlePostMessage(request, response);
    const server = new McpServer({ name: "old", version: "1" });
    const add = (name, act) =>
      server.registerTool(name, {}, async ({ signal }) => {
        seen.push(name);
        return { content: [{ type: "text", text: (await act?.(signal)) ?? name }] };
      });
    add("hello");
    add("grow", () => void add("grown"));
    add("never", (signal) => new Promise(() => signal.addEventListener("abort", () => seen.push("cancelled"))));
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    response.once("close", () => sessions.delete(transport.sessionId));
    await server.connect(transport);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => http.close().closeAllConnections());
  return { url: `http://127.0.0.1:${http.address().port}/sse`, http, sessions, seen, posts };
}

function projectFor(settings) {
  const servers = { old: { headers: HEADERS, ...settings } };
  return tempProject({}, { allow: ["network"], config: { mcp: { servers } } });
}

describe("a server with only the HTTP+SSE transport", () => {
  it("is reached from .mcp.json by its type, with no other attempt", async () => {
    const { url, posts } = await sseServer();
    const mcpServers = { old: { type: "sse", url, headers: HEADERS } };
    const project = tempProject({ ".mcp.json": JSON.stringify({ mcpServers }) });
    await project.cli(["trust"]);
    expect(await project.cli(["run", "-q", "--allow", "network", "-e", HELLO])).toEqual({
      code: 0,
      stdout: "hello\n",
      stderr: "",
    });
    expect(posts).not.toContain("/sse");
  });

  it.each([400, 404, 405])("is found without a type when it answers a POST with %i", async (status) => {
    const { url } = await sseServer(status);
    expect((await projectFor({ url }).exec(HELLO)).value).toBe("hello");
  });

  it("takes many calls at once, announces new tools, is told of a cancellation, and is disconnected on close", async () => {
    const { url, seen, sessions } = await sseServer();
    const project = projectFor({ type: "sse", url });
    const many = "return (await Promise.all(Array.from({ length: 20 }, () => mcp.old.hello()))).map((r) => r.text)";
    expect((await project.exec(many)).value).toEqual(Array(20).fill("hello"));
    await project.exec("await mcp.old.grow()");
    expect((await project.exec("return (await mcp.old.grown()).text")).value).toBe("grown");
    const controller = new AbortController();
    void project.exec("await mcp.old.never()", {}, { signal: controller.signal });
    await expect.poll(() => seen, PATIENTLY).toContain("never");
    controller.abort();
    await expect.poll(() => seen, PATIENTLY).toContain("cancelled");
    await (await project.fabric()).close();
    await expect.poll(() => sessions.size, PATIENTLY).toBe(0);
  });

  it("fails a call whose stream drops, does not send it again, and reconnects", async () => {
    const { url, seen, http } = await sseServer();
    const project = projectFor({ type: "sse", url });
    const running = project.exec("await mcp.old.never()");
    await expect.poll(() => seen, PATIENTLY).toContain("never");
    http.closeAllConnections();
    expect((await running).error.code).toBe("indeterminate");
    expect((await project.exec(HELLO)).value).toBe("hello");
    expect(seen.filter((name) => name === "never")).toHaveLength(1);
  });

  it("gets a new session when it has forgotten the old one", async () => {
    const { url, sessions, seen } = await sseServer();
    const project = projectFor({ type: "sse", url });
    await project.exec(HELLO);
    sessions.clear();
    expect([(await project.exec(HELLO)).value, seen]).toEqual(["hello", ["hello", "hello"]]);
  });

  it("reports the error of each attempt", async () => {
    const { url } = await sseServer();
    expect((await projectFor({ url, headers: {} }).exec(HELLO)).text).toMatch(
      /HTTP 404: Cannot POST \/sse\.\s+Tried another way: \S+ HTTP 401 \(the user can sign in/,
    );
  });

  it("does not keep an idle host alive", async () => {
    const { url } = await sseServer();
    const { cwd, env } = tempProject();
    const script = `
      const { createFabric } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
      const servers = { old: ${JSON.stringify({ url, headers: HEADERS })} };
      const fabric = await createFabric({ allow: ["network"], config: { mcp: { servers } } });
      console.log((await fabric.call("mcp.old.hello")).text);`;
    const host = start(process.execPath, ["--input-type=module", "-e", script], { cwd, env });
    expect(await host.done).toEqual({ code: 0, stdout: "hello\n", stderr: "" });
  });
});
