import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { errorCode, FabricError } from "../../../guest-types/errors.js";

/** Receives the redirect that ends a sign-in. */
export interface Callback {
  url: string;
  state: string;
  /** The query of the first redirect that has the right `state`. */
  query: Promise<URLSearchParams>;
  /** Takes the address of a redirect, and returns whether it belongs to this sign-in. */
  accept(address: string): boolean;
  close(): void;
}

export async function listenForCallback(port: number | undefined): Promise<Callback> {
  const state = randomBytes(32).toString("base64url");
  let resolve: (query: URLSearchParams) => void;
  const query = new Promise<URLSearchParams>((settle) => (resolve = settle));
  const accept = (address: string): boolean => {
    const given = URL.parse(address.trim(), "http://127.0.0.1");
    if (given?.pathname !== "/callback" || given.searchParams.get("state") !== state) return false;
    resolve(given.searchParams);
    return true;
  };
  const server = createServer((request, response) => {
    const isAccepted = accept(request.url ?? "");
    response.writeHead(isAccepted ? 200 : 400, { "content-type": "text/plain", connection: "close" });
    response.end(isAccepted ? "Close this page and return to the terminal." : "This is not the sign-in in progress.");
  });
  await once(server.listen(port ?? 0, "127.0.0.1"), "listening").catch((error) => {
    const advice = "Free it, or change `oauth.callbackPort`.";
    throw new FabricError("mcp_unavailable", `Port ${port ?? 0} cannot be used (${errorCode(error)}). ${advice}`);
  });
  // A fixed port gets Claude Code's form of the address, so that one registration serves both.
  const url = `http://${port ? "localhost" : "127.0.0.1"}:${(server.address() as AddressInfo).port}/callback`;
  return { url, state, query, accept, close: () => server.close().closeAllConnections() };
}
