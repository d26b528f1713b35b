// One protocol session with a server. Only this module and the transports load the SDK.
import {
  Client,
  InsufficientScopeError,
  METHOD_NOT_FOUND,
  type Progress,
  ProtocolError,
  SdkHttpError,
  type StandardSchemaV1,
  type Tool,
} from "@modelcontextprotocol/client";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { convertLongIntegers } from "../../platform/schema/long-integers.js";
import type { HttpLink } from "./http-link.js";
import { HttpTransport, STREAM_ENDED } from "./http-transport.js";
import { rawInteger } from "./messages.js";
import { TOO_LARGE } from "./oversize.js";
import { LISTS, type ListedTool, type ListMethod, listAll } from "./paged-list.js";
import type { Capability } from "./resource-actions.js";
import { ServerProcess } from "./server-process.js";
import { SseTransport } from "./sse-transport.js";
import { StdioTransport } from "./stdio-transport.js";
import { inputSchemaOf } from "./tool-action.js";

/** The run's deadline is the only one. The SDK's timer is still of use: it keeps Node alive while a request is open. */
const NO_TIMEOUT_MS = MAX_TIMER_MS;

/** The error for headers that do not fit a call's arguments, as when its tool has changed since it was listed. */
const HEADER_MISMATCH = -32020;

type Reply = Record<string, unknown>;

/** The SDK's own schemas refuse a whole list for one invalid tool, and a whole result, after its effect, for one invalid part. */
const UNVALIDATED: StandardSchemaV1<Reply> = {
  "~standard": { version: 1, vendor: "fabric-exec", validate: (value) => ({ value: value as Reply }) },
};

export interface CallOptions {
  signal: AbortSignal;
  onprogress(progress: Progress): void;
}

/** How a call failed. The server answered with an error, may have run the call (`lost`), or else did not run it. */
type Failure = "answered" | "session_gone" | "outdated" | "not_run" | "lost";

/** How to connect: with a handshake; without one, as from revision 2026-07-28 on; or over the HTTP+SSE transport of 2024-11-05. */
export type ProtocolMode = "handshake" | "stateless" | "sse";

export class Session {
  onToolsChanged = (): void => {};
  closed = false;
  readonly #client: Client;
  readonly #transport: StdioTransport | HttpTransport | SseTransport;
  /** Why the client closed the session. */
  #closeReason: string | undefined;

