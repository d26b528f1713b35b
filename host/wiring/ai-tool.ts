// `fabric_exec` as a tool of the Vercel AI SDK, without importing it.
import type { Outcome } from "../model/outcome.js";
import type { ExecOptions } from "../runs/executor.js";
import type { Fabric } from "./fabric-types.js";

type Input = Record<string, unknown>;
export type AiToolResult = Pick<Outcome, "runId" | "status" | "text" | "images" | "error">;
type Part = { type: "text"; text: string } | { type: "image-data"; data: string; mediaType: string };
type ModelOutput = { type: "text" | "error-text"; value: string } | { type: "content"; value: Part[] };

export interface FabricAiTool {
  readonly description: string;
  inputSchema: {
    "~standard": {
      version: 1;
      vendor: string;
      types?: { input: Input; output: Input };
      validate(value: unknown): { value: Input };
      jsonSchema: Record<"input" | "output", () => Record<string, unknown>>;
    };
  };
  execute(input: Input, options: { abortSignal?: AbortSignal }): Promise<AiToolResult>;
  toModelOutput(call: { output: AiToolResult }): ModelOutput;
}

function toModelOutput({ output: { text, images, error } }: { output: AiToolResult }): ModelOutput {
  if (images.length === 0) return { type: error ? "error-text" : "text", value: text };
  const parts = images.map(({ data, mimeType }): Part => ({ type: "image-data", data, mediaType: mimeType }));
  return { type: "content", value: [{ type: "text", text }, ...parts] };
}

export function toTool(fabric: Fabric, options: ExecOptions = {}): FabricAiTool {
  const schema = () => fabric.tool().inputSchema;
  // `exec` repairs and validates the input, and its refusal tells the model what to send.
  const validate = (value: unknown) => ({ value: value as Input });
  return {
    get description() {
      return fabric.tool().description;
    },
    inputSchema: {
      "~standard": { version: 1, vendor: "fabric-exec", validate, jsonSchema: { input: schema, output: schema } },
    },
    async execute(input, { abortSignal }) {
      const signal = AbortSignal.any([options.signal ?? [], abortSignal ?? []].flat());
      const { runId, status, text, images, error } = await fabric.exec(input, { textOnly: true, ...options, signal });
      return { runId, status, text, images, ...(error && { error }) };
    },
    toModelOutput,
  };
}
