import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { ROOT } from "./project.js";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const PATIENTLY = { timeout: 15_000 };

export function publishedServer(name, ...args) {
  const script = join(ROOT, "node_modules/@modelcontextprotocol", `server-${name}`, "dist/index.js");
  return { command: process.execPath, args: [script, ...args] };
}

export function fixtureServer(file, ...args) {
  return { command: process.execPath, args: [join(ROOT, "test/fixtures/mcp", file), ...args] };
}

/** It logs to `<mode>.log` in the workspace. */
export function awkwardServer(mode = "plain") {
  return fixtureServer("awkward-server.mjs", mode, `${mode}.log`);
}

/** What follows `word` in each line of an awkward server's log that starts with it. */
export function logged(project, word, mode = "plain") {
  const file = project.path(`${mode}.log`);
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return lines.filter((line) => line.startsWith(word)).map((line) => line.slice(word.length + 1));
}

/** Serves a fetch handler on the loopback interface until the test ends. */
export async function serveHttp(handle) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const gone = new AbortController();
    outgoing.once("close", () => outgoing.writableFinished || gone.abort());
    const body = method === "POST" ? await buffer(incoming) : undefined;
    const response = await handle(
      new Request(new URL(incoming.url, url), { method, headers, body, signal: gone.signal }),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    if (response.body) Readable.fromWeb(response.body).pipe(outgoing);
    else outgoing.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return { url, stop, dropConnections: () => server.closeAllConnections() };
}
