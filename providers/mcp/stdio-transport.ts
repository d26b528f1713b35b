import { INTERNAL_ERROR, type JSONRPCMessage, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { isRecord } from "../../guest-types/json-schema.js";
import { LIMITS } from "../../guest-types/limits.js";
import { LineSplitter } from "../../platform/line-splitter.js";
import { TOO_LARGE } from "./oversize.js";
import type { ServerProcess } from "./server-process.js";

/** The SDK drops an answer with a stray or null field, such as `"error": null`, and its call would wait for ever. */
function normalizeMessage(message: Record<string, unknown>): JSONRPCMessage {
  const { jsonrpc, id, method, result, error } = message;
  if (method) return message as JSONRPCMessage;
  if (!error && isRecord(result))
    return { jsonrpc, id, result: { ...result, _meta: result._meta ?? undefined } } as JSONRPCMessage;
  const { code, message: given } = Object(error);
  const text = typeof given === "string" ? given : `It answered ${JSON.stringify(error ?? result) ?? "with nothing"}.`;
  const validCode = Number.isInteger(code) ? code : INTERNAL_ERROR;
  return { jsonrpc, id, error: { code: validCode, message: text } } as JSONRPCMessage;
}

/** Revision 2025-03-26 allows a batch of messages in one line. Other lines are skipped, since many servers log to stdout. */
function messagesIn(line: string): JSONRPCMessage[] {
  try {
    return [JSON.parse(line.trimStart())]
      .flat()
      .filter((message) => message?.jsonrpc === "2.0")
      .map(normalizeMessage);
  } catch {
    return [];
  }
}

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
    this.server.child.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    return this.server.stop();
  }

  #receive(text: string): void {
    for (const line of this.#lines.add(text)) for (const message of messagesIn(line)) this.onmessage?.(message);
  }
}
