// Clients cut or refuse an answer that is too large, so what does not fit waits for the next one or is named as left out.
import type { CallToolResult } from "@modelcontextprotocol/server";
import { formatBytes, KiB, MiB } from "../../guest-types/limits.js";
import type { LateResult } from "../../platform/inbox.js";
import type { Outcome } from "../model/outcome.js";
import { type ToolContent, toolContent } from "../wiring/tool.js";

/** The most text that a tool can ask Claude Code to show its model. */
export const RESULT_CHARS = 500_000;
/** Claude Code drops the middle of a longer error. */
const ERROR_CHARS = 10_000;
/** The official client ends the connection at a message of 10 MiB, and counts the start of the next towards that. */
const CONTENT_BYTES = 10 * MiB - 128 * KiB;

function withinMessage(content: ToolContent[]): ToolContent[] {
  if (content.every(({ type }) => type === "text")) return content;
  let room = CONTENT_BYTES - Buffer.byteLength(JSON.stringify(content.filter(({ type }) => type === "text")));
  return content.map((part) => {
    if (part.type === "text") return part;
    if (part.data.length > room) {
      const size = formatBytes(Buffer.byteLength(part.data, "base64"));
      return { type: "text", text: `[An image of ${size} did not fit in this result. Attach fewer at once.]` };
    }
    room -= part.data.length;
    return part;
  });
}

export class ResultBuilder {
  readonly #late: LateResult[] = [];

  /** Builds a result from an outcome, followed by the late results and the mail that fit. Mail is taken only if it is sent. */
  build(
    outcome: Outcome,
    late: LateResult[],
    takeMail: (query: { maxChars?: number }) => LateResult[],
  ): CallToolResult {
    this.#late.push(...late);
    const isError = outcome.error !== undefined;
    let room = (isError ? ERROR_CHARS : RESULT_CHARS) - outcome.text.length;
    // A successful result takes at least one late result, so that none waits for ever.
    const count = this.#late.findIndex(({ text }, index) => {
      room -= text.length + "\n".length;
      return room < 0 && (isError || index > 0);
    });
    const sent = this.#late.splice(0, count === -1 ? this.#late.length : count);
    // One batch of mail fits beside any successful result that has no late ones.
    sent.push(...takeMail(isError || sent.length > 0 ? { maxChars: Math.min(room, ERROR_CHARS) } : {}));
    return { content: withinMessage([outcome, ...sent].flatMap(toolContent)), isError };
  }
}
