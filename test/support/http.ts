import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, vi } from "vitest";

/** Keeps this machine's proxies out of a file's tests. */
export function withoutProxies() {
  beforeAll(() => {
    for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  });
  afterAll(() => void vi.unstubAllEnvs());
}

const ROUTES = {
  echo: (response, _, seen) => response.setHeader("content-type", "application/json").end(JSON.stringify(seen)),
  redirect: (response, query) => response.writeHead(+query.get("status"), { location: query.get("to") }).end("moved"),
  loop: (response) => response.writeHead(302, { location: "/loop" }).end(),
  status: (response, query) => response.writeHead(+query.get("status")).end("text"),
  bytes: (response, query) =>
    response.setHeader("content-type", query.get("type") ?? "").end(Buffer.from(query.get("hex"), "hex")),
  cookies: (response) => response.setHeader("set-cookie", ["a=1; Expires=Thu, 01 Jan 2099", "b=2"]).end(),
  reset: (response) => response.destroy(),
  hang: () => {},
};

/** A server on loopback for a whole file of tests. `seen` lists the requests that it got. */
export function testServer(routes = {}) {
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const bytes = await buffer(request).catch(() => Buffer.alloc(0));
    const seen = { method, url, headers, body: bytes.toString("latin1") };
    site.seen.push(seen);
    const { pathname, searchParams } = new URL(url, site.url);
    ({ ...ROUTES, ...routes })[pathname.slice(1)](response, searchParams, seen);
  });
  // Only the client may end an idle connection.
  server.keepAliveTimeout = 600_000;
  const site = { server, url: "", seen: [] };
  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    site.url = `http://127.0.0.1:${server.address().port}`;
  });
  afterAll(() => void server.close().closeAllConnections());
  return site;
}
