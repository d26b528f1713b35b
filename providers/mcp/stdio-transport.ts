import { type JSONRPCMessage, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { LIMITS } from "../../guest-types/limits.js";
import { LineSplitter } from "../../platform/line-splitter.js";
import { messagesIn, withRawIntegers } from "./messages.js";
import { TOO_LARGE } from "./oversize.js";
import type { ServerProcess } from "./server-process.js";

/** The SDK's own transport can neither end a server's children nor let Node exit while a server is idle. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #lines = new LineSplitter(LIMITS.valueBytes, () => void this.server.stop(TOO_LARGE));

  constructor(private readonly server: ServerProcess) {}

  async start(): Promise<void> {
    const { stdout } = this.server.child;
    stdout
      .setEncoding("utf8")
      .on("data", (text: string) => this.#receive(text))
      .once("end", () => this.close());
    void this.server.ended.then(() => this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.server.child.stdin.write(withRawIntegers(serializeMessage(message)));
  }

  close(): Promise<void> {
    return this.server.stop();
  }

  /** Lines that hold no message are skipped, since many servers log to stdout. */
  #receive(text: string): void {
    for (const line of this.#lines.add(text)) for (const message of messagesIn(line)) this.onmessage?.(message);
  }
}
