// One conversation with a server, from its handshake to its end. With the transports, this is all that loads the SDK.
import {
  Client,
  METHOD_NOT_FOUND,
  type Progress,
  ProtocolError,
  ProtocolErrorCode,
  SdkHttpError,
  type StandardSchemaV1,
  type Tool,
} from "@modelcontextprotocol/client";
import { errorCode, errorMessage } from "../../guest-types/errors.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import type { Address } from "./endpoint.js";
import { HttpTransport, STREAM_ENDED } from "./http-transport.js";
import { type ListedTool, listTools } from "./list-tools.js";
import { ServerProcess } from "./server-process.js";
import { StdioTransport } from "./stdio-transport.js";

/** The run's deadline is the only one. The SDK's timer is still of use: it keeps Node alive while a request is open. */
const NO_TIMEOUT_MS = MAX_TIMER_MS;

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
export type Failure = "answered" | "session_gone" | "not_taken" | "lost";

export class Session {
  onToolsChanged = (): void => {};
  closed = false;
  readonly #client: Client;
  readonly #transport: StdioTransport | HttpTransport;

  /** Without `handshake` it speaks the revisions from 2026-07-28 on, which have none. */
  constructor(peer: ServerProcess | Address, version: string, handshake: boolean) {
    const onChanged = (): void => this.onToolsChanged();
    this.#transport = peer instanceof ServerProcess ? new StdioTransport(peer) : new HttpTransport(peer);
    this.#client = new Client(
      { name: "fabric-exec", version },
      {
        versionNegotiation: { mode: handshake ? "legacy" : "auto" },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    );
    // Some servers announce changes without having said that they would.
    this.#client.setNotificationHandler("notifications/tools/list_changed", onChanged);
    this.#client.onclose = () => {
      this.closed = true;
    };
  }

  /** False if the server wants no handshake. */
  async open(signal: AbortSignal): Promise<boolean> {
    try {
      await this.#client.connect(this.#transport, { signal, timeout: NO_TIMEOUT_MS });
      return true;
    } catch (error) {
      const refusals: number[] = [ProtocolErrorCode.UnsupportedProtocolVersion, METHOD_NOT_FOUND];
      if (error instanceof ProtocolError && refusals.includes(error.code)) return false;
      if (error instanceof SdkHttpError && refusals.some((code) => error.message.includes(`${code}`))) return false;
      throw error;
    }
  }

  async list(signal: AbortSignal): Promise<ListedTool[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    return listTools((cursor) =>
      this.#client.request({ method: "tools/list", params: { cursor } }, AS_SENT, { signal, timeout: NO_TIMEOUT_MS }),
    );
  }

  call({ name, inputSchema }: ListedTool, args: Reply, given: CallOptions): Promise<Reply> {
    const params = { name, arguments: args };
    const options = { ...given, timeout: NO_TIMEOUT_MS };
    // From 2026-07-28 on, some arguments are also sent as headers, which only `callTool` does.
    return this.#client.getProtocolEra() === "modern"
      ? this.#client.callTool(params, { ...options, toolDefinition: { name, inputSchema } as Tool })
      : this.#client.request({ method: "tools/call", params }, AS_SENT, options);
  }

  classify(error: unknown): Failure {
    if (this.#transport instanceof HttpTransport && this.#transport.isSessionGone(error)) return "session_gone";
    if (error instanceof ProtocolError) return error.message === STREAM_ENDED ? "lost" : "answered";
    if (error instanceof SdkHttpError) return error.status < 500 ? "not_taken" : "lost";
    return /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$/.test(errorCode(error)) ? "not_taken" : "lost";
  }

  explain(error: unknown): string {
    if (!(error instanceof SdkHttpError)) return errorMessage(error) || errorCode(error);
    const advice = error.status === 401 || error.status === 403 ? " (check the credentials in its `headers`)" : "";
    return `HTTP ${error.status}${advice}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }

  close(): Promise<void> {
    return this.#transport.close();
  }
}
