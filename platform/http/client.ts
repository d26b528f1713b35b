// Load this module on first use: undici is large.
import { EnvHttpProxyAgent, fetch, type RequestInit, type Response } from "undici";
import { FabricError } from "../../guest-types/errors.js";

export interface HttpClient {
  fetch(url: string | URL, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}

/** A `fetch` that obeys HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Its idle connections do not keep the process alive. */
export function createHttpClient(): HttpClient {
  const dispatcher = proxyAgent();
  return { fetch: (url, init) => fetch(url, { ...init, dispatcher }), close: () => dispatcher.destroy() };
}

function proxyAgent(): EnvHttpProxyAgent {
  try {
    // Many proxies allow a tunnel only to port 443. The caller's signal is the only time limit on an answer.
    return new EnvHttpProxyAgent({ proxyTunnel: false, headersTimeout: 0, bodyTimeout: 0 });
  } catch (cause) {
    throw new FabricError("invalid_config", "HTTP_PROXY or HTTPS_PROXY is not a valid URL.", {
      hint: 'The user can set it to one such as "http://proxy.example.com:8080".',
      cause,
    });
  }
}
