import { hash } from "node:crypto";
import { mkdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { FabricError } from "../../../guest-types/errors.js";
import { POLL_MS } from "../../../platform/async.js";
import { replaceFile } from "../../../platform/fs/replace-file.js";
import { readTextOrEmpty } from "../../../platform/fs/small-file.js";
import { tryLock } from "../../../platform/locks/file-lock.js";
import { tryOr } from "../../../platform/try-or.js";
import type { HttpTarget } from "../endpoint.js";

const FORMAT_VERSION = 1;
const LOCK_TIMEOUT_MS = 60_000;
/** The part of a token's lifetime after which it is refreshed. */
const USED_LIFETIME = 0.9;

/** A refresh uses only what is stored here, so neither a config nor the MCP server can redirect it. */
export interface Credentials {
  authorizationServerUrl: string;
  metadata?: AuthorizationServerMetadata;
  resource?: string;
  client: OAuthClientInformationMixed;
  tokens: OAuthTokens;
  refreshAt?: number;
}

/** The credentials for one server URL. A server's name plays no part, since any project can reuse a name. */
export class CredentialStore {
  readonly #folder: string;
  readonly #file: string;

  constructor({ url, credentialsFolder }: HttpTarget) {
    this.#folder = join(credentialsFolder, hash("sha256", url.origin + url.pathname + url.search));
    // The name makes it a secret file to a Fabric with another home too.
    this.#file = join(this.#folder, "credentials.json");
  }

  /** A damaged file, or one of another version, counts as none: signing in replaces it. */
  read(): Credentials | undefined {
    const stored = tryOr(() => JSON.parse(readTextOrEmpty(this.#file)), undefined);
    return stored?.version === FORMAT_VERSION && typeof stored.tokens?.access_token === "string" ? stored : undefined;
  }

  /** Call it inside `whileLocked`, with tokens that were just issued. */
  async write(credentials: Credentials): Promise<void> {
    const seconds = credentials.tokens.expires_in;
    const refreshAt = seconds ? Date.now() + seconds * 1000 * USED_LIFETIME : undefined;
    const bytes = Buffer.from(JSON.stringify({ version: FORMAT_VERSION, ...credentials, refreshAt }));
    // With `prepare`, a new file is created with mode 600.
    await replaceFile(this.#file, bytes, { replacing: statSync(this.#file, { throwIfNoEntry: false }), prepare() {} });
  }

  /** Call it inside `whileLocked`. */
  remove(): void {
    rmSync(this.#file, { force: true });
  }

  async whileLocked<T>(work: () => Promise<T> | T): Promise<T> {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    for (const deadline = performance.now() + LOCK_TIMEOUT_MS; performance.now() < deadline; await sleep(POLL_MS)) {
      const release = tryLock(join(this.#folder, "lock"));
      if (!release) continue;
      try {
        return await work();
      } finally {
        release();
      }
    }
    throw new FabricError("mcp_unavailable", "Another process is still changing its sign-in. Try again.");
  }
}
