// Load this module on first use: undici is large.
import type { Socket } from "node:net";
import { Agent, buildConnector, EnvHttpProxyAgent, fetch, Pool, type RequestInit, type Response } from "undici";
import { FabricError } from "../../guest-types/errors.js";
import { isLoopback } from "./url.js";

export interface HttpClient {
  fetch(url: string | URL, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}

/** Gives a connection to a loopback address in another network than the host's, or undefined to use the host's. */
export type ConnectLocally = (host: string, port: number) => Promise<Socket | undefined>;

/** The caller's signal is the only time limit on an answer. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

/** A `fetch` that obeys HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Only busy connections keep the process alive, if any. */
export function createHttpClient(connectLocally?: ConnectLocally, { keepsProcessAlive = true } = {}): HttpClient {
  const dispatcher = proxyAgent(keepsProcessAlive ? {} : { factory: unreferencedPool });
  return {
    async fetch(url, init) {
      const { hostname, port, protocol } = new URL(url);
      const address = [hostname.replace(/[[\]]/g, ""), Number(port) || (protocol === "https:" ? 443 : 80)] as const;
      const socket = isLoopback(hostname) ? await connectLocally?.(...address) : undefined;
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

function unreferencedPool(origin: string | URL, options: Pool.Options): Pool {
  const open = typeof options.connect === "function" ? options.connect : buildConnector({ ...options.connect });
  const connect: buildConnector.connector = (address, callback) =>
    open(address, (...result) => {
      const [, socket] = result;
      // Undici references a socket again whenever it has a request for it.
      if (socket) Object.assign(socket.unref(), { ref: () => socket });
      callback(...result);
    });
  return new Pool(origin, { ...options, connect });
}

function proxyAgent(options: Pick<Agent.Options, "factory">): EnvHttpProxyAgent {
  try {
    // Many proxies allow a tunnel only to port 443.
    return new EnvHttpProxyAgent({ proxyTunnel: false, ...NO_TIMEOUTS, ...options });
  } catch (cause) {
    throw new FabricError("invalid_config", "HTTP_PROXY or HTTPS_PROXY is not a valid URL.", {
      hint: 'The user can set it to one such as "http://proxy.example.com:8080".',
      cause,
    });
  }
}
