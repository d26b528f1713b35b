import { request as requestHttp } from "node:http";
import { request as requestHttps } from "node:https";
import { Readable } from "node:stream";
import type { FetchLike } from "@modelcontextprotocol/client";
import { onAbort } from "../../platform/async.js";
import { sizeLimiter } from "./oversize.js";

const BODYLESS_STATUSES = [204, 205, 304];

/**
 * The subset of `fetch` that the SDK uses, over unreferenced sockets. With the built-in one, the stream on which a server announces changes would keep
 * Node alive, and a call that is silent for five minutes would be cut off.
 */
export function unrefFetch(onOversize: () => void): FetchLike {
  return (address, { method, headers, body, signal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const url = new URL(address);
      const options = { method, headers: { "user-agent": "fabric-exec", ...Object.fromEntries(new Headers(headers)) } };
      const request = (url.protocol === "https:" ? requestHttps : requestHttp)(url, options, (incoming) => {
        const { statusCode: status = 0, headersDistinct } = incoming;
        const pairs = Object.entries(headersDistinct).map(([name, values = []]) => [name, values.join(", ")]);
        const stream = BODYLESS_STATUSES.includes(status) ? undefined : Readable.toWeb(incoming);
        if (!stream) incoming.resume();
        incoming.on("data", sizeLimiter(incoming.headers["content-type"], onOversize));
        try {
          resolve(new Response(stream as ReadableStream, { status, headers: Object.fromEntries(pairs) }));
        } catch (error) {
          request.destroy();
          reject(error);
        }
      });
      const removeListener = onAbort(signal ?? undefined, () => request.destroy());
      request.once("close", removeListener);
      request.on("socket", (socket) => socket.unref()).on("error", reject);
      request.end(body ?? undefined);
    });
}
