import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { formatBytes, LIMITS } from "../../guest-types/limits.js";
import type { ServerProcess } from "./server-process.js";

/** The SDK's own transport can neither end a server's children nor let Node exit while a server is idle. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #buffer = new ReadBuffer({ maxBufferSize: LIMITS.valueBytes });

  constructor(private readonly server: ServerProcess) {}

  async start(): Promise<void> {
    const { stdout } = this.server.child;
    stdout.on("data", (chunk: Buffer) => this.#receive(chunk)).once("end", () => this.close());
    void this.server.ended.then(() => this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.server.child.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    return this.server.stop();
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      void this.server.stop(`It sent a message larger than the limit of ${formatBytes(LIMITS.valueBytes)}.`);
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Many servers also log to their standard output.
      }
    }
  }
}
