import { randomUUID } from "node:crypto";
import { join } from "node:path";
import {
  createMcpHandler,
  fromJsonSchema,
  McpServer,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { describe, expect, it } from "vitest";
import { PATIENTLY, serveHttp } from "../../support/mcp.js";
import { ROOT, start, tempProject } from "../../support/project.js";

const TOKEN = "s3cret-t0ken-value";

function toolServer(seen) {
  const server = new McpServer({ name: "web", version: "1" });
  const add = (name, act = () => {}) =>
    server.registerTool(name, {}, async ({ mcpReq }) => {
      seen.push(name);
      await act(mcpReq);
      return { content: [{ type: "text", text: name }] };
    });
  add("hello");
  add("grow", () => add("grown"));
  add("never", ({ signal }) => new Promise(() => signal.addEventListener("abort", () => seen.push("cancelled"))));
  add("leak", () => Promise.reject(new Error(`upstream refused ${TOKEN}`)));
  return server;
}

async function withSessions({ goneStatus = 404 } = {}) {
  const [sessions, seen, requests] = [new Map(), [], []];
  const web = await serveHttp(async (request) => {
    requests.push(request);
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response("Unknown session", { status: goneStatus });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => void sessions.set(opened, transport),
      onsessionclosed: (closed) => void sessions.delete(closed),
    });
    await toolServer(seen).connect(transport);
    return transport.handleRequest(request);
  });
  return { ...web, sessions, seen, requests };
}

async function withoutHandshake() {
  const seen = [];
  return { ...(await serveHttp(createMcpHandler(() => toolServer(seen), { legacy: "reject" }).fetch)), seen };
}

function projectFor({ url }, headers = { Authorization: `Bearer ${TOKEN}` }) {
  return tempProject({}, { allow: ["network"], config: { mcp: { servers: { web: { url, headers } } } } });
}

describe.each([
  ["sessions", withSessions],
  ["no handshake", withoutHandshake],
])("an HTTP server with %s", (_, open) => {
  it("answers many calls at once, and is told of a cancellation", async () => {
    const web = await open();
    const project = projectFor(web);
    const many = "return (await Promise.all(Array.from({ length: 20 }, () => mcp.web.hello()))).map((r) => r.text)";
    expect((await project.exec(many)).value).toEqual(Array(20).fill("hello"));
    const controller = new AbortController();
    const running = project.exec("await mcp.web.never()", {}, { signal: controller.signal });
    await expect.poll(() => web.seen, PATIENTLY).toContain("never");
    controller.abort();
    expect((await running).status).toBe("cancelled");
    await expect.poll(() => web.seen, PATIENTLY).toContain("cancelled");
  });

  it("fails a call whose connection drops, without sending it again", async () => {
    const web = await open();
    const project = projectFor(web);
    const running = project.exec("await mcp.web.never()");
    await expect.poll(() => web.seen, PATIENTLY).toContain("never");
    web.dropConnections();
    expect((await running).error.code).toBe("indeterminate");
    expect((await project.exec("return (await mcp.web.hello()).text")).value).toBe("hello");
    expect(web.seen.filter((name) => name === "never")).toHaveLength(1);
  });

  it("does not keep an idle host alive", async () => {
    const { url } = await open();
    const { cwd, env } = tempProject();
    const script = `
      const { createFabric } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
      const fabric = await createFabric({ allow: ["network"], config: { mcp: { servers: { web: { url: "${url}" } } } } });
      console.log((await fabric.call("mcp.web.hello")).text);`;
    const host = start(process.execPath, ["--input-type=module", "-e", script], { cwd, env });
    expect(await host.done).toEqual({ code: 0, stdout: "hello\n", stderr: "" });
  });
});

it("sends its headers, follows a change of tools, and ends its session on close", async () => {
  const web = await withSessions();
  const project = projectFor(web);
  await project.exec("await mcp.web.hello()");
  await expect.poll(() => web.requests.map(({ method }) => method), PATIENTLY).toContain("GET");
  await project.exec("await mcp.web.grow()");
  await expect
    .poll(async () => (await project.exec("return (await mcp.web.grown()).text")).value, PATIENTLY)
    .toBe("grown");
  await (await project.fabric()).close();
  expect(web.sessions.size).toBe(0);
  expect(new Set(web.requests.map(({ headers }) => headers.get("authorization")))).toEqual(
    new Set([`Bearer ${TOKEN}`]),
  );
});

