// Makes a provider from tools of the Vercel AI SDK, without importing it.
import { randomUUID } from "node:crypto";
import type { Actions, AnySchema, CallContext, Provider, Risk } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord, type JsonSchema } from "../../guest-types/json-schema.js";
import { isStandardSchema, jsonSchemaOf, type Parsed } from "../schema/standard-schema.js";
import { tryOr } from "../try-or.js";
import { oneLine } from "../values/clip.js";

const SDK_SCHEMA = Symbol.for("vercel.ai.schema");
const NO_FIELDS = { type: "object", properties: {}, additionalProperties: false };

export interface AiTool {
  type?: string;
  title?: string;
  description?: string;
  inputSchema?: unknown;
  outputSchema?: unknown;
  /** The name that `inputSchema` had up to version 4 of the SDK. */
  parameters?: unknown;
  needsApproval?: boolean | ((input: never, options: never) => boolean | PromiseLike<boolean>);
  execute?(input: never, options: never): unknown;
}

export interface FromToolsOptions<Name extends string = string> {
  description?: string;
  /** For all tools, or by name. The default is `execute`, which asks. */
  risk?: Risk | Partial<Record<Name, Risk>>;
  /** What each tool gets as `experimental_context`. */
  context?: unknown;
}

/** What the SDK's `jsonSchema` and `zodSchema` give. */
interface SdkSchema {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): PromiseLike<{ success: boolean; value?: unknown; error?: Error }>;
}

const isSdkSchema = (schema: unknown): schema is SdkSchema => SDK_SCHEMA in Object(schema);
const isPending = (schema: unknown): boolean => isSdkSchema(schema) && "then" in Object(schema.jsonSchema);
const unwrapped = (schema: unknown): unknown =>
  typeof schema === "function" && !isStandardSchema(schema) ? schema() : schema;

async function settled(schema: unknown): Promise<unknown> {
  return isSdkSchema(schema) ? { ...schema, jsonSchema: await schema.jsonSchema } : schema;
}

function inputOf(schema: unknown): AnySchema {
  if (!isSdkSchema(schema)) return (schema ?? NO_FIELDS) as AnySchema;
  if (!schema.validate) return schema.jsonSchema as JsonSchema;
  async function validate(given: unknown): Promise<Parsed> {
    const { success, value, error } = (await (schema as SdkSchema).validate?.(given)) ?? {};
    return success ? { value } : { issues: Object(error).issues ?? [{ message: error?.message ?? "is not valid" }] };
  }
  return { "~standard": { vendor: "ai", validate, jsonSchema: { input: () => schema.jsonSchema } } };
}

/** The SDK does not validate a result, so its schema only types it. */
function outputOf(schema: unknown): JsonSchema | undefined {
  if (isStandardSchema(schema)) return tryOr(() => jsonSchemaOf(schema, "output"), undefined);
  return (isSdkSchema(schema) ? schema.jsonSchema : schema) as JsonSchema | undefined;
}

/** The last value of an async iterable is the result, and each is reported as progress. */
async function finalValue(returned: unknown, { signal, progress }: CallContext): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (const value of returned as AsyncIterable<unknown>) {
    signal.throwIfAborted();
    last = value;
    progress(oneLine(typeof value === "string" ? value : tryOr(() => JSON.stringify(value) ?? "", ""), 200));
  }
  return last;
}

export function fromTools<Tools extends Record<string, AiTool>>(
  name: string,
  tools: Tools,
  { description = "", risk = {}, context }: FromToolsOptions<keyof Tools & string> = {},
): Provider {
  const refuse = (message: string, hint: string): never => {
    throw new FabricError("invalid_provider", message, { hint });
  };
  if (!isRecord(tools)) refuse("fromTools takes a name and the tools by name.", 'Write fromTools("shop", { order }).');
  const risks = new Map<string, Risk | undefined>(
    typeof risk === "string" ? Object.keys(tools).map((key) => [key, risk]) : Object.entries<Risk | undefined>(risk),
  );
  for (const key of risks.keys())
    if (!Object.hasOwn(tools, key)) refuse(`\`risk\` names ${name}.${key}, which is no tool.`, "Correct the name.");
  const listed = Object.entries(tools).map(([key, tool]) => {
    if (typeof tool?.execute !== "function")
      refuse(
        `The tool ${name}.${key} has no \`execute\`, so no program can call it.`,
        "Give it to the model directly.",
      );
    return { key, tool, schemas: [tool.inputSchema ?? tool.parameters, tool.outputSchema].map(unwrapped) };
  });
  const callOptions = () => ({ toolCallId: randomUUID(), messages: [], experimental_context: context });

  function toEntry({ key, tool, schemas: [input, output] }: (typeof listed)[number]): [string, Actions[string]] {
    const { needsApproval } = tool;
    const action = {
      description: tool.description ?? tool.title ?? "",
      risk: risks.get(key) ?? "execute",
      input: inputOf(input),
      output: outputOf(output),
      // The SDK's MCP client makes dynamic tools.
      hasForeignSchemas: tool.type === "dynamic",
      ...(needsApproval && {
        needsApproval: (args: never) => needsApproval === true || needsApproval(args, callOptions() as never),
      }),
      run: (args: never, call: CallContext) =>
        finalValue(tool.execute?.(args, { ...callOptions(), abortSignal: call.signal } as never), call),
    };
    return [key, action];
  }

  if (!listed.some(({ schemas }) => schemas.some(isPending)))
    return { name, description, actions: Object.fromEntries(listed.map(toEntry)) };
  const entries = listed.map(async (one) => toEntry({ ...one, schemas: await Promise.all(one.schemas.map(settled)) }));
  const actions = Promise.all(entries).then((all) => Object.fromEntries(all));
  // The first program that names the provider reports the error.
  actions.catch(() => {});
  return { name, description, actions: () => actions };
}
