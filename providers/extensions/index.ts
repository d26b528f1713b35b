// Exposes the tools of a host's extensions as actions.

import { Type } from "@sinclair/typebox";
import type { BuiltInAction, BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import type { JsonSchema, SchemaObject } from "../../guest-types/json-schema.js";
import { toolReplyView } from "../../platform/values/tool-result-view.js";
import { attachImages, type ToolResult, textOf } from "./tool-result.js";

export interface HostTool {
  description: string;
  input: JsonSchema;
  /** The schema of the tool's `structuredContent`. */
  output: SchemaObject | undefined;
  readOnly: boolean;
  source: object;
  execute(args: unknown, context: BuiltInContext): Promise<ToolResult>;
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

/** An error result rejects, so that a program which does not check it cannot mistake it for success. */
export function toolFailure(text: string, details: Record<string, unknown>): FabricError {
  return new FabricError("tool_failed", text || "The tool reported an error.", { details });
}

export function extensionAction({ description, input, readOnly, source, execute }: HostTool): BuiltInAction<unknown> {
  return {
    description,
    risk: readOnly ? "read" : "execute",
    input,
    output: ExtensionResult,
    view: toolReplyView,
    async run(args, context) {
      const result = await execute(args, context);
      const { content, details, structuredContent, isError, terminate } = result;
      const text = textOf(result);
      if (isError) throw toolFailure(text, { isError, text });
      attachImages(result, context);
      return { content, text, details, structuredContent, isError, terminate, source };
    },
  };
}