it.each([404, 400])("opens a new session when the server answers %i for the old one", async (goneStatus) => {
  const web = await withSessions({ goneStatus });
  const project = projectFor(web);
  await project.exec("await mcp.web.hello()");
  web.sessions.clear();
  const outcome = await project.exec("return (await Promise.all([1, 2, 3].map(() => mcp.web.hello()))).length");
  expect([outcome.value, web.seen.length, web.sessions.size]).toEqual([3, 4, 1]);
});

it("follows a redirect within the server's origin", async () => {
  const { fetch } = createMcpHandler(() => toolServer([]));
  const web = await serveHttp((request) =>
    request.url.endsWith("/") ? fetch(request) : new Response(null, { status: 307, headers: { location: "/mcp/" } }),
  );
  expect((await projectFor(web).exec("return (await mcp.web.hello()).text")).value).toBe("hello");
});

it("sends its headers to no other origin", async () => {
  const other = await withSessions();
  const web = await serveHttp(() => new Response(null, { status: 307, headers: { location: other.url } }));
  expect((await projectFor(web).exec("await mcp.web.hello()")).text).toContain("HTTP 307");
  expect(other.requests).toEqual([]);
});

it("says that a call was not run when the server has gone", async () => {
  const web = await withSessions();
  const project = projectFor(web);
  await project.exec("await mcp.web.hello()");
  web.stop();
  await expect
    .poll(async () => (await project.exec("await mcp.web.hello()")).error.message, PATIENTLY)
    .toMatch(/^mcp.web.hello was not run: .*ECONNREFUSED/);
});

it("drops the stream of a cancelled call, which is all that a server without sessions sees", async () => {
  const seen = [];
  const { fetch } = createMcpHandler(() => toolServer(seen));
  const dropped = [];
  const web = await serveHttp(async (request) => {
    const body = await request.clone().text();
    request.signal.addEventListener("abort", () => dropped.push(body));
    return fetch(request);
  });
  const controller = new AbortController();
  void projectFor(web).exec("await mcp.web.never()", {}, { signal: controller.signal });
  await expect.poll(() => seen, PATIENTLY).toContain("never");
  controller.abort();
  await expect.poll(() => dropped, PATIENTLY).toEqual([expect.stringContaining('"never"')]);
  await expect.poll(() => seen, PATIENTLY).toEqual(["never", "cancelled"]);
});

