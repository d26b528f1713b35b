// The refs in a child's `tools` become tools of its model, whose calls the host makes for it.
import { FabricError } from "../../../guest-types/errors.js";
import { isRecord, type SchemaObject } from "../../../guest-types/json-schema.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import type { Registry } from "../../../host/registry/registry.js";
import { bodyOf } from "../../../host/render/text.js";
import type { AgentServices } from "../../../host/wiring/agents.js";
import type { Child } from "../lifecycle/child.js";
import type { AgentRequest } from "../model/request.js";
import type { HostTool, Presentation } from "../model/runner.js";
import type { AgentPolicy } from "../policy/policy.js";
import { DELEGATION_TOOL } from "./delegation-tool.js";

/** Model providers take no longer a name; the rest is room for a number. */
const NAME_CHARS = 60;

export interface ForwardedAction extends Presentation {
  ref: string;
  /** Its input is no object, so the model gives it as `value`. */
  isWrapped: boolean;
}

export async function forwardedActions(
  { tools = [] }: AgentPolicy,
  request: AgentRequest,
  registry: Registry,
): Promise<ForwardedAction[]> {
  const taken = new Set([...tools, DELEGATION_TOOL, TOOL_NAME]);
  const lent = new Map<string, ForwardedAction>();
  for (const given of tools.filter((name) => name.includes("."))) {
    const { ref, description, inputSchema } = await registry.describe(given);
    if (/^(?:agents|rlm|subagent)\./.test(ref)) {
      if (request.recursive || !request.tools) continue;
      throw new FabricError("invalid_arguments", `${ref} cannot be one of a child's tools.`, {
        hint: "Give its definition `subagents`, or set `recursive`.",
      });
    }
    const stem = ref.replace(/[^\w-]/g, "_").slice(0, NAME_CHARS);
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
    taken.add(name);
    const isWrapped = isRecord(inputSchema) && (inputSchema.type ?? "object") !== "object";
    const fields = isWrapped ? { properties: { value: inputSchema }, required: ["value"] } : Object(inputSchema);
    const schema: SchemaObject = { type: "object", properties: {}, ...fields };
    if (!lent.has(ref)) lent.set(ref, { ref, name, description, inputSchema: schema, isWrapped });
  }
  return [...lent.values()];
}

export function forwardedTool(
  child: Child,
  { ref, isWrapped, ...shown }: ForwardedAction,
  services: AgentServices,
): HostTool {
  return {
    ...shown,
    async run(input, signal) {
      const args = isWrapped ? Object(input).value : input;
      const outcome = await services.executor.callForOutcome(ref, args, { caller: child, signal, textOnly: true });
      return { text: bodyOf(outcome) === "" ? "Done." : outcome.text, images: outcome.images, isError: false };
    },
  };
}
