// One conversation with a server, from its handshake to its end. With the transports, this is all that loads the SDK.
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

/** The SDK's own schemas refuse a whole list for one odd tool, and a whole result, after its effect, for one odd part. */
const AS_SENT: StandardSchemaV1<Reply> = {
  "~standard": { version: 1, vendor: "fabric-exec", validate: (value) => ({ value: value as Reply }) },
};

export interface CallOptions {
  signal: AbortSignal;
  onprogress(progress: Progress): void;
}

/** What a failed request says of the call: the server answered it, never took it, or may have carried it out. */
export type Failure = "answered" | "session_gone" | "outdated" | "not_taken" | "lost";

/** With a handshake; without one, as from revision 2026-07-28 on; or over the HTTP+SSE transport of 2024-11-05. */
export type ProtocolMode = "handshake" | "stateless" | "sse";

export class Session {
  onToolsChanged = (): void => {};
  closed = false;
  readonly #client: Client;
  readonly #transport: StdioTransport | HttpTransport | SseTransport;
  /** Why this side ended it. */
  #fate: string | undefined;

  constructor(
    peer: ServerProcess | HttpTarget,
    version: string,
    private readonly dialect: ProtocolMode,
  ) {
    const onChanged = (): void => this.onToolsChanged();
    const onOversize = (): void => {
      if (this.#fate) return;
      this.#fate = TOO_LARGE;
      void this.close();
    };
    const Web = dialect === "sse" ? SseTransport : HttpTransport;
    this.#transport = peer instanceof ServerProcess ? new StdioTransport(peer) : new Web(peer, onOversize);
    this.#client = new Client(
      { name: "fabric-exec", version },
      {
        versionNegotiation: { mode: dialect === "stateless" ? "auto" : "legacy" },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    // Some servers announce changes without having said that they would.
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

  /** What to try once `open` has failed so. The protocol leaves the code of a refused handshake to the server. */
  fallbackMode(error: unknown): ProtocolMode | undefined {
    const isRefusedPost = error instanceof SdkHttpError && [400, 404, 405].includes(error.status);
    const isRefusal = isRefusedPost || (error instanceof ProtocolError && error.data !== STREAM_ENDED);
    if (this.dialect === "handshake" && isRefusal) return "stateless";
    return this.dialect === "stateless" && isRefusedPost ? "sse" : undefined;
  }

  async list(signal: AbortSignal): Promise<ListedTool[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    return listTools((cursor) =>
      this.#client.request({ method: "tools/list", params: { cursor } }, AS_SENT, { signal, timeout: NO_TIMEOUT_MS }),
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
      : this.#client.request({ method: "tools/call", params }, AS_SENT, options);
  }

  classify(error: unknown): Failure {
    if (this.#isSessionGone(error)) return "session_gone";
    if (error instanceof ProtocolError && error.code === HEADER_MISMATCH && this.mirrorsArguments) return "outdated";
    if (error instanceof ProtocolError) return error.data === STREAM_ENDED ? "lost" : "answered";
    if (error instanceof SdkHttpError) return error.status < 500 ? "not_taken" : "lost";
    return /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/.test(errorCode(error)) ? "not_taken" : "lost";
  }

  explain(error: unknown): string {
    if (this.#fate) return this.#fate;
    if (!(error instanceof SdkHttpError)) return errorMessage(error) || errorCode(error);
    const advice =
      error.status === 401 || error.status === 403
        ? " (check the credentials in its `headers`; OAuth sign-in is not supported)"
        : "";
    // The SDK explains a refused redirect only in its message, so the body in `data` cannot serve.
    return `HTTP ${error.status}${advice}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  /** The protocol says 404 for a session that is gone; many servers say 400. Either way the request was not carried out. */
  #isSessionGone(error: unknown): boolean {
    const hasSession = this.dialect === "sse" || (this.#transport as HttpTransport).sessionId !== undefined;
    if (!hasSession || !(error instanceof SdkHttpError)) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }
}
