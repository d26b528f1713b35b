import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { createMcpHandler, McpServer, ResourceTemplate } from "@modelcontextprotocol/server";
import { describe, expect, it, onTestFinished } from "vitest";
import { answer } from "../../fixtures/mcp/plain-server.mjs";
import { fixtureServer, PNG, serveHttp } from "../../support/mcp.js";
import { ROOT, start, tempProject } from "../../support/project.js";

const ID = "7203948571029384757";

async function overHttp(type, frame) {
  const { url } = await serveHttp(async (request) => {
    if (request.method !== "POST") return new Response(null, { status: 405 });
    const json = answer(await request.text());
    return json
      ? new Response(frame(json), { headers: { "content-type": type } })
      : new Response(null, { status: 202 });
  });
  return { url };
}

const projectFor = (m, config = {}) =>
  tempProject({}, { allow: ["network"], config: { ...config, mcp: { servers: { m } } } });

describe.each([
  ["stdio", () => fixtureServer("plain-server.mjs", "stdio")],
  ["JSON", () => overHttp("application/json", (json) => json)],
  ["events", () => overHttp("text/event-stream", (json) => `: hi\r\ndata: {\r\ndata:${json.slice(1)}\r\n\r\n`)],
])('a server that sends "error": null, over %s', (_, open) => {
  it("gets and gives integers past 2^53 with their digits", async () => {
    const project = projectFor(await open());
    const { value, text } = await project.exec(`
      const { structuredContent: data } = await mcp.m.echo({});
      const sent = await mcp.m.echo({ id: data.id, name: data.id, more: [-${ID}n, "${ID}", 5n, 1e18] });
      return [data, sent.text];`);
    expect(value, text).toEqual([
      { id: ID, rest: [`-${ID}`, 9007199254740991, 0.12345678901234566, `\\": ${ID}`] },
      `{"id":${ID},"name":"${ID}","more":[-${ID},${ID},5,1000000000000000000]}`,
    ]);
    expect((await project.exec(`await mcp.m.echo({ id: ${ID} })`)).text).toContain("/id: is past 2^53");
    expect((await project.exec(`await mcp.m.echo({ id: ${ID}000n })`)).text).toContain("/id: must be <=");
  });

  it("has all pages of its resources and prompts listed, beside a tool of the same name", async () => {
    const project = projectFor(await open());
    const { value, text } = await project.exec(`return [
      (await mcp.m.list_resources()).map((one) => one.uri), await mcp.m.list_resource_templates(),
      (await mcp.m.mcp_list_prompts()).map((one) => one.name), (await mcp.m.list_prompts()).text]`);
    expect(value, text).toEqual([["a://1", "a://2"], [], ["first", "second"], "{}"]);
    expect((await project.exec('await mcp.m.read_resource("a://1")')).error).toMatchObject({
      code: "mcp_error",
      message: expect.stringMatching(/^mcp.m.read_resource failed: .*No such method/),
    });
  });
});

it("keeps the digits of a Python program's integers", async () => {
  const project = projectFor(fixtureServer("plain-server.mjs", "stdio"), { executor: { kernel: "python" } });
  const code = `got = (await mcp.m.echo())["structuredContent"]["id"]
return (await mcp.m.echo(id=${ID}, more=[got, int(got) + 1]))["text"]`;
  const { value, text } = await project.exec(code);
  expect(value, text).toBe(`{"id":${ID},"more":[${ID},7203948571029384758]}`);
});

it.each(["reject", undefined])(
  "reads resources and prompts from a server without tools (legacy: %s)",
  async (legacy) => {
    const open = () => {
      const server = new McpServer({ name: "docs", version: "1" });
      server.registerResource("logo", "a://logo", {}, ({ href: uri }) => ({
        contents: [{ uri, mimeType: "image/png", blob: PNG }],
      }));
      server.registerResource("page", new ResourceTemplate("page://{id}", { list: undefined }), {}, (url, { id }) => ({
        contents: [{ uri: url.href, text: `page ${id}` }],
      }));
      server.registerPrompt("greet", {}, () => ({
        messages: [{ role: "user", content: { type: "text", text: "Hi" } }],
      }));
      return server;
    };
    const { url } = await serveHttp(createMcpHandler(open, { legacy }).fetch);
    const { value, text, images } = await projectFor({ url }).exec(`
    const [{ uri }] = await mcp.m.list_resources();
    const [{ uriTemplate }] = await mcp.m.list_resource_templates();
    const [{ name }] = await mcp.m.list_prompts();
    const { text, messages } = await mcp.m.get_prompt(name);
    const page = await mcp.m.read_resource(uriTemplate.replace("{id}", "7"));
    return [(await mcp.m.read_resource({ uri })).text, page.text, text, messages[0].role];`);
    expect(value, text).toEqual(["[image/png]", "page 7", "Hi", "user"]);
    expect(images).toHaveLength(1);
  },
);

const ECHOED = { code: 0, stdout: '{"id":1}\n' };

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

/** Makes a call in a process that never closes its Fabric. */
function echoInHost({ cwd, env }, url, more) {
  const options = { allow: ["network"], config: { mcp: { servers: { m: { url } } } } };
  const script = `const { createFabric } = await import(${JSON.stringify(join(ROOT, "dist/index.js"))});
    console.log((await (await createFabric(${JSON.stringify(options)})).call("mcp.m.echo", { id: 1 })).text);`;
  return start(process.execPath, ["--input-type=module", "-e", script], { cwd, env: { ...env, ...more } }).done;
}

it("goes through the environment's proxy unless NO_PROXY names the server, and still lets the process end", async () => {
  const { url } = await overHttp("application/json", (json) => json);
  const seen = [];
  const proxy = createServer(async (request, response) => {
    seen.push(`${request.url} ${request.headers.authorization}`);
    // The stream for announcements stays open.
    if (request.method === "GET") return response.writeHead(200, { "content-type": "text/event-stream" }).write(":\n");
    const reply = await fetch(url, { method: "POST", body: await text(request) });
    response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
  });
  const HTTP_PROXY = `http://127.0.0.1:${await listen(proxy)}`;
  const run = (env) => echoInHost(tempProject(), url.replace("//", "//me:p%40ss@"), { HTTP_PROXY, ...env });
  expect(await run({ NO_PROXY: "127.0.0.1" })).toMatchObject(ECHOED);
  expect(seen).toEqual([]);
  expect(await run({})).toMatchObject(ECHOED);
  expect(new Set(seen)).toEqual(new Set([`${url} Basic ${btoa("me:p@ss")}`]));
});

it("reaches an https server through a tunnel, and still lets the process end", async () => {
  const project = tempProject();
  const request =
    "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", request.split(" "), { cwd: project.cwd, stdio: "ignore" });
  const server = createTlsServer(
    { key: project.read("key"), cert: project.read("cert") },
    async (request, response) => {
      if (request.method === "GET")
        return response.writeHead(200, { "content-type": "text/event-stream" }).write(":\n");
      const json = answer(await text(request));
      response.writeHead(json ? 200 : 202, { "content-type": "application/json" }).end(json);
    },
  );
  const port = await listen(server);
  const tunnels = new Set();
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.add(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(port, "127.0.0.1"), socket, () => {});
  });
  const env = { HTTPS_PROXY: `http://127.0.0.1:${await listen(proxy)}`, NODE_EXTRA_CA_CERTS: project.path("cert") };
  expect(await echoInHost(project, `https://127.0.0.1:${port}/mcp`, env)).toMatchObject(ECHOED);
  expect([...tunnels]).toEqual([`127.0.0.1:${port}`]);
});
