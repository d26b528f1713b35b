import type { CallContext } from "../../guest-types/action.js";
import type { BuiltInAction } from "../../guest-types/built-in.js";
import { isRecord, type JsonSchema } from "../../guest-types/json-schema.js";
import { tryOr } from "../../platform/try-or.js";
import { toolReplyView } from "../../platform/values/tool-result-view.js";
import type { ListedTool } from "./paged-list.js";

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
  return tryOr(() => JSON.parse(JSON.stringify(schema, rebased)), true);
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

const inputSchemas = new WeakMap<ListedTool, JsonSchema>();

/** Gives the same object each time, so that its validator is compiled once. */
export function inputSchemaOf(tool: ListedTool): JsonSchema {
  const schema = inputSchemas.get(tool) ?? { type: "object", ...(isRecord(tool.inputSchema) && tool.inputSchema) };
  inputSchemas.set(tool, schema);
  return schema;
}

/** The risk is `network` whatever the tool's annotations claim: a server's claims about itself are not trusted. */
export function toolAction(
  tool: ListedTool,
  run: (args: Record<string, unknown>, context: CallContext) => Promise<unknown>,
): BuiltInAction<Record<string, unknown>> {
  const { description, title, outputSchema } = tool;
  return {
    description: [description, title].find((text) => typeof text === "string") ?? "",
    risk: "network",
    input: inputSchemaOf(tool),
    takesLongIntegers: true,
    output: resultSchema(isRecord(outputSchema) ? embedded(outputSchema) : undefined),
    view: toolReplyView,
    run,
  };
}
