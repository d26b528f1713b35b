import type { CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { isAcceptedByModels } from "../../guest-types/files/images.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { formatBytes } from "../../guest-types/limits.js";

type Fields = Record<string, unknown>;
type Attach = CallContext["attach"];

/** Attaches the data if it is an image that a model can see. Returns its placeholder for the text. */
function attachBinary(given: unknown, base64: unknown, attach: Attach): string {
  const mimeType = `${given ?? "binary data"}`.toLowerCase().replace("image/jpg", "image/jpeg");
  const data = typeof base64 === "string" ? base64 : "";
  const bytes = Buffer.byteLength(data, "base64");
  if (!isAcceptedByModels({ mimeType, data }) || Buffer.from(data, "base64").toString("base64") !== data)
    return `[${mimeType}, ${formatBytes(bytes)}, in content only]`;
  attach({ type: "image", mimeType, data });
  return `[${mimeType}]`;
}

function textOf(part: Fields, attach: Attach): string {
  const inner = part.type === "resource" && isRecord(part.resource) ? part.resource : part;
  if (typeof inner.text === "string") return inner.text;
  if (part.type === "resource_link") return `[${part.name}](${part.uri})`;
  const data = inner.data ?? inner.blob;
  return data === undefined ? `[${part.type}]` : attachBinary(inner.mimeType, data, attach);
}

/** A server's reply in the form that programs get. */
export function contentOf(
  reply: Fields,
  attach: Attach,
): { text: string; content: Fields[]; structuredContent?: unknown } {
  const { structuredContent } = reply;
  const content = Array.isArray(reply.content) ? reply.content.filter(isRecord) : [];
  const text = content.map((part) => textOf(part, attach)).join("\n") || (JSON.stringify(structuredContent) ?? "");
  return { text, content, ...(structuredContent !== undefined && { structuredContent }) };
}

export function unanswered(ref: string, reason: string): FabricError {
  const message = `${ref} got no answer, so it may or may not have had its effect; it was not sent again. ${reason}`;
  return new FabricError("indeterminate", message);
}

/** Throws for a reply that reports an error. */
export function resultOf(reply: Fields, ref: string, context: CallContext, redact: (text: string) => string): Fields {
  const result = contentOf(reply, context.attach);
  if (!reply.isError) return result;
  const { text, structuredContent } = result;
  const redactStrings = (_: string, value: unknown): unknown => (typeof value === "string" ? redact(value) : value);
  throw new FabricError("mcp_error", `${ref} failed: ${redact(text) || "The server gave no reason."}`, {
    details:
      structuredContent === undefined ? undefined : JSON.parse(JSON.stringify({ structuredContent }, redactStrings)),
  });
}
