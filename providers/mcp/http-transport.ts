import {
  INTERNAL_ERROR,
  type JSONRPCMessage,
  SdkHttpError,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import type { Address } from "./endpoint.js";
import { idleFetch } from "./idle-fetch.js";

const FAREWELL_MS = 1000;

/** The message of the error that stands in for an answer whose stream ended early. */
export const STREAM_ENDED = "The connection ended before the answer came.";

type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: Address) {
    super(url, {
      requestInit: { headers },
      fetch: idleFetch,
      reconnectionScheduler(reconnect, delayMs) {
        const timer = setTimeout(reconnect, delayMs).unref();
        return () => clearTimeout(timer);
      },
    });
  }

  /** The SDK would wait for ever for an answer whose stream has ended. It drops a second answer to the same request. */
  override send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (!("method" in message && "id" in message)) return super.send(message, options);
    const onRequestStreamEnd = (): void =>
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error: { code: INTERNAL_ERROR, message: STREAM_ENDED } });
    return super.send(message, { onRequestStreamEnd, ...options });
  }

  /** Ends the session too, so that the server can let go of it. */
  override async close(): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, FAREWELL_MS);
      const done = (): void => resolve(clearTimeout(timer));
      this.terminateSession().then(done, done);
    });
    await super.close();
  }

  /** The protocol says 404 for a session that is gone; many servers say 400. Either way the request was not carried out. */
  isSessionGone(error: unknown): boolean {
    if (this.sessionId === undefined || !(error instanceof SdkHttpError)) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }
}
