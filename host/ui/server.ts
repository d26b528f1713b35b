// Serves the live view to the user's own browser, and to nothing else.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { errorCode, errorMessage, FabricError, toErrorData } from "../../guest-types/errors.js";
import { MiB } from "../../guest-types/limits.js";
import { ASSETS } from "../wiring/fabric.js";
import type { ProjectView } from "../wiring/view/project-view.js";
import type { ApiError } from "./api.js";
import { EventStream } from "./events.js";
import { routeFor, type StartRun } from "./routes.js";

export interface ViewServer {
  /** It holds the token. */
  address: URL;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 2 * MiB;
const ASSET_TYPES: Record<string, string> = { "/app.js": "text/javascript", "/app.css": "text/css" };
const HEADERS = new Map([
  [
    "content-security-policy",
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  ],
  ["cache-control", "no-store"],
  ["cross-origin-opener-policy", "same-origin"],
  ["cross-origin-resource-policy", "same-origin"],
  ["referrer-policy", "strict-origin"],
  ["x-content-type-options", "nosniff"],
]);

function shell(token: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>fabric-exec</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/app.css?token=${token}">
<script type="module" src="/app.js?token=${token}"></script>
<div id="app"></div>
<noscript>The live view needs JavaScript. Allow it for this address.</noscript>
`;
}

function reply(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
}

function statusOf(code: string): number {
  if (code === "denied") return 403;
  if (code.startsWith("unknown_")) return 404;
  if (code === "internal_error") return 500;
  return code.startsWith("invalid_") ? 400 : 409;
}

/**
 * The token is in each address and not in a cookie, which a browser would also send to other ports of this host.
 * The check of `Host` stops DNS rebinding. It takes any port, so that the view works through a forwarded one.
 */
function requireOwnPage({ headers: { host = "", origin } }: IncomingMessage, url: URL, token: string): void {
  if (!/^(?:127\.0\.0\.1|localhost)(?::\d+)?$/.test(host) || (origin !== undefined && origin !== `http://${host}`))
    throw new FabricError("denied", "The live view answers only its own page, at 127.0.0.1 or localhost.");
  const given = Buffer.from(url.searchParams.get("token") ?? "");
  if (given.length !== token.length || !timingSafeEqual(given, Buffer.from(token)))
    throw new FabricError("denied", "The token is missing or old. Open the address that `fabric-exec ui` has printed.");
}

async function inputOf(request: IncomingMessage, url: URL): Promise<unknown> {
  const { token, ...query } = Object.fromEntries(url.searchParams);
  if (request.method === "GET") return query;
  const bytes = Number(request.headers["content-length"] ?? 0);
  if (bytes > MAX_BODY_BYTES || request.headers["transfer-encoding"])
    throw new FabricError("invalid_arguments", `A body needs a Content-Length of at most ${MAX_BODY_BYTES / MiB} MiB.`);
  if (bytes === 0) return {};
  return json(request).catch((error) => {
    throw new FabricError("invalid_arguments", `The body is not JSON: ${errorMessage(error)}.`);
  });
}

/** Port 0 picks a free one. */
export async function serveView(view: ProjectView, port: number, startRun: StartRun): Promise<ViewServer> {
  // The token is hex because the page takes a Web Lock named by its first characters, and such a name may not start with "-".
  const token = randomBytes(24).toString("hex");
  const events = new EventStream(view);
  const answers = new Set<Promise<void>>();

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(`http://127.0.0.1${request.url}`);
    requireOwnPage(request, url, token);
    const { method = "" } = request;
    const { pathname } = url;
    if (method === "GET") {
      if (pathname === "/") return reply(response, 200, "text/html", shell(token));
      if (pathname === "/api/events") return events.add(response);
      const type = ASSET_TYPES[pathname];
      if (type) return reply(response, 200, type, await readFile(join(ASSETS, "ui", pathname)));
    }
    const route = pathname.startsWith("/api/") && routeFor(method, pathname.slice("/api/".length));
    if (!route) throw new FabricError("unknown_ref", `The live view has no route ${method} ${pathname}.`);
    const abandoned = new AbortController();
    response.on("close", () => abandoned.abort());
    const output = await route({ view, startRun, signal: abandoned.signal }, await inputOf(request, url));
    reply(response, 200, "application/json", JSON.stringify(output));
  }

  const server = createServer((request, response) => {
    const answered = answer(request, response.setHeaders(HEADERS)).catch((thrown) => {
      const { code, message } = toErrorData(
        thrown,
        thrown instanceof URIError ? "invalid_arguments" : "internal_error",
      );
      const body: ApiError = { error: { code, message } };
      if (request.url?.startsWith("/api/")) reply(response, statusOf(code), "application/json", JSON.stringify(body));
      else reply(response, statusOf(code), "text/plain", message);
    });
    answers.add(answered);
    void answered.then(() => answers.delete(answered));
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    const reason = errorCode(error) === "EADDRINUSE" ? "it is in use" : errorMessage(error);
    throw new FabricError("usage", `Port ${port} cannot be used: ${reason}. Leave out --port to get a free one.`);
  });
  return {
    address: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`),
    async close() {
      server.close().closeAllConnections();
      // An undo that has begun must finish.
      await Promise.all([events.close(), ...answers]);
    },
  };
}