  constructor(
    private readonly peer: ServerProcess | HttpLink,
    version: string,
    private readonly mode: ProtocolMode,
  ) {
    const onChanged = (): void => this.onToolsChanged();
    const onOversize = (): void => {
      if (this.#closeReason) return;
      this.#closeReason = TOO_LARGE;
      void this.close();
    };
    const WebTransport = mode === "sse" ? SseTransport : HttpTransport;
    this.#transport =
      peer instanceof ServerProcess ? new StdioTransport(peer) : new WebTransport(peer.target, peer.fetch(onOversize));
    this.#client = new Client(
      { name: "fabric-exec", version },
      {
        versionNegotiation: { mode: mode === "stateless" ? "auto" : "legacy" },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    // Some servers announce changes without declaring that capability.
    this.#client.setNotificationHandler("notifications/tools/list_changed", onChanged);
    // From 2026-07-28 on, the SDK checks a list whatever schema it is given, unless it takes the list's type for an extension's.
    for (const method of Object.keys(LISTS)) this.#client.acceptResultType(method, "complete");
    this.#client.onclose = () => {
      this.closed = true;
    };
  }

  open(signal: AbortSignal): Promise<void> {
    return this.#client.connect(this.#transport, { signal, timeout: NO_TIMEOUT_MS });
  }

  /** The mode to try after `open` has failed with this error. The protocol leaves the code of a refused handshake to the server. */
  fallbackMode(error: unknown): ProtocolMode | undefined {
    const isRefusedPost = error instanceof SdkHttpError && [400, 404, 405].includes(error.status);
    const isRefusal = isRefusedPost || (error instanceof ProtocolError && error.data !== STREAM_ENDED);
    if (this.mode === "handshake" && isRefusal) return "stateless";
    return this.mode === "stateless" && isRefusedPost ? "sse" : undefined;
  }

  async list(signal: AbortSignal): Promise<ListedTool[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    return (await this.#listAll("tools/list", { signal })) as ListedTool[];
  }

  /** What the server offers besides tools. */
  get offered(): Capability[] {
    return (["resources", "prompts"] as const).filter((name) => this.#client.getServerCapabilities()?.[name]);
  }

  /** One capability covers resources and their templates, and many servers have a handler for only one of them. */
  listOffered(method: ListMethod, options: CallOptions): Promise<Reply[]> {
    return this.#listAll(method, options).catch((error) => {
      if (error instanceof ProtocolError && error.code === METHOD_NOT_FOUND) return [];
      throw error;
    });
  }

  request(method: string, params: Reply, options: Partial<CallOptions>): Promise<Reply> {
    return this.#client.request({ method, params }, UNVALIDATED, { ...options, timeout: NO_TIMEOUT_MS });
  }

  /** Whether some arguments are also sent as headers, as over HTTP from 2026-07-28 on. */
  get mirrorsArguments(): boolean {
    return this.#transport instanceof HttpTransport && this.#client.getProtocolEra() === "modern";
  }

  call(tool: ListedTool, args: Reply, given: CallOptions): Promise<Reply> {
    const { name, inputSchema } = tool;
    const params = { name, arguments: convertLongIntegers(inputSchemaOf(tool), args, rawInteger) as Reply };
    // Only `callTool` sends those headers.
    return this.mirrorsArguments
      ? this.#client.callTool(params, {
          ...given,
          timeout: NO_TIMEOUT_MS,
          toolDefinition: { name, inputSchema } as Tool,
        })
      : this.request("tools/call", params, given);
  }

  classify(error: unknown): Failure {
    if (this.#isSessionGone(error)) return "session_gone";
    if (error instanceof ProtocolError && error.code === HEADER_MISMATCH && this.mirrorsArguments) return "outdated";
    if (error instanceof ProtocolError) return error.data === STREAM_ENDED ? "lost" : "answered";
    if (errorCode(error) === "mcp_error") return "answered";
    if (error instanceof InsufficientScopeError || errorCode(error) === "mcp_unavailable") return "not_run";
    if (error instanceof SdkHttpError) return error.status < 500 ? "not_run" : "lost";
    return /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/.test(errorCode(error)) ? "not_run" : "lost";
  }

  explain(error: unknown): string {
    if (this.#closeReason) return this.#closeReason;
    const login =
      this.peer instanceof ServerProcess || this.peer.target.hasCredentials ? "" : this.peer.target.loginCommand;
    if (error instanceof InsufficientScopeError && login)
      return `${error.message}. The user can add it to the server's \`oauth.scopes\`, and run \`${login}\``;
    if (!(error instanceof SdkHttpError)) return errorMessage(error) || errorCode(error);
    const isUnauthorized = error.status === 401 || error.status === 403;
    const remedy = login ? `the user can sign in with \`${login}\`` : "check the credentials in its `headers`";
    const advice = isUnauthorized ? ` (${remedy})` : "";
    return `HTTP ${error.status}${advice}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }

  async close(): Promise<void> {
    await this.#transport.close();
    if (!(this.peer instanceof ServerProcess)) await this.peer.close();
  }

  #listAll(method: ListMethod, options: Partial<CallOptions>): Promise<Reply[]> {
    return listAll(method, (cursor) => this.request(method, { cursor }, options));
  }

  /** The protocol says 404 for a session that is gone; many servers say 400. Either way the request was not carried out. */
  #isSessionGone(error: unknown): boolean {
    const hasSession = this.mode === "sse" || (this.#transport as HttpTransport).sessionId !== undefined;
    if (!hasSession || !(error instanceof SdkHttpError)) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }
}
