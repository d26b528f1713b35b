import type { CallContext, ImagePart } from "../../guest-types/action.js";

/** What a tool of the host gives, once the host's hooks have seen it. */
export interface ToolResult {
  content: ({ type: "text"; text: string } | ImagePart)[];
  details?: unknown;
  structuredContent?: unknown;
  isError: boolean;
  terminate?: boolean;
}

export function textOf({ content }: Pick<ToolResult, "content">): string {
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

export function attachImages({ content }: ToolResult, context: CallContext): void {
  for (const part of content)
    if (part.type === "image") context.attach({ type: "image", mimeType: part.mimeType, data: part.data });
}
