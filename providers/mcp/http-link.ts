import type { FetchLike } from "@modelcontextprotocol/client";
import { createHttpClient, type HttpClient } from "../../platform/http/client.js";
import type { HttpTarget } from "./endpoint.js";
import { withRawIntegers } from "./messages.js";
import { AccessTokens } from "./oauth/access-tokens.js";
import { sdkFetch } from "./oauth/sdk-fetch.js";
import { withNormalizedBody } from "./response-body.js";

/** Replacing a shorter text would garble messages. */
const MIN_REDACTED_CHARS = 12;

/** The HTTP connections of one session. None keeps Node alive, or the stream on which a server announces changes would. */
export class HttpLink {
  readonly #client = createHttpClient(undefined, { keepsProcessAlive: false });

  constructor(readonly target: HttpTarget) {}

  fetch(onOversize: () => void): FetchLike {
    return serverFetch(this.target, this.#client, onOversize);
  }

  close(): Promise<void> {
    return this.#client.close();
  }
}

/** A request that is refused for its token is sent once more, with a refreshed one. */
function serverFetch(target: HttpTarget, client: HttpClient, onOversize: () => void): FetchLike {
  const fetch = sdkFetch(client);
  const tokens = target.hasCredentials ? undefined : new AccessTokens(target);
  return async (url, init = {}) => {
    const body = typeof init.body === "string" ? withRawIntegers(init.body) : init.body;
    const send = (token: string | undefined): Promise<Response> => {
      const headers = new Headers(init.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      return fetch(url, { ...init, headers, body });
    };
    let token = new URL(url).origin === target.url.origin ? await tokens?.current() : undefined;
    let response = await send(token);
    if (response.status === 401 && token) {
      const refreshed = await tokens?.replace(token).catch(async (error) => {
        await response.body?.cancel();
        throw error;
      });
      if (refreshed) {
        await response.body?.cancel();
        token = refreshed;
        response = await send(token);
      }
    }
    // A server may quote the request's headers, in a result as well as in an error.
    const redact = (text: string): string =>
      token && token.length >= MIN_REDACTED_CHARS ? text.replaceAll(token, "***") : text;
    return withNormalizedBody(response, { redact, onOversize });
  };
}
