import {
  type FetchLike,
  INTERNAL_ERROR,
  type JSONRPCMessage,
  type RequestId,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { within } from "../../platform/async.js";
import type { HttpTarget } from "./endpoint.js";

const CLOSE_TIMEOUT_MS = 1000;

/** The `data` of the error that replaces an answer whose stream ended early. No server can send a symbol. */
export const STREAM_ENDED = Symbol("stream ended");

type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

export class HttpTransport extends StreamableHTTPClientTransport {
  /** For each request that has no answer yet, the controller that aborts its stream. */
  readonly #pending = new Map<RequestId | undefined, AbortController>();

  constructor({ url, headers }: HttpTarget, fetch: FetchLike) {
    super(url, {
      requestInit: { headers },
      fetch,
      reconnectionScheduler(reconnect, delayMs) {
        const timer = setTimeout(reconnect, delayMs).unref();
        return () => clearTimeout(timer);
      },
    });
    // The SDK calls this ahead of its own handler.
    this.onmessage = (message) => {
      if (!("method" in message)) this.#pending.delete(message.id);
    };
  }

  override async send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (!("method" in message)) return super.send(message, options);
    if ("id" in message) return this.#request(message, options);
    // A server does not answer a cancelled request, so its stream would stay open. A stateless server sees only this abort.
    const cancelled = message.method === "notifications/cancelled" ? message.params?.requestId : undefined;
    return super.send(message, options).finally(() => this.#pending.get(cancelled as RequestId)?.abort());
  }

  /** Ends the session too, so that the server can free it. */
  override async close(): Promise<void> {
    await within(this.terminateSession(), CLOSE_TIMEOUT_MS).catch(() => {});
    await super.close();
  }

  /**
   * The SDK would wait for ever for an answer whose stream has ended.
   * See https://github.com/modelcontextprotocol/typescript-sdk/issues/2739.
   */
  async #request(message: JSONRPCMessage & { id: RequestId }, options: SendOptions): Promise<void> {
    const { id } = message;
    const stream = new AbortController();
    const requestSignal = options?.requestSignal ?? stream.signal;
    const forget = (): boolean => this.#pending.delete(id);
    const onRequestStreamEnd = (): void => {
      const error = {
        code: INTERNAL_ERROR,
        message: "The connection ended before the answer came.",
        data: STREAM_ENDED,
      };
      if (forget()) this.onmessage?.({ jsonrpc: "2.0", id, error });
    };
    this.#pending.set(id, stream);
    requestSignal.addEventListener("abort", forget);
    try {
      await super.send(message, { onRequestStreamEnd, ...options, requestSignal });
    } catch (error) {
      forget();
      throw error;
    }
  }
}
