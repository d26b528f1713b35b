import { isRecord } from "../../guest-types/json-schema.js";
import { tryOr } from "../try-or.js";

interface ToolReply {
  text: string;
  content: { type: string }[];
  structuredContent?: unknown;
}

function repeatsText({ text, structuredContent }: ToolReply): boolean {
  const members = isRecord(structuredContent) ? Object.values(structuredContent) : [];
  if (members.length === 1 && members[0] === text) return true;
  return tryOr(() => JSON.stringify(JSON.parse(text)) === JSON.stringify(structuredContent), false);
}

/** An MCP or extension tool's reply may hold the same content three times: in `text`, `content` and `structuredContent`. */
export function toolReplyView(reply: ToolReply): object {
  return {
    ...reply,
    content: reply.content.every(({ type }) => type === "text") ? undefined : reply.content,
    structuredContent: repeatsText(reply) ? undefined : reply.structuredContent,
  };
}
