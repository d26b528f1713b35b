// Load this module on first use: undici is large.
import type { Socket } from "node:net";
import { Agent, buildConnector, EnvHttpProxyAgent, fetch, type RequestInit, type Response } from "undici";
import { FabricError } from "../../guest-types/errors.js";

export interface HttpClient {
  fetch(url: string | URL, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}

/** Gives a connection to a loopback address in another network than the host's, or undefined to use the host's. */
export type ConnectLocally = (host: string, port: number) => Promise<Socket | undefined>;

const LOOPBACK = /^(?:localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|\[::1\])$/;
/** The caller's signal is the only time limit on an answer. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

/** A `fetch` that obeys HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Its idle connections do not keep the process alive. */
export function createHttpClient(connectLocally?: ConnectLocally): HttpClient {
  const dispatcher = proxyAgent();
  return {
    async fetch(url, init) {
      const { hostname, port, protocol } = new URL(url);
      const address = [hostname.replace(/[[\]]/g, ""), Number(port) || (protocol === "https:" ? 443 : 80)] as const;
      const socket = LOOPBACK.test(hostname) ? await connectLocally?.(...address) : undefined;
      return socket ? fetchOver(socket, url, init) : fetch(url, { ...init, dispatcher });
    },
    close: () => dispatcher.destroy(),
  };
}

async function fetchOver(socket: Socket, url: string | URL, init: RequestInit | undefined): Promise<Response> {
  const connect: buildConnector.connector = (options, callback) => {
    if (options.protocol === "https:") buildConnector({})({ ...options, httpSocket: socket }, callback);
    else queueMicrotask(() => callback(null, socket));
  };
  const dispatcher = new Agent({ connect, ...NO_TIMEOUTS });
  // Closing waits until the body has been read.
  const close = (): void => void dispatcher.close().finally(() => socket.destroy());
  return fetch(url, { ...init, dispatcher }).finally(close);
}

function proxyAgent(): EnvHttpProxyAgent {
  try {
    // Many proxies allow a tunnel only to port 443.
    return new EnvHttpProxyAgent({ proxyTunnel: false, ...NO_TIMEOUTS });
  } catch (cause) {
    throw new FabricError("invalid_config", "HTTP_PROXY or HTTPS_PROXY is not a valid URL.", {
      hint: 'The user can set it to one such as "http://proxy.example.com:8080".',
      cause,
    });
  }
}