describe("a server without the handshake", () => {
  /** `rewrite` gets each request's message and the SDK's answer to it, as JSON. */
  function rewritten(rewrite) {
    const { fetch } = createMcpHandler(() => toolServer([]), { legacy: "reject" });
    return serveHttp(async (request) => {
      const { method } = await request.clone().json();
      const answer = await fetch(request);
      if (!rewrite[method]) return answer;
      return Response.json(rewrite[method](await answer.json()), { status: answer.status });
    });
  }

  it.each([-32020, -32602, -32600])("may refuse it with the code %i", async (code) => {
    const web = await rewritten({ initialize: (answer) => ({ ...answer, error: { code, message: "No." } }) });
    expect((await projectFor(web).exec("return (await mcp.web.hello()).text")).value).toBe("hello");
  });

  it("keeps its other tools when one is invalid", async () => {
    const withOdd = ({ result, ...rest }) => ({
      ...rest,
      result: { ...result, tools: [{ name: "odd", inputSchema: 5 }, ...result.tools] },
    });
    const web = await rewritten({ "tools/list": withOdd });
    expect((await projectFor(web).exec("return (await mcp.web.hello()).text")).value).toBe("hello");
  });

  it("has the tools with an invalid x-mcp-header left out, as the official client has", async () => {
    const mirrored = (name, type = "string") => ({ type, "x-mcp-header": name });
    const valid = {
      flat: { a: mirrored("A"), b: mirrored("B-2", "integer"), c: mirrored("C", "boolean") },
      nested: { a: { type: "object", properties: { b: mirrored("B") } } },
      lookalike: { "x-mcp-header": { type: "object", default: mirrored("") } },
    };
    const invalid = {
      empty: { a: mirrored("") },
      spaced: { a: mirrored("A\r\nB") },
      unnamed: { a: mirrored(true) },
      twice: { a: mirrored("Id"), b: mirrored("ID") },
      fraction: { a: mirrored("A", "number") },
      item: { a: { type: "array", items: mirrored("A") } },
      choice: { a: { anyOf: [{ properties: { b: mirrored("B") } }] } },
      defined: { a: { $defs: { b: mirrored("B") } } },
    };
    const tools = Object.entries({ ...valid, ...invalid }).map(([name, properties]) => ({
      name,
      inputSchema: { type: "object", properties },
    }));
    const web = await rewritten({ "tools/list": (answer) => ({ ...answer, result: { ...answer.result, tools } }) });
    const project = projectFor(web);
    const { value } = await project.exec('return (await tools.list({ provider: "mcp.web" })).map(({ name }) => name)');
    expect(value).toEqual(Object.keys(valid));
    expect(project.notices).toEqual(Object.keys(invalid).map((name) => expect.stringContaining(`"${name}"`)));
  });

  it("gets a call again, once, if it now requires an argument as a header", async () => {
    const [region, seen] = [{ type: "string" }, []];
    const { fetch } = createMcpHandler(
      () => {
        const server = new McpServer({ name: "web", version: "1" });
        const inputSchema = fromJsonSchema({ type: "object", properties: { region: { ...region } } });
        server.registerTool("go", { inputSchema }, (args) => seen.push(args.region) && { content: [] });
        return server;
      },
      { legacy: "reject" },
    );
    const project = projectFor(await serveHttp(fetch));
    await project.exec('await mcp.web.go({ region: "north" })');
    region["x-mcp-header"] = "Region";
    const { error } = await project.exec('await mcp.web.go({ region: "south" })');
    expect([error, seen]).toEqual([undefined, ["north", "south"]]);
  });
});

it.each(["application/json", "text/event-stream"])("gives up on an answer in %s that never ends", async (type) => {
  const { fetch } = createMcpHandler(() => toolServer([]));
  const endless = () => new ReadableStream({ pull: (stream) => stream.enqueue(Buffer.alloc(2 ** 20, "x")) });
  const web = await serveHttp(async (request) =>
    (await request.clone().text()).includes('"never"')
      ? new Response(endless(), { headers: { "content-type": type } })
      : fetch(request),
  );
  const project = projectFor(web);
  expect((await project.exec("await mcp.web.never()")).error).toMatchObject({
    code: "indeterminate",
    message: expect.stringContaining("larger than the limit of 64.0MB"),
  });
  expect((await project.exec("return (await mcp.web.hello()).text")).value).toBe("hello");
});

describe("secrets", () => {
  it.each([
    [401, "HTTP 401 (check the credentials in its `headers`): bad token ***."],
    [500, "HTTP 500: bad token ***."],
  ])("stay out of an HTTP %i that quotes them", async (status, reason) => {
    const web = await serveHttp(() => new Response(`bad token ${TOKEN}`, { status }));
    expect((await projectFor(web).exec("await mcp.web.hello()")).text).toContain(reason);
  });

  it("stay out of an error that quotes the address", async () => {
    const rest = "/a-key-in-the-path-0123456789?api_key=in-the-query";
    const { url } = await serveHttp(() => new Response(`Cannot POST ${rest}`, { status: 404 }));
    const { text } = await projectFor({ url: url + rest }).exec("await mcp.web.hello()");
    expect(text).toContain(`${new URL(url).origin}: HTTP 404: Cannot POST /***?api_key=***`);
  });

  it("stay out of a tool's error", async () => {
    const { error } = await projectFor(await withSessions()).exec("await mcp.web.leak()");
    expect(error.message).toBe("mcp.web.leak failed: upstream refused ***");
  });

  it("stay out of the error for a header that cannot be sent", async () => {
    const { text } = await projectFor(await withSessions(), { "X-Key": `${TOKEN}\nmore` }).exec(
      "await mcp.web.hello()",
    );
    expect(text).toContain("mcp.web is not available");
    expect(text).not.toContain(TOKEN);
  });
});
