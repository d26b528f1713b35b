import type { Action, CallContext } from "../../guest-types/action.js";
import { isRecord, type JsonSchema } from "../../guest-types/json-schema.js";
import { toolReplyView } from "../../platform/values/tool-result-view.js";
import type { ListedTool } from "./list-tools.js";

const STRING = { type: "string" };
const CONTENT = {
  type: "array",
  items: {
    type: "object",
    properties: { type: STRING, text: STRING, mimeType: STRING, data: STRING },
    required: ["type"],
  },
};

/** Rewrites a schema's local references for its place under the result's `structuredContent`. */
function embedded({ $id: _, $schema: __, ...schema }: Record<string, unknown>): JsonSchema {
  const rebased = (key: string, value: unknown): unknown =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#(?=\/|$)/, "#/properties/structuredContent") : value;
  try {
    return JSON.parse(JSON.stringify(schema, rebased));
  } catch {
    return true;
  }
}

/** `structured` is the schema of the result's `structuredContent`, if the tool promises one. */
export function resultSchema(structured: JsonSchema | undefined): JsonSchema {
  return {
    type: "object",
    properties: { text: STRING, content: CONTENT, structuredContent: structured ?? true },
    required: ["text", "content", ...(structured ? ["structuredContent"] : [])],
    additionalProperties: false,
  };
}

/** The risk is `network` whatever the tool's annotations claim: a server's claims about itself are not trusted. */
export function toolAction(
  { description, title, inputSchema, outputSchema }: ListedTool,
  run: (args: Record<string, unknown>, context: CallContext) => Promise<unknown>,
): Action<Record<string, unknown>> {
  return {
    description: [description, title].find((text) => typeof text === "string") ?? "",
    risk: "network",
    input: { type: "object", ...(isRecord(inputSchema) && inputSchema) },
    output: resultSchema(isRecord(outputSchema) ? embedded(outputSchema) : undefined),
    view: toolReplyView,
    run,
  };
}
