// The tools that a host has from elsewhere, as actions: those of its extensions, and those of its MCP servers.
import { Type } from "@sinclair/typebox";
import type { Action, CallContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema, type SchemaObject } from "../../guest-types/json-schema.js";
import { attachImages, type ToolResult, textOf } from "./tool-result.js";

export interface HostTool {
  description: string;
  input: JsonSchema;
  /** Of its `structuredContent`. */
  output: SchemaObject | undefined;
  readOnly: boolean;
  source: object;
  execute(args: unknown, context: CallContext): Promise<ToolResult>;
}

const Content = Type.Array(Type.Object({ type: Type.String(), text: Type.Optional(Type.String()) }));
const Source = Type.Object({
  path: Type.String(),
  source: Type.String(),
  scope: Type.String(),
  origin: Type.String(),
  baseDir: Type.Optional(Type.String()),
});
const ExtensionResult = Type.Object({
  content: Content,
  text: Type.String(),
  details: Type.Optional(Type.Any()),
  structuredContent: Type.Optional(Type.Any()),
  isError: Type.Boolean(),
  terminate: Type.Optional(Type.Boolean()),
  source: Source,
});

/** An error result rejects, so that a program which does not look cannot take it for success. */
function failure(text: string, details: Record<string, unknown>): FabricError {
  return new FabricError("tool_failed", text || "The tool reported an error.", { details });
}

export function extensionAction({ description, input, readOnly, source, execute }: HostTool): Action<unknown> {
  return {
    description,
    risk: readOnly ? "read" : "execute",
    input,
    output: ExtensionResult,
    async run(args, context) {
      const result = await execute(args, context);
      const { content, details, structuredContent, isError, terminate } = result;
      const text = textOf(result);
      if (isError) throw failure(text, { isError, text });
      attachImages(result, context);
      return { content, text, details, structuredContent, isError, terminate, source };
    },
  };
}

/** The host's structured content is the server's whole reply, uncut. It is absent once a hook has replaced the content. */
export function mcpAction({ description, input, output, execute }: HostTool): Action<unknown> {
  const declared = output?.properties?.structuredContent ?? {};
  return {
    description,
    risk: "network",
    input,
    output: {
      type: "object",
      properties: { text: Type.String(), content: Content, structuredContent: declared },
      required: ["text", "content", "structuredContent"],
    },
    async run(args, context) {
      const result = await execute(args, context);
      const whole = result.structuredContent;
      const isWhole = isRecord(whole) && Array.isArray(whole.content);
      const { content, structuredContent } = isWhole ? (whole as unknown as ToolResult) : { content: result.content };
      const text = textOf({ content });
      if (result.isError) throw failure(text, { text, structuredContent });
      attachImages(result, context);
      return { text, content, structuredContent };
    },
  };
}
