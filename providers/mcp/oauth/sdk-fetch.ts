import { unescape as percentDecode } from "node:querystring";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { RequestInit as UndiciInit } from "undici";
import { createHttpClient, type HttpClient } from "../../../platform/http/client.js";

const OAUTH_TIMEOUT_MS = 30_000;

/** Adapts a client to the SDK. A URL's user and password become a header, since `fetch` refuses them. */
export function sdkFetch(client: HttpClient): FetchLike {
  return async (address, init = {}) => {
    const url = new URL(address);
    const headers = { "user-agent": "fabric-exec", ...Object.fromEntries(new Headers(init.headers)) };
    const user = url.username + url.password && percentDecode(`${url.username}:${url.password}`);
    const basic = user && { authorization: `Basic ${Buffer.from(user).toString("base64")}` };
    url.username = url.password = "";
    try {
      const response = await client.fetch(url, { ...init, headers: { ...basic, ...headers } } as UndiciInit);
      // The SDK tests for the built-in class, which undici's is not.
      const { body, status, statusText } = response;
      return new Response(body as ReadableStream | null, { status, statusText, headers: [...response.headers] });
    } catch (error) {
      // The error itself says only "fetch failed".
      throw error instanceof TypeError && error.cause ? error.cause : error;
    }
  };
}

/** Gives `work` a `fetch` for an authorization server. It keeps Node alive, so that no exit loses a new token. */
export async function withOAuthFetch<T>(work: (fetch: FetchLike) => Promise<T>): Promise<T> {
  const client = createHttpClient();
  const fetch = sdkFetch(client);
  try {
    return await work((url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(OAUTH_TIMEOUT_MS) }));
  } finally {
    await client.close();
  }
}
