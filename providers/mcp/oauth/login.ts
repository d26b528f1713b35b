import {
  auth,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from "@modelcontextprotocol/client";
import { FabricError } from "../../../guest-types/errors.js";
import { unlessAborted } from "../../../platform/async.js";
import { isLoopback } from "../../../platform/http/url.js";
import type { HttpTarget } from "../endpoint.js";
import type { OAuthSettings } from "../settings.js";
import { type Callback, listenForCallback } from "./callback.js";
import { withOAuthFetch } from "./sdk-fetch.js";
import { CredentialStore, type Credentials } from "./store.js";

const LOGIN_TIMEOUT_MINUTES = 10;

/** Sends the user to `url`. `accept` takes the address at which a browser on another machine ends up. */
export type Prompt = (url: URL, accept: Callback["accept"]) => void;

function requireSecure(url: URL): void {
  if (url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url.hostname))) return;
  throw new FabricError("invalid_config", `Signing in needs https, which ${url.protocol}//${url.host} does not use.`);
}

/** A server's 401 may say where its metadata is, and which scopes it wants. */
async function challengeOf({ url, headers, isSse }: HttpTarget, fetch: FetchLike) {
  const response = await fetch(url, {
    headers: { ...headers, "content-type": "application/json", accept: "application/json, text/event-stream" },
    redirect: "manual",
    ...(!isSse && { method: "POST", body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }) }),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

/** It starts with nothing stored, so a sign-in that fails leaves the earlier one as it was. */
function providerFor(store: CredentialStore, settings: OAuthSettings, callback: Callback, prompt: Prompt) {
  const { clientId, clientSecret } = settings;
  let client: Credentials["client"] | undefined = clientId
    ? { client_id: clientId, client_secret: clientSecret }
    : undefined;
  let discovery: OAuthDiscoveryState | undefined;
  let resource: string | undefined;
  let verifier = "";
  return {
    redirectUrl: callback.url,
    clientMetadata: {
      client_name: "fabric-exec",
      redirect_uris: [callback.url],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    sdkLogger: {},
    state: () => callback.state,
    clientInformation() {
      if (client || discovery?.authorizationServerMetadata?.registration_endpoint) return client;
      if (!discovery?.authorizationServerMetadata) return undefined;
      const advice = "Register one with its provider, and set `oauth.clientId` and `oauth.callbackPort`.";
      throw new FabricError("invalid_config", `Its authorization server does not register clients. ${advice}`);
    },
    saveClientInformation(registered) {
      client = registered;
    },
    discoveryState: () => discovery,
    saveDiscoveryState(found) {
      discovery = found;
    },
    saveResourceUrl(url) {
      resource = url;
    },
    codeVerifier: () => verifier,
    saveCodeVerifier(made) {
      verifier = made;
    },
    redirectToAuthorization(url) {
      requireSecure(url);
      prompt(url, callback.accept);
    },
    tokens: () => undefined,
    saveTokens(tokens) {
      const { authorizationServerUrl, authorizationServerMetadata: metadata } = discovery as OAuthDiscoveryState;
      const credentials = { authorizationServerUrl, metadata, resource, client, tokens } as Credentials;
      return store.whileLocked(() => store.write(credentials));
    },
  } satisfies OAuthClientProvider;
}

export async function login(target: HttpTarget, settings: OAuthSettings, prompt: Prompt): Promise<void> {
  requireSecure(target.url);
  const callback = await listenForCallback(settings.callbackPort);
  const provider = providerFor(new CredentialStore(target), settings, callback, prompt);
  await withOAuthFetch(async (fetchFn) => {
    const { resourceMetadataUrl, scope: wanted } = await challengeOf(target, fetchFn);
    const options = { serverUrl: target.url, resourceMetadataUrl, scope: settings.scopes ?? wanted, fetchFn };
    await auth(provider, options);
    const query = await unlessAborted(callback.query, AbortSignal.timeout(LOGIN_TIMEOUT_MINUTES * 60_000)).catch(() => {
      throw new FabricError("mcp_unavailable", `Nobody signed in within ${LOGIN_TIMEOUT_MINUTES} minutes.`);
    });
    const authorizationCode = query.get("code");
    const reason = query.get("error_description") ?? query.get("error") ?? "it sent no code";
    if (!authorizationCode) throw new FabricError("mcp_unavailable", `The authorization server refused: ${reason}`);
    await auth(provider, { ...options, authorizationCode, iss: query.get("iss") ?? undefined });
  }).finally(callback.close);
}

/** Returns whether there was a sign-in. */
export function logout(target: HttpTarget): Promise<boolean> {
  const store = new CredentialStore(target);
  return store.whileLocked(() => {
    const wasSignedIn = store.read() !== undefined;
    store.remove();
    return wasSignedIn;
  });
}
