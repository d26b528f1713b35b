// One protocol session with a server. Only this module and the transports load the SDK.
import {
  Client,
  type Progress,
  ProtocolError,
  SdkHttpError,
  type StandardSchemaV1,
  type Tool,
} from "@modelcontextprotocol/client";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import type { HttpTarget } from "./endpoint.js";
import { HttpTransport, STREAM_ENDED } from "./http-transport.js";
import { type ListedTool, listTools } from "./list-tools.js";
import { TOO_LARGE } from "./oversize.js";
import { ServerProcess } from "./server-process.js";
import { SseTransport } from "./sse-transport.js";
import { StdioTransport } from "./stdio-transport.js";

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
    peer: ServerProcess | HttpTarget,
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
    this.#transport = peer instanceof ServerProcess ? new StdioTransport(peer) : new WebTransport(peer, onOversize);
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
    this.#client.acceptResultType("tools/list", "complete");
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
    return listTools((cursor) =>
      this.#client.request({ method: "tools/list", params: { cursor } }, UNVALIDATED, {
        signal,
        timeout: NO_TIMEOUT_MS,
      }),
    );
  }

  /** Whether some arguments are also sent as headers, as over HTTP from 2026-07-28 on. */
  get mirrorsArguments(): boolean {
    return this.#transport instanceof HttpTransport && this.#client.getProtocolEra() === "modern";
  }

  call({ name, inputSchema }: ListedTool, args: Reply, given: CallOptions): Promise<Reply> {
    const params = { name, arguments: args };
    const options = { ...given, timeout: NO_TIMEOUT_MS };
    // Only `callTool` sends those headers.
    return this.mirrorsArguments
      ? this.#client.callTool(params, { ...options, toolDefinition: { name, inputSchema } as Tool })
      : this.#client.request({ method: "tools/call", params }, UNVALIDATED, options);
  }

  classify(error: unknown): Failure {
    if (this.#isSessionGone(error)) return "session_gone";
    if (error instanceof ProtocolError && error.code === HEADER_MISMATCH && this.mirrorsArguments) return "outdated";
    if (error instanceof ProtocolError) return error.data === STREAM_ENDED ? "lost" : "answered";
    if (error instanceof SdkHttpError) return error.status < 500 ? "not_run" : "lost";
    return /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/.test(errorCode(error)) ? "not_run" : "lost";
  }

  explain(error: unknown): string {
    if (this.#closeReason) return this.#closeReason;
    if (!(error instanceof SdkHttpError)) return errorMessage(error) || errorCode(error);
    const isUnauthorized = error.status === 401 || error.status === 403;
    const advice = isUnauthorized ? " (check the credentials in its `headers`; OAuth sign-in is not supported)" : "";
    return `HTTP ${error.status}${advice}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  /** The protocol says 404 for a session that is gone; many servers say 400. Either way the request was not carried out. */
  #isSessionGone(error: unknown): boolean {
    const hasSession = this.mode === "sse" || (this.#transport as HttpTransport).sessionId !== undefined;
    if (!hasSession || !(error instanceof SdkHttpError)) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }
}
