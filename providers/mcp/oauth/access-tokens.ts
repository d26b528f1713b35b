import { OAuthError, refreshAuthorization } from "@modelcontextprotocol/client";
import { errorCode, FabricError } from "../../../guest-types/errors.js";
import type { HttpTarget } from "../endpoint.js";
import { withOAuthFetch } from "./sdk-fetch.js";
import { CredentialStore } from "./store.js";

/** After these errors only a new sign-in helps. */
const FINAL_ERRORS = ["invalid_grant", "invalid_client", "unauthorized_client"];

/** A server's access token. It is read for each request, so a login or logout takes effect in running processes. */
export class AccessTokens {
  readonly #store: CredentialStore;
  readonly #refreshes = new Map<string, Promise<string | undefined>>();

  constructor(private readonly target: HttpTarget) {
    this.#store = new CredentialStore(target);
  }

  async current(): Promise<string | undefined> {
    const { tokens, refreshAt = Number.POSITIVE_INFINITY } = this.#store.read() ?? {};
    if (!tokens?.refresh_token || Date.now() < refreshAt) return tokens?.access_token;
    // The old token may still be good.
    return this.replace(tokens.access_token).catch(() => tokens.access_token);
  }

  /** Gives the token that follows `stale`, or undefined if the user must sign in again. */
  replace(stale: string): Promise<string | undefined> {
    const refresh =
      this.#refreshes.get(stale) ??
      this.#store.whileLocked(() => this.#refresh(stale)).finally(() => this.#refreshes.delete(stale));
    this.#refreshes.set(stale, refresh);
    return refresh;
  }

  /** A refresh token may be good for one use only, so a process that has waited for the lock takes the other's result. */
  async #refresh(stale: string): Promise<string | undefined> {
    const stored = this.#store.read();
    if (stored?.tokens.access_token !== stale) return stored?.tokens.access_token;
    const { authorizationServerUrl, metadata, resource, client: clientInformation } = stored;
    const refreshToken = stored.tokens.refresh_token;
    if (!refreshToken) return undefined;
    try {
      const tokens = await withOAuthFetch((fetchFn) =>
        refreshAuthorization(authorizationServerUrl, { metadata, clientInformation, refreshToken, resource, fetchFn }),
      );
      await this.#store.write({ ...stored, tokens });
      return tokens.access_token;
    } catch (error) {
      if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code)) return void this.#store.remove();
      // The error's message may quote the refresh token.
      const cause = errorCode(error) || (error as Error).name;
      const advice = `Try again, or the user can run \`${this.target.loginCommand}\`.`;
      throw new FabricError("mcp_unavailable", `Its sign-in could not be refreshed (${cause}). ${advice}`);
    }
  }
}
