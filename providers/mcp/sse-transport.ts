import {
  type FetchLike,
  type JSONRPCMessage,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
} from "@modelcontextprotocol/client";
import { errorMessage } from "../../guest-types/errors.js";
import type { HttpTarget } from "./endpoint.js";

function httpError(status: number, message: string): SdkHttpError {
  return new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, message, { status });
}

/** The HTTP+SSE transport of revision 2024-11-05, with its refusals in the form that Streamable HTTP gives them. */
export class SseTransport extends SSEClientTransport {
  constructor({ url, headers }: HttpTarget, fetch: FetchLike) {
    super(url, { requestInit: { headers }, fetch });
    // A session ends with its stream. The SDK would open another without a handshake, and leave calls waiting for ever.
    // It sets its timer for that right after this handler, and only a later close clears it.
    this.onerror = (error) => {
      if (error instanceof SseError) queueMicrotask(() => void this.close());
    };
  }

  override start(): Promise<void> {
    return super.start().catch((error) => {
      throw error instanceof SseError && error.code ? httpError(error.code, error.message) : error;
    });
  }

  override send(message: JSONRPCMessage): Promise<void> {
    return super.send(message).catch((error) => {
      // The SDK throws a plain Error here, with the status only in its message.
      const [, status, text = ""] = /^Error POSTing to endpoint \(HTTP (\d+)\): (.*)/s.exec(errorMessage(error)) ?? [];
      throw status ? httpError(Number(status), text) : error;
    });
  }
}
